"""Forward projection, and its exact transpose."""

import math
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _grid
from ._call import Array, Call, Plans
from ._context import Context, Plan
from ._families import to_host
from ._grid import CGrid, Grid
from ._library import Choice, NewHandle, Sized, declare, declare_plain
from ._progress import Progress, Watch
from ._repeats import Repeats, key_of
from ._scan import Scan, checked
from ._view import FLOAT32, HOST, Shape, View

MODEL = Choice("the model", "TL_MODEL_", "auto joseph distance siddon sampled")
INTERPOLATION = Choice("the interpolation", "TL_INTERPOLATION_", "linear nearest cubic")
PRECISION = Choice("the precision", "TL_PRECISION_", "exact texture")


class _Options(Sized):
    c_name = "tl_projector_options"
    defaults = {"samples_per_voxel": 2}
    _fields_ = (
        *((name, c_int) for name in ("model", "precision", "interpolation")),
        ("maximum", c_bool),
        ("samples_per_voxel", c_double),
    )


class _Info(Sized):
    c_name = "tl_projector_info"
    _fields_ = (("model", c_int), ("forward_kernel", c_char_p), ("back_kernel", c_char_p))


class _Use(Sized):
    c_name = "tl_apply_options"
    _fields_ = (("views", POINTER(c_int64)), ("view_count", c_int64), ("add", c_bool))


_create = declare("tl_projector_create", c_void_p, c_void_p, POINTER(CGrid), POINTER(_Options), NewHandle)
_free = declare_plain("tl_projector_free", None, c_void_p)
_describe = declare_plain("tl_projector_describe", None, c_void_p, POINTER(_Info))
_project = declare("tl_project", c_void_p, View, View, POINTER(_Use))
_backproject = declare("tl_backproject", c_void_p, View, View, POINTER(_Use))

# A CPU takes a long job in runs of views, between which Ctrl-C is heard: about a second for each thread.
_UPDATES_IN_A_RUN = 2**31
_FEWEST_VIEWS_IN_A_RUN = 32


def _fit(view: View) -> View | None:
    if view.device != HOST and (view.type != FLOAT32 or not view.is_packed(3)):
        return None
    return view if view.batched(3) else None


class Projector:
    """A linear operator: A(volume) gives projections, and A.T(projections) is the exact transpose.

    Arrays may have any axes in front, for a batch. With one slice and one row, they may have just two axes.
    SciPy's solvers take it as it is, for flat vectors.

    Work goes to the GPU that holds the arrays. For arrays on the host, `device` picks it: by default, the
    first GPU if there is one. `precision`, `interpolation`, `samples_per_voxel` and `maximum` are for the
    "sampled" model.
    """

    dtype = np.dtype(np.float32)

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        model: str = "auto",
        precision: str = "exact",
        interpolation: str = "linear",
        samples_per_voxel: float = 2.0,
        maximum: bool = False,
        device: Any = None,
        threads: int = 0,
    ) -> None:
        self.scan = checked(scan)
        self.grid = scan.fit_grid() if grid is None else grid
        self.transposed = False
        self.views: NDArray[np.int64] | None = None
        self._device, self._threads = device, threads
        self._options = {
            "model": MODEL.number(model),
            "precision": PRECISION.number(precision),
            "interpolation": INTERPOLATION.number(interpolation),
            "samples_per_voxel": samples_per_voxel,
            "maximum": maximum,
        }
        self._plans: Plans[Plan] = Plans()
        self._repeats = Repeats()
        self._transpose: Projector | None = None
        self._shapes: tuple[Shape, Shape] = _grid.checked(self.grid).shape, scan.shape
        # Faults show now, on the CPU if no device is named, so as not to start a GPU that may never be used.
        first = device if device is not None else "auto" if self._options["precision"] else "cpu"
        info = _Info()
        _describe(self._plans.get(Call(None, device=first, threads=threads), self._make_plan), info)
        self.model = MODEL.words[info.model]

    def _make_plan(self, context: Context) -> Plan:
        plan = Plan(context, _free)
        _create(context, self.scan, _grid.to_c(self.grid), _Options(**self._options), plan.address)
        return plan

    def _variant(self, **changes: Any) -> "Projector":
        variant = object.__new__(type(self))
        variant.__dict__ = {**vars(self), "_repeats": Repeats(), "_transpose": None, **changes}
        return variant

    @property
    def T(self) -> "Projector":
        """The transpose, which shares this one's plans."""
        if self._transpose is None:
            self._transpose = self._variant(transposed=not self.transposed, _shapes=self._shapes[::-1])
        return self._transpose

    def subset(self, views: slice | ArrayLike) -> "Projector":
        """For some of the views, given as a slice, indices or a mask. It shares this one's plans."""
        chosen = self._all_views()[views if isinstance(views, slice) else to_host(views)]
        if chosen.ndim != 1 or not chosen.size:
            raise ValueError("a subset needs a list of one or more views")
        shapes = self.grid.shape, (len(chosen), *self.scan.shape[1:])
        return self._variant(views=chosen.copy(), _shapes=shapes[::-1] if self.transposed else shapes)

    def _all_views(self) -> NDArray[np.int64]:
        return np.arange(self.scan.shape[0], dtype=np.int64) if self.views is None else self.views

    @property
    def input_shape(self) -> Shape:
        return self._shapes[0]

    @property
    def output_shape(self) -> Shape:
        return self._shapes[1]

    def _shape_for(self, given: Shape) -> Shape:
        wanted, result = self._shapes
        if given[-3:] == wanted:
            return given[:-3] + result
        if self.grid.size[2] == 1 == self.scan.rows:
            planar = self.grid.shape[1:], (self._shapes[not self.transposed][0], self.scan.columns)
            if given == planar[self.transposed]:
                return planar[not self.transposed]
        name, axes = ("projections", "views, rows, columns") if self.transposed else ("volume", "z, y, x")
        raise ValueError(f"the shape of the {name} is {given}, but must end in {wanted}, which is {axes}")

    def __call__(
        self, array: Array, *, out: Any = None, add: bool = False, progress: Progress = None
    ) -> Array:
        """The result is float32. With `add`, it is added to `out`."""
        if add and out is None:
            raise TypeError("add=True needs out=")
        key = key_of((array,), out, add)
        if not progress and (repeat := self._repeats.get(key)):
            return repeat((array,), out)  # type: ignore[no-any-return]
        call = Call(array, out, device=self._device, threads=self._threads)
        source = call.input(array, _fit, "float32")
        target = call.output(out, self._shape_for(source.shape), _fit)
        if len(source.shape) > 4:
            source, target = source.batched(3) or source, target.batched(3) or target
        plan = self._plans.get(call, self._make_plan)
        if source.shape[0]:
            with (
                call as context,
                Watch(progress, "Back projecting" if self.transposed else "Projecting") as watch,
            ):
                self._apply_in_runs(context, plan, source, target, add, watch)
            if key:
                self._repeats.keep(key, call, array, (source, target), self._kernel(plan, self.views, add))
        return call.result()  # type: ignore[no-any-return]

    def _kernel(self, plan: Plan, views: NDArray[np.int64] | None, add: bool) -> Callable[[View, View], None]:
        function, use = _backproject if self.transposed else _project, _Use(add=add)
        if views is not None:
            use.views, use.view_count = views.ctypes.data_as(POINTER(c_int64)), len(views)
        return lambda source, target: function(plan, source, target, use)

    def _apply_in_runs(
        self, context: Context, plan: Plan, source: View, target: View, add: bool, watch: Watch
    ) -> None:
        volume, count = target if self.transposed else source, self._shapes[not self.transposed][0]
        run = max(_UPDATES_IN_A_RUN * context.info.threads // math.prod(volume.shape), _FEWEST_VIEWS_IN_A_RUN)
        if context.device != HOST or run >= count:
            self._kernel(plan, self.views, add)(source, target)
            return watch(1)
        views, axis = self._all_views(), -min(3, len(volume.shape))
        for first in range(0, count, run):
            part = views[first : first + run]
            if self.transposed:
                self._kernel(plan, part, add or first > 0)(source.part(axis, first, len(part)), target)
            else:
                self._kernel(plan, part, add)(source, target.part(axis, first, len(part)))
            watch((first + len(part)) / count)

    @property
    def shape(self) -> tuple[int, int]:
        """As a matrix."""
        return math.prod(self.output_shape), math.prod(self.input_shape)

    def matvec(self, vector: Any) -> Any:
        """From a flat vector, or a column, to another."""
        return self(vector.reshape(self.input_shape)).reshape(-1, *vector.shape[1:])

    def rmatvec(self, vector: Any) -> Any:
        return self.T.matvec(vector)

    def __matmul__(self, array: Array) -> Array:
        """As matvec for a flat vector, and as a call otherwise."""
        return self.matvec(array) if np.ndim(array) == 1 else self(array)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        name = "Transpose of a Projector" if self.transposed else "Projector"
        return f"<{name} from {self.input_shape} to {self.output_shape}, model {self.model!r}>"

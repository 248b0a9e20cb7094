"""Forward projection, and its exact adjoint."""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _grid
from ._call import Array, Call, Plans
from ._context import Context, Plan
from ._families import shape_of, to_host
from ._grid import Grid
from ._library import c
from ._progress import Progress, Watch
from ._reader import Reader, attenuation_in
from ._scan import Scan, checked, in_volume_axes
from ._spelling import suggests_keywords
from ._view import FLOAT32, HOST, Shape, View
from .choices import Model, Precision, RayInterpolation


def _fit(view: View) -> View | None:
    if view.device != HOST and (view.type != FLOAT32 or not view.is_packed(3)):
        return None
    return view if view.batched(3) else None


def _in_own_axes(scan: Scan, grid: Grid) -> tuple[Scan, Grid]:
    axes = _grid.placement_to_c(grid)
    if c.tl_affine_is_sheared(axes):
        raise ValueError("the grid is sheared: use radiograph, or give it right angles with regrid")
    return in_volume_axes(scan, axes, grid.centre), Grid(grid.size, grid.voxel, grid.centre)


class Projector:
    """A linear operator: A(volume) gives projections, and A.T(projections) is the exact adjoint.

    Arrays may have any axes in front, for a batch. With one slice and one row, they may have just two axes.
    SciPy's solvers take it as it is, for flat vectors.

    Work goes to the GPU that holds the arrays. For arrays on the host, `device` picks it: by default, the
    first GPU if there is one. `precision`, `interpolation`, `samples_per_voxel` and `maximum` are for the
    "sampled" model.
    """

    dtype = np.dtype(np.float32)

    @suggests_keywords
    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        model: Model = "auto",
        precision: Precision = "exact",
        interpolation: RayInterpolation = "linear",
        samples_per_voxel: float = 2.0,
        maximum: bool = False,
        device: Any = None,
        threads: int = 0,
    ) -> None:
        self.scan = checked(scan)
        self.grid = scan.fit_grid() if grid is None else grid
        self._is_adjoint = False
        self._views: NDArray[np.int64] | None = None
        self._device, self._threads = device, threads
        self._options = {
            "model": model,
            "precision": precision,
            "interpolation": interpolation,
            "samples_per_voxel": samples_per_voxel,
            "maximum": maximum,
        }
        self._plans: Plans[Plan] = Plans()
        self._adjoint: Projector | None = None
        self._shapes: tuple[Shape, Shape] = _grid.checked(self.grid).shape, scan.shape
        # Faults show now, on the CPU if no device is named, so as not to start a GPU that may never be used.
        first = device if device is not None else "auto" if c.tl_precision.number(precision) else "cpu"
        info = c.tl_projector_info()
        c.tl_projector_describe(
            self._plans.get(Call(None, device=first, threads=threads), self._make_plan), info
        )
        self.model: Model = c.tl_model.words[info.model]

    def _make_plan(self, context: Context) -> Plan:
        plan = Plan(context, c.tl_projector_free)
        scan, grid = (
            _in_own_axes(self.scan, self.grid) if _grid.is_turned(self.grid) else (self.scan, self.grid)
        )
        c.tl_projector_create(
            context, scan, _grid.to_c(grid), c.tl_projector_options(**self._options), plan.address
        )
        return plan

    def _variant(self, **changes: Any) -> "Projector":
        variant = object.__new__(type(self))
        variant.__dict__ = {**vars(self), "_adjoint": None, **changes}
        return variant

    @property
    def T(self) -> "Projector":
        """The adjoint, which shares this one's plans."""
        if self._adjoint is None:
            self._adjoint = self._variant(_is_adjoint=not self._is_adjoint, _shapes=self._shapes[::-1])
        return self._adjoint

    def subset(self, views: slice | ArrayLike) -> "Projector":
        """For some of the views, given as a slice, indices or a mask. It shares this one's plans."""
        so_far = np.arange(self.scan.shape[0], dtype=np.int64) if self._views is None else self._views
        chosen = so_far[views if isinstance(views, slice) else to_host(views)]
        if chosen.ndim != 1 or not chosen.size:
            raise ValueError("a subset needs a list of one or more views")
        shapes = self.grid.shape, (len(chosen), *self.scan.shape[1:])
        return self._variant(_views=chosen.copy(), _shapes=shapes[::-1] if self._is_adjoint else shapes)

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
            planar = self.grid.shape[1:], (self._shapes[not self._is_adjoint][0], self.scan.columns)
            if given == planar[self._is_adjoint]:
                return planar[not self._is_adjoint]
        name, axes = ("projections", "views, rows, columns") if self._is_adjoint else ("volume", "z, y, x")
        raise ValueError(f"the shape of the {name} is {given}, but must end in {wanted}, which is {axes}")

    def __call__(
        self, array: Array | Reader, *, out: Any = None, add: bool = False, progress: Progress = None
    ) -> Array:
        """The result is float32. With `add`, it is added to `out`.

        A Reader's Hounsfield units are converted to attenuation.
        """
        if add and out is None:
            raise TypeError("add=True needs out=")
        if isinstance(array, Reader) and not self._is_adjoint:
            array = attenuation_in(array)
        call = Call(array, out, device=self._device, threads=self._threads)
        source = call.input(array, _fit, "float32")
        target = call.output(out, self._shape_for(source.shape), _fit)
        if len(source.shape) > 4:
            source, target = source.batched(3) or source, target.batched(3) or target
        plan = self._plans.get(call, self._make_plan)
        if source.shape[0] and (progress or call.waits()):
            with call, Watch(progress, "Back projecting" if self._is_adjoint else "Projecting") as watch:
                self._function(plan, source, target, self._use(add=add, **watch.fields))
        elif source.shape[0]:
            # It returns at once, so has nothing to interrupt, and may be recorded in a graph.
            with call:
                self._function(plan, source, target, self._use(add=add))
        return call.result()  # type: ignore[no-any-return]

    def norm(self, *, progress: Progress = None) -> float:
        """The largest singular value, from below. Its square is the Lipschitz constant of A.T(A(x) - y)."""
        call, found = Call(None, device=self._device, threads=self._threads), ctypes.c_double()
        plan = self._plans.get(call, self._make_plan)
        with call, Watch(progress, "Finding the norm") as watch:
            c.tl_projector_norm(plan, self._use(**watch.fields), ctypes.byref(found))
        return found.value

    @property
    def _function(self) -> Any:
        return c.tl_backproject if self._is_adjoint else c.tl_project

    def _use(self, **fields: Any) -> c.tl_apply_options:
        if self._views is not None:
            fields.update(views=self._views.ctypes.data, view_count=len(self._views))
        return c.tl_apply_options(**fields)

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
        return self.matvec(array) if len(shape_of(array)) == 1 else self(array)

    def __repr__(self) -> str:
        name = "Transpose of a Projector" if self._is_adjoint else "Projector"
        return f"<{name} from {self.input_shape} to {self.output_shape}, model {self.model!r}>"

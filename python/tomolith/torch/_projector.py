"""The matched pair. Each direction is the other's gradient, so it has derivatives of every order."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _projector as plain
from .._call import Call
from .._families import to_host
from .._grid import Grid
from .._repeats import RESULT, Repeat
from .._scan import Scan, checked
from .._view import Shape
from ._geometry import Geometry, find, find_for_good
from ._operator import check_ending, check_floats, define, floats, packed_outline, typed_for


class _Side:
    """The volumes or the projections of a pair."""

    def __init__(self, name: str, axes: str, shape: Shape, dropped_axis: int | None) -> None:
        self.name, self.shape = name, shape
        kept = [axis for axis in range(3) if axis != dropped_axis]
        self.ending = tuple(shape[axis] for axis in kept)
        self.axes = ", ".join(axes.split()[axis] for axis in kept)


class Pair(Geometry):
    def __init__(self, key: str, scan: Scan, grid: Grid, options: dict[str, Any]) -> None:
        super().__init__(key, scan, grid, options)
        forward = self._make_projector()
        planar = scan.rows == 1 == grid.size[2]
        volume = _Side("volume", "z y x", grid.shape, 0 if planar else None)
        projections = _Side("projections", "views rows columns", forward.output_shape, 1 if planar else None)
        self.directions = (forward, volume, projections), (forward.T, projections, volume)

    def _make_projector(self) -> plain.Projector:
        settings = {**self.options, "device": "cpu", "threads": torch.get_num_threads()}
        views = settings.pop("views")
        whole = plain.Projector(self.scan, self.grid, **settings)
        return whole if views is None else whole.subset(views)


def _result_shape(array: Tensor, pair: Pair, transposed: bool) -> Shape:
    _, source, target = pair.directions[transposed]
    check_floats(array)
    check_ending(array, source.ending, source.name, source.axes)
    return (*array.shape[: -len(source.ending)], *target.ending)


def _kernel(array: Tensor, key: str, transposed: bool) -> Tensor:
    pair: Pair = find(key)
    array = array.contiguous()
    kind = array.shape, array.dtype, array.get_device(), transposed
    if repeat := pair.repeats.get(kind):
        return repeat((array,))  # type: ignore[no-any-return]
    projector, source, target = pair.directions[transposed]
    shape, array = _result_shape(array, pair, transposed), array.detach()
    if not array.numel():
        return array.new_empty(shape)
    if not array.is_cuda:
        result = array.new_empty(shape)
        projector(array.view(-1, *source.shape), out=result.view(-1, *target.shape))
        return result
    plan, batch = (
        projector._plans.get(Call(array), projector._make_plan),
        array.shape[: -len(source.ending)].numel(),
    )
    repeat = Repeat(plan.context, array, shape, "float32")
    given, wanted = (packed_outline(array, (batch, *side.shape)) for side in (source, target))
    projector._build(plan, False, repeat, repeat.array(0, given), repeat.array(RESULT, wanted))
    pair.repeats.add(kind, repeat)
    return repeat((array,))  # type: ignore[no-any-return]


def _fake(array: Tensor, key: str, transposed: bool) -> Tensor:
    return array.new_empty(_result_shape(array, find_for_good(key), transposed))


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.pair, ctx.transposed = find(inputs[1]), inputs[2]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
    return _project(gradient, ctx.pair.key, not ctx.transposed), None, None


_project = define(
    "project(Tensor array, str key, bool transposed) -> Tensor", _kernel, _fake, _backward, _save
)


class Projector(torch.nn.Module):
    """From volumes of (..., z, y, x) to line integrals of (..., views, rows, columns).

    One slice and one row are a problem in two dimensions, from (..., y, x) to (..., views, columns).
    `views` picks some of the scan's, as a slice, indices or a mask. The rest is as for tomolith.Projector.
    """

    _transposed = False

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        model: str = "auto",
        interpolation: str = "linear",
        samples_per_voxel: float = 2.0,
        views: slice | ArrayLike | None = None,
    ) -> None:
        super().__init__()
        self.scan, self.grid = checked(scan), scan.fit_grid() if grid is None else grid
        if views is not None and not isinstance(views, slice):
            views = to_host(views).tolist()
        options = {"model": model, "interpolation": interpolation, "samples_per_voxel": samples_per_voxel}
        self._pair: Pair = Pair.shared(scan, self.grid, {**options, "views": views})
        self._key = self._pair.key
        _, source, target = self._pair.directions[self._transposed]
        self.input_shape, self.output_shape = source.ending, target.ending

    def forward(self, array: Tensor) -> Tensor:
        return typed_for(array, _project(floats(array, "input"), self._key, self._transposed))

    def T(self, array: Tensor) -> Tensor:
        """Applies the exact transpose."""
        return typed_for(array, _project(floats(array, "input"), self._key, not self._transposed))

    def extra_repr(self) -> str:
        model = self._pair.directions[0][0].model
        return f"input_shape={self.input_shape}, output_shape={self.output_shape}, model={model!r}"


class BackProjector(Projector):
    """The exact transpose of the Projector with the same arguments."""

    _transposed = True

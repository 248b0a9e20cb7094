"""The projector and its adjoint. Each is the other's gradient, so it has derivatives of every order."""

from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _projector as plain
from .._call import Call
from .._families import to_host
from .._grid import Grid
from .._layers import directions_of
from .._scan import Scan, checked
from .._spelling import suggests_keywords
from .._view import Shape
from ..choices import Model, RayInterpolation
from ._geometry import Geometry, find, find_for_good
from ._operator import Operator, check_floats, define, floats, typed_for
from ._prepared import RESULT, Prepared, packed_outline


class Pair(Geometry):
    def __init__(self, key: str, scan: Scan, grid: Grid, options: dict[str, Any]) -> None:
        super().__init__(key, scan, grid, options)
        self.directions = directions_of(self._make_projector())

    def _make_projector(self) -> plain.Projector:
        settings = {**self.options, "device": "cpu", "threads": torch.get_num_threads()}
        views = settings.pop("views")
        whole = plain.Projector(self.scan, self.grid, **settings)
        return whole if views is None else whole.subset(views)


def _result_shape(array: Tensor, pair: Pair, adjoint: bool) -> Shape:
    _, source, target = pair.directions[adjoint]
    check_floats(array)
    source.check(array.shape)
    return (*array.shape[: -len(source.ending)], *target.ending)


def _prepare(array: Tensor, key: str, adjoint: bool) -> Prepared:
    projector, source, target = find(key).directions[adjoint]
    shape, plan = (
        _result_shape(array, find(key), adjoint),
        projector._plans.get(Call(array), projector._make_plan),
    )
    prepared, batch = (
        Prepared(plan.context, shape, torch.float32),
        array.shape[: -len(source.ending)].numel(),
    )
    given = prepared.array(0, packed_outline(array, (batch, *source.shape)))
    wanted = prepared.array(RESULT, packed_outline(array, (batch, *target.shape)))
    prepared.add(projector._function, plan, given, wanted, projector._use())
    return prepared


def _kernel(array: Tensor, key: str, adjoint: bool) -> Tensor:
    pair: Pair = find(key)
    array = array.contiguous()
    if array.is_cuda and array.numel():
        return pair.calls.run((array,), _prepare, key, adjoint)
    projector, source, target = pair.directions[adjoint]
    result = array.new_empty(_result_shape(array, pair, adjoint))
    if array.numel():  # this way hears Ctrl-C
        projector(array.detach().view(-1, *source.shape), out=result.view(-1, *target.shape))
    return result


def _fake(array: Tensor, key: str, adjoint: bool) -> Tensor:
    return array.new_empty(_result_shape(array, find_for_good(key), adjoint))


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.pair, ctx.adjoint = find(inputs[1]), inputs[2]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor]:
    return (_project(gradient, ctx.pair.key, not ctx.adjoint),)


_project: Operator = define(
    "project(Tensor array, str key, bool transposed) -> Tensor",
    _kernel,
    _fake,
    _backward,
    _save,
    jvp=lambda tangents, array, *settings: _project(*tangents, *settings),
    vmap=lambda size, mapped, *inputs: _project(*inputs),
)


class Projector(torch.nn.Module):
    """From volumes of (..., z, y, x) to line integrals of (..., views, rows, columns).

    One slice and one row are a problem in two dimensions, from (..., y, x) to (..., views, columns).
    `views` picks some of the scan's, as a slice, indices or a mask. The rest is as for tomolith.Projector.
    """

    _is_adjoint = False

    @suggests_keywords
    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        model: Model = "auto",
        interpolation: RayInterpolation = "linear",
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
        _, source, target = self._pair.directions[self._is_adjoint]
        self.input_shape, self.output_shape = source.ending, target.ending

    def forward(self, array: Tensor) -> Tensor:
        return typed_for(array, _project(floats(array, "input"), self._key, self._is_adjoint))

    def T(self, array: Tensor) -> Tensor:
        """Applies the exact adjoint."""
        return typed_for(array, _project(floats(array, "input"), self._key, not self._is_adjoint))

    def extra_repr(self) -> str:
        model = self._pair.directions[0][0].model
        return f"input_shape={self.input_shape}, output_shape={self.output_shape}, model={model!r}"


class BackProjector(Projector):
    """The exact adjoint of the Projector with the same arguments."""

    _is_adjoint = True

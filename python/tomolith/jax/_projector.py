"""The projector, its adjoint and FBP. Each direction is the other's transpose."""

import functools
import math
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from .. import _projector as plain
from .._call import Call
from .._grid import Grid
from .._layers import Direction, FilteredProjector, directions_of
from .._library import warn
from .._scan import Scan, checked
from .._spelling import suggests_keywords
from .._view import Shape, View, packed_strides
from ..choices import Filter, Model, Padding, RayInterpolation
from ._primitive import Outline, call_back, define, define_linear, on_stream, place_of, real, typed_for


class _Pair:
    """The primitive's parameter, which keeps the plans for as long as a compiled program may need them."""

    def __init__(self, forward: plain.Projector) -> None:
        self._directions = directions_of(forward)

    def __call__(self, adjoint: bool) -> Direction:
        """JAX's caches would keep any parameter alive but a callable one."""
        return self._directions[adjoint]


def _result(array: Any, *, pair: _Pair, adjoint: bool) -> Outline:
    _, source, target = pair(adjoint)
    return (*array.shape[: -len(source.ending)], *target.ending), np.float32


def _as_batch(view: View, item: Shape) -> View:
    shape = math.prod(view.shape) // math.prod(item), *item
    return view.laid_out(shape, packed_strides(shape))


def _run(array: jax.Array, *, pair: _Pair, adjoint: bool, device: str) -> jax.Array:
    projector, source, target = pair(adjoint)

    def kernel(execution: Any, given: View, wanted: View) -> None:
        plan = projector._plans.get(Call(None, device=place_of(given)), projector._make_plan)
        arrays = _as_batch(given, source.shape), _as_batch(wanted, target.shape)
        with on_stream(plan.context, execution):
            projector._function(plan, *arrays, projector._use())

    return call_back(kernel, [_result(array, pair=pair, adjoint=adjoint)], array)


def _vmap(inputs: Any, axes: Any, **how: Any) -> tuple[jax.Array, int]:
    return _project.bind(jax.numpy.moveaxis(inputs[0], axes[0], 0), **how), 0


def _transpose(weights: jax.Array, array: Any, *, pair: _Pair, adjoint: bool) -> list[jax.Array]:
    return [_project.bind(weights, pair=pair, adjoint=not adjoint)]


_project = define("project", _result, _run, _vmap)
define_linear(_project, _transpose)


def _apply(pair: _Pair, adjoint: bool, array: Any) -> jax.Array:
    source = pair(adjoint)[1]
    given = real(array, source.name)
    source.check(given.shape)
    return typed_for(given, _project.bind(given.astype(np.float32), pair=pair, adjoint=adjoint))


class _Linear:
    """Its compiled functions are its own, so they and its plans go when it does."""

    def __init__(self, forward: plain.Projector, adjoint: bool) -> None:
        self._forward, self._is_adjoint = forward, adjoint
        self.scan, self.grid, pair = forward.scan, forward.grid, _Pair(forward)
        self._ways = [jax.jit(functools.partial(_apply, pair, way)) for way in (adjoint, not adjoint)]
        _, source, target = pair(adjoint)
        self.input_shape, self.output_shape = source.ending, target.ending

    def __getstate__(self) -> tuple[plain.Projector, bool]:
        return self._forward, self._is_adjoint

    def __setstate__(self, state: tuple[plain.Projector, bool]) -> None:
        _Linear.__init__(self, *state)

    def __call__(self, array: jax.typing.ArrayLike) -> jax.Array:
        result: jax.Array = self._ways[0](array)
        return result

    def T(self, array: jax.typing.ArrayLike) -> jax.Array:
        """Applies the exact adjoint."""
        result: jax.Array = self._ways[1](array)
        return result

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from {self.input_shape} to {self.output_shape}>"


class Projector(_Linear):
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
        whole = plain.Projector(
            scan, grid, model=model, interpolation=interpolation, samples_per_voxel=samples_per_voxel
        )
        super().__init__(whole if views is None else whole.subset(views), self._is_adjoint)


class BackProjector(Projector):
    """The exact adjoint of the Projector with the same arguments."""

    _is_adjoint = True


class FBP(_Linear):
    """From line integrals to attenuation per millimetre, with the shapes of a BackProjector.

    It takes every scan that tomolith.reconstruct does, but a helix, with the same weights and keywords.
    As it is linear, its "edge" padding is that function's "fade". Its back projection is always the
    "direct" one, which has an exact adjoint.
    """

    @suggests_keywords
    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        filter: Filter = "ramp",
        cutoff: float = 1.0,
        padding: Padding = "edge",
    ) -> None:
        filtering = {"filter": filter, "cutoff": cutoff, "padding": padding}
        projector = FilteredProjector(scan, checked(scan).fit_grid() if grid is None else grid, filtering, 0)
        for sentence in projector.warnings:
            warn(sentence)
        super().__init__(projector, True)

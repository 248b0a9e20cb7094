"""tl_grid_sample and its gradients, on arrays that are being lowered.

Images are (batch, channels, ...), points (batch, ..., dimensions) and values (batch, channels, ...).
"""

import ctypes
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np

from .. import _sampler
from .._context import context_for
from .._library import c
from .._view import Shape, View
from ._primitive import Outline, call_back, on_stream, packed_view, place_of


@dataclass(frozen=True)
class How:
    interpolation: str
    boundary: str
    coordinates: str
    fill: float
    derivative: tuple[int, ...] = (0, 0, 0)  # its order along x, y and z

    def sloped(self, axis: int) -> "How":
        return replace(self, derivative=tuple(n + (at == axis) for at, n in enumerate(self.derivative)))

    def options(self, **more: Any) -> c.tl_grid_sample_options:
        fields = asdict(self) | _sampler.reading(self.interpolation, self.boundary)
        return c.tl_grid_sample_options(**fields, **more)


def _call(function: Callable[..., None], result: Outline, inputs: Any, how: How, device: str) -> jax.Array:
    """Of function(context, *inputs, result, options), with a workspace from XLA's allocator."""
    outlines, needed = [*((array.shape, array.dtype) for array in inputs), result], ctypes.c_int64()
    if not any(0 in shape for shape, _ in outlines):
        context = context_for(device, 0)
        views = [packed_view(*outline, context.device) for outline in outlines]
        function(context, *views, how.options(needed_bytes=ctypes.addressof(needed)))

    def kernel(execution: Any, *views: View) -> None:
        *arrays, workspace = views
        context = context_for(place_of(workspace), 0)
        with on_stream(context, execution):
            function(context, *arrays, how.options(workspace=workspace.data, workspace_bytes=needed.value))

    # An empty buffer would have no address.
    return call_back(kernel, [result, ((max(needed.value, 1),), np.uint8)], *inputs)


def values_like(images: Any, points: Any, *more: Any, how: How) -> Outline:
    return (*images.shape[:2], *points.shape[1:-1]), images.dtype


def read(images: Any, points: Any, *, how: How, device: str) -> jax.Array:
    return _call(c.tl_grid_sample, values_like(images, points, how=how), (images, points), how, device)


def images_like(weights: Any, points: Any, *, how: How, shape: Shape) -> Outline:
    return (*weights.shape[:2], *shape), np.float32


def adjoint(weights: Any, points: Any, *, how: How, shape: Shape, device: str) -> jax.Array:
    def function(context: Any, weights: View, points: View, result: View, options: Any) -> None:
        c.tl_grid_sample_gradients(context, None, points, weights, result, None, None, options)

    return _call(function, images_like(weights, points, how=how, shape=shape), (weights, points), how, device)


def points_like(images: Any, points: Any, weights: Any, *, how: How) -> Outline:
    return points.shape, np.float32


def by_points(*inputs: Any, how: How, device: str) -> jax.Array:
    """From the images, the points and the weights."""

    def function(context: Any, images: View, points: View, weights: View, result: View, options: Any) -> None:
        c.tl_grid_sample_gradients(context, images, points, weights, None, result, None, options)

    return _call(function, points_like(*inputs, how=how), inputs, how, device)

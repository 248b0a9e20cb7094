"""tl_grid_sample and its gradients, on tensors.

Images are (batch, channels, ...) in a float of 32 or 16 bits, or for a nearest read in an integer type.
`vectors` are points of (batch, ..., dimensions), or displacements, or None. Matrices are (batch, dimensions,
output axes + 1), on the host or beside the images, or None for the identity. Any of those batches may be 1.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _sampler
from .._call import Call
from .._library import Function, c
from .._view import Shape, View
from ._operator import place_of
from ._prepared import Calls, Prepared, outline_of

DISPLACEMENT, PYTORCH = "displacement", "pytorch "
How = tuple[str, str, float, str, str]
"""The interpolation, the boundary, the fill, the coordinates, and a letter for each derivative: "xxz".

Coordinates that start with PYTORCH bring the rules of its grid_sample.
"""

IMAGES, VECTORS, MATRICES = 1, 2, 4  # the bits of the gradients that are wanted
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
calls = Calls()


def is_nearest(how: How) -> bool:
    return how[0].lower() == "nearest"


def _uses_spline(how: How) -> bool:
    return how[0].lower() == "cubic" and not how[3].startswith(PYTORCH)


def empty_values(images: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    """An empty `shape` is the vectors', or else the images'. The dispatcher passes lengths slowly."""
    batch = images.shape[0]
    for given in (vectors, matrices):
        batch = batch if given is None or given.shape[0] == 1 else given.shape[0]
    lattice = shape or (images.shape[2:] if vectors is None else vectors.shape[1:-1])
    as_pytorch = how[3].startswith(PYTORCH) and not how[4] and vectors.dtype == images.dtype
    dtype = images.dtype if as_pytorch or not images.is_floating_point() else torch.float32
    return images.new_empty((batch, images.shape[1], *lattice), dtype=dtype)


def empty_gradients(
    images: Any, weights: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], wanted: int, *how: Any
) -> tuple[Tensor, ...]:
    """Those that are not wanted have no elements. An empty `shape` is the images'."""
    batch, order = weights.shape[0], torch.contiguous_format
    if images is not None and wanted & IMAGES and images.stride(1) == 1 and not _uses_spline(how):
        order = _CHANNELS_LAST.get(images.ndim, order)
    by_images = (shape or images.shape) if wanted & IMAGES else (0,)
    return (
        torch.empty(by_images, dtype=torch.float32, device=weights.device, memory_format=order),
        weights.new_empty((batch, *vectors.shape[1:]) if wanted & VECTORS else 0, dtype=torch.float32),
        weights.new_empty((batch, *matrices.shape[1:]) if wanted & MATRICES else 0, dtype=torch.float64),
    )


def _outline(tensor: Tensor) -> View:
    return outline_of(tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor)


class _Batch(Prepared):
    """The function's arrays are `tensors` and then `results`, which each call makes anew."""

    def __init__(
        self,
        function: Function,
        matrices: Any,
        tensors: Sequence[Any],
        results: Sequence[Tensor],
        how: How,
        repeatable: bool,
    ) -> None:
        first = results[0]
        with Call(first, **place_of(first)) as context:
            super().__init__(context, first.shape, first.dtype)
            self._device = first.device
            self._results = [(tuple(x.shape), x.stride(), x.dtype) for x in results]
            every = (matrices, *tensors, *results)
            matrix_array, *arrays = (
                None if x is None or not x.numel() else self.array(index, _outline(x))
                for index, x in enumerate(every)
            )
            interpolation, boundary, fill, coordinates, derivative = how
            needed = ctypes.c_int64()
            self._options = c.tl_grid_sample_options(
                **_sampler.reading(interpolation, boundary),
                coordinates=coordinates.removeprefix(PYTORCH),
                fill=fill,
                matrices=matrix_array,
                derivative=[derivative.count(axis) for axis in "xyz"],
                pytorch=coordinates.startswith(PYTORCH),
                bfloat16=any(x is not None and x.dtype == torch.bfloat16 for x in every),
                repeatable=repeatable,
                needed_bytes=ctypes.addressof(needed),
            )
            function(context, *arrays, self._options)
        self._options.needed_bytes = None
        self._options.workspace_bytes = self._bytes = needed.value
        self.add(function, context, *arrays, self._options)

    def results_of(self, inputs: Sequence[Any]) -> tuple[Tensor, ...]:
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=self._device)
            for shape, strides, dtype in self._results
        ]
        if self._bytes:
            # From PyTorch's allocator, which keeps it for the stream, and for a graph that is recorded.
            workspace = results[0].new_empty(self._bytes, dtype=torch.uint8)
            with self._context.lock:
                self._options.workspace = workspace.data_ptr()
                self.run((*inputs, *results))
        else:
            self.run((*inputs, *results))
        return tuple(results)


def _on_the_spline(images: Any, how: How) -> Any:
    if images is None or not _uses_spline(how):
        return images
    return (images.float() if images.dtype == torch.bfloat16 else images).contiguous()


def _reading(matrices: Any, images: Tensor, vectors: Any, shape: Shape, how: How) -> Any:
    values = empty_values(images, vectors, matrices, shape, *how)
    if not values.numel():
        return lambda inputs: (torch.empty_like(values),)
    return _Batch(c.tl_grid_sample, matrices, (images, vectors), (values,), how, False).results_of


def read_kernel(images: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Any:
    return calls.run((matrices, _on_the_spline(images, how), vectors), _reading, tuple(shape), how)[0]


def _differentiating(
    matrices: Any,
    images: Any,
    vectors: Any,
    weights: Tensor,
    shape: Shape,
    wanted: int,
    how: How,
    repeatable: bool,
) -> Any:
    results = empty_gradients(images, weights, vectors, matrices, shape, wanted, *how)
    return _Batch(
        c.tl_grid_sample_gradients, matrices, (images, vectors, weights), results, how, repeatable
    ).results_of


def gradients_kernel(
    images: Any, weights: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], wanted: int, *how: Any
) -> Any:
    if not weights.numel():
        return tuple(
            x.zero_() for x in empty_gradients(images, weights, vectors, matrices, shape, wanted, *how)
        )
    inputs = matrices, _on_the_spline(images, how), vectors, weights
    return calls.run(
        inputs, _differentiating, tuple(shape), wanted, how, torch.are_deterministic_algorithms_enabled()
    )

"""The sampler's read, its adjoint and its gradient, for batches of images.

Images are (batch, channels, ...) in float32, or for a nearest read in an integer type.
`vectors` are points of (batch, ..., dimensions), or
displacements, or None. Matrices are (batch, dimensions, output axes + 1), on the host or beside the images,
or None for the identity. For a batch of one, they may lack its axis.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _affine, _sampler
from .._call import Call, Plans
from .._context import Context, Plan
from .._library import c
from .._view import Shape, View
from ._operator import check_floats, place_of
from ._prepared import RESULT, Calls, Prepared, Ready, outline_of, packed_outline

MOST_CHANNELS: int = c.TL_MAX_CHANNELS
DISPLACEMENT = "displacement"
How = tuple[str, str, float, str]
"""The interpolation, the boundary, the fill, and the points' coordinates or else DISPLACEMENT."""

_KEPT_SHAPES = 16
_plans: dict[Any, Plans[Plan]] = {}
_in_graphs: set[Plan] = set()  # whose scratch memory a CUDA graph may use at any time
calls = Calls()
_ARRAY, _VECTORS, _MATRICES, _WEIGHTS = range(4)  # the inputs of a Batch


def holds_labels(image: Tensor, how: How) -> bool:
    """Integers are read by nearest as they are, since float32 cannot hold them all."""
    return how[0].lower() == "nearest" and not image.is_floating_point() and not image.is_complex()


def _plan_for(like: Tensor, shape: Shape, how: How) -> Plan:
    """A new kind of call may move a plan's scratch memory, so it leaves those of finished graphs alone."""
    interpolation, boundary, fill, _ = how

    def make(context: Context) -> Plan:
        plan = Plan(context, c.tl_sampler_free)
        options = c.tl_sampler_options(**_sampler.reading(interpolation, boundary), channels=True, fill=fill)
        c.tl_sampler_create(context, packed_outline(like, shape, like.dtype), options, plan.address)
        return plan

    key = shape, like.dtype, like.get_device(), interpolation, boundary, repr(fill)
    plans = _plans.get(key)
    if plans is None and len(_plans) >= _KEPT_SHAPES:
        _plans.clear()
        calls.clear()
    if plans is None or (plans.all() & _in_graphs and not torch.cuda.is_current_stream_capturing()):
        plans = _plans[key] = Plans()
    return plans.get(Call(like, **place_of(like)), make)


def _item(whole: View, item: int) -> View:
    part = whole.part(0, item, 1)
    return part.laid_out(part.shape[1:], part.strides[1:])


class Batch(Prepared):
    """A call for each item and run of channels."""

    def __init__(
        self, array: Tensor, vectors: Any, matrices: Any, image_shape: Shape, result: View, how: How
    ) -> None:
        self._items, self._channels, *lengths = image_shape
        self._width = -(self._channels // (self._channels // -MOST_CHANNELS))  # of the fewest equal runs
        self.plan = _plan_for(array, (self._width, *lengths), how)
        super().__init__(self.plan.context, result.shape, getattr(torch, result.dtype))
        self._vectors = None if vectors is None else outline_of(vectors)
        self._points = None if how[3] == DISPLACEMENT else c.tl_sample_options(coordinates=how[3])
        # To a gradient, points are displacements from where their coordinates are zero.
        matrix, basis, halves = np.eye(3, 4), np.eye(3, 4), np.divide(lengths[::-1], 2)
        if self._points:
            matrix[:] = 0
        if how[3] == "normalized":
            matrix[: len(halves), 3] = halves - 0.5
            basis[: len(halves)] *= halves[:, None]
        self._maps = (c.tl_affine * self._items).from_buffer_copy(matrix.tobytes() * self._items)
        self._basis = _affine.to_c(basis)
        self._gpu_matrices = outline_of(matrices) if matrices is not None and matrices.is_cuda else None
        self._host_matrices = None
        if matrices is not None and not matrices.is_cuda:
            maps, (rows, columns) = (
                np.frombuffer(memoryview(self._maps)).reshape(-1, 3, 4),
                matrices.shape[-2:],
            )
            self._host_matrices = maps[:, :rows, : columns - 1], maps[:, :rows, 3]

    def __call__(self, inputs: Sequence[Any]) -> Tensor:
        with self.plan.context.lock:
            if self._host_matrices:
                given, (linear, shifts) = inputs[_MATRICES].numpy(force=True), self._host_matrices
                linear[:], shifts[:] = given[..., :-1], given[..., -1]
            result = super().__call__(inputs)
        if result.is_cuda and torch.cuda.is_current_stream_capturing():
            _in_graphs.add(self.plan)
        return result

    def runs(self, *operands: tuple[int, View]) -> Iterator[Any]:
        """Gives the item and a tl_array for each operand. The last run may overlap the one before."""
        for item in range(self._items):
            for first in range(0, self._channels, self._width):
                run = min(first, self._channels - self._width), self._width
                yield (
                    item,
                    *[self.array(index, _item(whole, item).part(0, *run)) for index, whole in operands],
                )

    def _vectors_of(self, item: int) -> Any:
        return self._vectors and self.array(_VECTORS, _item(self._vectors, item))

    def _positions(self, item: int) -> c.tl_resample_options:
        options = c.tl_resample_options(
            matrix=self._maps[item], displacement=self._vectors_of(item), displacement_to_index=self._basis
        )
        if whole := self._gpu_matrices:
            options.gpu_matrix = self.array(_MATRICES, _item(whole, item) if len(whole.shape) == 3 else whole)
        return options

    def add_read(self, item: int, values: Any) -> None:
        if self._points:
            self.add(c.tl_sample, self.plan, self._vectors_of(item), values, self._points)
        else:
            self.add(c.tl_resample, self.plan, values, self._positions(item))

    def add_adjoint(self, item: int, values: Any, image: Any) -> None:
        if self._points:
            self.add(c.tl_sample_transpose, self.plan, self._vectors_of(item), values, image, self._points)
        else:
            self.add(c.tl_resample_transpose, self.plan, values, image, self._positions(item))

    def add_gradient(self, item: int, weights: Any, by_matrix: Any, by_vectors: Any) -> None:
        self.add(c.tl_resample_gradient, self.plan, weights, by_matrix, by_vectors, self._positions(item))


def result_shape(array: Tensor, vectors: Any, shape: Sequence[int]) -> Shape:
    """An empty `shape` is the vectors', or else the array's. The dispatcher passes lengths slowly."""
    return (*array.shape[:2], *(shape or (array.shape[2:] if vectors is None else vectors.shape[1:-1])))


def reading(images: Tensor, vectors: Any, matrices: Any, shape: Shape, how: How) -> Ready:
    if 0 in (whole := result_shape(images, vectors, shape)):
        return lambda inputs: inputs[_ARRAY].new_empty(whole)
    if not holds_labels(images, how):
        check_floats(images)
    result = packed_outline(images, whole, images.dtype)
    batch = Batch(images, vectors, matrices, images.shape, result, how)
    for item, image, values in batch.runs((_ARRAY, outline_of(images)), (RESULT, result)):
        batch.add(c.tl_sampler_update, batch.plan, image)
        batch.add_read(item, values)
    return batch


def adjoint(values: Tensor, vectors: Any, matrices: Any, shape: Shape, how: How) -> Batch:
    result = packed_outline(values, (*values.shape[:2], *shape))
    batch = Batch(values, vectors, matrices, result.shape, result, how)
    for item, *arrays in batch.runs((_ARRAY, outline_of(values)), (RESULT, result)):
        batch.add_adjoint(item, *arrays)
    return batch


def differentiating(
    images: Tensor, vectors: Any, matrices: Any, weights: Tensor, by_matrices: bool, how: How
) -> Batch:
    """For one run of channels."""
    wanted = ((len(images), 3, 4), torch.float64) if by_matrices else (tuple(vectors.shape), torch.float32)
    result = packed_outline(images, *wanted)
    batch = Batch(images, vectors, matrices, images.shape, result, how)
    for item, image, its_weights in batch.runs((_ARRAY, outline_of(images)), (_WEIGHTS, outline_of(weights))):
        gradient = batch.array(RESULT, _item(result, item))
        batch.add(c.tl_sampler_update, batch.plan, image)
        batch.add_gradient(item, its_weights, *((gradient, None) if by_matrices else (None, gradient)))
    return batch

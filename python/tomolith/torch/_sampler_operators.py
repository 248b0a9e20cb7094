"""The sampler's read, its transpose and its gradient, as operators.

Images are (batch, channels, ...) in float32. `vectors` are points of (batch, count, dimensions), or else
displacements or None. Matrices are (batch, dimensions, output axes + 1) in float64 on the host, or None for
the identity.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_void_p
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _affine, _sampler
from .._call import Call, Plans
from .._context import Context, Plan
from .._library import declare
from .._projector import INTERPOLATION
from .._repeats import Repeats
from .._sampler import BOUNDARY, CResampleOptions, CSampleOptions
from .._view import FLOAT32, HOST, Shape, View, packed_strides
from ._operator import define, place_of, run_and_keep, view_of

_sample_transpose = declare("tl_sample_transpose", c_void_p, View, View, View, POINTER(CSampleOptions))
_resample_transpose = declare("tl_resample_transpose", c_void_p, View, View, POINTER(CResampleOptions))
_resample_gradient = declare("tl_resample_gradient", c_void_p, View, View, View, POINTER(CResampleOptions))

_MOST_CHANNELS = 4
_KEPT_READERS = 16


class How(NamedTuple):
    """The arguments that each operator ends in."""

    interpolation: str
    boundary: str
    fill: float
    at_points: bool


class _Reader:
    """The plan for one shape of image and one way of reading it. `room` sets apart those for large calls."""

    def __init__(
        self, shape: Shape, device: int, interpolation: str, boundary: str, fill: str, room: int
    ) -> None:
        self._outline = View(0, FLOAT32, HOST, shape, packed_strides(shape), None, True)
        self._options = _sampler._Options(
            interpolation=INTERPOLATION.number(interpolation),
            boundary=BOUNDARY.number("constant" if boundary == "zero" else boundary),
            channels=True,
            fill=float(fill),
        )
        self._plans: Plans[Plan] = Plans()
        self.repeats, self.largest = Repeats(), 0

    def _make_plan(self, context: Context) -> Plan:
        plan = Plan(context, _sampler._free)
        _sampler._create(context, self._outline, self._options, plan.address)
        return plan

    def plan(self, call: Call) -> Plan:
        return self._plans.get(call, self._make_plan)


_recent_reader = functools.lru_cache(_KEPT_READERS)(_Reader)
_in_graphs: set[_Reader] = set()  # whose scratch memory a CUDA graph may use at any time


def _reader(shape: Shape, vectors: Tensor | None, device: int, how: How) -> _Reader:
    """More points than before may move a plan's scratch memory, which a graph would not know."""
    problem, size = (
        (shape, device, how.interpolation, how.boundary, repr(how.fill)),
        0 if vectors is None else vectors.nbytes,
    )
    reader = _recent_reader(*problem, 0)
    if size > reader.largest and reader in _in_graphs:
        reader = _recent_reader(*problem, size)
    reader.largest = max(reader.largest, size)
    if device != HOST and torch.cuda.is_current_stream_capturing():
        _in_graphs.add(reader)
    return reader


def _groups(images: Tensor, values: Tensor, vectors: Tensor | None, how: How) -> Iterator[Any]:
    """For each item, and each run of channels that a plan takes: the item, a call, the plan and two views."""
    channels, call = images.shape[1], Call(images, **place_of(images))
    for first in range(0, channels if values.numel() else 0, _MOST_CHANNELS):
        count = min(_MOST_CHANNELS, channels - first)
        plan = _reader((count, *images.shape[2:]), vectors, images.get_device(), how).plan(call)
        for item in range(images.shape[0]):
            yield item, call, plan, _item(images, item, first, count), _item(values, item, first, count)


def _item(tensor: Tensor, item: int, first: int = 0, count: int | None = None) -> View:
    """tensor[item, first : first + count], without the cost of indexing."""
    whole = view_of(tensor)
    shape, strides = whole.shape, whole.strides
    skip = (item * strides[0] + first * strides[1]) * tensor.element_size()
    return whole.laid_out((count or shape[1], *shape[2:]), strides[1:], skip)


def _columns(matrices: Tensor) -> list[int]:
    """Where a matrix's columns lie among the library's four."""
    return [*range(matrices.shape[2] - 1), 3]


def _positions(
    vectors: Tensor | None, matrices: Tensor | None, item: int, at_points: bool
) -> CResampleOptions:
    """Points are displacements from the origin."""
    matrix = np.eye(3, 4) if matrices is None and not at_points else np.zeros((3, 4))
    if matrices is not None:
        matrix[: matrices.shape[1], _columns(matrices)] = matrices.numpy(force=True)[item]
    displacement = None if vectors is None else _item(vectors, item).pointer()
    return CResampleOptions(matrix=_affine.pointer(matrix), displacement=displacement)


def _empty_like_with(array: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    return array.new_empty((*array.shape[:2], *shape))


def fits_one_call(images: Tensor, points: Tensor) -> bool:
    shape, count = images.shape, points.shape
    return (
        3 <= len(shape) <= 5
        and len(count) == 3
        and shape[0] == count[0] == 1
        and 0 < shape[1] <= _MOST_CHANNELS
        and count[1] > 0
        and count[2] == len(shape) - 2
    )


def read_one(image: Tensor, points: Tensor, how: How) -> Tensor:
    """Points in a batch that one call takes, by the short way."""
    reader = _reader(image.shape[1:], points, image.get_device(), how)
    kind = image.stride(), image.dtype, points.shape, points.stride(), points.dtype, points.get_device()
    if repeat := reader.repeats.get(kind):
        return repeat((image, points), None)  # type: ignore[no-any-return]
    call = Call(image, **place_of(image))
    plan = reader.plan(call)
    call.output(None, (*image.shape[:2], points.shape[1]))

    def invoke(image_array: bytes, points_array: bytes, values_array: bytes) -> None:
        _sampler._update(plan, image_array)
        _sampler._sample(plan, points_array, values_array, None)

    views = [_item(array, 0) for array in (image, points, call.result())]
    return run_and_keep(reader.repeats, kind, call, views, invoke)


def _read_kernel(
    images: Tensor, vectors: Tensor | None, matrices: Tensor | None, shape: Sequence[int], *settings: Any
) -> Tensor:
    how = How(*settings)
    if how.at_points and vectors is not None and fits_one_call(images, vectors):
        return read_one(images, vectors, how)
    values = _empty_like_with(images, vectors, matrices, shape)
    for item, call, plan, image, target in _groups(images, values, vectors, how):
        with call:
            _sampler._update(plan, image)
            if how.at_points and vectors is not None:
                _sampler._sample(plan, _item(vectors, item), target, None)
            else:
                _sampler._resample(plan, target, _positions(vectors, matrices, item, how.at_points))
    return values


def _transpose_kernel(
    values: Tensor, vectors: Tensor | None, matrices: Tensor | None, shape: Sequence[int], *settings: Any
) -> Tensor:
    how = How(*settings)
    images = _empty_like_with(values, vectors, matrices, shape)
    for item, call, plan, image, source in _groups(images, values, vectors, how):
        with call:
            if how.at_points and vectors is not None:
                _sample_transpose(plan, _item(vectors, item), source, image, None)
            else:
                _resample_transpose(plan, source, image, _positions(vectors, matrices, item, how.at_points))
    return images if values.numel() else images.zero_()


def _zero_gradients(
    images: Tensor, weights: Tensor, vectors: Tensor | None, matrices: Tensor | None, *how: Any
) -> tuple[Tensor, Tensor]:
    """Each is on the images' device, and empty if its input is None."""
    return (
        images.new_zeros(0 if vectors is None else vectors.shape),
        images.new_zeros(0 if matrices is None else (matrices.shape[0], 3, 4), dtype=torch.float64),
    )


def _gradient_kernel(
    images: Tensor, weights: Tensor, vectors: Tensor | None, matrices: Tensor | None, *settings: Any
) -> tuple[Tensor, Tensor]:
    how = How(*settings)
    totals = _zero_gradients(images, weights, vectors, matrices)
    in_runs = images.shape[1] > _MOST_CHANNELS
    parts = [torch.empty_like(total) for total in totals] if in_runs else totals
    for item, call, plan, image, source in _groups(images, weights, vectors, how):
        by_vectors, by_matrix = (_item(part, item) if part.numel() else None for part in parts)
        with call:
            _sampler._update(plan, image)
            _resample_gradient(
                plan, source, by_matrix, by_vectors, _positions(vectors, matrices, item, how.at_points)
            )
        for total, part in zip(totals, parts, strict=True):
            if in_runs and part.numel():
                total[item] += part[item]
    return totals


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    array, vectors, matrices, _, *settings = inputs
    ctx.save_for_backward(array if any(ctx.needs_input_grad[1:3]) else None, vectors, matrices)
    ctx.shape, ctx.how = array.shape[2:], How(*settings)


def _position_gradients(
    ctx: Any, images: Tensor, weights: Tensor, vectors: Any, matrices: Any
) -> tuple[Tensor | None, ...]:
    """For every input but the first."""
    by_vectors = by_matrices = None
    if any(ctx.needs_input_grad[1:3]):
        found = _gradient(images, weights, vectors, matrices, *ctx.how)
        if ctx.needs_input_grad[1]:
            by_vectors = found[0].to(vectors.dtype)
        if ctx.needs_input_grad[2]:
            by_matrices = found[1].cpu()[:, : matrices.shape[1], _columns(matrices)]
    return by_vectors, by_matrices, None, None, None, None, None


def _read_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    images, *positions = ctx.saved_tensors
    by_images = (
        _transpose(weights, *positions, ctx.shape, *ctx.how._replace(fill=0.0))
        if ctx.needs_input_grad[0]
        else None
    )
    return by_images, *_position_gradients(ctx, images, weights, *positions)


def _transpose_backward(ctx: Any, images: Tensor) -> tuple[Tensor | None, ...]:
    weights, *positions = ctx.saved_tensors
    by_weights = read(images, *positions, ctx.shape, *ctx.how) if ctx.needs_input_grad[0] else None
    return by_weights, *_position_gradients(ctx, images, weights, *positions)


_POSITIONS, _HOW = (
    "Tensor? vectors, Tensor? matrices",
    "str interpolation, str boundary, float fill, bool at_points",
)
read: Callable[..., Tensor] = define(
    f"sample(Tensor images, {_POSITIONS}, SymInt[] shape, {_HOW}) -> Tensor",
    _read_kernel,
    _empty_like_with,
    _read_backward,
    _save,
)
_transpose = define(
    f"sample_transpose(Tensor values, {_POSITIONS}, SymInt[] shape, {_HOW}) -> Tensor",
    _transpose_kernel,
    _empty_like_with,
    _transpose_backward,
    _save,
)
_gradient = define(
    f"sample_gradient(Tensor images, Tensor weights, {_POSITIONS}, {_HOW}) -> (Tensor, Tensor)",
    _gradient_kernel,
    _zero_gradients,
)

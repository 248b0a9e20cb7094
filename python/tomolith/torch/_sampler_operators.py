"""The sampler's read, its transpose and its gradient, as operators.

Images are (batch, channels, ...) in float32. Without a matrix, `vectors` are points of (batch, count,
dimensions). With one, they are displacements or None, and it is (batch, dimensions, output axes + 1), in
float64 on the host.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_void_p
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _affine, _sampler
from .._call import Call, Plans
from .._context import Context, Plan
from .._library import declare
from .._projector import INTERPOLATION
from .._sampler import BOUNDARY, CResampleOptions, CSampleOptions
from .._view import FLOAT32, HOST, Shape, View, packed_strides
from ._operator import define, place_of, view_of

_sample_transpose = declare("tl_sample_transpose", c_void_p, View, View, View, POINTER(CSampleOptions))
_resample_transpose = declare("tl_resample_transpose", c_void_p, View, View, POINTER(CResampleOptions))
_resample_gradient = declare("tl_resample_gradient", c_void_p, View, View, View, POINTER(CResampleOptions))

_MOST_CHANNELS = 4
_KEPT_PLANS = 32
_in_graphs: set[Plan] = set()  # whose scratch memory a CUDA graph may use at any time


@functools.lru_cache(_KEPT_PLANS)
def _plans_for(*problem: Any) -> Plans[Plan]:
    return Plans()


def _groups(images: Tensor, values: Tensor, interpolation: str, boundary: str, fill: float) -> Iterator[Any]:
    """For each item, and each run of channels that a plan takes: the item, a call, the plan and two views."""
    channels, call = images.shape[1], Call(images, **place_of(images))
    for first in range(0, channels if values.numel() else 0, _MOST_CHANNELS):
        count = min(_MOST_CHANNELS, channels - first)
        shape = (count, *images.shape[2:])

        def make(context: Context, shape: Shape = shape) -> Plan:
            options = _sampler._Options(
                interpolation=INTERPOLATION.number(interpolation),
                boundary=BOUNDARY.number("constant" if boundary == "zero" else boundary),
                channels=True,
                fill=fill,
            )
            plan = Plan(context, _sampler._free)
            outline = View(0, FLOAT32, HOST, shape, packed_strides(shape), None, True)
            _sampler._create(context, outline, options, plan.address)
            return plan

        plan = _plans_for(shape, values.shape[2:], interpolation, boundary, repr(fill)).get(call, make)
        if images.is_cuda and torch.cuda.is_current_stream_capturing():
            _in_graphs.add(plan)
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


def _positions(vectors: Tensor | None, matrices: Tensor | None, item: int) -> CResampleOptions:
    """Points are displacements from the origin."""
    matrix = np.zeros((3, 4))
    if matrices is not None:
        matrix[: matrices.shape[1], _columns(matrices)] = matrices.numpy(force=True)[item]
    displacement = None if vectors is None else _item(vectors, item).pointer()
    return CResampleOptions(matrix=_affine.pointer(matrix), displacement=displacement)


def _empty_like_with(array: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    return array.new_empty((*array.shape[:2], *shape))


def _read_kernel(
    images: Tensor, vectors: Tensor | None, matrices: Tensor | None, shape: Sequence[int], *how: Any
) -> Tensor:
    values = _empty_like_with(images, vectors, matrices, shape)
    for item, call, plan, image, target in _groups(images, values, *how):
        with call:
            _sampler._update(plan, image)
            if matrices is None and vectors is not None:
                _sampler._sample(plan, _item(vectors, item), target, None)
            else:
                _sampler._resample(plan, target, _positions(vectors, matrices, item))
    return values


def _transpose_kernel(
    values: Tensor, vectors: Tensor | None, matrices: Tensor | None, shape: Sequence[int], *how: Any
) -> Tensor:
    images = _empty_like_with(values, vectors, matrices, shape)
    for item, call, plan, image, source in _groups(images, values, *how):
        with call:
            if matrices is None and vectors is not None:
                _sample_transpose(plan, _item(vectors, item), source, image, None)
            else:
                _resample_transpose(plan, source, image, _positions(vectors, matrices, item))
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
    images: Tensor, weights: Tensor, vectors: Tensor | None, matrices: Tensor | None, *how: Any
) -> tuple[Tensor, Tensor]:
    totals = _zero_gradients(images, weights, vectors, matrices)
    in_runs = images.shape[1] > _MOST_CHANNELS
    parts = [torch.empty_like(total) for total in totals] if in_runs else totals
    for item, call, plan, image, source in _groups(images, weights, *how):
        by_vectors, by_matrix = (_item(part, item) if part.numel() else None for part in parts)
        with call:
            _sampler._update(plan, image)
            _resample_gradient(plan, source, by_matrix, by_vectors, _positions(vectors, matrices, item))
        for total, part in zip(totals, parts, strict=True):
            if in_runs and part.numel():
                total[item] += part[item]
    return totals


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    array, vectors, matrices, _, *ctx.how = inputs
    ctx.save_for_backward(array if any(ctx.needs_input_grad[1:3]) else None, vectors, matrices)
    ctx.shape = array.shape[2:]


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
    return by_vectors, by_matrices, None, None, None, None


def _read_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    images, *positions = ctx.saved_tensors
    by_images = (
        _transpose(weights, *positions, ctx.shape, *ctx.how[:2], 0.0) if ctx.needs_input_grad[0] else None
    )
    return by_images, *_position_gradients(ctx, images, weights, *positions)


def _transpose_backward(ctx: Any, images: Tensor) -> tuple[Tensor | None, ...]:
    weights, *positions = ctx.saved_tensors
    by_weights = read(images, *positions, ctx.shape, *ctx.how) if ctx.needs_input_grad[0] else None
    return by_weights, *_position_gradients(ctx, images, weights, *positions)


_POSITIONS, _HOW = "Tensor? vectors, Tensor? matrices", "str interpolation, str boundary, float fill"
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

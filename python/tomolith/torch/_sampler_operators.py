"""The functions of _sampler_batches.py as operators, each with its derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._operator import check_floats, define
from ._sampler_batches import (
    DISPLACEMENT,
    MOST_CHANNELS,
    adjoint,
    calls,
    differentiating,
    reading,
    result_shape,
)

_LONGEST_AXIS = 2**24  # of the library's gradients


def _empty_like_with(array: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    return array.new_empty(result_shape(array, vectors, shape))


def _read_kernel(images: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    return calls.run((images, vectors, matrices), reading, tuple(shape), how)


def _adjoint_kernel(values: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any) -> Tensor:
    if not values.numel():
        return _empty_like_with(values, vectors, matrices, shape).zero_()
    return calls.run((values, vectors, matrices), adjoint, tuple(shape), how)


def _zero_gradient(
    images: Tensor, weights: Tensor, vectors: Any, matrices: Any, by_matrices: bool, *how: Any
) -> Tensor:
    return (
        images.new_zeros((images.shape[0], 3, 4), dtype=torch.float64)
        if by_matrices
        else images.new_zeros(vectors.shape)
    )


def _gradient_kernel(
    images: Tensor, weights: Tensor, vectors: Any, matrices: Any, by_matrices: bool, *how: Any
) -> Tensor:
    check_floats(weights)
    shape, rest = weights.shape, (matrices, by_matrices, *how)
    if 0 in shape:
        return _zero_gradient(images, weights, vectors, *rest)
    if shape[1] > MOST_CHANNELS:
        total, runs = _zero_gradient(images, weights, vectors, *rest), range(0, shape[1], MOST_CHANNELS)
        for channels in (slice(first, first + MOST_CHANNELS) for first in runs):
            total += _gradient_kernel(images[:, channels], weights[:, channels], vectors, *rest)
        return total
    if shape[2] > _LONGEST_AXIS and how[3] != DISPLACEMENT:
        parts = (slice(first, first + _LONGEST_AXIS) for first in range(0, shape[2], _LONGEST_AXIS))
        return torch.cat(
            [_gradient_kernel(images, weights[:, :, part], vectors[:, part], *rest) for part in parts], 1
        )
    return calls.run((images, vectors, matrices, weights), differentiating, by_matrices, how)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    (array, vectors, matrices), needed = inputs[:3], ctx.needs_input_grad
    ctx.save_for_backward(array if needed[1] or needed[2] else None, vectors, matrices)
    ctx.shape, ctx.how = array.shape[2:], inputs[4:]


def _position_gradients(
    ctx: Any, images: Tensor, weights: Tensor, vectors: Any, matrices: Any
) -> tuple[Tensor | None, ...]:
    """For the vectors and the matrices. Autograd gives each its input's type."""
    by_vectors = by_matrices = None
    if ctx.needs_input_grad[1]:
        by_vectors = _gradient(images, weights, vectors, matrices, False, *ctx.how)
    if ctx.needs_input_grad[2]:
        rows, columns = matrices.shape[-2:]
        whole = _gradient(images, weights, vectors, matrices, True, *ctx.how)
        if (rows, columns) != (3, 4):
            whole = torch.cat([whole[:, :rows, : columns - 1], whole[:, :rows, 3:]], -1)
        by_matrices = whole if matrices.ndim == 3 else whole[0]
        if matrices.is_cpu:
            by_matrices = by_matrices.cpu()
    return by_vectors, by_matrices


def _read_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    (images, vectors, matrices), by_images = ctx.saved_tensors, None
    if ctx.needs_input_grad[0]:
        interpolation, boundary, _, coordinates = ctx.how
        by_images = _adjoint(weights, vectors, matrices, ctx.shape, interpolation, boundary, 0.0, coordinates)
    return by_images, *_position_gradients(ctx, images, weights, vectors, matrices)


def _adjoint_backward(ctx: Any, images: Tensor) -> tuple[Tensor | None, ...]:
    weights, *positions = ctx.saved_tensors
    by_weights = read(images, *positions, ctx.shape, *ctx.how) if ctx.needs_input_grad[0] else None
    return by_weights, *_position_gradients(ctx, images, weights, *positions)


_POSITIONS, _HOW = (
    "Tensor? vectors, Tensor? matrices",
    "str interpolation, str boundary, float fill, str coordinates",
)
read: Callable[..., Tensor] = define(
    f"sample(Tensor images, {_POSITIONS}, SymInt[] shape, {_HOW}) -> Tensor",
    _read_kernel,
    _empty_like_with,
    _read_backward,
    _save,
)
_adjoint = define(
    f"sample_transpose(Tensor values, {_POSITIONS}, SymInt[] shape, {_HOW}) -> Tensor",
    _adjoint_kernel,
    _empty_like_with,
    _adjoint_backward,
    _save,
)
_gradient = define(
    f"sample_gradient(Tensor images, Tensor weights, {_POSITIONS}, bool by_matrices, {_HOW}) -> Tensor",
    _gradient_kernel,
    _zero_gradient,
)

"""The functions of _sampler_batches.py as operators, each with its derivatives.

A read's derivative by its positions is a read of a higher order, so these two give every derivative.
"""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ._operator import batch_first, define
from ._sampler_batches import (
    IMAGES,
    MATRICES,
    VECTORS,
    How,
    empty_gradients,
    empty_values,
    gradients_kernel,
    is_nearest,
    read_kernel,
)

_BITS = IMAGES, VECTORS, MATRICES
Gradients = Sequence[Any]
"""By the images, the vectors and the matrices. Each may be None, for zero."""


def _total(terms: Iterable[Any]) -> Any:
    present = [term for term in terms if term is not None]
    return functools.reduce(operator.add, present) if present else None


def _wanted(*needs: bool) -> int:
    return sum(bit for bit, needed in zip(_BITS, needs, strict=True) if needed)


def _without_fill(how: How) -> How:
    return how[0], how[1], 0.0, how[3], how[4]


def _motions(moves: Sequence[Any], like: Tensor, how: How) -> Iterator[tuple[Tensor, How]]:
    """For each axis, how far tangents move the positions of `like`, and the read that this multiplies."""
    vectors, matrices = moves
    if is_nearest(how) or (vectors is None and matrices is None):
        return
    for axis in range(matrices.shape[1] if vectors is None else vectors.shape[-1]):
        terms = [] if vectors is None else [vectors[:, None, ..., axis].float()]
        if matrices is not None:
            *slopes, shift = matrices[:, axis].to(like.device, torch.float32).unbind(1)
            spread = (-1, *[1] * (like.ndim - 1))
            terms.append(shift.view(spread))
            for along, slope in enumerate(slopes):
                indices = torch.arange(like.shape[-1 - along], device=like.device)
                terms.append(slope.view(spread) * indices.view(-1, *[1] * along))
        yield _total(terms), (*how[:4], "".join(sorted(how[4] + "xyz"[axis])))


def _tangent(tangents: Gradients, images: Any, positions: Sequence[Any], like: Tensor, how: How) -> Any:
    """Of the values, which are like `like`."""
    moved, *moves = tangents
    terms = [] if moved is None else [read(moved, *positions, like.shape[2:], *_without_fill(how))]
    for motion, sloped in _motions(moves, like, how):
        terms.append(motion * read(images, *positions, like.shape[2:], *sloped))
    return _total(terms).to(like.dtype) if terms else torch.zeros_like(like)


def _gradients(
    images: Any, weights: Tensor, positions: Sequence[Any], shape: Sequence[int], wanted: int, how: How
) -> Gradients:
    found = _all_gradients(images, weights, *positions, shape, wanted, *how) if wanted else _BITS
    return [gradient if wanted & bit else None for bit, gradient in zip(_BITS, found, strict=True)]


def _curvatures(
    tangents: Gradients,
    images: Any,
    weights: Tensor,
    positions: Sequence[Any],
    shape: Sequence[int],
    wanted: int,
    how: How,
) -> Gradients:
    """The tangents of the gradients, for fixed weights. A Hessian is its own transpose."""
    moved, *moves = tangents
    terms: list[Gradients] = [[None] * 3]
    if moved is not None:
        terms.append(_gradients(moved, weights, positions, (), wanted & ~IMAGES, _without_fill(how)))
    for motion, sloped in _motions(moves, weights, how):
        terms.append(_gradients(images, weights * motion, positions, shape, wanted, sloped))
    return [_total(parts) for parts in zip(*terms, strict=True)]


def _beside(by_matrices: Any, matrices: Any) -> Any:
    """Autograd gives each gradient its input's type, and sums it over a batch that was broadcast."""
    return by_matrices if by_matrices is None else by_matrices.to(matrices.device)


def _save_read(ctx: Any, inputs: Any, output: Tensor) -> None:
    images, vectors, matrices = inputs[:3]
    ctx.wanted, ctx.how = _wanted(*ctx.needs_input_grad[:3]), inputs[4:]
    keeps_images = ctx.wanted & ~IMAGES
    ctx.save_for_backward(images if keeps_images else None, vectors, matrices)
    ctx.shape = () if keeps_images else images.shape


def _read_backward(ctx: Any, weights: Tensor) -> tuple[Any, ...]:
    images, *positions = ctx.saved_tensors
    by_images, by_vectors, by_matrices = _gradients(
        images, weights, positions, ctx.shape, ctx.wanted, ctx.how
    )
    return by_images, by_vectors, _beside(by_matrices, positions[1])


def _read_jvp(
    tangents: Gradients, images: Tensor, vectors: Any, matrices: Any, shape: Sequence[int], *how: Any
) -> Any:
    if not images.is_floating_point():
        return None
    return _tangent(
        tangents, images, (vectors, matrices), empty_values(images, vectors, matrices, shape, *how), how
    )


def _joined(size: int, mapped: Sequence[bool], tensors: Sequence[Any]) -> tuple[int, list[Any]]:
    """Gives the items in one of vmap's batches, and the tensors with all those batches as one."""
    tensors = batch_first(size, mapped, tensors)
    batch = next((x.shape[1] for x in tensors if x is not None and x.shape[1] != 1), 1)
    return batch, [x if x is None else x.expand(size, batch, *x.shape[2:]).flatten(0, 1) for x in tensors]


def _read_vmap(size: int, mapped: Sequence[bool], *inputs: Any) -> Any:
    if not any(mapped[1:]):  # as channels, the images share their positions' work
        images = inputs[0].movedim(0, 1)
        return read(images.flatten(1, 2), *inputs[1:]).unflatten(1, images.shape[1:3]).movedim(1, 0)
    batch, joined = _joined(size, mapped, inputs[:3])
    shared = [not has and x is not None and x.shape[0] == 1 for has, x in zip(mapped, inputs, strict=False)]
    tensors = [
        given if is_shared else whole for is_shared, given, whole in zip(shared, inputs, joined, strict=False)
    ]
    return read(*tensors, *inputs[3:]).unflatten(0, (size, batch))


def _save_gradients(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.shape, ctx.given, ctx.how = inputs[4], inputs[5], inputs[6:]


def _gradients_backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
    (images, weights, *positions), needs = ctx.saved_tensors, ctx.needs_input_grad
    tangents = [x if ctx.given & bit else None for bit, x in zip(_BITS, cotangents, strict=True)]
    wanted = _wanted(needs[0], needs[2], needs[3])
    by_images, by_vectors, by_matrices = _curvatures(
        tangents, images, weights, positions, ctx.shape, wanted, ctx.how
    )
    by_weights = _tangent(tangents, images, positions, weights, ctx.how) if needs[1] else None
    return by_images, by_weights, by_vectors, _beside(by_matrices, positions[1])


def _gradients_jvp(tangents: Sequence[Any], *inputs: Any) -> tuple[Tensor, ...]:
    (images, weights, vectors, matrices, shape, wanted), how = inputs[:6], inputs[6:]
    moved, reweighted, *moves = tangents
    terms = [_curvatures((moved, *moves), images, weights, (vectors, matrices), shape, wanted, how)]
    if reweighted is not None:
        terms.append(_gradients(images, reweighted, (vectors, matrices), shape, wanted, how))
    totals = [_total(parts) for parts in zip(*terms, strict=True)]
    return tuple(
        torch.zeros_like(like) if total is None else total
        for total, like in zip(totals, empty_gradients(*inputs), strict=True)
    )


def _gradients_vmap(size: int, mapped: Sequence[bool], *inputs: Any) -> tuple[Tensor, ...]:
    (shape, wanted), (batch, tensors) = inputs[4:6], _joined(size, mapped, inputs[:4])
    found = _all_gradients(*tensors, (size * batch, *shape[1:]) if shape else (), *inputs[5:])
    by_images, *others = (
        x.unflatten(0, (size, batch)) if wanted & bit else x.expand(size, 0)
        for bit, x in zip(_BITS, found, strict=True)
    )
    if wanted & IMAGES and (shape[0] if shape else inputs[0].shape[mapped[0]]) != batch:
        by_images = by_images.sum(1, keepdim=True)
    return by_images, *others


_POSITIONS = "Tensor? vectors, Tensor? matrices, SymInt[] shape"
_HOW = "str interpolation, str boundary, float fill, str coordinates, str derivative"
read = define(
    f"sample(Tensor images, {_POSITIONS}, {_HOW}) -> Tensor",
    read_kernel,
    empty_values,
    _read_backward,
    _save_read,
    jvp=_read_jvp,
    vmap=_read_vmap,
)
_all_gradients = define(
    f"sample_gradients(Tensor? images, Tensor weights, {_POSITIONS}, int wanted, {_HOW})"
    " -> (Tensor, Tensor, Tensor)",
    gradients_kernel,
    empty_gradients,
    _gradients_backward,
    _save_gradients,
    jvp=_gradients_jvp,
    vmap=_gradients_vmap,
)

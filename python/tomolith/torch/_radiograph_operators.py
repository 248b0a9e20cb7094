"""The calls of _stage.py as operators, each with its derivatives.

They take float32 or float64 poses of (..., 6 or 12), which for some stages are views, and one volume, or a
batch along the poses' first axis. Autograd gives the poses' gradients their type.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._geometry import find, find_for_good
from ._operator import Operator, batch_first, define, each_in_turn, no_derivative, unpack_dual
from ._stage import Stage

_MOST_KEPT = 2**26  # entries of a Jacobian. Beyond that, the backward pass traces the rays again.


def _for_each_volume(call: Callable[..., Tensor], volumes: Tensor, *tensors: Tensor) -> Tensor:
    if volumes.ndim == 3:
        return call(volumes, *tensors)
    return torch.stack([call(*item) for item in zip(volumes, *tensors, strict=True)])


def _empty_pictures(volumes: Tensor, poses: Tensor, key: str) -> Tensor:
    return volumes.new_empty(find_for_good(key).shape_for(poses.shape))


def _empty_with_jacobians(volumes: Tensor, poses: Tensor, key: str) -> tuple[Tensor, Tensor]:
    jacobians = volumes.new_empty(find_for_good(key).jacobian_shape_for(poses.shape))
    return _empty_pictures(volumes, poses, key), jacobians


def _empty_gradients(volumes: Tensor, poses: Tensor, weights: Tensor, key: str) -> Tensor:
    return poses.new_empty(poses.shape, dtype=torch.float64)


def _radiograph_kernel(volumes: Tensor, poses: Tensor, key: str, *jacobians: Tensor) -> Tensor:
    stage: Stage = find(key)
    if not poses.numel():
        return volumes.new_empty(stage.shape_for(poses.shape))
    return _for_each_volume(stage.project, volumes, poses, *jacobians)


def _jacobian_kernel(volumes: Tensor, poses: Tensor, key: str) -> tuple[Tensor, Tensor]:
    jacobians = volumes.new_empty(find(key).jacobian_shape_for(poses.shape))
    return _radiograph_kernel(volumes, poses, key, jacobians), jacobians


def _gradient_kernel(volumes: Tensor, poses: Tensor, weights: Tensor, key: str) -> Tensor:
    if not poses.numel():
        return _empty_gradients(volumes, poses, weights, key)
    return _for_each_volume(find(key).gradients, volumes, poses, weights)


def _adjoint_kernel(weights: Tensor, poses: Tensor, key: str, shape: Sequence[int]) -> Tensor:
    result = weights.new_zeros(shape)
    if poses.numel():
        volumes = result.view(-1, *shape[-3:])
        tables = poses.detach().cpu().reshape(len(volumes), -1, poses.shape[-1])
        pictures = weights.detach().reshape(len(volumes), -1, *weights.shape[-2:])
        for item, table in enumerate(tables):
            find(key).adjoint(pictures[item], table, volumes[item])
    return result


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    """The poses' gradient needs the array, or else the Jacobians."""
    array, poses, key = inputs[:3]
    needed = array if isinstance(output, Tensor) else output[1]
    ctx.save_for_backward(needed if ctx.needs_input_grad[1] else None, poses)
    ctx.stage, ctx.shape = find(key), array.shape


def _radiograph_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    (volumes, poses), key = ctx.saved_tensors, ctx.stage.key
    by_volumes = _adjoint(weights, poses, key, ctx.shape) if ctx.needs_input_grad[0] else None
    return by_volumes, _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None


def _jacobian_backward(ctx: Any, weights: Tensor, by_jacobians: Any) -> tuple[Tensor | None, ...]:
    if by_jacobians is not None:
        no_derivative()
    (jacobians, poses), by_poses = ctx.saved_tensors, None
    if ctx.needs_input_grad[1]:
        *pictures, _, rows, columns = jacobians.shape
        by_poses = (jacobians * weights.reshape(*pictures, 1, rows, columns)).sum((-4, -2, -1))
    return _adjoint(weights, poses, ctx.stage.key, ctx.shape) if ctx.needs_input_grad[0] else None, by_poses


def _adjoint_backward(ctx: Any, volumes: Tensor) -> tuple[Tensor | None, ...]:
    (weights, poses), key = ctx.saved_tensors, ctx.stage.key
    by_weights = _radiograph(volumes, poses, key) if ctx.needs_input_grad[0] else None
    return by_weights, _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None


def _radiograph_jvp(tangents: Any, volumes: Tensor, poses: Tensor, key: str) -> Any:
    of_volumes, of_poses = tangents
    if of_poses is None:
        return _radiograph(of_volumes, poses, key)
    pictures, jacobians = _with_jacobians(volumes, poses, key)
    change = (jacobians * of_poses.float()[..., None, :, None, None]).sum(-3).reshape(pictures.shape)
    return change if of_volumes is None else change + _radiograph(of_volumes, poses, key)


def _linear_jvp(operator: Operator, tangents: Any, poses: Tensor, *settings: Any) -> Any:
    if tangents[1] is not None:
        no_derivative()
    return operator(tangents[0], poses, *settings)


def _radiograph_vmap(size: int, mapped: Any, volumes: Tensor, poses: Tensor, key: str) -> Any:
    if volumes.ndim > 3:
        return each_in_turn(_radiograph, size, mapped, volumes, poses, key)
    return _radiograph(volumes, poses, key).view(size, *find(key).shape_for(poses.shape[1:]))


def _jacobian_vmap(size: int, mapped: Any, volumes: Tensor, poses: Tensor, key: str) -> Any:
    if volumes.ndim > 3:
        return each_in_turn(_with_jacobians, size, mapped, volumes, poses, key)
    pictures, jacobians = _with_jacobians(volumes, poses, key)
    return pictures.view(size, *find(key).shape_for(poses.shape[1:])), jacobians


def _gradient_vmap(size: int, mapped: Any, volumes: Tensor, poses: Tensor, weights: Tensor, key: str) -> Any:
    if volumes.ndim > 3:
        return each_in_turn(_gradient, size, mapped, volumes, poses, weights, key)
    return _gradient(volumes, *batch_first(size, mapped[1:], (poses, weights)), key)


_radiograph: Operator = define(
    "radiograph(Tensor volumes, Tensor poses, str key) -> Tensor",
    _radiograph_kernel,
    _empty_pictures,
    _radiograph_backward,
    _save,
    jvp=_radiograph_jvp,
    vmap=_radiograph_vmap,
)
_with_jacobians: Operator = define(
    "radiograph_jacobian(Tensor volumes, Tensor poses, str key) -> (Tensor, Tensor)",
    _jacobian_kernel,
    _empty_with_jacobians,
    _jacobian_backward,
    _save,
    jvp=lambda tangents, volumes, *rest: _linear_jvp(_with_jacobians, tangents, *rest),
    vmap=_jacobian_vmap,
)
_adjoint: Operator = define(
    "radiograph_transpose(Tensor weights, Tensor poses, str key, SymInt[] shape) -> Tensor",
    _adjoint_kernel,
    lambda weights, poses, key, shape: weights.new_empty(shape),
    _adjoint_backward,
    _save,
    tags=(torch.Tag.cudagraph_unsafe,),
    jvp=lambda tangents, weights, *rest: _linear_jvp(_adjoint, tangents, *rest),
)
_gradient: Operator = define(
    "radiograph_gradient(Tensor volumes, Tensor poses, Tensor weights, str key) -> Tensor",
    _gradient_kernel,
    _empty_gradients,
    vmap=_gradient_vmap,
)


def pictures_of(stage: Stage, volumes: Tensor, poses: Tensor) -> Tensor:
    """Where the poses will need a gradient, the Jacobians come from the same pass through the volume."""
    keeps = (
        poses.requires_grad
        and torch.is_grad_enabled()
        and poses.numel() * math.prod(stage.pictures) <= _MOST_KEPT
        and unpack_dual(poses).tangent is None
    )
    inputs = volumes, poses, stage.key
    result: Tensor = _with_jacobians(*inputs)[0] if keeps else _radiograph(*inputs)
    return result

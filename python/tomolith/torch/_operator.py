"""Makes PyTorch operators of the library's functions, and passes tensors to them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._families import require_torch

require_torch(torch, (2, 9), "tomolith.torch")  # for torch.library.get_kernel

Operator = Callable[..., Any]

_library: Any = torch.library.Library("tomolith", "FRAGMENT")  # type: ignore[no-untyped-call]
# Forward mode has one level. Compiled code enters it without telling Python, so it is named.
unpack_dual: Operator = functools.partial(torch.autograd.forward_ad.unpack_dual, level=0)
_TRANSFORMS = "FuncTorchDynamicLayerFrontMode"  # the dispatcher's first stop under torch.func
# Of a call in which no mode, transform, subclass or lazy negation lies between autograd and the kernel.
_PLAIN_KEYS = {
    torch.DispatchKeySet(torch.DispatchKey.CPU).add(torch.DispatchKey.AutogradCPU).raw_repr(),
    torch.DispatchKeySet(torch.DispatchKey.CUDA).add(torch.DispatchKey.AutogradCUDA).raw_repr(),
}


def place_of(tensor: Tensor) -> dict[str, Any]:
    """Keywords for Call. Work stays with the tensor, and on the CPU it has PyTorch's number of threads."""
    return {} if tensor.is_cuda else {"device": "cpu", "threads": torch.get_num_threads()}


def check_real(tensor: Tensor, name: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"the {name} must be a tensor, not a {type(tensor).__name__}")
    if tensor.is_complex():
        raise TypeError(f"the {name} must hold real numbers, not {tensor.dtype}")


def check_floats(tensor: Tensor) -> None:
    if tensor.dtype != torch.float32:
        raise TypeError(f"the operator takes float32, not {tensor.dtype}")


def floats(tensor: Tensor, name: str) -> Tensor:
    if isinstance(tensor, Tensor) and tensor.dtype == torch.float32:
        return tensor
    check_real(tensor, name)
    return tensor.float()


def floats_beside(positions: Tensor, tensor: Tensor) -> Tensor:
    """On the tensor's device. Positions keep float64, and otherwise are float32."""
    if positions.dtype in (torch.float32, torch.float64) and positions.device == tensor.device:
        return positions
    return positions.to(tensor.device, torch.float64 if positions.dtype == torch.float64 else torch.float32)


def typed_for(given: Tensor, result: Tensor) -> Tensor:
    return result.double() if given.dtype == torch.float64 else result


def save_nothing(ctx: Any, inputs: Any, output: Any) -> None:
    pass


def no_derivative(*given: Any) -> None:
    raise RuntimeError("tomolith's gradients for poses and views have no derivatives of their own")


def batch_first(size: int, mapped: Sequence[bool], tensors: Sequence[Any]) -> list[Any]:
    """For a rule of vmap: gives its first axis to the tensors that lack it, with no copy."""
    return [
        given if has or given is None else given.expand(size, *given.shape)
        for has, given in zip(mapped, tensors, strict=True)
    ]


def each_in_turn(operator: Operator, size: int, mapped: Sequence[bool], *inputs: Any) -> Any:
    """The rule of vmap that suits any operator."""
    tensors, settings = batch_first(size, mapped, inputs[: len(mapped)]), inputs[len(mapped) :]
    results = [operator(*[x if x is None else x[item] for x in tensors], *settings) for item in range(size)]
    if isinstance(results[0], Tensor):
        return torch.stack(results)
    return tuple(torch.stack(parts) for parts in zip(*results, strict=True))


@dataclass(frozen=True)
class _Rules:
    name: str
    operator: Any
    tensors: int  # which come first among the inputs
    kernel: Operator
    save: Operator
    backward: Operator
    jvp: Operator
    vmap: Operator

    def batched(self, info: Any, axes: Sequence[Any], *inputs: Any) -> tuple[Any, int]:
        axes = axes[: self.tensors]
        tensors = [x if axis is None else x.movedim(axis, 0) for x, axis in zip(inputs, axes, strict=False)]
        mapped = [axis is not None for axis in axes]
        return self.vmap(info.batch_size, mapped, *tensors, *inputs[self.tensors :]), 0

    def record(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*inputs[: self.tensors])
        ctx.settings = inputs[self.tensors :]
        self.save(ctx, inputs, output)

    def function(self, **methods: Operator) -> Any:
        """An autograd.Function of the tensors and one more argument."""

        def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
            if all(gradient is None for gradient in gradients):
                return (None,) * (self.tensors + 1)
            return *self.backward(ctx, *gradients), None

        def jvp(ctx: Any, *tangents: Any) -> Any:
            # PyTorch turns forward mode off here, so an outer jvp would read zeros. This turns it on again.
            records = torch.is_grad_enabled()
            with torch.inference_mode(False), torch.set_grad_enabled(records):
                primals = [x if x is None else unpack_dual(x).primal for x in ctx.saved_tensors]
                return self.jvp(tangents[:-1], *primals, *ctx.settings)

        methods.update(backward=backward, jvp=jvp)
        static = {name: staticmethod(method) for name, method in methods.items()}
        return type(f"tomolith_{self.name}", (torch.autograd.Function,), static)


def _transformable(rules: _Rules) -> Any:
    """The function for torch.func and forward mode. PyTorch takes several launches' time to apply one."""

    def forward(*given: Any) -> Any:
        return rules.operator(*given[:-1], *given[-1])

    def setup_context(ctx: Any, given: Any, output: Any) -> None:
        rules.record(ctx, (*given[:-1], *given[-1]), output)

    def vmap(info: Any, axes: Sequence[Any], *given: Any) -> tuple[Any, int]:
        return rules.batched(info, axes, *given[:-1], *given[-1])

    return rules.function(forward=forward, setup_context=setup_context, vmap=vmap)


def _register_transforms(rules: _Rules, transformable: Any) -> None:
    """torch.func applies a Function only before it has entered a level, which is above autograd's key."""
    fallback = torch.library.get_kernel(rules.operator, _TRANSFORMS)

    def transformed(keys: Any, *inputs: Any) -> Any:
        if keys.has(torch.DispatchKey.FuncTorchGradWrapper):
            return transformable.apply(*inputs[: rules.tensors], inputs[rules.tensors :])
        return fallback.call_boxed(keys, *inputs)

    _library.impl(rules.name, transformed, _TRANSFORMS, with_keyset=True)
    torch.library.register_vmap(rules.operator, rules.batched, lib=_library)


def _register_autograd(rules: _Rules, transformable: Any) -> None:
    """torch.library.register_autograd drops tangents, which then read as zeros, and takes twice as long."""
    # An operator's kernel until it has its own. Where nothing needs a gradient, it only passes the call on.
    fallback = torch.library.get_kernel(rules.operator, "AutogradCPU")
    kernel, tensors = rules.kernel, rules.tensors

    def forward(ctx: Any, *given: Any) -> Any:
        keys, inputs, output = given[-1]
        output = fallback.call_boxed(keys, *inputs) if output is None else output
        rules.record(ctx, inputs, output)
        return output

    recorded = rules.function(forward=forward)

    def differentiable(keys: Any, *inputs: Any) -> Any:
        # A pass from the dispatcher to Python costs as much as a launch, and so does a look for a tangent.
        # So a plain call makes one pass, starts its kernels first, and leaves the looking to its Function.
        output = kernel(*inputs) if keys.raw_repr() in _PLAIN_KEYS else None
        given = [x for x in inputs[:tensors] if x is not None]
        records = torch.is_grad_enabled() and any(x.requires_grad for x in given)
        if (output is None or not records) and any(unpack_dual(x).tangent is not None for x in given):
            if output is None:
                return transformable.apply(*inputs[:tensors], inputs[tensors:])
            records = True
        if records:
            return recorded.apply(*inputs[:tensors], (keys, inputs, output))
        return fallback.call_boxed(keys, *inputs) if output is None else output

    _library.impl(rules.name, differentiable, "Autograd", with_keyset=True)


def define(
    schema: str,
    kernel: Operator,
    fake: Operator,
    backward: Operator = no_derivative,
    save: Operator = save_nothing,
    tags: tuple[torch.Tag, ...] = (),
    *,
    jvp: Operator = no_derivative,
    vmap: Operator | None = None,
) -> Operator:
    """Registers torch.ops.tomolith.NAME, and returns it. Its tensors come first, and it gives one or several.

    The rules are written with operators, so that they can be transformed in turn. A gradient or a tangent
    that is zero comes as None, but never all of them.

    - `save(ctx, inputs, output)` keeps what `backward(ctx, *gradients)` needs to give one for each tensor.
    - `jvp(tangents, *inputs)` has a tangent for each tensor, and gives the output's.
    - `vmap(size, mapped, *inputs)` gives the output with a first axis of `size`. `mapped` says for each
      tensor whether it has that axis too. By default it is `each_in_turn`.
    """
    name = schema[: schema.index("(")]
    qualified = f"tomolith::{name}"
    torch.library.define(qualified, schema.removeprefix(name), tags=(torch.Tag.pt2_compliant_tag, *tags))
    torch.library.impl(qualified, ("cpu", "cuda"), kernel)
    torch.library.register_fake(qualified, fake)
    operator: Operator = getattr(torch.ops.tomolith, name).default
    tensors = schema[: schema.index(")")].count("Tensor")
    vmap = vmap or functools.partial(each_in_turn, operator)
    rules = _Rules(name, operator, tensors, kernel, save, backward, jvp, vmap)
    transformable = _transformable(rules)
    _register_transforms(rules, transformable)
    _register_autograd(rules, transformable)
    return operator

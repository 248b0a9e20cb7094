"""Makes PyTorch operators of the library's functions, and passes tensors to them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._families import require_torch

require_torch(torch, (2, 9), "tomolith.torch")  # for torch.library.get_kernel

Operator = Callable[..., Any]

_library: Any = torch.library.Library("tomolith", "FRAGMENT")  # type: ignore[no-untyped-call]
_unpack_dual: Operator = forward_ad.unpack_dual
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


def check_ending(tensor: Tensor, ending: tuple[int, ...], name: str, axes: str) -> None:
    if tensor.shape[-len(ending) :] != ending:
        raise ValueError(
            f"the shape of the {name} is {tuple(tensor.shape)}, but must end in {ending}, which is {axes}"
        )


def save_nothing(ctx: Any, inputs: Any) -> None:
    pass


def no_derivative(ctx: Any, *gradients: Tensor) -> None:
    raise RuntimeError("tomolith's gradients for points, matrices and poses have no derivatives of their own")


def _register_autograd(name: str, tensors: int, kernel: Operator, backward: Operator, save: Operator) -> None:
    """torch.library.register_autograd drops tangents, which then read as zeros, and takes twice as long."""
    # An operator's kernel until it has its own. Where nothing needs a gradient, it only passes the call on.
    fallback = torch.library.get_kernel(f"tomolith::{name}", "AutogradCPU")

    def run(keys: Any, inputs: Any) -> Any:
        """Each pass from the dispatcher to Python costs as much as a launch, so a plain call makes one."""
        return kernel(*inputs) if keys.raw_repr() in _PLAIN_KEYS else fallback.call_boxed(keys, *inputs)

    def forward(ctx: Any, *given: Any) -> Any:
        keys, inputs = given[-1]
        output = run(keys, inputs)
        save(ctx, inputs)
        return output

    methods = {
        "forward": staticmethod(forward),
        "backward": staticmethod(lambda ctx, gradient: (*backward(ctx, gradient), None)),
    }
    recorded: Any = type(f"tomolith_{name}", (torch.autograd.Function,), methods)

    def differentiable(keys: Any, *inputs: Any) -> Any:
        records = False
        for given in inputs[:tensors]:
            if given is None:
                continue
            if _unpack_dual(given).tangent is not None:
                raise NotImplementedError(
                    f"tomolith::{name} has no forward mode (jvp): use reverse mode, or apply a linear "
                    "operator to the tangent itself"
                )
            records |= given.requires_grad
        if records and torch.is_grad_enabled():
            return recorded.apply(*inputs[:tensors], (keys, inputs))
        return run(keys, inputs)

    _library.impl(name, differentiable, "Autograd", with_keyset=True)


def define(
    schema: str,
    kernel: Operator,
    fake: Operator,
    backward: Operator = no_derivative,
    save: Operator = save_nothing,
    tags: tuple[torch.Tag, ...] = (),
) -> Operator:
    """Registers torch.ops.tomolith.NAME, and returns it. `backward` gives a gradient for each tensor."""
    name = schema[: schema.index("(")]
    qualified = f"tomolith::{name}"
    torch.library.define(qualified, schema.removeprefix(name), tags=(torch.Tag.pt2_compliant_tag, *tags))
    torch.library.impl(qualified, ("cpu", "cuda"), kernel)
    torch.library.register_fake(qualified, fake)
    tensors = schema[: schema.index(")")].count("Tensor")  # which come first
    _register_autograd(name, tensors, kernel, backward, save)
    operator: Operator = getattr(torch.ops.tomolith, name).default
    return operator

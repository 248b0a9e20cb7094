"""Makes PyTorch operators of the library's functions, and passes tensors to them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _get_tracing_state,
    _has_storage,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from .._view import TYPE, Shape, View, packed_strides

Operator = Callable[..., Any]

_library: Any = torch.library.Library("tomolith", "FRAGMENT")  # type: ignore[no-untyped-call]
_unpack_dual: Operator = forward_ad.unpack_dual
_ORDINARY = (Tensor, torch.nn.Parameter)
_TYPES = {getattr(torch, name): TYPE.number(name) for name in TYPE.words}


def outline_of(tensor: Tensor) -> View:
    """For Repeat.array."""
    return View(0, _TYPES[tensor.dtype], tensor.get_device(), tensor.shape, tensor.stride(), None, False)


def packed_outline(like: Tensor, shape: Shape, dtype: torch.dtype = torch.float32) -> View:
    return View(0, _TYPES[dtype], like.get_device(), shape, packed_strides(shape), None, False)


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


def save_nothing(ctx: Any, inputs: Any, output: Any) -> None:
    pass


def no_derivative(ctx: Any, *gradients: Tensor) -> None:
    raise RuntimeError("tomolith's gradients for points, matrices and poses have no derivatives of their own")


def direct_way(tensors: Sequence[Any]) -> bool | None:
    """Whether autograd must record a call, or None if something traces or transforms it."""
    if is_compiling() or forward_ad._current_level >= 0:
        return None
    if _len_torch_dispatch_stack() or _are_functorch_transforms_active() or _get_tracing_state():
        return None
    records = False
    for given in tensors:
        if given is not None:
            ordinary = type(given) in _ORDINARY and (given.is_cuda or given.is_cpu) and _has_storage(given)
            if not ordinary or given.is_neg():
                return None
            records |= given.requires_grad
    return records and torch.is_grad_enabled()


def autograd_function(name: str, forward: Operator, backward: Operator) -> Operator:
    """A Function's `apply`, without the microseconds that it spends on looking for transforms."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(f"tomolith_{name}", (torch.autograd.Function,), methods)
    apply: Operator = super(torch.autograd.Function, function).apply
    return apply


def _refuse_tangents(operator: Any, tensors: int, key: str) -> None:
    """The kernel of register_autograd drops tangents, which then read as zeros.

    This one goes before it, and so sees every level of nested transforms, whether or not they are compiled.
    """
    usual = torch.library.get_kernel(operator, key)

    def kernel(keys: Any, *inputs: Any) -> Any:
        for given in inputs[:tensors]:
            if given is not None and _unpack_dual(given).tangent is not None:
                raise NotImplementedError(
                    f"{operator.name()} has no forward mode (jvp): use reverse mode, or apply a linear "
                    "operator to the tangent itself"
                )
        return usual.call_boxed(keys, *inputs)

    _library.impl(operator, kernel, key, with_keyset=True)


def define(
    schema: str,
    kernel: Operator,
    fake: Operator,
    backward: Operator = no_derivative,
    save: Operator = save_nothing,
    tags: tuple[torch.Tag, ...] = (),
) -> Operator:
    """Registers torch.ops.tomolith.NAME, and returns a function that calls it.

    Each pass from the dispatcher to Python costs as much as a launch, so where nothing traces or transforms
    the call, that function goes straight to the kernel.
    """
    name = schema[: schema.index("(")]
    qualified = f"tomolith::{name}"
    torch.library.define(qualified, schema.removeprefix(name), tags=(torch.Tag.pt2_compliant_tag, *tags))
    torch.library.impl(qualified, ("cpu", "cuda"), kernel)
    torch.library.register_fake(qualified, fake)
    torch.library.register_autograd(qualified, backward, setup_context=save)
    operator = getattr(torch.ops.tomolith, name).default
    tensors = schema[: schema.index(")")].count("Tensor")  # which come first
    for key in "AutogradCPU", "AutogradCUDA":
        _refuse_tangents(operator, tensors, key)

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = kernel(*inputs)
        save(ctx, inputs, output)
        return output

    recorded = autograd_function(name, forward, backward)

    def call(*inputs: Any) -> Any:
        records = direct_way(inputs[:tensors])
        if records is not None:
            return recorded(*inputs) if records else kernel(*inputs)
        return operator(*inputs)

    return call

"""Makes PyTorch operators of the library's functions, and passes tensors to them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._call import Call
from .._repeats import Repeat, Repeats
from .._view import HOST, TYPE, View

Operator = Callable[..., Any]

_ORDINARY = (Tensor, torch.nn.Parameter)
_TYPES = {torch.float32: TYPE.number("float32"), torch.float64: TYPE.number("float64")}


def view_of(tensor: Tensor) -> View:
    device = tensor.get_device() if tensor.is_cuda else HOST
    return View(tensor.data_ptr(), _TYPES[tensor.dtype], device, tensor.shape, tensor.stride(), tensor, False)


def place_of(tensor: Tensor) -> dict[str, Any]:
    """Keywords for Call. Work stays with the tensor, and on the CPU it has PyTorch's number of threads."""
    return {} if tensor.is_cuda else {"device": "cpu", "threads": torch.get_num_threads()}


def run_and_keep(repeats: Repeats, kind: Any, call: Call, views: Sequence[View], invoke: Operator) -> Tensor:
    """Gives `invoke` a tl_array for each view, of which the last is the call's output."""
    with call:
        invoke(*map(View.from_param, views))
    result: Tensor = call.result()
    if result.is_cuda:
        repeats.add(kind, Repeat(call, result, views, invoke))
    return result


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
    if positions.dtype in _TYPES and positions.device == tensor.device:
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

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = kernel(*inputs)
        save(ctx, inputs, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(f"tomolith_{name}", (torch.autograd.Function,), methods)
    # Function.apply first spends microseconds on looking for transforms.
    recorded = super(torch.autograd.Function, function).apply

    def call(*inputs: Any) -> Any:
        if torch.compiler.is_compiling():
            return operator(*inputs)
        if forward_ad._current_level >= 0:  # this refuses tangents, which the operator would drop
            return function.apply(*inputs)
        if _is_watched():
            return operator(*inputs)
        records = False
        for given in inputs:
            if isinstance(given, Tensor):
                if not _is_ordinary(given):
                    return operator(*inputs)
                records |= given.requires_grad
        return recorded(*inputs) if records and torch.is_grad_enabled() else kernel(*inputs)

    return call


def are_plain_floats(first: Tensor, second: Tensor) -> bool:
    """Whether they are float32 on one GPU, with nothing that records, traces or transforms their use."""
    if torch.compiler.is_compiling() or forward_ad._current_level >= 0 or _is_watched():
        return False
    for tensor in (first, second):
        if not (_is_ordinary(tensor) and tensor.dtype is torch.float32):
            return False
        if tensor.requires_grad and torch.is_grad_enabled():
            return False
    return first.get_device() == second.get_device() >= 0


def _is_watched() -> bool:
    state = torch._C
    return bool(
        state._len_torch_dispatch_stack()
        or state._are_functorch_transforms_active()
        or state._get_tracing_state()
    )


def _is_ordinary(tensor: Tensor) -> bool:
    return type(tensor) in _ORDINARY and (tensor.is_cuda or tensor.is_cpu) and torch._C._has_storage(tensor)

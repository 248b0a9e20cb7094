"""Calls of C functions that are made ready once for each shape of tensors.

PyTorch's dispatcher is slow enough by itself, and converting the arguments afresh would take as long again.
"""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._context import OWN_STREAM, Context, Stream
from .._families import DEFAULT_STREAM
from .._library import Function, Message, c, exception
from .._view import HOST, Shape, View, packed_strides

Result = TypeVar("Result")

RESULT = -1
_MOST_KEPT = 64
_TYPES = {getattr(torch, name): c.tl_type.number(name) for name in c.tl_type.words}


def outline_of(tensor: Tensor) -> View:
    """A view at address 0."""
    return View(0, _TYPES[tensor.dtype], tensor.get_device(), tensor.shape, tensor.stride(), None, False)


def packed_outline(like: Tensor, shape: Shape, dtype: torch.dtype = torch.float32) -> View:
    return View(0, _TYPES[dtype], like.get_device(), shape, packed_strides(shape), None, False)


@functools.lru_cache
def _current_stream(device: int, stream_id: int) -> Stream:
    """torch.cuda takes as long as a launch to give its handle, and torch.accelerator gives only its id."""
    return torch.cuda.current_stream(device).cuda_stream or DEFAULT_STREAM, None


class Prepared:
    """Has every argument ready but for the tensors' addresses. Its result is beside the first."""

    def __init__(self, context: Context, shape: Shape, dtype: torch.dtype) -> None:
        self._context, self._message = context, Message()
        self._shape, self._dtype = tuple(shape), dtype
        self._arrays: list[tuple[c.tl_array, int]] = []
        self._steps: list[tuple[Callable[[], int], Any]] = []

    def array(self, index: int, outline: View) -> Any:
        """A tl_array for the input `index`, or for the RESULT."""
        pointer = outline._as_parameter_
        self._arrays.append((pointer.contents, index))
        return pointer

    def add(self, function: Function, *arguments: Any) -> None:
        self._steps.append((function.bound(*arguments, self._message), arguments))

    def __call__(self, inputs: Sequence[Any]) -> Tensor:
        result: Tensor = inputs[0].new_empty(self._shape, dtype=self._dtype)
        self.run((*inputs, result))
        return result

    def run(self, tensors: Sequence[Any]) -> None:
        context, stream = self._context, OWN_STREAM
        if (device := context.device) != HOST:
            stream = _current_stream(device, torch.accelerator.current_stream(device).stream_id)
        outer = context.enter(stream)
        try:
            for array, index in self._arrays:
                array.data = tensors[index].data_ptr()
            for step, _ in self._steps:
                if status := step():
                    raise exception(status, self._message)
        finally:
            context.leave(outer)


class Calls(dict[Any, Callable[[Sequence[Any]], Any]]):
    def run(
        self, inputs: Sequence[Any], prepare: Callable[..., Callable[[Sequence[Any]], Result]], *settings: Any
    ) -> Result:
        """Calls prepare(*inputs, *settings), unless it has had their like. An input may be None."""
        layouts = [x is None or (x.shape, x.stride(), x.dtype, x.get_device()) for x in inputs]
        key = prepare, settings, os.getpid(), *layouts
        if known := self.get(key):
            result: Result = known(inputs)
            return result
        prepared = prepare(*inputs, *settings)
        result = prepared(inputs)  # first, so that its plan has all the memory that it needs
        if len(self) >= _MOST_KEPT:
            self.clear()
        self[key] = prepared
        return result

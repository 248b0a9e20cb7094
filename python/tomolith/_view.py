"""tl_array: where an array's elements lie."""

import ctypes
import math
import struct
from ctypes import c_int, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np

from ._library import Choice, Struct

Shape = tuple[int, ...]

HOST = -1
MAX_AXES = 6
TYPE = Choice("the type", "TL_", "float32 float64 uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16")
FLOAT32 = 0


class CArray(Struct):
    c_name = "tl_array"
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("device", c_int32),
        ("axes", c_int32),
        ("shape", c_int64 * MAX_AXES),
        ("strides", c_int64 * MAX_AXES),
    )


# Several times as fast as filling a CArray.
_PACKERS = [
    struct.Struct("Piii4x" + 2 * f"{axes}q{8 * (MAX_AXES - axes)}x").pack for axes in range(MAX_AXES + 1)
]


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class View:
    """Memory that `owner` keeps alive. As a parameter's type, it stands for `const tl_array *`."""

    __slots__ = ("data", "device", "owner", "read_only", "shape", "strides", "type")

    def __init__(
        self, data: int, type: int, device: int, shape: Shape, strides: Shape, owner: Any, read_only: bool
    ) -> None:
        self.data, self.type, self.device, self.shape, self.strides = data, type, device, shape, strides
        self.owner, self.read_only = owner, read_only

    @staticmethod
    def from_param(view: Any) -> Any:
        if not isinstance(view, View):
            return view
        axes = len(view.shape)
        if axes > MAX_AXES:
            raise ValueError(f"an array has {axes} axes, but the limit is {MAX_AXES}")
        return _PACKERS[axes](view.data, view.type, view.device, axes, *view.shape, *view.strides)

    def pointer(self) -> Any:
        """For a struct's field. It does not keep the memory alive."""
        return ctypes.pointer(CArray.from_buffer_copy(View.from_param(self)))

    @property
    def dtype(self) -> str:
        return TYPE.words[self.type]

    def laid_out(self, shape: Shape, strides: Shape, skip_bytes: int = 0) -> "View":
        return View(self.data + skip_bytes, self.type, self.device, shape, strides, self, self.read_only)

    def part(self, axis: int, first: int, count: int) -> "View":
        if count == self.shape[axis]:
            return self
        shape = (*self.shape[:axis], count, *self.shape[axis:][1:])
        item_bytes = np.dtype(self.dtype).itemsize
        return self.laid_out(shape, self.strides, first * self.strides[axis] * item_bytes)

    def is_packed(self, last_axes: int) -> bool:
        """Whether the last axes are contiguous. The stride of an axis of length 1 means nothing."""
        shape, strides, expected = self.shape, self.strides, 1
        for axis in range(-1, -1 - min(last_axes, len(shape)), -1):
            if strides[axis] != expected and shape[axis] > 1:
                return 0 in shape
            expected *= shape[axis]
        return True

    def batched(self, item_axes: int) -> "View | None":
        """With at most one axis before the last `item_axes`, if the strides allow it."""
        leading = len(self.shape) - item_axes
        if leading <= 1:
            return self
        count, step = 1, 0
        for axis in reversed(range(leading)):
            if count == 1:
                step = self.strides[axis]
            elif self.shape[axis] > 1 and self.strides[axis] != step * count and 0 not in self.shape:
                return None
            count *= self.shape[axis]
        return self.laid_out((count, *self.shape[leading:]), (step, *self.strides[leading:]))

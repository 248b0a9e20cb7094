"""tl_array: where an array's elements lie."""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from ._library import c

Shape = tuple[int, ...]

HOST: int = c.TL_HOST
FLOAT32: int = c.TL_FLOAT32
_TYPE_NAMES: list[str] = c.tl_type.words


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.lru_cache
def _outline(type: int, device: int, shape: Shape, strides: Shape) -> Any:
    """ctypes copies a struct much faster than it fills one."""
    if len(shape) > c.TL_MAX_AXES:
        raise ValueError(f"an array has {len(shape)} axes, but the limit is {c.TL_MAX_AXES}")
    return c.tl_array(0, type, device, len(shape), tuple(shape), tuple(strides))


class View:
    """Memory that `owner` keeps alive. As an argument or a field, it stands for `const tl_array *`."""

    __slots__ = ("data", "device", "owner", "read_only", "shape", "strides", "type")

    def __init__(
        self, data: int, type: int, device: int, shape: Shape, strides: Shape, owner: Any, read_only: bool
    ) -> None:
        self.data, self.type, self.device, self.shape, self.strides = data, type, device, shape, strides
        self.owner, self.read_only = owner, read_only

    @property
    def _as_parameter_(self) -> Any:
        """It does not keep the memory alive."""
        array = c.tl_array.from_buffer_copy(_outline(self.type, self.device, self.shape, self.strides))
        array.data = self.data
        return ctypes.pointer(array)

    @property
    def dtype(self) -> str:
        return _TYPE_NAMES[self.type]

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

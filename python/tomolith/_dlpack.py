"""Reads DLPack capsules, versioned or not.

A capsule never leaves the binding, and lives as long as any view of it. So it keeps its name, and its own
destructor calls the deleter, on every path.
"""

import ctypes
import struct
from ctypes import c_char, c_char_p, c_void_p, py_object
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import c
from ._view import HOST, Shape, View, packed_strides

CPU = 1
HOST_DEVICES = (CPU, 3)  # and kDLCUDAHost
CUDA_DEVICES = (2, 13)  # kDLCUDA, kDLCUDAManaged
_READ_ONLY, _IS_COPIED = 1, 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}

# Prototypes of our own, since other packages set the types of those in ctypes.pythonapi.
_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))

# Unpacking at an address as the offset is much faster than a ctypes struct for each read.
_MEMORY = memoryview((c_char * (2**63 - 1)).from_address(0))
_HEADER = struct.Struct("IIPPQ")  # major, minor, context, deleter, flags; then the tensor
_TENSOR = struct.Struct("PiiiBBHPPQ")


def export(array: Any, stream: int | None) -> Any:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def _address_and_flags(capsule: Any) -> tuple[int, int]:
    name = _name_of(capsule)
    if name not in (b"dltensor", b"dltensor_versioned"):
        raise BufferError("an array gave something other than an unused DLPack capsule")
    address = _pointer_of(capsule, name)
    if name == b"dltensor":
        return address, 0
    if (major := ctypes.c_uint32.from_address(address).value) != 1:  # nothing else may be read then
        raise BufferError(f"an array has version {major} of DLPack, but only version 1 is known")
    return address + _HEADER.size, _HEADER.unpack_from(_MEMORY, address)[-1]


class Tensor:
    """What a capsule holds. A copy counts as read-only, since writing it would not reach its array."""

    def __init__(self, capsule: Any) -> None:
        address, flags = _address_and_flags(capsule)
        data, kind, device, axes, code, bits, lanes, shape, strides, skip = _TENSOR.unpack_from(
            _MEMORY, address
        )
        if kind not in CUDA_DEVICES and kind not in HOST_DEVICES:
            raise BufferError(f"an array is on a device of DLPack type {kind}, which is not a CPU or CUDA")
        self._dtype = f"{_KINDS[code]}{bits}" if code in _KINDS else f"the DLPack type {code}"
        if self._dtype.startswith("complex"):
            raise TypeError("an array is complex, but must be real")
        if lanes != 1:
            raise TypeError(f"each element of an array has {lanes} lanes, but must be one number")
        self.shape: Shape = struct.unpack_from(f"{axes}q", _MEMORY, shape)
        self._strides = (
            struct.unpack_from(f"{axes}q", _MEMORY, strides) if strides else packed_strides(self.shape)
        )
        self._capsule, self._data, self._item_bytes = capsule, data + skip, bits // 8
        self._device = device if kind in CUDA_DEVICES else HOST
        self._read_only = bool(flags & (_READ_ONLY | _IS_COPIED))

    def view(self) -> View | None:
        """None if the library cannot read it as it is: a type such as bfloat16 or bool, or an odd address."""
        if self._dtype not in c.tl_type.words or self._data % self._item_bytes:
            return None
        element = c.tl_type.words.index(self._dtype)
        return View(self._data, element, self._device, self.shape, self._strides, self, self._read_only)

    def to_numpy(self) -> NDArray[Any]:
        """For one on the host. NumPy's own from_dlpack differs between its versions."""
        stored = {"bool8": "bool", "bfloat16": "uint16"}.get(self._dtype, self._dtype)
        if stored != "bool" and stored not in c.tl_type.words:
            raise TypeError(f"an array holds {self._dtype}: convert it to float32")
        self.__array_interface__ = {
            "version": 3,
            "data": (self._data, self._read_only),
            "typestr": np.dtype(stored).str,
            "shape": self.shape,
            "strides": tuple(stride * self._item_bytes for stride in self._strides),
        }
        array = np.asarray(self) if all(self.shape) else np.empty(self.shape, stored)
        if self._dtype == "bfloat16":  # the upper half of a float32
            array = np.asarray(array.astype(np.uint32) << 16).view(np.float32)
            array.flags.writeable = False
        return array

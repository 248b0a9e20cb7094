"""Reads DLPack capsules, versioned or not.

A capsule is only borrowed: it keeps its name, so its own destructor releases the tensor.
"""

import ctypes
import struct
from ctypes import c_char, c_char_p, c_void_p, py_object
from typing import Any

from ._view import HOST, TYPE, View, packed_strides

HOST_DEVICES = (1, 3)  # kDLCPU, kDLCUDAHost
CUDA_DEVICES = (2, 13)  # kDLCUDA, kDLCUDAManaged
_READ_ONLY = 1

_CODES = {"int": 0, "uint": 1, "float": 2}
_TYPES = {
    (code, bits, 1): TYPE.words.index(f"{kind}{bits}")
    for kind, code in _CODES.items()
    for bits in (8, 16, 32, 64)
    if f"{kind}{bits}" in TYPE.words
}
_COMPLEX = 5

# Prototypes of our own, since other packages set the types of those in ctypes.pythonapi.
_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))

# Unpacking at an address as the offset is much faster than a ctypes struct for each read.
_MEMORY = memoryview((c_char * (2**63 - 1)).from_address(0))
_HEADER = struct.Struct("IIPPQ")  # major, minor, context, deleter, flags; then the tensor
_read_tensor = struct.Struct("PiiiBBHPPQ").unpack_from
_READ_AXES = [struct.Struct(f"{axes}q").unpack_from for axes in range(65)]


def export(array: Any, stream: int | None) -> Any:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def view_of(capsule: Any) -> View | None:
    """None for a real type that the library lacks, such as bfloat16 or bool."""
    name = _name_of(capsule)
    address, flags = _pointer_of(capsule, name), 0
    if name == b"dltensor_versioned":
        major, _, _, _, flags = _HEADER.unpack_from(_MEMORY, address)
        if major != 1:
            raise BufferError(f"an array has version {major} of DLPack, but only version 1 is known")
        address += _HEADER.size
    elif name != b"dltensor":
        raise BufferError("an array gave something other than an unused DLPack capsule")
    data, kind, device, axes, code, bits, lanes, shape, strides, offset = _read_tensor(_MEMORY, address)
    if kind not in CUDA_DEVICES:
        if kind not in HOST_DEVICES:
            raise BufferError(f"an array is on a device of DLPack type {kind}, which is not a CPU or CUDA")
        device = HOST
    element = _TYPES.get((code, bits, lanes))
    if element is None:
        if code == _COMPLEX:
            raise TypeError("an array is complex, but must be real")
        return None
    shape = _READ_AXES[axes](_MEMORY, shape)
    strides = _READ_AXES[axes](_MEMORY, strides) if strides else packed_strides(shape)
    return View(data + offset, element, device, shape, strides, capsule, bool(flags & _READ_ONLY))

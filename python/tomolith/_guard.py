"""The library's list of a job's inputs, for the files that this package reads into arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_void_p
from typing import Any

from ._library import Handle, NewHandle, declare, declare_plain

_create = declare("tl_inputs_create", NewHandle)
_free = declare_plain("tl_inputs_free", None, c_void_p)
_add_reader = declare("tl_inputs_add_reader", c_void_p, c_void_p)
_check_unchanged = declare("tl_inputs_check_unchanged", c_void_p)


@contextmanager
def unchanged(reader: Any) -> Iterator[None]:
    """Raises at the end if a file of this tl_reader has changed."""
    inputs = Handle(_free)
    _create(inputs.address)
    try:
        _add_reader(inputs, reader)
        yield
        _check_unchanged(inputs)
    finally:
        inputs.free()

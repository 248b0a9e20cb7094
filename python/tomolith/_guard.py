"""The library's list of a job's inputs, for the files that this package reads into arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_void_p
from typing import Any

from ._library import Handle, NewHandle, PathLike, c_path, declare, declare_plain

_create = declare("tl_inputs_create", NewHandle)
_free = declare_plain("tl_inputs_free", None, c_void_p)
_add_file = declare("tl_inputs_add_file", c_void_p, c_char_p)
_add_reader = declare("tl_inputs_add_reader", c_void_p, c_void_p)
_check_output = declare("tl_inputs_check_output", c_void_p, c_char_p)
_check_unchanged = declare("tl_inputs_check_unchanged", c_void_p)


@contextmanager
def _new_list() -> Iterator[Handle]:
    inputs = Handle(_free)
    _create(inputs.address)
    try:
        yield inputs
    finally:
        inputs.free()


@contextmanager
def unchanged(reader: Any) -> Iterator[None]:
    """Raises at the end if a file of this tl_reader has changed."""
    with _new_list() as inputs:
        _add_reader(inputs, reader)
        yield
        _check_unchanged(inputs)


def check_output(output: PathLike, paths: Iterable[PathLike]) -> None:
    with _new_list() as inputs:
        for path in paths:
            _add_file(inputs, c_path(path))
        _check_output(inputs, c_path(output))

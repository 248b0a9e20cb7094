"""The library's job, which takes every option of a reconstruction by name."""

import itertools
import os
from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_void_p
from typing import Any

import numpy as np

from ._library import Handle, NewHandle, Struct, c_path, declare, declare_plain, text


class _Option(Struct):
    c_name = "tl_option_info"
    _fields_ = tuple((name, c_char_p) for name in ("name", "group", "value", "help"))


_create = declare("tl_job_create", NewHandle)
_free = declare_plain("tl_job_free", None, c_void_p)
_set = declare("tl_job_set", c_void_p, c_char_p, c_char_p)
_option = declare_plain("tl_job_option", c_bool, c_int32, POINTER(_Option))
dataset_options = declare_plain("tl_job_dataset_options", c_void_p, c_void_p)
corrections = declare_plain("tl_job_corrections", c_void_p, c_void_p)
fbp_options = declare_plain("tl_job_fbp_options", c_void_p, c_void_p)


def _groups() -> dict[str, str]:
    found = _Option()
    indices = itertools.takewhile(lambda index: _option(index, found), itertools.count())
    return {text(found.name): text(found.group) for _ in indices}


GROUPS = _groups()


class _Usual:
    """Marks a default in a signature, which leaves the option to a scan file or a recipe."""


class UsualWord(_Usual, str):
    pass


class UsualNumber(_Usual, float):
    pass


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _as_text(name: str, value: Any) -> bytes | None:
    if is_path(value):
        return c_path(value)
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    try:
        return ",".join(repr(float(number)).removesuffix(".0") for number in np.ravel(value)).encode() or None
    except (TypeError, ValueError):
        raise TypeError(f"{name} cannot be {value!r}") from None


def create(options: Mapping[str, Any], group: str | None = None) -> Handle:
    """A tl_job with those of the options that are not None. They must be of `group`, if there is one."""
    if unknown := [name for name in options if name not in GROUPS or group not in (None, GROUPS[name])]:
        raise TypeError(f"there is no keyword {', '.join(sorted(unknown))}")
    job = Handle(_free)
    _create(job.address)
    for name, value in options.items():
        if (
            value is not None
            and not isinstance(value, _Usual)
            and (words := _as_text(name, value)) is not None
        ):
            _set(job, name.encode(), words)
    return job

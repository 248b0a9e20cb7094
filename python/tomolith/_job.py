"""The library's job, which takes every option of a reconstruction by name."""

import ctypes
import itertools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._headers import text
from ._library import Handle, c, c_path


def list_options() -> list[tuple[str, str, bool]]:
    """The name of each, its group, and whether it takes a value."""
    found = c.tl_option_info()
    indices = itertools.takewhile(lambda index: c.tl_job_option(index, found), itertools.count())
    return [(text(found.name), text(found.group), bool(found.value)) for _ in indices]


GROUPS = {name: group for name, group, _ in list_options()}


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _as_text(name: str, value: Any) -> bytes | None:
    if is_path(value):
        return c_path(value)
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if isinstance(value, list | tuple | set) and name == "find":
        return ",".join(map(str, value)).encode()
    try:
        return ",".join(repr(float(number)).removesuffix(".0") for number in np.ravel(value)).encode() or None
    except (TypeError, ValueError):
        raise TypeError(f"{name} cannot be {value!r}") from None


def set_options(job: Handle, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if value is not None and (words := _as_text(name, value)) is not None:
            c.tl_job_set(job, name.encode(), words)


def create(options: Mapping[str, Any], group: str | None = None) -> Handle:
    """A tl_job with those of the options that are not None. They must be of `group`, if there is one."""
    if unknown := [name for name in options if name not in GROUPS or group not in (None, GROUPS[name])]:
        raise TypeError(f"there is no keyword {', '.join(sorted(unknown))}")
    job = Handle(c.tl_job_free)
    c.tl_job_create(job.address)
    set_options(job, options)
    return job


def fitted(job: Handle) -> dict[str, Any]:
    """The keywords that repeat what a planned job has fitted, or taken from a scanner's file."""
    steps = c.tl_job_corrections(job).contents
    terms = tuple((ctypes.c_double * steps.hardening_terms).from_address(steps.hardening or 0))
    return {"hardening": terms or None, "metal": steps.metal or None}

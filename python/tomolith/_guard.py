"""The library's list of a job's inputs, for the files that this package reads into arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._library import Handle, c


@contextmanager
def unchanged(reader: Any) -> Iterator[None]:
    """Raises at the end if a file of this tl_reader has changed."""
    inputs = Handle(c.tl_inputs_free)
    c.tl_inputs_create(inputs.address)
    try:
        c.tl_inputs_add_reader(inputs, reader)
        yield
        c.tl_inputs_check_unchanged(inputs)
    finally:
        inputs.free()

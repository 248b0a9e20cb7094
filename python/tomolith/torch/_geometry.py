"""An operator takes only tensors, numbers and text, so a geometry goes to it as a key."""

import hashlib
import weakref
from typing import Any

from .._grid import Grid
from .._grid import checked as checked_grid
from .._scan import Scan, checked
from ._prepared import Calls


class Geometry:
    """Equal ones have one key, in any process, and share their plans. Make them with `shared`."""

    def __init__(self, key: str, scan: Scan, grid: Grid, options: dict[str, Any]) -> None:
        self.key, self.scan, self.grid, self.options = key, scan, grid, options
        self.calls = Calls()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).shared, (self.scan, self.grid, self.options)

    @classmethod
    def shared(cls, scan: Scan, grid: Grid, options: dict[str, Any]) -> Any:
        described = repr(
            (cls.__name__, checked(scan)._identity(), checked_grid(grid), sorted(options.items()))
        )
        key = hashlib.blake2b(described.encode(), digest_size=16).hexdigest()
        return _living.get(key) or _living.setdefault(key, cls(key, scan, grid, options))


_living: "weakref.WeakValueDictionary[str, Geometry]" = weakref.WeakValueDictionary()
_traced: dict[str, Geometry] = {}


def find(key: str) -> Any:
    try:
        return _living[key]
    except KeyError:
        raise RuntimeError(
            "a traced program needs a geometry that this process lacks: first make its tomolith.torch module"
        ) from None


def find_for_good(key: str) -> Any:
    """For tracing, since the program may outlive the module."""
    return _traced.setdefault(key, find(key))

"""The voxels of a volume."""

import operator
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_double, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _affine
from ._library import Handle, NewHandle, PathLike, Struct, declare, declare_plain, open_path

Number = TypeVar("Number", int, float)
Integers = int | Sequence[int]
Reals = float | Sequence[float]


class CGrid(Struct):
    c_name = "tl_grid"
    _fields_ = (("size", c_int64 * 3), ("voxel", c_double * 3), ("centre", c_double * 3))


load_scan = declare("tl_scan_load", c_char_p, NewHandle, POINTER(CGrid))
free_scan = declare_plain("tl_scan_free", None, c_void_p)


def several(given: Any, count: int, kind: Callable[[Any], Number], name: str) -> Any:
    """A tuple of `count` numbers, for all of which one number may stand."""
    numbers = [given] * count if np.ndim(given) == 0 else list(given)
    if len(numbers) != count:
        raise ValueError(f"{name} has {len(numbers)} numbers, but needs 1 or {count}")
    return tuple(kind(number) for number in numbers)


@dataclass(frozen=True, init=False)
class Grid:
    """Voxel i of n lies at centre + (i - (n - 1) / 2) * voxel, in millimetres.

    Each triple is x, y, z, and one number stands for all three. `shape` is the array's: (z, y, x).
    """

    size: tuple[int, int, int]
    voxel: tuple[float, float, float]
    centre: tuple[float, float, float]

    def __init__(self, size: Integers, voxel: Reals = 1.0, centre: Reals = 0.0) -> None:
        object.__setattr__(self, "size", several(size, 3, operator.index, "size"))
        object.__setattr__(self, "voxel", several(voxel, 3, float, "voxel"))
        object.__setattr__(self, "centre", several(centre, 3, float, "centre"))
        if not all(0 < length < 2**63 for length in self.size):
            raise ValueError(f"size is {self.size}, but each length must be positive")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size[2], self.size[1], self.size[0]

    @property
    def placement(self) -> NDArray[np.float64]:
        """3 x 4, from a voxel's x, y, z index to its centre."""
        first = np.subtract(self.centre, np.multiply(self.voxel, np.subtract(self.size, 1) / 2))
        return np.column_stack([np.diag(self.voxel), first])

    def slab(self, first: int, end: int) -> "Grid":
        """The slices from `first` to `end` - 1, where they lie in this grid."""
        if not 0 <= first < end <= self.size[2]:
            raise ValueError(f"slices {first}:{end} are not within the grid's, which are 0:{self.size[2]}")
        height = self.centre[2] + (first + end - self.size[2]) / 2 * self.voxel[2]
        return Grid((*self.size[:2], end - first), self.voxel, (*self.centre[:2], height))

    @staticmethod
    def load(path: PathLike) -> "Grid":
        """A scan file's [volume], completed to cover the field of view."""
        grid, scan = CGrid(), Handle(free_scan)
        open_path(load_scan, path, scan.address, grid)
        return from_c(grid)

    @staticmethod
    def from_astra(geometry: Mapping[str, Any]) -> "Grid":
        """From what astra.create_vol_geom returns. It goes with Scan.from_astra."""
        from . import _astra

        return _astra.grid(geometry)

    @staticmethod
    def from_tigre(geometry: Any) -> "Grid":
        """From a tigre.geometry. It goes with Scan.from_tigre."""
        from . import _tigre

        return _tigre.grid(geometry)


def checked(grid: Any) -> Grid:
    if not isinstance(grid, Grid):
        raise TypeError(f"the grid must be a tomolith.Grid, not a {type(grid).__name__}")
    return grid


def to_c(grid: Grid) -> CGrid:
    return CGrid(checked(grid).size, grid.voxel, grid.centre)


def placement_to_c(placement: Grid | ArrayLike) -> _affine.CAffine:
    return _affine.to_c(placement.placement if isinstance(placement, Grid) else placement)


def from_c(grid: CGrid) -> Grid:
    return Grid(grid.size[:], grid.voxel[:], grid.centre[:])

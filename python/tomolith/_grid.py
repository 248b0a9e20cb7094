"""The voxels of a volume."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _affine
from ._families import doubles
from ._headers import several
from ._library import Handle, PathLike, c, open_path
from ._notebook import table
from ._spelling import suggests_keywords

Integers = int | Sequence[int]
Reals = float | Sequence[float]
Triple = tuple[float, float, float]

_UPRIGHT = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_ROUNDING = 1e-6  # of a direction, in a header that holds floats


def _axes(direction: ArrayLike) -> Any:
    axes = doubles(direction)
    if axes.shape != (3, 3) or not np.allclose(np.linalg.norm(axes, axis=0), 1, atol=1e-3):
        raise ValueError("direction must be 3 x 3, with columns of length 1")
    is_upright = np.abs(axes - _UPRIGHT).max() < _ROUNDING
    return _UPRIGHT if is_upright else tuple(map(tuple, axes.tolist()))


@dataclass(frozen=True, init=False, repr=False)
class Grid:
    """Voxel i of n lies at centre + (i - (n - 1) / 2) * voxel, in millimetres.

    Each triple is x, y, z, and one number stands for all three. `shape` is the array's: (z, y, x).
    The columns of `direction` are the grid's axes in the world, and turn it about its centre.
    """

    size: tuple[int, int, int]
    voxel: tuple[float, float, float]
    centre: tuple[float, float, float]
    direction: tuple[Triple, Triple, Triple] = _UPRIGHT

    @suggests_keywords
    def __init__(
        self, size: Integers, voxel: Reals = 1.0, centre: Reals = 0.0, direction: ArrayLike | None = None
    ) -> None:
        object.__setattr__(self, "direction", _UPRIGHT if direction is None else _axes(direction))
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
        steps = np.multiply(self.direction, self.voxel)
        return np.column_stack([steps, self.centre - steps @ np.subtract(self.size, 1) / 2])

    @staticmethod
    def from_placement(placement: ArrayLike, size: Integers) -> "Grid":
        """The grid of `size` voxels that has this placement."""
        matrix, counts = _affine.from_c(_affine.to_c(placement)), several(size, 3, operator.index, "size")
        voxel = np.linalg.norm(matrix[:, :3], axis=0)
        if not voxel.all():
            raise ValueError("the placement is singular")
        centre = matrix @ [*(np.subtract(counts, 1) / 2), 1]
        return Grid(counts, voxel.tolist(), centre.tolist(), matrix[:, :3] / voxel)

    def __repr__(self) -> str:
        turned = f", direction={self.direction}" if is_turned(self) else ""
        return f"Grid(size={self.size}, voxel={self.voxel}, centre={self.centre}{turned})"

    def _repr_html_(self) -> str:
        return table("Grid", rows(self))

    def slab(self, first: int, end: int) -> "Grid":
        """The slices from `first` to `end` - 1, where they lie in this grid."""
        if not 0 <= first < end <= self.size[2]:
            raise ValueError(f"slices {first}:{end} are not within the grid's, which are 0:{self.size[2]}")
        shift = (first + end - self.size[2]) / 2 * self.voxel[2]
        centre = [middle + shift * row[2] for middle, row in zip(self.centre, self.direction, strict=True)]
        return Grid((*self.size[:2], end - first), self.voxel, centre, self.direction)

    @staticmethod
    def load(path: PathLike) -> "Grid":
        """A scan file's [volume], completed to cover the field of view."""
        grid, scan = c.tl_grid(), Handle(c.tl_scan_free)
        open_path(c.tl_scan_load, path, scan.address, grid)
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


def rows(grid: Grid) -> dict[str, Any]:
    """For a notebook's table."""
    return {
        "Voxels (x, y, z)": grid.size,
        "Voxel (mm)": grid.voxel,
        "Extent (mm)": np.multiply(grid.size, grid.voxel).tolist(),
        "Centre (mm)": grid.centre,
        "Direction": grid.direction if is_turned(grid) else None,
    }


def checked(grid: Any) -> Grid:
    if not isinstance(grid, Grid):
        advice = ": Grid.from_placement gives a placement its size" if hasattr(grid, "shape") else ""
        raise TypeError(f"the grid must be a tomolith.Grid, not a {type(grid).__name__}{advice}")
    return grid


def is_turned(grid: Grid) -> bool:
    return checked(grid).direction != _UPRIGHT


def to_c(grid: Grid) -> c.tl_grid:
    if is_turned(grid):
        raise ValueError(
            "the grid's axes are not +x, +y and +z, as they must be here: "
            "use Grid(grid.size, grid.voxel, grid.centre), and regrid to go between the two"
        )
    return c.tl_grid(grid.size, grid.voxel, grid.centre)


def placement_to_c(placement: Grid | ArrayLike) -> c.tl_affine:
    return _affine.to_c(placement.placement if isinstance(placement, Grid) else placement)


def from_c(grid: c.tl_grid) -> Grid:
    return Grid(grid.size[:], grid.voxel[:], grid.centre[:])

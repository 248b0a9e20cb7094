"""Slices in any orientation."""

import dataclasses
from collections.abc import Sequence
from ctypes import POINTER, c_double, c_void_p

from . import _grid
from ._affine import CAffine, rows
from ._dataset import CInfo
from ._grid import CGrid, Grid, free_scan, several
from ._inputs import Input
from ._library import Handle, NewHandle, PathLike, declare
from ._reader import Reader
from ._scan import owning

_orient = declare(
    "tl_scan_orient",
    c_void_p,
    POINTER(CGrid),
    POINTER(c_double),
    POINTER(CAffine),
    NewHandle,
    POINTER(CAffine),
)


def _space_of(like: PathLike) -> tuple[Grid, CAffine]:
    with Reader(like) as reader:
        if reader.grid is None:
            raise ValueError(f"{like} states no voxel size, which like= needs")
        own = reader.grid
        return Grid(own.size, own.voxel, own.centre), CAffine.from_buffer_copy(rows(reader.placement))


def oriented(
    given: Input, grid: Grid | None, steps: object, rotate: Sequence[float] | None, like: PathLike | None
) -> tuple[Input, Grid, CAffine | None]:
    """What to reconstruct, on which grid, and the frame that takes that grid into the world."""
    if grid is not None and like is not None:
        raise TypeError("give either grid or like")
    placement = None
    if like is not None:
        grid, placement = _space_of(like)
    grid = given.usual_grid(steps) if grid is None else grid
    if rotate is None and like is None:
        return given, grid, None
    degrees = None if rotate is None else (c_double * 3)(*several(rotate, 3, float, "rotate"))
    made, frame = Handle(free_scan), CAffine()
    _orient(given.scan, _grid.to_c(grid), degrees, placement, made.address, frame)
    dataset = given.dataset and CInfo.from_buffer_copy(given.dataset)
    if dataset:
        dataset.scan = made._as_parameter_
    paths = [*given.paths, *([] if like is None else [like])]
    return (
        dataclasses.replace(given, scan=owning(made), dataset=dataset, paths=paths),
        grid,
        placement and frame,
    )

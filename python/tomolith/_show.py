"""A volume's picture, for a notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from . import _affine
from ._grid import Grid
from ._job import is_path
from ._library import c, c_path
from ._notebook import Picture, drawn_by
from ._reader import Reader
from ._spelling import suggests_keywords
from ._writer import write_preview


@suggests_keywords
def show(
    volume: Any,
    grid: Grid | ArrayLike | None = None,
    *,
    window: Sequence[float] | None = None,
    through: Sequence[int] | None = None,
) -> Picture:
    """Three slices through the voxel (x, y, z). `window` is the values of black and white.

    Of a Reader or a path, only those slices are read, and the grid is the file's.
    """
    if is_path(volume):
        with Reader(volume) as reader:
            return show(reader, grid, window=window, through=through)
    if not isinstance(volume, Reader):
        return drawn_by(lambda path: write_preview(path, volume, grid, window=window, through=through))
    if grid is not None:
        raise TypeError("a file has its own grid: for another, give its array")
    if len(volume.shape) > 3:
        raise ValueError(f"the shape of the file is {volume.shape}: index it to pick one time or channel")

    def write(path: Path) -> None:
        options = c.tl_preview_options(
            placement=_affine.optional(volume.placement), window=window, through=through
        )
        with volume._source as handle:
            c.tl_write_file_preview(c_path(path), volume._find(handle), options)

    return drawn_by(write)

"""Writes arrays to files of every format, and previews of volumes."""

import math
from collections.abc import Sequence
from ctypes import c_double, c_int64
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._call import Call, type_name
from ._families import family_of, shape_of
from ._grid import Grid
from ._headers import several
from ._library import UNSET, Handle, PathLike, c, c_path, c_text
from ._progress import Progress, Watch
from ._reader import frames_in_a_run
from ._spelling import suggests_keywords
from ._view import View


def _range_of(frames: View) -> c.tl_value_range:
    found = c.tl_value_range(math.inf, -math.inf, 1, 0)
    c.tl_widen_range(frames, found)
    return found


def _ends(frames: View, window: Any, dtype: str) -> Any:
    if isinstance(window, str) and window.lower() == "auto":
        ends = (c_double * 2)(UNSET, UNSET)
        c.tl_find_usual_window(frames, c.tl_type.number(dtype), ends)
        return ends
    return (c_double * 2)(*several(window, 2, float, "window"))


def _greys(frames: View, ends: Any, dtype: str) -> View:
    greys = Call(None, host_only=True).output(None, frames.shape, dtype=dtype)
    c.tl_convert_to_greys(frames, ends, greys)
    return greys


def _frames(array: Any) -> View:
    view = Call(array, host_only=True).input(array)
    if not 2 <= len(view.shape) <= 4:
        raise ValueError(f"the shape of the array is {view.shape}, but a file holds two or three axes")
    return view.laid_out((1, *view.shape), (0, *view.strides)) if len(view.shape) == 2 else view


def _end_to_end(series: Any) -> View:
    values = family_of(series).to_host(series)
    return _frames(values.reshape(-1, *values.shape[2:]))


def _place(frames: View, grid: Any, placement: Any) -> dict[str, Any]:
    """Each of the two may be a Grid or a placement, and `placement` wins."""
    for given in grid, placement:
        if isinstance(given, Grid) and given.shape != frames.shape[:3]:
            raise ValueError(f"the shape of the array is {frames.shape}, but the grid's is {given.shape}")
    given = grid if placement is None else placement
    if isinstance(given, Grid) and not _grid.is_turned(given):
        return {"grid": _grid.to_c(given)}
    return {"placement": _affine.optional(given.placement if isinstance(given, Grid) else given)}


@suggests_keywords
def write(
    path: PathLike,
    array: Any,
    grid: Grid | ArrayLike | None = None,
    *,
    placement: Grid | ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    window: Sequence[float] | Literal["auto"] | None = None,
    slope: float = 1.0,
    offset: float = 0.0,
    unit: str | None = None,
    recipe: str | None = None,
    time_step: float | None = None,
    time_start: float = 0.0,
    time_unit: str | None = "s",
    compress: bool = False,
    overwrite: bool = False,
    progress: Progress = None,
) -> None:
    """The extension picks the format, and #### in the name makes a series. A fourth axis is channels.

    The file appears only when it is whole. An integer `dtype` gets a value scale if it would clip the values
    or round them away. `compress` is for NRRD and MetaImage. With a `window`, its two values become the ends
    of uint8 or uint16, and "auto" takes them from the array.

    The rest is recorded where the format has room for it. `slope` and `offset` say how readers get real
    values from the stored ones, and a window sets them.

    With a `time_step`, the array is (time, z, y, x), which only NIfTI holds.
    """
    frames, writer = _frames(array), Handle(c.tl_writer_free)
    volume, volumes = frames, 1
    if time_step is not None:
        if len(frames.shape) != 4:
            raise ValueError(f"the shape of the array is {shape_of(array)}, but a time step needs four axes")
        volume, volumes = frames.laid_out(frames.shape[1:], frames.strides[1:]), frames.shape[0]
        frames = _end_to_end(array)
    stored = frames.type if dtype is None else c.tl_type.number(type_name(dtype))
    narrows = window is None and stored != frames.type and "int" in c.tl_type.words[stored]
    if window is not None:
        if c.tl_type.words[stored] not in ("uint8", "uint16"):
            raise ValueError('a window needs dtype="uint8" or "uint16"')
        ends = _ends(frames, window, c.tl_type.words[stored])
        slope, offset = (
            slope * (ends[1] - ends[0]) / np.iinfo(c.tl_type.words[stored]).max,
            offset + slope * ends[0],
        )
    options = c.tl_writer_options(
        **_place(volume, grid, placement),
        time=(volumes, 1 if time_step is None else time_step, time_start, c_text(time_unit)),
        overwrite=overwrite,
        recipe=c_text(recipe),
        values=(slope, offset, c_text(unit)),
        channels=frames.shape[3] if len(frames.shape) == 4 else 1,
        axes=min(3, len(shape_of(array))),
        compress=compress,
        range=_range_of(frames) if narrows else None,
    )
    count, run = frames.shape[0], frames_in_a_run(frames.shape)
    try:
        c.tl_writer_open(c_path(path), stored, (c_int64 * 3)(*frames.shape[:3]), options, writer.address)
        with Watch(progress, "Writing") as watch:
            for first in range(0, count, run):
                part = frames.part(0, first, min(run, count - first))
                c.tl_writer_append(
                    writer, part if window is None else _greys(part, ends, c.tl_type.words[stored])
                )
                watch(min(1, (first + run) / count))
        c.tl_writer_finish(writer)
    finally:
        writer.free()


@suggests_keywords
def write_preview(
    path: PathLike,
    volume: Any,
    grid: Grid | ArrayLike | None = None,
    *,
    placement: Grid | ArrayLike | None = None,
    window: Sequence[float] | None = None,
    through: Sequence[int] | None = None,
    overwrite: bool = False,
) -> None:
    """A PNG of three slices through the voxel (x, y, z). `window` is the values of black and white."""
    frames = _frames(volume)
    options = c.tl_preview_options(
        **_place(frames, grid, placement), window=window, through=through, overwrite=overwrite
    )
    c.tl_write_preview(c_path(path), frames, options)

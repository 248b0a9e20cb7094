"""Writes arrays to files of every format, and previews of volumes."""

import ctypes
import math
import operator
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._affine import CAffine
from ._call import Call, type_name
from ._families import shape_of
from ._grid import CGrid, Grid, several
from ._library import (
    UNSET,
    Handle,
    NewHandle,
    PathLike,
    Sized,
    Struct,
    c_path,
    c_text,
    declare,
    declare_plain,
)
from ._progress import Progress, Watch
from ._reader import CValueScale, frames_in_a_run
from ._view import TYPE, View


class _Range(Struct):
    c_name = "tl_value_range"
    _fields_ = tuple((name, c_double) for name in ("lowest", "highest", "step", "overshoot"))


class _Options(Sized):
    c_name = "tl_writer_options"
    defaults = {"values": (1, 0, None), "channels": 1, "axes": 3}
    _fields_ = (
        ("grid", POINTER(CGrid)),
        ("overwrite", c_bool),
        ("compress", c_bool),
        ("placement", POINTER(CAffine)),
        ("recipe", c_char_p),
        ("values", CValueScale),
        ("channels", c_int32),
        ("axes", c_int32),
        ("threads", c_int64),
        ("range", POINTER(_Range)),
    )


class _PreviewOptions(Sized):
    c_name = "tl_preview_options"
    defaults = {"window": (UNSET, UNSET), "through": (-1, -1, -1)}
    _fields_ = (
        ("grid", POINTER(CGrid)),
        ("window", c_double * 2),
        ("through", c_int64 * 3),
        ("overwrite", c_bool),
        ("placement", POINTER(CAffine)),
    )


_open = declare("tl_writer_open", c_char_p, c_int, POINTER(c_int64), POINTER(_Options), NewHandle)
_append = declare("tl_writer_append", c_void_p, View)
_finish = declare("tl_writer_finish", c_void_p)
_free = declare_plain("tl_writer_free", None, c_void_p)
_write_preview = declare("tl_write_preview", c_char_p, View, POINTER(_PreviewOptions))
_find_window = declare("tl_find_window", View, c_double, POINTER(c_double))
_widen = declare("tl_widen_range", View, POINTER(_Range))
_to_greys = declare("tl_convert_to_greys", View, POINTER(c_double), View)

_CLIPPED_SHARE = 1e-4  # beyond each end of an automatic window of 8 bits


def _range_of(frames: View) -> _Range:
    found = _Range(math.inf, -math.inf, 1, 0)
    _widen(frames, found)
    return found


def _ends(frames: View, window: Any, dtype: str) -> Any:
    if isinstance(window, str) and window.lower() == "auto":
        ends = (c_double * 2)(UNSET, UNSET)
        if dtype == "uint16" and (whole := _range_of(frames)).lowest <= whole.highest:
            _find_window(_frames(np.array([[whole.lowest, whole.highest]])), 0, ends)
        else:
            _find_window(frames, _CLIPPED_SHARE, ends)
        return ends
    return (c_double * 2)(*several(window, 2, float, "window"))


def _greys(frames: View, ends: Any, dtype: str) -> View:
    greys = Call(None, host_only=True).output(None, frames.shape, dtype=dtype)
    _to_greys(frames, ends, greys)
    return greys


def _frames(array: Any) -> View:
    view = Call(array, host_only=True).input(array)
    if not 2 <= len(view.shape) <= 4:
        raise ValueError(f"the shape of the array is {view.shape}, but a file holds two or three axes")
    return view.laid_out((1, *view.shape), (0, *view.strides)) if len(view.shape) == 2 else view


def _place(frames: View, grid: Any, placement: Any) -> dict[str, Any]:
    """Each of the two may be a Grid or a placement, and `placement` wins."""
    for given in grid, placement:
        if isinstance(given, Grid) and given.shape != frames.shape[:3]:
            raise ValueError(f"the shape of the array is {frames.shape}, but the grid's is {given.shape}")
    given = grid if placement is None else placement
    if isinstance(given, Grid) and not _grid.is_turned(given):
        return {"grid": ctypes.pointer(_grid.to_c(given))}
    return {"placement": _affine.pointer(given.placement if isinstance(given, Grid) else given)}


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
    """
    frames, writer = _frames(array), Handle(_free)
    stored = frames.type if dtype is None else TYPE.number(type_name(dtype))
    narrows = window is None and stored != frames.type and "int" in TYPE.words[stored]
    if window is not None:
        if TYPE.words[stored] not in ("uint8", "uint16"):
            raise ValueError('a window needs dtype="uint8" or "uint16"')
        ends = _ends(frames, window, TYPE.words[stored])
        slope, offset = (
            slope * (ends[1] - ends[0]) / np.iinfo(TYPE.words[stored]).max,
            offset + slope * ends[0],
        )
    options = _Options(
        **_place(frames, grid, placement),
        overwrite=overwrite,
        recipe=c_text(recipe),
        values=(slope, offset, c_text(unit)),
        channels=frames.shape[3] if len(frames.shape) == 4 else 1,
        axes=min(3, len(shape_of(array))),
        compress=compress,
        range=ctypes.pointer(_range_of(frames)) if narrows else None,
    )
    count, run = frames.shape[0], frames_in_a_run(frames.shape)
    try:
        _open(c_path(path), stored, (c_int64 * 3)(*frames.shape[:3]), options, writer.address)
        with Watch(progress, "Writing") as watch:
            for first in range(0, count, run):
                part = frames.part(0, first, min(run, count - first))
                _append(writer, part if window is None else _greys(part, ends, TYPE.words[stored]))
                watch(min(1, (first + run) / count))
        _finish(writer)
    finally:
        writer.free()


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
    options = _PreviewOptions(
        **_place(frames, grid, placement),
        window=None if window is None else several(window, 2, float, "window"),
        through=None if through is None else several(through, 3, operator.index, "through"),
        overwrite=overwrite,
    )
    _write_preview(c_path(path), frames, options)

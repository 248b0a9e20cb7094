"""Reads arrays from files of every format."""

import math
import operator
import os
import threading
from collections.abc import Callable, Sequence
from ctypes import c_int64
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _affine, _grid
from ._call import Array, Call, type_name
from ._grid import Grid
from ._headers import several, text
from ._library import Handle, PathLike, c, c_text, open_path
from ._notebook import table
from ._progress import Progress, Watch
from ._spelling import suggests_keywords
from ._view import Shape, View

if TYPE_CHECKING:
    from typing_extensions import Unpack


_SAMPLES_IN_A_RUN = 2**26  # between runs, Ctrl-C is heard


def frames_in_a_run(shape: Shape) -> int:
    return max(1, _SAMPLES_IN_A_RUN // max(1, math.prod(shape[1:])))


class Source:
    """An open file, for one thread at a time. A forked child, or a pickled copy, opens it again."""

    def __init__(self, open_file: Callable[..., Handle], *arguments: Any) -> None:
        self._open, self._arguments, self._folder = open_file, arguments, os.getcwd()
        self._handle, self._lock = open_file(*arguments), threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self._open, *self._anchored())

    def _anchored(self) -> list[Any]:
        return [
            os.path.join(self._folder, a) if isinstance(a, str | os.PathLike) else a for a in self._arguments
        ]

    def arguments(self) -> Sequence[Any]:
        """As they open it from the present working folder."""
        return self._arguments if self._folder == os.getcwd() else self._anchored()

    def __enter__(self) -> Handle:
        if self._handle.inherited:
            self._handle, self._lock = self._open(*self._anchored()), threading.RLock()
        self._lock.acquire()
        if not self._handle._as_parameter_:
            self._lock.release()
            raise ValueError(f"{os.fspath(self._arguments[0])} is closed")
        return self._handle

    def __exit__(self, *_: Any) -> None:
        self._lock.release()

    def close(self) -> None:
        if not self._handle.inherited:
            with self._lock:
                self._handle.free()


def _open_reader(path: PathLike, options: dict[str, Any]) -> Handle:
    handle = Handle(c.tl_reader_free)
    open_path(c.tl_reader_open, path, c.tl_reader_options(**options), handle.address)
    return handle


def _grid_of(info: c.tl_file_info) -> Grid:
    plain = _grid.from_c(info.grid)
    return Grid(plain.size, plain.voxel, plain.centre, _affine.from_c(info.placement)[:, :3] / plain.voxel)


def _itself(handle: Handle) -> Any:
    return handle


class Reader:
    """An array in a file, a folder, or the files that match a pattern. Slice it to read a part.

    `shape` is (frames, rows, columns), or the last of those, and then channels in a vector image. `placement`
    takes a voxel's x, y, z index to LPS millimetres, and `grid` has the same with its size; both are None
    unless the file states them. Reading gives real values, slope * stored + offset, unless `stored_values` is
    set.

    A NIfTI time series has one more axis in front. `time_step` and `time_start` are in `time_unit`, and all
    three are None for other files.
    """

    _gives_real_values = True

    @suggests_keywords
    def __init__(
        self,
        path: PathLike,
        *,
        stored_values: bool = False,
        raw_type: DTypeLike = "float32",
        raw_frame: Sequence[int] | None = None,
        raw_header: int = 0,
        allow_missing: bool = False,
    ) -> None:
        """A raw file needs its type, the columns and rows of a frame, and the bytes to skip.

        With `allow_missing`, a series may have gaps in its numbers, and is the files that are there.
        """
        columns, rows = several(0 if raw_frame is None else raw_frame, 2, operator.index, "raw_frame")
        options = {
            "raw_rows": rows,
            "raw_columns": columns,
            "raw_header": raw_header,
            "raw_type": type_name(raw_type),
            "stored_values": stored_values,
            "allow_missing": allow_missing,
            "time_series": True,
        }
        self._attach(Source(_open_reader, path, options), _itself)
        self._gives_real_values = not stored_values or (self.slope, self.offset) == (1, 0)

    def _attach(self, source: Source, find: Callable[[Handle], Any]) -> None:
        self._source, self._find = source, find
        info = c.tl_file_info()
        with source as handle:
            c.tl_reader_describe(find(handle), info)
        self.format = text(info.format)
        self._box: Shape = (*info.shape, info.channels) if info.channels > 1 else tuple(info.shape)
        self._absent_axes = 3 - info.axes
        self.shape = self._box[self._absent_axes :]
        self._is_series = info.time.volumes > 1
        if self._is_series:
            self.shape = (info.time.volumes, info.grid.size[2], *self._box[1:])
        self.time_step: float | None = info.time.step if self._is_series else None
        self.time_start: float | None = info.time.start if self._is_series else None
        self.time_unit = text(info.time.unit) or None
        self.dtype = np.dtype(c.tl_type.words[info.type])
        self.stored_dtype = np.dtype(c.tl_type.words[info.stored_type])
        self.placement = _affine.from_c(info.placement) if info.has_grid else None
        self.grid = _grid_of(info) if info.has_grid else None
        self.slope: float = info.values.slope
        self.offset: float = info.values.offset
        self.unit, self.recipe = text(info.values.unit) or None, text(info.recipe) or None

    def _meaning(self) -> c.tl_file_info:
        """For the library to say what suits the values that reading gives."""
        info = c.tl_file_info(type=self.dtype.name, recipe=c_text(self.recipe))
        info.values.unit = c_text(self.unit if self._gives_real_values else None)
        return info

    def _read_into(self, start: list[int], into: View, progress: Progress) -> None:
        frames, run = into.shape[0], frames_in_a_run(into.shape)
        with self._source as handle, Watch(progress, "Reading") as watch:
            for first in range(0, frames if all(into.shape) else 0, run):
                count = min(run, frames - first)
                c.tl_reader_read(
                    self._find(handle),
                    (c_int64 * 3)(start[0] + first, *start[1:]),
                    into.part(0, first, count),
                )
                watch((first + count) / frames)

    def _read_volumes(self, into: View, progress: Progress) -> None:
        with Watch(progress, "Reading") as watch:
            for index in range(len(self)):
                volume = into.part(0, index, 1).laid_out(into.shape[1:], into.strides[1:])
                self._read_into([index * self.shape[1], 0, 0], volume, None)
                watch((index + 1) / len(self))

    def read(
        self, *, dtype: DTypeLike | None = None, out: Array | None = None, progress: Progress = None
    ) -> Array:
        """All of it: a NumPy array, or `out`. Integer types round and saturate."""
        call = Call(None, host_only=True)
        wanted = None if out is not None else type_name(self.dtype if dtype is None else dtype)
        whole, absent = call.output(out, self.shape, dtype=wanted), (0,) * self._absent_axes
        inputs = Handle(c.tl_inputs_free)
        c.tl_inputs_create(inputs.address)
        with self._source as handle:
            c.tl_inputs_add_reader(inputs, self._find(handle))
            if self._is_series:
                self._read_volumes(whole, progress)
            else:
                self._read_into([0, 0, 0], whole.laid_out(self._box, absent + whole.strides), progress)
        c.tl_inputs_check_unchanged(inputs)
        return call.result()  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """Takes numbers and slices, and reads only the box around them."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if Ellipsis in parts:
            at = parts.index(Ellipsis)
            parts[at : at + 1] = [slice(None)] * (len(self.shape) - len(parts) + 1)
        if not self._is_series:
            return self._read_box([0] * self._absent_axes + parts, list(self._box))
        times = range(len(self))[parts[0] if parts else slice(None)]
        if isinstance(times, int):
            return self._read_box(parts[1:], list(self.shape[1:]), times)
        volumes = [self._read_box(parts[1:], list(self.shape[1:]), time) for time in times or [0]]
        return np.stack(volumes)[: len(times)]

    def _read_box(self, parts: list[Any], shape: list[int], volume: int = 0) -> NDArray[Any]:
        parts += [slice(None)] * (3 - len(parts))
        start, first_frame = [0, 0, 0], volume * shape[0]
        for axis, part in enumerate(parts[:3]):
            chosen = range(shape[axis])[part]
            if isinstance(chosen, int):
                start[axis], shape[axis], parts[axis] = chosen, 1, 0
            else:
                start[axis] = min(chosen[0], chosen[-1]) if chosen else 0
                shape[axis] = abs(chosen[-1] - chosen[0]) + 1 if chosen else 0
                parts[axis] = slice(None, None, chosen.step)
        call = Call(None, host_only=True)
        start[0] += first_frame
        self._read_into(start, call.output(None, tuple(shape), dtype=self.dtype.name), None)
        return call.result()[tuple(parts)]  # type: ignore[no-any-return]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Reader of {self.format}: {self.shape} {self.dtype}>"

    def _repr_html_(self) -> str:
        rows = {
            "File": os.fspath(self._source.arguments()[0]),
            "Shape": self.shape,
            "Type": self.dtype,
            "Unit": self.unit,
        }
        if self.stored_dtype != self.dtype or (self.slope, self.offset) != (1, 0):
            rows["Stored as"] = (
                f"{self.stored_dtype}, with a slope of {self.slope:g} and an offset of {self.offset:g}"
            )
        if self.time_step is not None:
            rows["Time step"] = f"{self.time_step:g} {self.time_unit or ''}"
        return table(f"Reader of {self.format}", rows | (_grid.rows(self.grid) if self.grid else {}))


def attenuation_in(volume: Reader) -> Any:
    """Its values, converted if they are in Hounsfield units."""
    from ._radiograph import to_attenuation

    values, water = volume.read(dtype="float32"), c.tl_file_water(volume._meaning())
    return to_attenuation(values, water=water, out=values) if water else values


def reader_within(source: Source, find: Callable[[Handle], Any]) -> Reader:
    """For a tl_reader that belongs to a dataset, which always has three axes."""
    reader = object.__new__(Reader)
    reader._attach(source, find)
    reader.shape, reader._absent_axes = reader._box, 0
    return reader


class _Opening(TypedDict, total=False):
    """The keywords of Reader."""

    stored_values: bool
    raw_type: DTypeLike
    raw_frame: Sequence[int] | None
    raw_header: int
    allow_missing: bool


@suggests_keywords
def read(
    path: PathLike,
    *,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    progress: Progress = None,
    **options: "Unpack[_Opening]",
) -> Array:
    """The whole array. `options` are those of Reader."""
    with Reader(path, **options) as reader:
        return reader.read(dtype=dtype, out=out, progress=progress)

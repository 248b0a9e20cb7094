"""Reads an image between its samples."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._call import Call, Fit, Plans, as_it_is, type_name
from ._context import Context, Plan
from ._families import shape_of
from ._grid import Grid, Reals
from ._library import PathLike, c, c_path, c_text
from ._progress import Progress, Watch
from ._reader import Reader
from ._spelling import suggests_keywords
from ._view import HOST, Shape, View
from .choices import Boundary, Coordinates, Interpolation, Layout, Precision

_GPU_IMAGE_TYPES = ("uint8", "int16", "uint16", "float16", "float32")
_SAMPLES_IN_A_RUN = 2**24  # between runs, Ctrl-C is heard
_TILE = 16  # runs start where a GPU's tiles would


def reading(interpolation: str, boundary: str) -> dict[str, str]:
    return {"interpolation": interpolation, "boundary": "constant" if boundary == "zero" else boundary}


def fit_values(view: View) -> View | None:
    return view if view.device == HOST or view.dtype in _GPU_IMAGE_TYPES else None


def fit_positions(view: View) -> View | None:
    return view if view.device == HOST or view.dtype in ("float32", "float64") else None


def _as_list(kept_before: int, kept_after: int, fit: Fit) -> Fit:
    """The library takes points on one to three axes, so any other number becomes one."""

    def listed(view: View) -> View | None:
        end = len(view.shape) - kept_after
        if 1 <= end - kept_before <= 3 or end < kept_before:
            return fit(view)
        if not view.is_packed(len(view.shape)):
            return None
        count, width = math.prod(view.shape[kept_before:end]), math.prod(view.shape[end:])
        shape = (*view.shape[:kept_before], count, *view.shape[end:])
        return fit(view.laid_out(shape, (count,) * kept_before + (width,) + (1,) * kept_after))

    return listed


def _runs(call: Call, shape: Shape, progress: Progress) -> Iterator[tuple[int, int, int]]:
    """Cuts the work of a call that waits for it: an axis of `shape`, a first index and a count."""
    if not (all(shape) and (progress or call.waits())):
        yield 0, 0, shape[0]
        return
    axis = next((axis for axis, length in enumerate(shape) if length > 1), 0)
    length, run = shape[axis], _TILE * max(1, _SAMPLES_IN_A_RUN // _TILE // math.prod(shape[axis + 1 :]))
    with Watch(progress, "Sampling") as watch:
        for first in range(0, length, run):
            yield axis, first, min(run, length - first)
            c.tl_context_wait(call.context)
            watch(min(1, (first + run) / length))


class Reads(TypedDict, total=False):
    """The keywords of Sampler, but for its placement and its interpolation."""

    boundary: Boundary
    fill: float
    channels: bool
    smoothing: Reals
    precision: Precision
    layout: Layout
    tune: bool
    tune_cache: PathLike | None
    device: Any
    threads: int


class Reading(Reads, total=False):
    interpolation: Interpolation


class _Plan(Plan):
    image: View  # which the plan may read in place
    version: int


class Sampler:
    """Keeps an image ready for many reads: on the GPU, and with its spline's coefficients.

    The image is (x), (y, x) or (z, y, x), and with `channels` it has one more axis in front, as its values
    do. Positions are x first, and sample i lies at index i. Results are float32, or for "nearest" of the
    image's type, unless `dtype` or `out` has another. `placement` takes indices to millimetres, for world
    coordinates.

    By default `interpolation` is "linear" and `fill` is 0. A Reader is read whole, and brings its own
    defaults: its placement, "nearest" for a label map, and a fill of -1000 for Hounsfield units.
    """

    @suggests_keywords
    def __init__(
        self,
        image: Any,
        *,
        interpolation: Interpolation | None = None,
        boundary: Boundary = "constant",
        fill: float | None = None,
        channels: bool = False,
        smoothing: Reals = 0.0,
        placement: Grid | ArrayLike | None = None,
        precision: Precision = "exact",
        layout: Layout = "auto",
        tune: bool = False,
        tune_cache: PathLike | None = None,
        device: Any = None,
        threads: int = 0,
    ) -> None:
        usual, self._was_placed = c.tl_sampler_options(), placement is not None
        if isinstance(image, Reader):
            c.tl_suit_sampler(image._meaning(), usual)
            image, placement = image.read(), image.placement if placement is None else placement
        self._options = {
            **reading(interpolation or c.tl_interpolation.words[usual.interpolation], boundary),
            "precision": precision,
            "channels": channels,
            "tune": tune,
            "fill": usual.fill if fill is None else fill,
            "smoothing": smoothing,
            "layout": c_text(layout),
            "tune_cache": c_path(tune_cache),
        }
        self._image, self._version, self._channel_axes = image, 0, int(channels)
        self._nearest = c.tl_sampler_options(**self._options).interpolation == c.TL_INTERPOLATION_NEAREST
        self._placement = None if placement is None else _affine.from_c(_grid.placement_to_c(placement))
        self._device, self._threads = device, threads
        self._plans: Plans[_Plan] = Plans()

    def update(self, image: Any = None) -> None:
        """Takes another image of the same shape. Without one, it notes a change in place."""
        self._image = self._image if image is None else image
        self._version += 1

    def _view_image(self, call: Call) -> View:
        return call.input(self._image, as_it_is if self._nearest else fit_values)

    def _start(self, *arrays: Any) -> tuple[Call, _Plan]:
        call = Call(self._image, *arrays, device=self._device, threads=self._threads)

        def make(context: Context) -> _Plan:
            plan = _Plan(context, c.tl_sampler_free)
            plan.image, plan.version = self._view_image(call), self._version
            c.tl_sampler_create(context, plan.image, c.tl_sampler_options(**self._options), plan.address)
            return plan

        return call, self._plans.get(call, make)

    def _refresh(self, call: Call, plan: _Plan) -> None:
        if plan.version != self._version:
            image, version = self._view_image(call), self._version
            c.tl_sampler_update(plan, image)
            plan.image, plan.version = image, version

    def _values(
        self, call: Call, image: View, shape: Shape, dtype: DTypeLike | None, out: Any, fit: Fit
    ) -> View:
        usual = image.dtype if self._nearest else None
        wanted = None if out is not None else usual if dtype is None else type_name(dtype)
        return call.output(out, image.shape[: self._channel_axes] + shape, fit, wanted)

    def sample(
        self,
        points: Any,
        *,
        coordinates: Coordinates | None = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """`points` is (..., dimensions), and the result is (...).

        `coordinates` is "index", "world", or "normalized", where -1 and 1 are the image's outer faces.
        The default is "index", unless a placement was given: then there is none.
        """
        if coordinates is None and self._was_placed:
            raise ValueError(
                'a placement was given, so say what the points are: coordinates="world" or "index"'
            )
        options = c.tl_sample_options(coordinates=coordinates, placement=_affine.optional(self._placement))
        call, plan = self._start(points, out)
        with call:
            self._refresh(call, plan)
            positions = call.input(points, fit_positions)
            listed = _as_list(self._channel_axes, 0, as_it_is if self._nearest else fit_values)
            values = self._values(call, plan.image, positions.shape[:-1], dtype, out, listed)
            if not 2 <= len(positions.shape) <= 4:
                positions = call.input(points, _as_list(0, 1, fit_positions))
                values = listed(values) or values
            if all(positions.shape[:-1]):
                for axis, *run in _runs(call, positions.shape[:-1], progress):
                    c.tl_sample(
                        plan,
                        positions.part(axis, *run),
                        values.part(self._channel_axes + axis, *run),
                        options,
                    )
        return call.result()

    def resample(
        self,
        matrix: ArrayLike | None = None,
        *,
        shape: Sequence[int] | None = None,
        displacement: Any = None,
        dtype: DTypeLike | None = None,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Output sample i is read at the index matrix @ (i, 1) + displacement[i], all x first.

        `shape` leaves out the channels. By default it is that of `out`, the displacement, or the image.
        """
        maps = _affine.to_c(np.eye(3, 4) if matrix is None else matrix), None
        return self._resample(maps, shape, displacement, dtype, out, progress)

    def _resample(
        self,
        maps: tuple[c.tl_affine, c.tl_affine | None],
        shape: Any,
        displacement: Any,
        dtype: DTypeLike | None,
        out: Any,
        progress: Progress,
    ) -> Any:
        """`maps` are the matrix, and any map from displacements to indices."""
        call, plan = self._start(displacement, out)
        with call:
            self._refresh(call, plan)
            field = None if displacement is None else call.input(displacement, fit_positions)
            if shape is None:
                whole = plan.image.shape if out is None else shape_of(out)
                shape = field.shape[:-1] if field else whole[self._channel_axes :]
            fit = as_it_is if self._nearest else fit_values
            values = self._values(call, plan.image, tuple(int(length) for length in shape), dtype, out, fit)
            lengths = values.shape[self._channel_axes :]
            if not 1 <= len(lengths) <= 3 or (field and field.shape[:-1] != lengths):
                raise ValueError(
                    f"the output's shape is {lengths}, but must have 1 to 3 axes, and be the displacement's"
                )
            for axis, first, count in _runs(call, lengths, progress):
                matrix = c.tl_affine.from_buffer_copy(maps[0])
                for row in matrix.rows if first else ():
                    row[3] += first * row[len(lengths) - 1 - axis]
                options = c.tl_resample_options(
                    matrix=matrix,
                    displacement=field and field.part(axis, first, count),
                    displacement_to_index=maps[1],
                )
                c.tl_resample(plan, values.part(self._channel_axes + axis, first, count), options)
        return call.result()

    def _let_go(self) -> bool:
        """Drops the image until the next `update`, and tells whether the plan holds no memory on the GPU."""
        (plan,), info = self._plans.all(), c.tl_sampler_info()
        c.tl_sampler_describe(plan, info)
        self._image = plan.image.owner = None
        return info.layout in (b"linear", b"tiles")

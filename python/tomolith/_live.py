"""Slices on demand, while the settings change."""

import contextlib
import ctypes
import operator
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _grid, _job
from ._calibrate import calibrate
from ._call import Call
from ._context import Context, Plan
from ._findings import Calibration
from ._grid import Grid
from ._headers import several, text
from ._library import UNSET, PathLike, c, c_path, open_path
from ._progress import Progress, Watch
from ._reconstruct import Keywords
from ._scan import Scan, checked, copy_of
from ._spelling import suggests_keywords
from .choices import Quantity

if TYPE_CHECKING:
    from typing_extensions import Unpack

Axis = Literal["x", "y", "z"]
AXES: tuple[Axis, ...] = ("x", "y", "z")


class Slice(NamedTuple):
    """`values` have the axes (z, y, x), less the one along which `grid` is one voxel thick."""

    values: NDArray[np.float32]
    grid: Grid


class _Turn(Call):
    """One thread's use of a tl_live."""

    def __init__(self, live: Plan) -> None:
        super().__init__(None)
        self.context, self._live = live.context, live

    def __enter__(self) -> Context:
        if self.context.inherited:
            raise ValueError("the live slices belong to the parent of this process")
        super().__enter__()
        if not self._live._as_parameter_:
            self.__exit__(None)
            raise ValueError("the live slices are closed")
        return self.context


class Live:
    """A scan in files, kept on the device. The arguments are those of `reconstruct`, without arrays.

    Threads may share it, and take turns.
    """

    @suggests_keywords
    def __init__(
        self,
        path: PathLike,
        scan: PathLike | None = None,
        *,
        device: Any = None,
        threads: int = 0,
        memory: int = 0,
        progress: Progress = None,
        **keywords: "Unpack[Keywords]",
    ) -> None:
        self._job = _job.create({"scan": scan, **keywords})
        self._machine: dict[str, Any] = {"device": device, "threads": threads, "memory": memory}
        self._input = c_path(path)  # which the job points to
        with Call(None, **self._machine) as context, Watch(progress, "Reading") as watch:
            self._live, data = Plan(context, c.tl_live_free), c.tl_job_data(input=self._input, **watch.fields)
            open_path(lambda _: c.tl_live_open(self._job, context, data, self._live.address), path)

    @contextlib.contextmanager
    def _info(self) -> Iterator[Any]:
        with _Turn(self._live):
            info = c.tl_live_info()
            c.tl_live_describe(self._live, info)
            yield info

    @property
    def scan(self) -> Scan:
        with self._info() as info:
            return copy_of(info.data.contents.scan)

    @property
    def grid(self) -> Grid:
        with self._info() as info:
            return _grid.from_c(info.grid)

    @property
    def resident(self) -> bool:
        """Whether all the projections are on the device. Otherwise sharp slices read the files."""
        with self._info() as info:
            return bool(info.is_resident)

    @property
    def assumptions(self) -> list[str]:
        with self._info() as info:
            return text(info.data.contents.assumptions).splitlines()

    @property
    def settings(self) -> dict[str, Any]:
        """The filter, the rings, the phase and the hardening, as keywords of `change`."""
        with self._info() as info:
            fbp, steps = info.fbp.contents, info.corrections.contents
            terms = tuple((ctypes.c_double * steps.hardening_terms).from_address(steps.hardening or 0))
            return {
                "filter": c.tl_filter.words[fbp.filter],
                "cutoff": fbp.cutoff,
                "rings": steps.rings,
                "ring_widths": (steps.ring_width, steps.large_ring_width),
                "paganin": steps.delta_over_beta,
                "energy": steps.energy_kev,
                "propagation": steps.propagation,
                "hardening": terms or "none",
            }

    @suggests_keywords
    def change(
        self, scan: Scan | None = None, *, progress: Progress = None, **keywords: "Unpack[Keywords]"
    ) -> None:
        """Takes another geometry, `axis_column`, `roll`, or any keyword that does not describe the files.

        A failure changes nothing.
        """
        fields = {"options": _job.create(keywords), "scan": None if scan is None else checked(scan)}
        with _Turn(self._live), Watch(progress, "Fitting") as watch:
            c.tl_live_change(self._live, c.tl_live_changes(**fields, **watch.fields))

    def calibrate(
        self, *, find: Quantity | Sequence[Quantity] | None = None, progress: Progress = None
    ) -> Calibration:
        """Takes the geometry that `tomolith.calibrate` fits from the present one."""
        report: dict[str, Any] = {}
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := os.path.join(folder, "scan.toml"))
            self.change(calibrate(path, find=find, progress=progress, report=report, **self._machine))
        found: Calibration = report["calibration"]
        return found

    def select(self, low: Sequence[float] | None = None, high: Sequence[float] | None = None) -> None:
        """Narrows the volume to a box, in millimetres. Without one, it returns to the first region."""
        ends = [
            several(-np.inf if low is None else low, 3, float, "low"),
            several(np.inf if high is None else high, 3, float, "high"),
        ]
        box = None if low is None and high is None else (ctypes.c_double * 6)(*ends[0], *ends[1])
        with _Turn(self._live):
            c.tl_live_select(self._live, box)

    def slice(
        self, axis: Axis = "z", at: float | None = None, *, coarse: bool = False, progress: Progress = None
    ) -> Slice:
        """The slice across `axis` that is nearest to `at` millimetres, or else the middle one."""
        if axis not in AXES:
            raise ValueError(f"axis is {axis!r}, but must be x, y or z")
        index, found, values = AXES.index(axis), c.tl_grid(), ctypes.POINTER(ctypes.c_float)()
        with _Turn(self._live), Watch(progress, "Reconstructing") as watch:
            options = c.tl_slice_options(
                axis=index, position=UNSET if at is None else at, coarse=coarse, **watch.fields
            )
            c.tl_live_slice(self._live, options, found, ctypes.byref(values))
            grid = _grid.from_c(found)
            return Slice(np.ctypeslib.as_array(values, grid.shape).squeeze(2 - index).copy(), grid)

    def _read(self, axis: int, index: int) -> NDArray[np.float32]:
        shape, start = list(self.scan.shape), (ctypes.c_int64 * 3)()
        shape[axis], start[axis] = 1, operator.index(index)
        values = np.empty(shape, np.float32)
        call = _Turn(self._live)
        with call:
            c.tl_live_read(self._live, start, call.output(values, values.shape))
        return values.squeeze(axis)

    def projection(self, view: int) -> NDArray[np.float32]:
        """(rows, columns), as it was recorded."""
        return self._read(0, view)

    def sinogram(self, row: int) -> NDArray[np.float32]:
        """(views, columns), as it was recorded."""
        return self._read(1, row)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes a scan file from which `reconstruct` gives the sharp slices."""
        with _Turn(self._live):
            c.tl_live_save(self._live, c_path(path), overwrite)

    def close(self) -> None:
        """Frees the device's memory."""
        context = self._live.context
        with context.lock:
            context.discard(c.tl_live_free, ctypes.c_void_p(self._live._as_parameter_.value))
            self._live._as_parameter_.value = None

    def __enter__(self) -> "Live":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

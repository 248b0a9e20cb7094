"""Scans together with their data."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from numpy.typing import ArrayLike

from . import _centre, _grid, _job, _scan
from ._call import Call
from ._centre import Setting
from ._families import doubles
from ._headers import text
from ._library import Handle, PathLike, c, c_path, open_path
from ._notebook import table
from ._progress import Progress, Watch
from ._reader import Reader, Source, reader_within
from ._spelling import suggests_keywords
from .choices import Values

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ScanKeys(TypedDict, total=False):
    """They replace the scan file's keys. With a distance, `pixel` or `range`, a folder needs no scan file."""

    source_to_axis: float | None
    source_to_detector: float | None
    pixel: float | Sequence[float] | None
    range: float | None
    central_row: float | None
    flip_rows: bool
    flip_columns: bool
    allow_missing: bool


def _open_dataset(
    path: PathLike, scan: PathLike | None, flats: Any, darks: Any, keys: Mapping[str, Any]
) -> Handle:
    job = _job.create({"scan": scan, "flats": flats, "darks": darks, **keys}, "scan")
    handle = Handle(c.tl_dataset_free)
    open_path(c.tl_dataset_open, path, c.tl_job_dataset_options(job), handle.address)
    return handle


def describe(handle: Handle) -> c.tl_dataset_info:
    info = c.tl_dataset_info()
    c.tl_dataset_describe(handle, info)
    return info


def _reader(name: str, handle: Handle) -> Any:
    return getattr(describe(handle), name)


class Dataset:
    """A scan file, a vendor's file or folder, an HDF5 scan, or an array with a `scan` file.

    It has a `scan`, a `grid`, and Readers of `projections`, `flats` and `darks`. `assumptions` lists what no
    file stated, and `unapplied` a vendor's settings that are not taken over. `axis_column` and `roll` replace
    the files'. What is "auto" is found on opening, and `centre` is then the outcome.

    `flats` and `darks` are files, or what every pixel reads. They, `values`, `air` and the `ScanKeys` replace
    the files' too.
    """

    @suggests_keywords
    def __init__(
        self,
        path: PathLike,
        scan: PathLike | None = None,
        *,
        axis_column: Setting = None,
        roll: Setting = None,
        flats: PathLike | float | None = None,
        darks: PathLike | float | None = None,
        values: Values = "auto",
        air: float | None = None,
        device: Any = None,
        threads: int = 0,
        **keys: "Unpack[ScanKeys]",
    ) -> None:
        options = {"axis_column": axis_column, "roll": roll, "values": values, "air": air, **keys}
        self._source = Source(_open_dataset, path, scan, flats, darks, options)
        self.centre: _centre.Centre | None = None
        with self._source as handle:
            info = describe(handle)
            if info.auto_axis_column or info.auto_roll:
                report = c.tl_centre_report()
                with Call(None, device=device, threads=threads) as context:
                    c.tl_dataset_find_centre(context, handle, report)
                info = describe(handle)
                if report.found_column or report.found_roll:
                    self.centre = _centre.from_c(report)
                    options.update(axis_column=report.axis_column, roll=report.roll_degrees)  # for reopening
                if report.range_degrees:
                    options.update(range=report.range_degrees)
        self.scan, self.grid = _scan.copy_of(info.scan), _grid.from_c(info.grid)
        self.projections = self._part("projections")
        self.flats = self._part("flats") if info.flats else None
        self.darks = self._part("darks") if info.darks else None
        self.values: Values = c.tl_values.words[info.values]
        self.air: float = info.air
        self.assumptions = text(info.assumptions).splitlines()
        self.unapplied = text(info.unapplied).splitlines()

    def _part(self, name: str) -> Reader:
        return reader_within(self._source, functools.partial(_reader, name))

    def _opening(self) -> tuple[PathLike, dict[str, Any]]:
        """The path and the options that open it again, for a recipe."""
        path, scan, flats, darks, options = self._source.arguments()
        return path, {"scan": scan, "flats": flats, "darks": darks, **options}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes a scan file that opens as the same dataset, with the axis that was found."""
        with self._source as handle:
            c.tl_dataset_save(c_path(path), handle, overwrite)

    def write_sweep(
        self,
        path: PathLike,
        axis_columns: ArrayLike,
        *,
        slice: int | None = None,
        overwrite: bool = False,
        device: Any = None,
        threads: int = 0,
        progress: Progress = None,
    ) -> None:
        """A PNG of one slice, by default the middle one, reconstructed with each of the axis columns."""
        trials, call = doubles(axis_columns), Call(None, device=device, threads=threads)
        with self._source as handle, call as context, Watch(progress, "Reconstructing") as watch:
            options = c.tl_sweep_options(slice=slice, overwrite=overwrite, **watch.fields)
            c.tl_write_centre_sweep(context, c_path(path), handle, trials.ctypes.data, trials.size, options)

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Dataset of {self.projections.format}: {self.scan!r}>"

    def _repr_html_(self) -> str:
        parts = {"Projections": self.projections, "Flats": self.flats, "Darks": self.darks}
        rows = {
            "File": os.fspath(self._source.arguments()[0]),
            **{name: f"{part.shape} {part.dtype}" for name, part in parts.items() if part is not None},
            "Assumed": "\n".join(self.assumptions) or None,
            "Not applied": "\n".join(self.unapplied) or None,
            **_grid.rows(self.grid),
        }
        return table(f"Dataset of {self.projections.format}", rows) + self.scan._repr_html_()

"""What turns a detector's counts into line integrals."""

import ctypes
import operator
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_bool, c_double, c_int, c_int64, c_void_p
from typing import TYPE_CHECKING, Any, TypedDict

from . import _grid, _progress
from ._call import Array, Call
from ._grid import CGrid, Grid, several
from ._library import Choice, Handle, NewHandle, Sized, declare
from ._progress import Progress, Watch
from ._scan import Scan, checked, owning
from ._view import CArray, View

if TYPE_CHECKING:
    from typing_extensions import Unpack

VALUES = Choice("values", "TL_VALUES_", "auto intensities line_integrals")


class Corrections(TypedDict, total=False):
    """Keywords of reconstruct and prepare. docs/corrections.md describes each step."""

    crop_columns: Sequence[int]
    crop_rows: Sequence[int]
    flats_at: Sequence[int]
    zingers: float
    dead_pixels: float
    air_columns: int | Sequence[int]
    bin: int
    rings: bool
    ring_width: int
    large_ring_width: int
    ring_snr: float
    delta_over_beta: float
    energy_kev: float
    propagation: float
    hardening: Sequence[float]


class CCorrections(Sized):
    c_name = "tl_corrections"
    defaults = {"bin": 1, "ring_width": 21, "large_ring_width": 61, "ring_snr": 3}
    _fields_ = (
        ("crop_columns", c_int64 * 2),
        ("crop_rows", c_int64 * 2),
        ("flats_at", POINTER(c_int64)),
        ("flat_groups", c_int64),
        ("zingers", c_double),
        ("dead_pixels", c_double),
        ("air_columns", c_int64 * 2),
        ("bin", c_int64),
        ("rings", c_bool),
        ("ring_width", c_int64),
        ("large_ring_width", c_int64),
        *((name, c_double) for name in ("ring_snr", "delta_over_beta", "energy_kev", "propagation")),
        ("hardening", POINTER(c_double)),
        ("hardening_terms", c_int64),
    )


class _Options(Sized):
    c_name = "tl_prepare_options"
    _fields_ = (
        ("values", c_int),
        ("flats", POINTER(CArray)),
        ("darks", POINTER(CArray)),
        ("air", c_double),
        ("corrections", POINTER(CCorrections)),
        *_progress.FIELDS,
    )


class _Report(Sized):
    c_name = "tl_prepare_report"
    _fields_ = (("values", c_int), ("air", c_double), ("repaired_pixels", c_int64), ("outliers", c_int64))


_prepare_scan = declare("tl_prepare_scan", c_void_p, POINTER(CCorrections), NewHandle, POINTER(CGrid))
_prepare = declare("tl_prepare", c_void_p, c_void_p, View, View, POINTER(_Options), POINTER(_Report))


def pointer(corrections: Mapping[str, Any]) -> Any:
    if unknown := corrections.keys() - Corrections.__annotations__.keys():
        raise TypeError(f"there is no keyword {', '.join(sorted(unknown))}")
    fields = {name: value for name, value in corrections.items() if value is not None}
    for name in fields.keys() & {"crop_columns", "crop_rows", "air_columns"}:
        fields[name] = several(fields[name], 2, operator.index, name)
    for name, count, kind in (
        ("flats_at", "flat_groups", c_int64),
        ("hardening", "hardening_terms", c_double),
    ):
        if name in fields:
            fields[count] = len(fields[name])
            fields[name] = (kind * fields[count])(*fields[name])
    return ctypes.pointer(CCorrections(**fields)) if fields else None


def corrected(scan: Scan, grid: Grid, corrections: Any) -> tuple[Scan, Grid]:
    """The scan and the grid that are left after cropping and binning."""
    if not corrections:
        return scan, grid
    handle, follower = Handle(_grid.free_scan), _grid.to_c(grid)
    _prepare_scan(scan, corrections, handle.address, follower)
    return owning(handle), _grid.from_c(follower)


def prepare(
    projections: Array,
    scan: Scan,
    *,
    flats: Any = None,
    darks: Any = None,
    air: float | None = None,
    values: str = "auto",
    out: Any = None,
    device: Any = None,
    threads: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **corrections: "Unpack[Corrections]",
) -> tuple[Array, Scan]:
    """The corrected line integrals, and their scan after cropping and binning. Keywords are reconstruct's."""
    steps = pointer(corrections)
    prepared, _ = corrected(checked(scan), scan.fit_grid(), steps)
    call = Call(projections, flats, darks, out, device=device, threads=threads)
    source = call.input(projections)
    target = call.output(out, prepared.shape[::2] if len(source.shape) == 2 else prepared.shape)
    fields = {"flats": call.pointer(flats), "darks": call.pointer(darks), "air": air, "corrections": steps}
    found = _Report()
    with call as context, Watch(progress, "Correcting") as watch:
        options = _Options(values=VALUES.number(values), **fields, **watch.fields)
        _prepare(context, scan, source, target, options, found)
    if report is not None:
        report.update(found.as_dict(), values=VALUES.words[found.values])
    return call.result(), prepared

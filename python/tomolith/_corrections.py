"""What turns a detector's counts into line integrals."""

from collections.abc import Sequence
from ctypes import POINTER, c_double, c_int, c_int64, c_void_p
from typing import TYPE_CHECKING, Any, TypedDict

from . import _grid, _job, _progress
from ._call import Array, Call
from ._grid import CGrid
from ._library import Choice, Handle, NewHandle, Sized, declare
from ._progress import Progress, Watch
from ._scan import Scan, checked, owning
from ._view import CArray, View

if TYPE_CHECKING:
    from typing_extensions import Unpack

VALUES = Choice("values", "TL_VALUES_", "auto intensities line_integrals")


class Corrections(TypedDict, total=False):
    """Type hints for keywords of reconstruct and prepare. docs/corrections.md describes each step."""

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


class _Options(Sized):
    c_name = "tl_prepare_options"
    _fields_ = (
        ("values", c_int),
        ("flats", POINTER(CArray)),
        ("darks", POINTER(CArray)),
        ("air", c_double),
        ("corrections", c_void_p),
        *_progress.FIELDS,
    )


class _Report(Sized):
    c_name = "tl_prepare_report"
    _fields_ = (("values", c_int), ("air", c_double), ("repaired_pixels", c_int64), ("outliers", c_int64))


_prepare_scan = declare("tl_prepare_scan", c_void_p, c_void_p, NewHandle, POINTER(CGrid))
_prepare = declare("tl_prepare", c_void_p, c_void_p, View, View, POINTER(_Options), POINTER(_Report))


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
    job, handle = _job.create(corrections, "corrections"), Handle(_grid.free_scan)
    steps = _job.corrections(job)
    _prepare_scan(checked(scan), steps, handle.address, None)
    prepared = owning(handle) if corrections else scan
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

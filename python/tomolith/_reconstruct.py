"""Reconstruction, from arrays or from files."""

from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from typing import TYPE_CHECKING, Any

from . import _corrections, _dataset, _grid, _progress
from ._call import Call
from ._corrections import VALUES, CCorrections, Corrections
from ._dataset import Setting
from ._grid import CGrid, Grid
from ._inputs import open_input
from ._library import Choice, PathLike, Sized, declare, text, warn
from ._progress import Progress, Watch
from ._projector import PRECISION
from ._scan import Scan
from ._view import CArray, View

if TYPE_CHECKING:
    from typing_extensions import Unpack

FILTER = Choice("the filter", "TL_FILTER_", "ramp shepp-logan cosine hamming hann parzen")
PADDING = Choice("the padding", "TL_PADDING_", "edge zero")
WEIGHTING = Choice(
    "the weighting", "TL_WEIGHTING_", "full_turn half_turn short_scan offset_detector limited_angle helical"
)


class _Options(Sized):
    c_name = "tl_reconstruct_options"
    defaults = {"cutoff": 1}
    _fields_ = (
        *((name, c_int) for name in ("filter", "padding", "precision", "values")),
        ("cutoff", c_double),
        ("flats", POINTER(CArray)),
        ("darks", POINTER(CArray)),
        ("air", c_double),
        *_progress.FIELDS,
        ("corrections", POINTER(CCorrections)),
    )


class _Report(Sized):
    c_name = "tl_report"
    _fields_ = (
        ("values", c_int),
        ("weighting", c_int),
        ("covered_degrees", c_double),
        ("air", c_double),
        ("repaired_pixels", c_int64),
        ("kernel", c_char_p),
        *((name, c_double) for name in ("filter_seconds", "backproject_seconds", "transfer_seconds")),
        ("outliers", c_int64),
        *((name, c_double) for name in ("read_seconds", "correct_seconds")),
    )


_TAIL = POINTER(_Options), POINTER(_Report)
_from_arrays = declare("tl_reconstruct", c_void_p, c_void_p, POINTER(CGrid), View, View, *_TAIL)
_from_dataset = declare(
    "tl_reconstruct_dataset", c_void_p, POINTER(_dataset.CInfo), POINTER(CGrid), View, *_TAIL
)


def _describe(found: _Report) -> dict[str, Any]:
    words = {"values": VALUES.words[found.values], "weighting": WEIGHTING.words[found.weighting]}
    if words["weighting"] == "limited_angle":
        warn(f"the views cover only {found.covered_degrees:.4g} degrees, so expect streaks")
    return {**found.as_dict(), **words, "kernel": text(found.kernel)}


def reconstruct(
    projections: Any,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    *,
    method: str = "fbp",
    filter: str = "ramp",
    cutoff: float = 1.0,
    padding: str = "edge",
    precision: str = "exact",
    flats: Any = None,
    darks: Any = None,
    air: float = 0.0,
    values: str = "auto",
    axis_column: Setting = None,
    roll: Setting = None,
    out: Any = None,
    device: Any = None,
    threads: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **corrections: "Unpack[Corrections]",
) -> Any:
    """Attenuation per millimetre, as float32 on `grid`, which by default covers the field of view.

    `projections` is an array of (views, rows, columns), a sinogram of (views, columns), a Dataset, or the
    path of one. They are intensities if there are flats, darks or `air`, or if their type is an integer,
    unless `values` says otherwise. `axis_column` and `roll` replace the scan's, and may be "auto".

    `report`, a dictionary, receives the grid and the scan that were used, what was assumed, and the times.
    """
    if method.lower() not in ("fbp", "fdk"):
        raise ValueError(f"the method is {method!r}, but must be fbp")
    steps, found = _corrections.pointer(corrections), _Report()
    with open_input(projections, scan, flats, darks, values, axis_column, roll, device, threads) as given:
        call = Call(given.projections, given.flats, given.darks, out, device=device, threads=threads)
        source = None if given.projections is None else call.input(given.projections)
        if grid is None:
            grid = _corrections.corrected(given.scan, given.grid or given.scan.fit_grid(), steps)[1]
        planar = _grid.checked(grid).size[2] == 1 and source and len(source.shape) == 2
        target = call.output(out, grid.shape[1:] if planar else grid.shape)
        with call as context, Watch(progress, "Reconstructing") as watch:
            options = _Options(
                filter=FILTER.number(filter),
                padding=PADDING.number(padding),
                precision=PRECISION.number(precision),
                values=VALUES.number(values),
                cutoff=cutoff,
                flats=call.pointer(given.flats),
                darks=call.pointer(given.darks),
                air=air,
                corrections=steps,
                **watch.fields,
            )
            if info := given.dataset:
                info.values, info.air = options.values or info.values, air or info.air
                _from_dataset(context, info, _grid.to_c(grid), target, options, found)
            else:
                _from_arrays(context, given.scan, _grid.to_c(grid), source, target, options, found)
    summary = _describe(found)
    if report is not None:
        report.update(summary, scan=given.scan, grid=grid, device=context.info)
        report.update(centre=given.centre, assumptions=given.assumptions)
    return call.result()

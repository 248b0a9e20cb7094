"""Reconstruction, from arrays or from files."""

from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p
from typing import TYPE_CHECKING, Any

from . import _corrections, _dataset, _grid, _progress, _solve
from ._call import Call
from ._centre import Setting
from ._corrections import VALUES, CCorrections
from ._grid import CGrid, Grid
from ._inputs import Input, open_input
from ._library import Choice, PathLike, Sized, declare, text
from ._orientation import oriented
from ._progress import Progress, Watch
from ._projector import PRECISION
from ._scan import Scan
from ._view import CArray, View

if TYPE_CHECKING:
    from typing_extensions import Unpack

FILTER = Choice("the filter", "TL_FILTER_", "ramp shepp-logan cosine hamming hann parzen")
PADDING = Choice("the padding", "TL_PADDING_", "edge zero fade")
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
        ("mask", c_bool),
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
        *((name, c_double) for name in ("read_seconds", "correct_seconds", "write_seconds")),
        *((name, c_int64) for name in ("slabs", "resumed_slices")),
        ("window", c_double * 2),
    )


_TAIL = POINTER(_Options), POINTER(_Report)
_from_arrays = declare("tl_reconstruct", c_void_p, c_void_p, POINTER(CGrid), View, View, *_TAIL)
_from_dataset = declare(
    "tl_reconstruct_dataset", c_void_p, POINTER(_dataset.CInfo), POINTER(CGrid), View, *_TAIL
)


def _describe(found: _Report) -> dict[str, Any]:
    words = {"values": VALUES.words[found.values], "weighting": WEIGHTING.words[found.weighting]}
    window = tuple(found.window) if any(found.window) else None
    return {**found.as_dict(), **words, "kernel": text(found.kernel), "window": window}


def filter_fields(
    filter: str, cutoff: float, padding: str, precision: str = "exact", mask: bool = False
) -> dict[str, Any]:
    numbers = {"filter": FILTER.number(filter), "padding": PADDING.number(padding)}
    return {**numbers, "cutoff": cutoff, "precision": PRECISION.number(precision), "mask": mask}


def _method_fields(method: str, filtering: dict[str, Any], iterative: dict[str, Any]) -> dict[str, Any]:
    """The options that belong to the method. Those of the other kind are refused."""
    if method.lower() in ("fbp", "fdk"):
        if iterative:
            raise TypeError(f"only iterative methods take {', '.join(sorted(iterative))}")
        return filtering
    if method.lower() not in _solve.METHOD.words:
        raise ValueError(
            f"the method is {method!r}, but must be one of fbp, {', '.join(_solve.METHOD.words)}"
        )
    if changed := [name for name, value in filtering.items() if value != getattr(_Options(), name)]:
        raise TypeError(f"only fbp takes {', '.join(changed)}")
    return {"method": _solve.METHOD.number(method)}


def _filter_and_backproject(
    call: Call,
    given: Input,
    grid: Grid,
    views: tuple[View | None, View],
    fields: dict[str, Any],
    progress: Progress,
) -> dict[str, Any]:
    found = _Report()
    with call as context, Watch(progress, "Reconstructing") as watch:
        options = _Options(**fields, **watch.fields)
        if given.dataset:
            _from_dataset(context, given.dataset, _grid.to_c(grid), views[1], options, found)
        else:
            _from_arrays(context, given.scan, _grid.to_c(grid), *views, options, found)
    return _describe(found)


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
    mask: bool = False,
    rotate: Sequence[float] | None = None,
    like: PathLike | None = None,
    flats: Any = None,
    darks: Any = None,
    air: float | None = None,
    values: str = "auto",
    axis_column: Setting = None,
    roll: Setting = None,
    out: Any = None,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **keywords: "Unpack[_solve.Keywords]",
) -> Any:
    """Attenuation per millimetre, as float32 on `grid`, which by default covers the field of view.

    `projections` is an array of (views, rows, columns), a sinogram of (views, columns), a Dataset, or the
    path of one. They are intensities if there are flats, darks or `air`, or if their type is an integer,
    unless `values` says otherwise. `axis_column` and `roll` replace the scan's, and may be "auto".
    `flats` and `darks` are arrays, files or numbers. With a path, the `ScanKeys` stand for a scan file's.

    `method` is fbp, or one of sirt, sart, cgls, mlem, osem and tv, whose keywords are in `Iterative`.

    `mask` makes zero the voxels that lack rays. `rotate` turns the object about the grid's centre, by degrees
    about x, then y, then z. `like` is an image whose grid and directions the volume takes.

    `memory` is the most bytes to work in, beside the arrays. By default it is a safe share of what is free.

    `report`, a dictionary, receives the grid and the scan that were used, what was assumed, and the times.
    """
    keys, rest = _dataset.split(keywords)
    iterative, corrections = _solve.split(rest)
    fields = _method_fields(method, filter_fields(filter, cutoff, padding, precision, mask), iterative)
    steps = _corrections.pointer(corrections)
    with open_input(
        projections, scan, flats, darks, values, air, axis_column, roll, device, threads, keys
    ) as given:
        others = given.flats, given.darks, out, *_solve.arrays(iterative).values()
        call = Call(given.projections, *others, device=device, threads=threads, memory=memory)
        source = None if given.projections is None else call.input(given.projections)
        turned, grid, _ = oriented(given, grid, steps, rotate, like)
        planar = _grid.checked(grid).size[2] == 1 and source and len(source.shape) == 2
        target = call.output(out, grid.shape[1:] if planar else grid.shape)
        fields.update(values=VALUES.number(values), air=air, corrections=steps)
        fields.update(flats=call.pointer(given.flats), darks=call.pointer(given.darks))
        if "method" in fields:
            summary = _solve.solve(call, turned, grid, (source, target), fields, iterative, progress)
        else:
            summary = _filter_and_backproject(call, turned, grid, (source, target), fields, progress)
    if report is not None:
        report.update(summary, **given.settled(), grid=grid, device=call.context.info)
    return call.result()

"""Reconstruction, from arrays or from files, to an array or a file."""

import numbers
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _centre, _findings, _grid, _job, _solve
from ._call import Array, Call, packed_on_gpu, type_name
from ._centre import Setting
from ._corrections import Corrections
from ._dataset import Dataset, ScanKeys
from ._grid import Grid
from ._headers import text
from ._job import is_path
from ._library import PathLike, c, c_path, open_path
from ._progress import Progress, Watch
from ._reader import Reader, read
from ._scan import Scan, checked, copy_of
from ._spelling import suggests_keywords
from ._stitch import describe_parts
from .choices import Backprojection, Filter, Method, Padding, Precision, Quantity, Values

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LEVELS, _SOLVER_ARRAYS = ("flats", "darks"), ("support", "weights", "start")


class DataKeywords(Corrections, ScanKeys, total=False):
    """Those that describe or correct the projections."""

    flats: Any
    darks: Any
    air: float | None
    values: Values
    axis_column: Setting
    roll: Setting


class Keywords(DataKeywords, _solve.Iterative, total=False):
    """Type hints for the keywords that the signatures do not name."""

    method: Method
    filter: Filter
    cutoff: float
    padding: Padding
    precision: Precision
    backprojection: Backprojection
    calibrate: bool
    find: Quantity | Sequence[Quantity] | None
    mask: bool
    rotate: Sequence[float] | None
    like: PathLike | None
    size: int | Sequence[int] | None
    voxel: float | Sequence[float] | None
    centre: Sequence[float] | None
    slices: Sequence[int] | None


def _is_array(given: Any) -> bool:
    return not (given is None or is_path(given) or isinstance(given, numbers.Real))


def _source(projections: Any, options: dict[str, Any], to_file: bool, stack: ExitStack) -> dict[str, Any]:
    """Brings every way of giving the data to a path, a dataset or an array. It changes `options`."""
    scan, levels = options.pop("scan"), [options.get(name) for name in _LEVELS]
    keys = [name for name in options if name in ScanKeys.__annotations__]
    if isinstance(projections, Dataset):
        if keys or any(options.get(name) is not None for name in ("axis_column", "roll", *_LEVELS)) or scan:
            raise TypeError("a Dataset has its scan, flats and darks already: give them when you open it")
        path, opening = projections._opening()
        options.update(
            {name: value for name, value in opening.items() if options.get(name) in (None, "auto")}
        )
        return {"input": path, "dataset": stack.enter_context(projections._source)}
    if not is_path(projections):
        if keys:
            raise TypeError(f"only a scan in files takes {', '.join(keys)}: arrays have their Scan")
        return {"projections": projections, "scan": checked(scan)}
    has_arrays = any(map(_is_array, levels))
    if isinstance(scan, Scan) and (has_arrays or (any(map(is_path, levels)) and not (keys or to_file))):
        return {"input": projections, "projections": read(projections), "scan": scan}
    if has_arrays:
        raise TypeError("flats and darks as arrays need a Scan: otherwise give files or numbers")
    options["scan"] = scan
    if isinstance(scan, Scan):  # by way of a file, so that an HDF5 scan keeps its flats
        options["scan"] = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "scan.toml")
        scan.save(options["scan"])
    return {"input": projections}


def _report(info: c.tl_job_info, monitor: _solve.Monitor, projections: Any) -> dict[str, Any]:
    found, data, centre = info.report.contents, info.data.contents, info.centre.contents
    summary = monitor.describe(info.solver.contents) if info.solver else found.as_dict()
    known = projections.centre if isinstance(projections, Dataset) else None
    return {
        **summary,
        "window": tuple(found.window) if any(found.window) else None,
        "scan": copy_of(data.scan),
        "centre": _centre.from_c(centre) if centre.found_column or centre.found_roll else known,
        "calibration": _findings.from_c(info.calibration.contents) if info.calibration else None,
        "assumptions": text(data.assumptions).splitlines(),
        "grid": _grid.from_c(info.grid),
        **({"parts": describe_parts(info.stitch)} if info.stitch else {}),
    }


def _run_job(
    projections: Any,
    *,
    grid: Grid | None,
    device: Any,
    threads: int,
    memory: int,
    progress: Progress,
    report: dict[str, Any] | None,
    out: Any = None,
    path: PathLike | None = None,
    callback: Any = None,
    denoiser: Any = None,
    instead: Callable[[Any, Any, Any], None] | None = None,
    only_plans: bool = False,
    **options: Any,
) -> Any:
    """`instead` takes the place of the job's plan and its run."""
    if grid is not None:
        if any(options.get(name) is not None for name in ("like", "size", "voxel", "centre")):
            raise TypeError("give either grid or like, size, voxel and centre")
        _grid.to_c(grid)  # which refuses one that is turned
        options.update(size=grid.size, voxel=grid.voxel, centre=grid.centre)
    with ExitStack() as stack:
        fields = _source(projections, options, path is not None, stack)
        arrays = {
            name: options.pop(name) for name in (*_LEVELS, *_SOLVER_ARRAYS) if _is_array(options.get(name))
        }
        job, name, first = _job.create(options), fields.pop("input", None), fields.pop("projections", None)
        stack.callback(job.free)
        call = Call(first, *arrays.values(), out, device=device, threads=threads, memory=memory)
        source = None if first is None else call.input(first)
        for key, array in arrays.items():
            fields[key] = call.input(array) if key in _LEVELS else call.input(array, packed_on_gpu)
        with call as context, Watch(progress, "Calibrating" if only_plans else "Reconstructing") as watch:
            monitor, info = _solve.Monitor(call, watch, callback, options.get("snapshots")), c.tl_job_info()
            fields.update(monitor.fields, **watch.fields, projections=source)
            is_sinogram = source is not None and len(source.shape) == 2
            if denoiser is not None:
                relay = _solve.Denoiser(watch, denoiser, first, is_sinogram)
                fields.update(relay.fields)
            data = c.tl_job_data(input=c_path(name), output=c_path(path), **fields)
            open_path(
                lambda _: (instead or c.tl_job_plan)(job, context, data),
                os.curdir if "dataset" in fields else name or os.curdir,
            )
            if instead:
                return None
            c.tl_job_describe(job, info)
            if only_plans:
                return _report(info, monitor, projections)
            if callback and not info.solver:
                raise TypeError("only iterative methods take callback")
            shape = _grid.from_c(info.grid).shape
            planar = shape[0] == 1 and is_sinogram
            c.tl_job_run(job, None if path is not None else call.output(out, shape[1:] if planar else shape))
        if report is not None:
            c.tl_job_describe(job, info)
            report.update(_report(info, monitor, projections), **_job.fitted(job), device=context.info)
    return None if path is not None else call.result()


class _Running(Keywords, total=False):
    device: Any
    threads: int
    memory: int
    progress: Progress
    report: dict[str, Any] | None


@overload
def reconstruct(
    projections: NDArray[Any] | Reader | Dataset | PathLike,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    *,
    out: None = None,
    **keywords: "Unpack[_Running]",
) -> NDArray[np.float32]: ...
@overload
def reconstruct(
    projections: Array,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    *,
    out: None = None,
    **keywords: "Unpack[_Running]",
) -> Array: ...
@overload
def reconstruct(
    projections: object,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    *,
    out: Array,
    **keywords: "Unpack[_Running]",
) -> Array: ...
@suggests_keywords
def reconstruct(
    projections: Any,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    *,
    out: Any = None,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **keywords: "Unpack[Keywords]",
) -> Any:
    """Attenuation per millimetre, as float32 on `grid`, which by default covers the field of view.

    `projections` is an array of (views, rows, columns), a sinogram of (views, columns), a Dataset, or the
    path of one. They are intensities if there are flats, darks or `air`, or if their type is an integer,
    unless `values` says otherwise. `axis_column` and `roll` replace the scan's, and may be "auto".
    `flats` and `darks` are arrays, files or numbers. With a path, the `ScanKeys` stand for a scan file's.

    `method` is fbp, which is the default and takes `filter`, `cutoff`, `padding`, `precision` and
    `backprojection`; or one of sirt, sart, cgls, mlem, osem, tv and qggmrf, whose keywords are in
    `Iterative`. Each takes the `Corrections`.

    `calibrate` first fits the geometry, or those parts that `find` names, as tomolith.calibrate does.

    `mask` makes zero the voxels that lack rays. `rotate` turns the object about the grid's centre, by degrees
    about x, then y, then z. `like` is an image whose grid and directions the volume takes.

    What is left out comes from the scan file's [reconstruct]. The path of a volume repeats its recipe.

    `memory` is the most bytes to work in, beside the arrays. By default it is a safe share of what is free.

    `report`, a dictionary, receives the grid and the scan that were used, what was assumed, and the times.
    """
    given = {name: value for name, value in locals().items() if name != "keywords"}
    return _run_job(**given, **keywords, path=None)


@suggests_keywords
def reconstruct_to_file(  # type: ignore[misc]  # it names resume, which Keywords has too
    projections: Dataset | PathLike,
    path: PathLike,
    *,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    dtype: DTypeLike | None = None,
    window: Sequence[float] | None = None,
    water: float | None = None,
    preview: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    **keywords: "Unpack[Keywords]",
) -> dict[str, Any]:
    """Any method, into a file with its recipe. FBP goes in slabs within `memory`. Returns the report.

    By default `dtype` is float32. uint8 and uint16 span `window`, which by default is found from the volume.
    With `water`, its attenuation per millimetre, the file holds Hounsfield units. `resume` goes on with the
    same job if it was left unfinished. The rest is as in `reconstruct`.
    """
    given = {name: value for name, value in locals().items() if name not in ("keywords", "dtype")}
    if not (isinstance(projections, Dataset) or is_path(projections)):
        raise TypeError("the projections must be a Dataset or a path: give arrays to reconstruct")
    if "out" in keywords or "report" in keywords:
        raise TypeError("only reconstruct takes out and report: this fills a file, and returns its report")
    if any(_is_array(keywords.get(name)) for name in _LEVELS):
        raise TypeError("the flats and darks must be files or numbers: give arrays to reconstruct")
    given.update(water=water or None, hounsfield=None if water is None else bool(water), report={})
    given["type"] = None if dtype is None else type_name(dtype)
    _run_job(**(given | dict(keywords)))
    return dict(given["report"])

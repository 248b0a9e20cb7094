"""Joins volumes that overlap into one."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._affine import Matrix
from ._call import Call, type_name
from ._grid import Grid
from ._job import is_path
from ._library import Handle, c
from ._progress import Progress, Watch
from ._reader import Reader
from ._scan import Scan, checked
from ._spelling import suggests_keywords
from .choices import Interpolation


def describe_parts(stitch: Any) -> list[dict[str, Any]]:
    """Where each part of a tl_stitch came to lie."""
    info = c.tl_stitch_info()
    c.tl_stitch_describe(stitch, info)
    return [
        {
            "placement": _affine.from_c(part.placement),
            "shift": tuple(part.shift),
            "degrees": part.degrees,
            "neighbour": None if part.neighbour < 0 else part.neighbour,
            "correlation": part.correlation if part.matches else None,
        }
        for part in info.parts[: info.count]
    ]


def _for_each(given: Any, is_one: bool, count: int, name: str) -> Sequence[Any]:
    each = [given] * count if given is None or is_one else list(given)
    if len(each) != count:
        raise ValueError(f"there are {count} volumes, but {len(each)} {name}")
    return each


def _is_one_placement(given: Any) -> bool:
    if isinstance(given, Grid) or given is None:
        return True
    return len(given) > 0 and not isinstance(given[0], Grid) and np.ndim(given[0]) == 1


def _source(volume: Any, placement: Any, call: Call, stack: ExitStack) -> dict[str, Any]:
    if is_path(volume):
        volume = stack.enter_context(Reader(volume))
    if isinstance(volume, Reader):
        shape, source = volume.shape, {"reader": volume._find(stack.enter_context(volume._source))}
    else:
        view = call.input(volume)
        shape, source = view.shape, {"values": view}
    if isinstance(placement, Grid) and placement.shape != shape:
        raise ValueError(f"the shape of a volume is {shape}, but its grid's is {placement.shape}")
    return {**source, "placement": None if placement is None else _grid.placement_to_c(placement)}


@suggests_keywords
def stitch(
    volumes: Sequence[Any],
    placements: Grid | ArrayLike | Sequence[Grid | ArrayLike] | None = None,
    *,
    step: Sequence[float] = (0, 0, 0),
    scans: Scan | Sequence[Scan] | None = None,
    registration: bool = True,
    interpolation: Interpolation = "cubic",
    dtype: DTypeLike | None = None,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
) -> tuple[Any, Matrix]:
    """The one volume that overlapping ones make, on the first one's voxels, and its placement.

    Each volume is an array, a Reader or a path. `placements` replace their own, and `step` is millimetres
    from each to the next, which are added. If all then have the same place, they are a stack in their order,
    whose overlaps along z are searched for. Volumes that do not match are a ValueError.

    `scans` are those that the volumes were reconstructed from, in the frame of their placements, which say
    what voxels lack rays. A file's recipe has its own. One placement or one scan may stand for all.

    `report`, a dictionary, receives `parts`: the placement of each in the end, and how far that moved it.
    """
    if is_path(volumes):
        raise TypeError("the volumes must be a list")
    count = len(volumes)
    places = _for_each(placements, _is_one_placement(placements), count, "placements")
    geometries = _for_each(scans, isinstance(scans, Scan), count, "scans")
    arrays = [volume for volume in volumes if not (is_path(volume) or isinstance(volume, Reader))]
    on_host = Call(arrays[0] if arrays else None, host_only=True)
    with ExitStack() as stack:
        parts = [
            c.tl_stitch_part(
                **_source(volume, places[index], on_host, stack),
                shift=index * np.asarray(step, float),
                scan=None if geometries[index] is None else checked(geometries[index]),
            )
            for index, volume in enumerate(volumes)
        ]
        context = stack.enter_context(Call(None, device=device, threads=threads, memory=memory))
        plan, info = Handle(c.tl_stitch_free), c.tl_stitch_info()
        stack.callback(plan.free)
        with Watch(progress, "Registering") as watch:
            options = c.tl_stitch_options(
                registration=registration, interpolation=interpolation, **watch.fields
            )
            c.tl_stitch_create(context, (c.tl_stitch_part * count)(*parts), count, options, plan.address)
        c.tl_stitch_describe(plan, info)
        wanted = c.tl_type.words[info.type] if dtype is None else type_name(dtype)
        whole = on_host.output(None, tuple(info.output.size[::-1]), dtype=wanted)
        with Watch(progress, "Blending") as watch:
            c.tl_stitch_to_array(plan, whole, *watch.fields.values())
        if report is not None:
            report.update(parts=describe_parts(plan))
    return on_host.result(), _affine.from_c(info.output.placement)

"""Brings every way of giving a scan and its data to one form."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._centre import Centre, Setting, find_centre, is_auto
from ._corrections import VALUES, corrected
from ._dataset import CInfo, Dataset, describe, is_number
from ._grid import Grid
from ._reader import read
from ._scan import Scan, checked


@dataclass
class Input:
    """Either arrays, or a `dataset` that the library reads, with the grid that its files state."""

    scan: Scan
    centre: Centre | None = None
    projections: Any = None
    flats: Any = None
    darks: Any = None
    dataset: CInfo | None = None
    grid: Grid | None = None
    assumptions: list[str] = field(default_factory=list)
    paths: list[Any] = field(default_factory=list)  # that the arrays were read from

    def usual_grid(self, corrections: Any) -> Grid:
        return corrected(self.scan, self.grid or self.scan.fit_grid(), corrections)[1]

    def settled(self) -> dict[str, Any]:
        """For a report."""
        return {"scan": self.scan, "centre": self.centre, "assumptions": self.assumptions}


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _from_arrays(arrays: list[Any], scan: Scan, placing: dict[str, Setting], **search: Any) -> Input:
    projections, flats, darks = (read(array) if _is_path(array) else array for array in arrays)
    flats, darks = (
        np.full((1, scan.rows, scan.columns), level, np.float32) if is_number(level) else level
        for level in (flats, darks)
    )
    numbers = {key: value for key, value in placing.items() if value is not None and not is_auto(value)}
    scan, centre = scan.replace(**numbers) if numbers else scan, None
    if wanted := [key for key, value in placing.items() if is_auto(value)]:
        centre = find_centre(projections, scan, roll=placing["roll"], flats=flats, darks=darks, **search)
        scan = scan.replace(**{key: getattr(centre, key) for key in wanted})
    return Input(
        scan, centre, projections, flats, darks, paths=[array for array in arrays if _is_path(array)]
    )


@contextmanager
def open_input(
    projections: Any,
    scan: Any,
    flats: Any,
    darks: Any,
    values: str,
    air: float | None,
    axis_column: Setting,
    roll: Setting,
    device: Any,
    threads: int,
    keys: dict[str, Any],
    may_load: bool = True,
) -> Iterator[Input]:
    placing: dict[str, Any] = {"axis_column": axis_column, "roll": roll}
    has_arrays = not all(given is None or _is_path(given) or is_number(given) for given in (flats, darks))
    as_arrays = has_arrays or (may_load and not keys and (_is_path(flats) or _is_path(darks)))
    with ExitStack() as stack:
        if _is_path(projections) and not (as_arrays and isinstance(scan, Scan)):
            if has_arrays:
                raise TypeError("flats and darks as arrays need a Scan: otherwise give files or numbers")
            if isinstance(scan, Scan):  # by way of a file, so that an HDF5 scan keeps its flats
                scan, stated = (
                    os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "scan.toml"),
                    scan,
                )
                stated.save(scan)
            projections = stack.enter_context(
                Dataset(
                    projections,
                    scan,
                    **placing,
                    flats=flats,
                    darks=darks,
                    values=values,
                    air=air,
                    device=device,
                    threads=threads,
                    **keys,
                )
            )
        elif not isinstance(projections, Dataset):
            if keys:
                raise TypeError(f"only a scan in files takes {', '.join(keys)}: arrays have their Scan")
            search = {"values": values, "device": device, "threads": threads}
            yield _from_arrays([projections, flats, darks], checked(scan), placing, **search)
            return
        elif keys or any(given is not None for given in (scan, axis_column, roll)):
            raise TypeError(
                "a Dataset has its scan already: give scan, axis_column, roll and its keys when you open it"
            )
        elif flats is not None or darks is not None:
            raise TypeError(
                "a Dataset brings its own flats and darks: to replace them, give them when you open it"
            )
        data, info = projections, describe(stack.enter_context(projections._source))
        info.values, info.air = VALUES.number(values) or info.values, air or info.air
        yield Input(data.scan, data.centre, dataset=info, grid=data.grid, assumptions=data.assumptions)

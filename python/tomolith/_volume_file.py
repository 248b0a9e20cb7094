"""Reconstruction from file to file."""

import os
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_void_p, pointer
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from . import _corrections, _dataset, _grid, _reconstruct
from ._affine import CAffine
from ._call import Call, type_name
from ._centre import Setting
from ._corrections import Corrections
from ._dataset import Dataset
from ._grid import CGrid, Grid, several
from ._inputs import open_input
from ._library import UNSET, PathLike, Sized, c_path, declare
from ._orientation import oriented
from ._progress import Progress, Watch
from ._scan import Scan
from ._view import TYPE

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _FileOptions(Sized):
    c_name = "tl_volume_file_options"
    defaults = {"window": (UNSET, UNSET), "parts": 1}
    _fields_ = (
        ("type", c_int),
        ("overwrite", c_bool),
        ("resume", c_bool),
        ("water", c_double),
        ("window", c_double * 2),
        ("preview", c_char_p),
        *((name, c_void_p) for name in ("user", "recipe", "meet")),
        *((name, c_int32) for name in ("part", "parts")),
        ("inputs", c_void_p),
        ("frame", POINTER(CAffine)),
    )


_to_file = declare(
    "tl_reconstruct_to_file",
    *(
        c_void_p,
        POINTER(_dataset.CInfo),
        POINTER(CGrid),
        c_char_p,
        POINTER(_FileOptions),
        *_reconstruct._TAIL,
    ),
)


class _Keywords(Corrections, _dataset.ScanKeys, total=False):
    """Those of `reconstruct_to_file` that it does not name."""


def reconstruct_to_file(
    projections: Dataset | PathLike,
    path: PathLike,
    *,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    dtype: DTypeLike = "float32",
    window: Sequence[float] | None = None,
    water: float | None = None,
    preview: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    filter: str = "ramp",
    cutoff: float = 1.0,
    padding: str = "edge",
    precision: str = "exact",
    mask: bool = False,
    rotate: Sequence[float] | None = None,
    like: PathLike | None = None,
    flats: PathLike | float | None = None,
    darks: PathLike | float | None = None,
    air: float | None = None,
    values: str = "auto",
    axis_column: Setting = None,
    roll: Setting = None,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    **keywords: "Unpack[_Keywords]",
) -> dict[str, Any]:
    """Filtered back projection of a scan of any size, in slabs within `memory` bytes. Returns the report.

    uint8 and uint16 span `window`, which by default is found from the volume. With `water`, its attenuation
    per millimetre, the file holds Hounsfield units. `resume` goes on with the same job if it was left
    unfinished. The rest is as in `reconstruct`.
    """
    if not isinstance(projections, Dataset | str | os.PathLike):
        raise TypeError("the projections must be a Dataset or a path: give arrays to reconstruct")
    keys, corrections = _dataset.split(keywords)
    if not all(
        field is None or isinstance(field, str | os.PathLike) or _dataset.is_number(field)
        for field in (flats, darks)
    ):
        raise TypeError("the flats and darks must be files or numbers: give arrays to reconstruct")
    steps, found = _corrections.pointer(corrections), _reconstruct._Report()
    file = _FileOptions(
        type=TYPE.number(type_name(dtype)),
        window=None if window is None else several(window, 2, float, "window"),
        water=water,
        preview=c_path(preview),
        overwrite=overwrite,
        resume=resume,
    )
    fields = _reconstruct.filter_fields(filter, cutoff, padding, precision, mask)
    with open_input(
        projections, scan, flats, darks, values, air, axis_column, roll, device, threads, keys, may_load=False
    ) as given:
        turned, grid, frame = oriented(given, grid, steps, rotate, like)
        if frame:
            file.frame = pointer(frame)
        call = Call(None, device=device, threads=threads, memory=memory)
        with call as context, Watch(progress, "Reconstructing") as watch:
            options = _reconstruct._Options(**fields, corrections=steps, **watch.fields)
            _to_file(context, turned.dataset, _grid.to_c(grid), c_path(path), file, options, found)
    return {**_reconstruct._describe(found), **given.settled(), "grid": grid, "device": context.info}

"""Resampling that is described in millimetres."""

import ctypes
import operator
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_double, c_int64
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._affine import CAffine, Matrix
from ._call import Array
from ._families import shape_of
from ._grid import Grid, Integers, Reals, several
from ._library import Sized, Struct, declare
from ._progress import Progress
from ._reader import Reader
from ._sampler import Reading, Sampler

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Space(Struct):
    c_name = "tl_space"
    _fields_ = (("size", c_int64 * 3), ("placement", CAffine))


class _Options(Sized):
    c_name = "tl_regrid_options"
    _fields_ = (
        ("like", POINTER(_Space)),
        ("voxel", c_double * 3),
        ("counts", c_int64 * 3),
        ("rotate_degrees", c_double * 3),
        ("transform", POINTER(CAffine)),
        ("between_indices", c_bool),
    )


class _Regridding(Sized):
    c_name = "tl_regridding"
    _fields_ = (
        ("output", _Space),
        ("matrix", CAffine),
        ("world_to_index", CAffine),
        ("smoothing", c_double * 3),
    )


_regrid = declare("tl_regrid", POINTER(_Space), POINTER(_Options), POINTER(_Regridding))


def _space(shape: Sequence[int], placement: Any) -> _Space:
    if len(shape) != 3:
        raise ValueError(f"the shape of a volume is {tuple(shape)}, but must be (z, y, x)")
    return _Space(tuple(shape)[::-1], _grid.placement_to_c(placement))


def regrid(
    volume: Array,
    placement: Grid | ArrayLike | None = None,
    *,
    like: Any = None,
    voxel: Reals | None = None,
    size: Integers | None = None,
    rotate_degrees: Sequence[float] = (0, 0, 0),
    transform: ArrayLike | None = None,
    displacement: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[Reading]",
) -> tuple[Array, Matrix]:
    """The volume on other voxels, and their placement. `options` are the Sampler's.

    The voxels are the volume's own, or those of `like`: a Grid, a Reader, or a placement for as many voxels
    as the volume or `size` has. `voxel` or `size` alone then keeps their extent, and both keep their centre.
    `rotate_degrees` turns the object about x, then y, then z.
    `transform` takes the output's world to the input's, as in ITK, and `displacement` is in millimetres.

    The default `boundary` is "box", and the default `smoothing` is what keeps coarser voxels from aliasing.
    A Reader may stand for the volume and its placement.
    """
    shape = (volume.shape if isinstance(volume, Reader) else shape_of(volume))[
        bool(options.get("channels")) :
    ]
    if like is not None and not hasattr(like, "placement"):
        like, size = Grid.from_placement(like, shape[::-1] if size is None else size), None
    given = _Options(
        like=None if like is None else ctypes.pointer(_space(like.shape[:3], _placement_of(like, "like="))),
        voxel=several(0 if voxel is None else voxel, 3, float, "voxel"),
        counts=several(0 if size is None else size, 3, operator.index, "size"),
        rotate_degrees=several(rotate_degrees, 3, float, "rotate_degrees"),
        transform=_affine.pointer(transform),
    )
    found = _Regridding()
    _regrid(
        _space(shape, _placement_of(volume, "the volume") if placement is None else placement), given, found
    )
    reading: Reading = {"boundary": "box", "smoothing": found.smoothing[:], **options}
    maps, shape = bytes(found.matrix) + bytes(found.world_to_index), found.output.size[::-1]
    values = Sampler(volume, **reading)._resample(maps, shape, displacement, dtype, out, progress)
    return values, _affine.from_c(found.output.placement)


def _placement_of(given: Any, name: str) -> Any:
    if getattr(given, "placement", None) is None:
        raise ValueError(f"{name} does not state where its voxels lie")
    return given.placement

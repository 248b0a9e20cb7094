"""Resampling that is described in millimetres."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid
from ._affine import Matrix
from ._call import Array
from ._families import shape_of
from ._grid import Grid, Integers, Reals
from ._headers import several
from ._library import c
from ._progress import Progress
from ._reader import Reader
from ._sampler import Reading, Sampler

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _space(shape: Sequence[int], placement: Any) -> c.tl_space:
    if len(shape) != 3:
        raise ValueError(f"the shape of a volume is {tuple(shape)}, but must be (z, y, x)")
    return c.tl_space(tuple(shape)[::-1], _grid.placement_to_c(placement))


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
    given = c.tl_regrid_options(
        like=None if like is None else _space(like.shape[:3], _placement_of(like, "like=")),
        voxel=voxel,
        counts=several(0 if size is None else size, 3, operator.index, "size"),
        rotate_degrees=rotate_degrees,
        transform=_affine.optional(transform),
    )
    found = c.tl_regridding()
    c.tl_regrid(
        _space(shape, _placement_of(volume, "the volume") if placement is None else placement), given, found
    )
    reading: Reading = {"boundary": "box", "smoothing": found.smoothing[:], **options}
    maps, shape = (found.matrix, found.world_to_index), found.output.size[::-1]
    values = Sampler(volume, **reading)._resample(maps, shape, displacement, dtype, out, progress)
    return values, _affine.from_c(found.output.placement)


def _placement_of(given: Any, name: str) -> Any:
    if getattr(given, "placement", None) is None:
        raise ValueError(f"{name} does not state where its voxels lie")
    return given.placement

"""Resampling that is described in millimetres."""

import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _affine, _grid, _sampler
from ._affine import Matrix
from ._call import Array, Call, type_name
from ._families import family_of, shape_of
from ._grid import Grid, Integers, Reals
from ._headers import several
from ._library import PathLike, c
from ._progress import Progress, Watch
from ._reader import Reader
from ._sampler import Reading, Reads, Sampler
from ._spelling import suggests_keywords
from ._transform import Transform
from ._view import Shape
from .choices import Interpolation

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Regridding(Reads, total=False):
    interpolation: Interpolation | Literal["label-linear"]


def _space(shape: Sequence[int], placement: Any) -> c.tl_space:
    if len(shape) != 3:
        raise ValueError(f"the shape of a volume is {tuple(shape)}, but must be (z, y, x)")
    return c.tl_space(tuple(shape)[::-1], _grid.placement_to_c(placement))


@suggests_keywords
def regrid(
    volume: Array | Reader,
    placement: Grid | ArrayLike | None = None,
    *,
    like: Any = None,
    voxel: Reals | None = None,
    size: Integers | None = None,
    rotate_degrees: Sequence[float] = (0, 0, 0),
    transform: Transform | PathLike | ArrayLike | None = None,
    displacement: Any = None,
    displacement_placement: Grid | ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[_Regridding]",
) -> tuple[Array, Matrix]:
    """The volume on other voxels, and their placement. `options` are the Sampler's.

    The voxels are the volume's own, or those of `like`: a Grid, a Reader, or a placement for as many voxels
    as the volume or `size` has. `voxel` or `size` alone then keeps their extent, and both keep their centre.
    `rotate_degrees` turns the object about x, then y, then z.
    `transform` takes the output's world to the input's, as in ITK. It is a matrix, a Transform or its file.
    `displacement` is in millimetres, on the output's voxels, unless it has a `displacement_placement` or is a
    Reader with a placement.

    The default `boundary` is "box", and the default `smoothing` is what keeps coarser voxels from aliasing.
    `interpolation` may also be "label-linear". A Reader may stand for the volume and its placement, and its
    time series goes volume by volume.
    """
    shape = _voxels_of(volume) if isinstance(volume, Reader) else shape_of(volume)
    shape = shape[bool(options.get("channels")) :]
    transform = Transform(transform) if isinstance(transform, str | os.PathLike) else transform
    if like is not None and not hasattr(like, "placement"):
        like, size = Grid.from_placement(like, shape[::-1] if size is None else size), None
    given = c.tl_regrid_options(
        like=None if like is None else _space(_voxels_of(like)[:3], _placement_of(like, "like=")),
        voxel=voxel,
        counts=several(0 if size is None else size, 3, operator.index, "size"),
        rotate_degrees=rotate_degrees,
        transform=_affine.optional(transform.matrix if isinstance(transform, Transform) else transform),
    )
    found = c.tl_regridding()
    c.tl_regrid(
        _space(shape, _placement_of(volume, "the volume") if placement is None else placement), given, found
    )
    reading: Any = {"boundary": "box", "smoothing": found.smoothing[:], **options}
    threads, where = options.get("threads", 0), _affine.from_c(found.output.placement)
    maps, shape = (found.matrix, found.world_to_index), tuple(found.output.size[::-1])
    if isinstance(displacement, Reader) and displacement_placement is None:
        displacement, displacement_placement = displacement.read(), displacement.placement
    if displacement_placement is not None:
        displacement = _field_on(shape, where, displacement, displacement_placement, threads)
    if isinstance(transform, Transform) and not transform.is_affine:
        displacement = _deformed(shape, found.output.placement, displacement, transform, threads)

    def move(image: Any, into: Any, told: Progress) -> Any:
        if str(reading.get("interpolation")).lower().replace("_", "-") == "label-linear":
            return _labels(image, maps, shape, displacement, dtype, into, reading)
        return Sampler(image, **reading)._resample(maps, shape, displacement, dtype, into, told)

    if not isinstance(volume, Reader) or volume.time_step is None:
        return move(volume, out, progress), where
    return _move_series(volume, move, reading, out, progress), where


def _voxels_of(given: Any) -> Shape:
    """Its shape, without the time of a series."""
    return tuple(given.shape[getattr(given, "time_step", None) is not None :])


def _move_series(
    series: Reader, move: Callable[..., Any], reading: Reading, out: Any, progress: Progress
) -> Any:
    """It gives `reading`, which `move` uses, the defaults that a Sampler would take from the Reader."""
    usual = c.tl_sampler_options()
    c.tl_suit_sampler(series._meaning(), usual)
    reading["interpolation"] = reading.get("interpolation") or usual.as_dict()["interpolation"]
    if reading.get("fill") is None:
        reading["fill"] = usual.fill
    if out is not None and shape_of(out)[:1] != (len(series),):
        raise ValueError(f"the shape of out is {shape_of(out)}, but the series has {len(series)} volumes")
    with Watch(progress, "Sampling") as watch:
        for index in range(len(series)):
            values = move(series[index], None if out is None else out[index], None)
            if out is None:
                out = np.empty((len(series), *values.shape), values.dtype)
                out[0] = values
            watch((index + 1) / len(series))
    return out


def _field_on(shape: Shape, where: Matrix, field: Any, placement: Any, threads: int) -> Any:
    """As in ITK, a field is linear between its voxels and zero outside them."""
    if len(shape_of(field)) != 4 or shape_of(field)[3] != 3:
        raise ValueError(f"the shape of the displacement is {shape_of(field)}, but must be (z, y, x, 3)")
    moved = np.empty((*shape, 3), np.float32)
    regrid(
        np.moveaxis(family_of(field).to_host(field), 3, 0),
        placement,
        like=where,
        size=shape[::-1],
        out=np.moveaxis(moved, 3, 0),
        channels=True,
        smoothing=0,
        device="cpu",
        threads=threads,
    )
    return moved


def _deformed(shape: Shape, placement: c.tl_affine, field: Any, transform: Transform, threads: int) -> Any:
    whole = np.zeros((*shape, 3), np.float32)
    if field is not None:
        if shape_of(field) != whole.shape:
            raise ValueError(f"the shape of the displacement is {shape_of(field)}, but must be {whole.shape}")
        whole[...] = family_of(field).to_host(field)
    call = Call(whole, threads=threads, host_only=True)
    with call as context:
        c.tl_transform_displacements(context, transform._handle, placement, call.input(whole))
    return whole


def _labels(
    image: Any,
    maps: tuple[c.tl_affine, c.tl_affine],
    shape: Shape,
    displacement: Any,
    dtype: DTypeLike | None,
    out: Any,
    options: Reading,
) -> Any:
    if options.get("channels"):
        raise ValueError('"label-linear" takes one channel')
    image = image.read() if isinstance(image, Reader) else image
    call = Call(image, threads=options.get("threads", 0), host_only=True)
    boundary = _sampler.reading("nearest", options["boundary"])["boundary"]
    with call as context:
        labels = call.input(image)
        wanted = None if out is not None else labels.dtype if dtype is None else type_name(dtype)
        c.tl_resample_labels(
            context,
            labels,
            c.tl_sampler_options(boundary=boundary, fill=options.get("fill")),
            call.output(out, shape, dtype=wanted),
            c.tl_resample_options(
                matrix=maps[0], displacement=call.optional(displacement), displacement_to_index=maps[1]
            ),
        )
    return call.result()


def _placement_of(given: Any, name: str) -> Any:
    if getattr(given, "placement", None) is None:
        raise ValueError(f"{name} does not state where its voxels lie")
    return given.placement

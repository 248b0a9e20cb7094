"""Samplers for one use.

Freeing a plan waits for the GPU, so plans that hold no memory there are kept, and given the next image.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from ._call import Array
from ._families import family_of
from ._grid import Grid
from ._progress import Progress
from ._reader import Reader
from ._sampler import Reading, Sampler
from ._spelling import suggests_keywords
from ._view import HOST
from .choices import Coordinates

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OPTIONS_THAT_KEEP_NOTHING = {"interpolation", "boundary", "fill", "channels"}
_MOST_KEPT = 64
_idle: dict[Any, Sampler] = {}


def _key(arrays: Sequence[Any], options: Reading, settings: Any) -> Any:
    """Calls with one key need the same scratch memory, which a CUDA graph may hold. None: keep nothing."""
    family, key = family_of(arrays[0]), [settings, *options.items()]
    filters = options.get("interpolation", "linear") not in ("linear", "nearest")
    if not family.knows_its_stream or filters or not options.keys() <= _OPTIONS_THAT_KEEP_NOTHING:
        return None
    for array in arrays:
        if array is not None and (family_of(array) is not family or family.device(array) == HOST):
            return None
        key.append(array is None or (array.shape, array.dtype, family.device(array)))
    return tuple(key)


def _take(key: Any, image: Any, placement: Any, options: Reading) -> Sampler:
    if sampler := _idle.pop(key, None):
        sampler.update(image)
    return sampler or Sampler(image, placement=placement, **options)


def _keep(key: Any, sampler: Sampler) -> None:
    if key and sampler._let_go():
        if len(_idle) >= _MOST_KEPT:
            _idle.clear()
        _idle[key] = sampler


@suggests_keywords
def sample(
    image: Array | Reader,
    points: Any,
    *,
    coordinates: Coordinates | None = None,
    placement: Grid | ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[Reading]",
) -> Array:
    """Sampler.sample, for one use. `placement` and `options` are the Sampler's."""
    key = placement is None and _key((image, points, out), options, ("sample", coordinates, dtype))
    sampler = _take(key, image, placement, options)
    values: Array = sampler.sample(points, coordinates=coordinates, dtype=dtype, out=out, progress=progress)
    _keep(key, sampler)
    return values


@suggests_keywords
def resample(
    image: Array | Reader,
    matrix: ArrayLike | None = None,
    *,
    shape: Sequence[int] | None = None,
    displacement: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[Reading]",
) -> Array:
    """Sampler.resample, for one use. `options` are the Sampler's."""
    key = _key((image, displacement, out), options, (shape is None or tuple(shape), dtype))
    sampler = _take(key, image, None, options)
    values: Array = sampler.resample(
        matrix, shape=shape, displacement=displacement, dtype=dtype, out=out, progress=progress
    )
    _keep(key, sampler)
    return values

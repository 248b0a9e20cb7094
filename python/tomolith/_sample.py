"""Samplers for one use.

Freeing a plan waits for the GPU, so plans that hold no memory there are kept, and given the next image.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, DTypeLike

from ._call import Array
from ._grid import Grid
from ._progress import Progress
from ._repeats import Repeats, key_of
from ._sampler import Reading, Sampler, maps_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OPTIONS_THAT_KEEP_NOTHING = {"interpolation", "boundary", "fill", "channels"}
_repeats = Repeats()


def _key(inputs: Sequence[Any], out: Any, options: Mapping[str, Any], settings: Any) -> Any:
    if options:
        filters = options.get("interpolation", "linear") not in ("linear", "nearest")
        if filters or not options.keys() <= _OPTIONS_THAT_KEEP_NOTHING:
            return None
        settings = settings, *options.items()
    return key_of(inputs, out, settings)


def _keep(key: Any, sampler: Sampler) -> None:
    if key and (repeat := sampler._hand_over()):
        _repeats.add(key, repeat)


def sample(
    image: Array,
    points: Any,
    *,
    coordinates: str | None = None,
    placement: Grid | ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[Reading]",
) -> Array:
    """Sampler.sample, for one use. `placement` and `options` are the Sampler's."""
    inputs = points, image
    key = placement is None and not progress and _key(inputs, out, options, ("sample", coordinates, dtype))
    if repeat := _repeats.get(key):
        return repeat(inputs, out)  # type: ignore[no-any-return]
    sampler = Sampler(image, placement=placement, **options)
    values: Array = sampler.sample(points, coordinates=coordinates, dtype=dtype, out=out, progress=progress)
    _keep(key, sampler)
    return values


def resample(
    image: Array,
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
    inputs, maps = (image,) if displacement is None else (displacement, image), maps_of(matrix)
    key = not progress and _key(inputs, out, options, ("resample", shape is None or tuple(shape), dtype))
    if repeat := _repeats.get(key):
        return repeat(inputs, out, maps)  # type: ignore[no-any-return]
    sampler = Sampler(image, **options)
    values: Array = sampler._resample(maps, shape, displacement, dtype, out, progress)
    _keep(key, sampler)
    return values

"""Samplers for one use.

Freeing a plan waits for the GPU, so plans that hold no memory there are kept, and given the next image.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ._call import Array
from ._repeats import Repeats, key_of
from ._sampler import Sampler, resample_options

_OPTIONS_THAT_KEEP_NOTHING = {"interpolation", "boundary", "fill", "channels"}
_repeats = Repeats()


def _key(inputs: Sequence[Any], out: Any, options: dict[str, Any], *settings: Any) -> Any:
    if options:
        filters = options.get("interpolation", "linear") not in ("linear", "nearest")
        if filters or options.keys() - _OPTIONS_THAT_KEEP_NOTHING:
            return None
    return key_of(inputs, out, (*settings, *options.items()))


def _keep(key: Any, sampler: Sampler) -> None:
    if key and (repeat := sampler._hand_over()):
        _repeats.add(key, repeat)


def sample(
    image: Array,
    points: Any,
    *,
    coordinates: str = "index",
    dtype: DTypeLike | None = None,
    out: Any = None,
    **options: Any,
) -> Array:
    """Sampler.sample, for one use. `options` are the Sampler's."""
    key = _key((image, points), out, options, "sample", coordinates, dtype)
    if repeat := _repeats.get(key):
        return repeat((image, points), out)  # type: ignore[no-any-return]
    sampler = Sampler(image, **options)
    values: Array = sampler.sample(points, coordinates=coordinates, dtype=dtype, out=out)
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
    **options: Any,
) -> Array:
    """Sampler.resample, for one use. `options` are the Sampler's."""
    settings = "resample", shape is None or tuple(shape), dtype
    key = displacement is None and _key((image,), out, options, *settings)
    if repeat := _repeats.get(key):
        return repeat((image,), out, resample_options(matrix))  # type: ignore[no-any-return]
    sampler = Sampler(image, **options)
    values: Array = sampler.resample(matrix, shape=shape, displacement=displacement, dtype=dtype, out=out)
    _keep(key, sampler)
    return values

"""The weighted sum of many images in a volume."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._call import Array, Call, floats_on_gpu
from ._families import doubles
from ._library import c
from ._spelling import suggests_keywords
from .choices import Precision


@suggests_keywords
def blend(
    images: Array,
    maps: ArrayLike,
    shape: Sequence[int],
    *,
    weights: ArrayLike | None = None,
    precision: Precision = "exact",
    out: Any = None,
    device: Any = None,
    threads: int = 0,
) -> Array:
    """Adds up (images, rows, columns) in a volume of `shape`, read bilinearly, and as zero beyond.

    Each 3 x 4 map takes a voxel's (x, y, z, 1) to (column, row, 1) times its depth.
    """
    call = Call(images, out, device=device, threads=threads)
    source = call.input(images, floats_on_gpu, "float32")
    if len(source.shape) != 3:
        raise ValueError(f"the shape of the images is {source.shape}, but must be (images, rows, columns)")
    count, matrices, shares = source.shape[0], doubles(maps), None if weights is None else doubles(weights)
    if matrices.shape != (count, 3, 4) or (shares is not None and shares.shape != (count,)):
        raise ValueError(f"{count} images need maps of ({count}, 3, 4), and any weights of ({count},)")
    target = call.output(out, tuple(int(length) for length in shape))
    with call as context:
        address = None if shares is None else shares.ctypes.data
        c.tl_blend(context, source, matrices.ctypes.data, address, c.tl_precision.number(precision), target)
    return call.result()  # type: ignore[no-any-return]

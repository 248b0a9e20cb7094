"""Finds the transform that lays one image on another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _affine, _grid
from ._affine import Matrix
from ._call import Call, packed_on_gpu
from ._grid import Grid
from ._headers import text
from ._library import c
from ._progress import Progress, Watch
from ._reader import Reader, attenuation_in
from ._scan import Scan, checked
from ._spelling import suggests_keywords
from .choices import Metric, RegistrationModel


@dataclass(frozen=True, eq=False)
class Registration:
    """`transform` is 3 x 4, from the fixed image's millimetres to the moving one's, as `regrid` takes it.

    `similarity` is the correlation's magnitude, or the mutual information in nats. `uncertainty` is the
    standard error of positions, in fixed voxels. `overlap` is the share of the fixed image that was compared.
    """

    transform: Matrix
    similarity: float
    uncertainty: float
    overlap: float
    evaluations: int


def _values(image: Any) -> Any:
    return image.read() if isinstance(image, Reader) else image


def _placement(image: Any, given: Any) -> Any:
    return image.placement if given is None and isinstance(image, Reader) else given


def _placed(call: Call, values: Any, mask: Any, placement: Any) -> c.tl_placed_volume:
    views = call.input(values, packed_on_gpu), call.optional(mask, packed_on_gpu)
    return c.tl_placed_volume(
        *(view and view._as_parameter_ for view in views),
        _grid.placement_to_c(np.eye(4) if placement is None else placement),
    )


@suggests_keywords
def register(
    moving: Any,
    fixed: Any,
    *,
    moving_placement: Grid | ArrayLike | None = None,
    fixed_placement: Grid | ArrayLike | None = None,
    moving_mask: Any = None,
    fixed_mask: Any = None,
    scan: Scan | None = None,
    model: RegistrationModel = "rigid",
    metric: Metric = "correlation",
    initial: ArrayLike | None = None,
    device: Any = None,
    threads: int = 0,
    progress: Progress = None,
) -> Registration:
    """Each image is an array, or a Reader, which brings its placement. A failed search raises RuntimeError.

    With no placements, the transform is between voxel indices. `model` is "rigid" or "affine", and `metric`
    is "correlation" or "mutual-information". Voxels that are not finite, or whose mask is zero, are left out.
    With `scan`, `fixed` is its radiographs, as line integrals, and `moving` is attenuation.
    """
    placements = _placement(moving, moving_placement), _placement(fixed, fixed_placement)
    if scan is not None and (placements[0] is None or fixed_placement is not None):
        raise ValueError("with a scan, the volume needs moving_placement, and the radiographs take none")
    if scan is None and (placements[0] is None) != (placements[1] is None):
        raise ValueError("only one image has a placement: give both moving_placement and fixed_placement")
    volume = attenuation_in(moving) if scan is not None and isinstance(moving, Reader) else _values(moving)
    fixed, moving_mask, fixed_mask = _values(fixed), _values(moving_mask), _values(fixed_mask)
    call = Call(volume, fixed, moving_mask, fixed_mask, device=device, threads=threads)
    source, target = (
        _placed(call, volume, moving_mask, placements[0]),
        _placed(call, fixed, fixed_mask, placements[1]),
    )
    found = c.tl_registration()
    with call as context, Watch(progress, "Registering") as watch:
        options = c.tl_register_options(
            model=model, metric=metric, initial=_affine.optional(initial), **watch.fields
        )
        if scan is None:
            c.tl_register(context, source, target, options, found)
        else:
            c.tl_register_radiographs(
                context, source, checked(scan), target.values, target.mask, options, found
            )
    if found.verdict != c.TL_VERDICT_REGISTERED:
        raise RuntimeError(f"the registration failed: {text(found.reason)}")
    return Registration(
        _affine.from_c(found.transform), found.similarity, found.uncertainty, found.overlap, found.evaluations
    )

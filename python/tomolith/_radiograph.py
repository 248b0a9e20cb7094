"""Radiographs of a volume, and the units that they need."""

from ctypes import POINTER, c_bool, c_double, c_int, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _affine
from ._affine import CAffine
from ._call import Array, Call
from ._grid import Grid, Reals, free_scan
from ._library import Choice, Handle, NewHandle, PathLike, declare, declare_plain
from ._projector import Projector
from ._scan import Scan, checked
from ._view import View

CONVERSION = Choice(
    "the conversion",
    "TL_",
    "hounsfield-to-attenuation attenuation-to-hounsfield line-integrals-to-intensities",
)
_convert = declare("tl_convert_values", c_void_p, c_int, c_double, View)
_in_volume_axes = declare("tl_scan_in_volume_axes", c_void_p, POINTER(CAffine), POINTER(c_double), NewHandle)
_is_sheared = declare_plain("tl_affine_is_sheared", c_bool, POINTER(CAffine))
_restore_lengths = declare("tl_restore_ray_lengths", c_void_p, c_void_p, POINTER(CAffine), View)


def _converted(values: Any, conversion: str, water: float, out: Any) -> Any:
    call = Call(values, host_only=True)
    target = call.output_from(values, out)
    with call as context:
        _convert(context, CONVERSION.number(conversion), water, target)
    return call.result()


def to_attenuation(hounsfield: Array, water: float = 0.02, *, out: Any = None) -> Array:
    """`water` is its attenuation per millimetre. Below -1000 is air."""
    return _converted(hounsfield, "hounsfield-to-attenuation", water, out)  # type: ignore[no-any-return]


def to_hounsfield(attenuation: Array, water: float = 0.02, *, out: Any = None) -> Array:
    """`water` is its attenuation per millimetre."""
    return _converted(attenuation, "attenuation-to-hounsfield", water, out)  # type: ignore[no-any-return]


def to_intensities(line_integrals: Array, *, out: Any = None) -> Array:
    """Air becomes 1."""
    return _converted(line_integrals, "line-integrals-to-intensities", 0, out)  # type: ignore[no-any-return]


def radiograph(
    volume: Array,
    camera: Scan,
    placement: Grid | ArrayLike,
    poses: ArrayLike | PathLike = (0, 0, 0, 0, 0, 0),
    *,
    centre: Reals = 0.0,
    model: str = "joseph",
    out: Any = None,
    **options: Any,
) -> Array:
    """Line integrals, as (poses, rows, columns), of a volume that is moved about its centre before view 0.

    `placement` gives the voxels' sizes and directions. The volume's centre starts at `centre`, since where a
    patient lay in a scanner means nothing to this camera. Scan.at_poses describes the poses, and `options`
    are those of Projector.
    """
    whole: Any = volume
    if np.ndim(whole) != 3:
        raise ValueError(f"the shape of the volume is {tuple(np.shape(whole))}, but must be (z, y, x)")
    axes = _affine.to_c(placement.placement if isinstance(placement, Grid) else placement)
    grid = Grid(np.shape(whole)[::-1], np.linalg.norm(_affine.from_c(axes)[:, :3], axis=0).tolist(), centre)
    scan, carried = checked(camera).at_poses(poses, centre), Handle(free_scan)
    _in_volume_axes(scan, axes, (c_double * 3)(*grid.centre), carried.address)
    pictures = Projector(Scan(carried), grid, model=model, **options)(volume, out=out)
    if options.get("maximum") or not _is_sheared(axes):
        return pictures
    call = Call(pictures, host_only=True)
    target = call.output_from(pictures, out)
    with call as context:
        _restore_lengths(context, scan, axes, target)
    return call.result()  # type: ignore[no-any-return]

"""Radiographs of a volume, and the units that they need."""

from ctypes import c_double, c_int, c_void_p
from typing import Any

from numpy.typing import ArrayLike

from ._call import Array, Call
from ._grid import Grid
from ._library import Choice, PathLike, declare
from ._projector import Projector
from ._scan import Scan, checked
from ._view import View

CONVERSION = Choice(
    "the conversion",
    "TL_",
    "hounsfield-to-attenuation attenuation-to-hounsfield line-integrals-to-intensities",
)
_convert = declare("tl_convert_values", c_void_p, c_int, c_double, View)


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
    grid: Grid,
    poses: ArrayLike | PathLike = (0, 0, 0, 0, 0, 0),
    *,
    model: str = "joseph",
    out: Any = None,
    **options: Any,
) -> Array:
    """Line integrals, as (poses, rows, columns), of a volume that is moved about its centre before view 0.

    Scan.at_poses describes the poses, and `options` are those of Projector.
    """
    scan = checked(camera).at_poses(poses, grid.centre)
    return Projector(scan, grid, model=model, **options)(volume, out=out)

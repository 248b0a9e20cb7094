"""For volumes whose axes are not +x, +y and +z."""

from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_double, c_void_p

from ._affine import CAffine
from ._grid import free_scan
from ._library import Handle, NewHandle, declare, declare_plain
from ._scan import Scan, owning

_in_volume_axes = declare("tl_scan_in_volume_axes", c_void_p, POINTER(CAffine), POINTER(c_double), NewHandle)
is_sheared = declare_plain("tl_affine_is_sheared", c_bool, POINTER(CAffine))


def in_volume_axes(scan: Scan, axes: CAffine, centre: Sequence[float]) -> Scan:
    """The scan that gives an upright grid the same rays."""
    carried = Handle(free_scan)
    _in_volume_axes(scan, axes, (c_double * 3)(*centre), carried.address)
    return owning(carried)

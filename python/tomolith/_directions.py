"""For volumes whose axes are not +x, +y and +z."""

from collections.abc import Sequence
from ctypes import c_double

from ._library import Handle, c
from ._scan import Scan, owning


def in_volume_axes(scan: Scan, axes: c.tl_affine, centre: Sequence[float]) -> Scan:
    """The scan that gives an upright grid the same rays."""
    carried = Handle(c.tl_scan_free)
    c.tl_scan_in_volume_axes(scan, axes, (c_double * 3)(*centre), carried.address)
    return owning(carried)

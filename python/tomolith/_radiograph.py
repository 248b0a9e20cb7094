"""Radiographs of a volume, and the units that they need."""

from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _affine, _grid
from ._call import Array, Call
from ._families import shape_of
from ._grid import Grid, Reals
from ._library import PathLike, c
from ._progress import Progress
from ._projector import Projector
from ._scan import Scan, checked, in_volume_axes
from ._spelling import suggests_keywords
from ._view import Shape
from .choices import Model, Precision, RayInterpolation

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _converted(values: Any, conversion: str, water: float, out: Any) -> Any:
    call = Call(values, host_only=True)
    target = call.output_from(values, out)
    with call as context:
        c.tl_convert_values(context, c.tl_conversion.number(conversion), water, target)
    return call.result()


def to_attenuation(hounsfield: Array, *, water: float = 0.02, out: Any = None) -> Array:
    """`water` is its attenuation per millimetre. Below -1000 is air."""
    return _converted(hounsfield, "hounsfield-to-attenuation", water, out)  # type: ignore[no-any-return]


def to_hounsfield(attenuation: Array, *, water: float = 0.02, out: Any = None) -> Array:
    """`water` is its attenuation per millimetre."""
    return _converted(attenuation, "attenuation-to-hounsfield", water, out)  # type: ignore[no-any-return]


def to_intensities(line_integrals: Array, *, out: Any = None) -> Array:
    """Air becomes 1."""
    return _converted(line_integrals, "line-integrals-to-intensities", 0, out)  # type: ignore[no-any-return]


class _Tracing(TypedDict, total=False):
    """The keywords of Projector, but for its model."""

    precision: Precision
    interpolation: RayInterpolation
    samples_per_voxel: float
    maximum: bool
    device: Any
    threads: int


class Posed:
    """A camera at each pose, as a `scan` and a `grid` in the axes of a volume's voxels."""

    def __init__(self, camera: Scan, axes: c.tl_affine, shape: Shape, poses: Any, centre: Reals) -> None:
        self.grid = Grid(shape[::-1], np.linalg.norm(_affine.from_c(axes)[:, :3], axis=0).tolist(), centre)
        self._in_world, self._axes = checked(camera).at_poses(poses, centre=centre), axes
        self.scan = in_volume_axes(self._in_world, axes, self.grid.centre)

    def with_true_lengths(self, pictures: Any, out: Any = None) -> Any:
        """Sheared axes change the lengths of rays. This scales each pixel, so it is its own transpose."""
        if not c.tl_affine_is_sheared(self._axes):
            return pictures
        call = Call(pictures, host_only=True)
        target = call.output_from(pictures, out)
        with call as context:
            c.tl_restore_ray_lengths(context, self._in_world, self._axes, target)
        return call.result()


@suggests_keywords
def radiograph(
    volume: Array,
    camera: Scan,
    placement: Grid | ArrayLike,
    poses: ArrayLike | PathLike = (0, 0, 0, 0, 0, 0),
    *,
    centre: Reals = 0.0,
    model: Model = "joseph",
    out: Any = None,
    progress: Progress = None,
    **options: "Unpack[_Tracing]",
) -> Array:
    """Line integrals, as (poses * views, rows, columns), of a volume that is moved about its centre.

    Each pose has a picture for each of the camera's views.
    `placement` gives the voxels' sizes and directions. The volume's centre starts at `centre`, since where a
    patient lay in a scanner means nothing to this camera. Scan.at_poses describes the poses, and `options`
    are those of Projector.
    """
    if len(shape := shape_of(volume)) != 3:
        raise ValueError(f"the shape of the volume is {shape}, but must be (z, y, x)")
    posed = Posed(camera, _grid.placement_to_c(placement), shape, poses, centre)
    pictures = Projector(posed.scan, posed.grid, model=model, **options)(volume, out=out, progress=progress)
    return pictures if options.get("maximum") else posed.with_true_lengths(pictures, out)

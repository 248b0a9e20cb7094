"""A back end for ODL's RayTransform."""

from typing import Any, ClassVar

import numpy as np

from .._grid import Grid
from .._projector import Projector
from .._scan import Scan
from ..choices import Model


def _grid(space: Any) -> Grid:
    if not space.is_uniform:
        raise ValueError("the volume's voxels must be evenly spaced")
    size, voxel, centre = space.shape, space.cell_sides.tolist(), space.grid.mid_pt.tolist()
    return (
        Grid(size, voxel, centre) if space.ndim == 3 else Grid((*size, 1), [*voxel, voxel[0]], [*centre, 0])
    )


def _scan(geometry: Any, grid: Grid) -> Scan:
    pixels, is_cone = geometry.det_partition, hasattr(geometry, "src_position")
    if hasattr(geometry.detector, "radius") or not pixels.is_uniform:
        raise ValueError("the detector must be flat, with evenly spaced pixels")
    angles, middle = geometry.motion_grid.points().T, pixels.grid.mid_pt
    views = angles[0] if len(angles) == 1 else tuple(angles)
    middle = middle.item() if pixels.ndim == 1 else middle
    axes = geometry.det_axis(views) if pixels.ndim == 1 else geometry.det_axes(views)
    vectors = np.zeros((angles.shape[1], 4, 3))
    vectors[:, 3, 2] = grid.voxel[2]  # the one row of a plane
    theirs = vectors[:, : 2 + pixels.ndim, : geometry.ndim]
    theirs[:, 0] = geometry.src_position(views) if is_cone else -geometry.det_to_src(views, middle)
    theirs[:, 1] = geometry.det_point_position(views, middle)
    theirs[:, 2:] = axes.reshape(len(vectors), pixels.ndim, -1) * pixels.cell_sides[:, None]
    columns, rows = (*pixels.shape, 1)[:2]
    return Scan.from_vectors(vectors, beam="cone" if is_cone else "parallel", columns=columns, rows=rows)


def _applied(operator: Projector, array: Any, is_complex: bool) -> Any:
    return operator(array.real) + 1j * operator(array.imag) if is_complex else operator(array)


def _result(array: Any, space: Any, out: Any) -> Any:
    if out is None:
        return space.element(array)
    out.assign(space.element(array))
    return out


class TomolithImpl:
    """For RayTransform(space, geometry, impl=TomolithImpl), with any geometry that has a flat detector."""

    _options: ClassVar[dict[str, Any]] = {}

    @classmethod
    def using(cls, *, model: Model = "auto", device: Any = None, threads: int = 0) -> type["TomolithImpl"]:
        """The same, with these keywords of tomolith.Projector."""
        options = {"model": model, "device": device, "threads": threads}
        return type(cls.__name__, (cls,), {"_options": options})

    def __init__(self, geometry: Any, vol_space: Any, proj_space: Any) -> None:
        self.geometry, self.vol_space, self.proj_space = geometry, vol_space, proj_space
        grid = _grid(vol_space)
        self.projector = Projector(_scan(geometry, grid), grid, **self._options)

    def call_forward(self, x: Any, out: Any = None) -> Any:
        """ODL's volumes are (x, y, z), and its projections are (views, columns, rows)."""
        projections = _applied(self.projector, x.data.swapaxes(0, -1), self.vol_space.is_complex)
        return _result(projections.swapaxes(1, -1).reshape(self.proj_space.shape), self.proj_space, out)

    def call_backward(self, x: Any, out: Any = None) -> Any:
        """The adjoint in the spaces' own inner products, which weigh each sample by its cell."""
        projections = x.data.reshape(-1, *self.geometry.det_partition.shape).swapaxes(1, -1)
        volume = _applied(self.projector.T, projections, self.vol_space.is_complex)
        volume *= float(self.proj_space.weighting.const) / float(self.vol_space.weighting.const)
        return _result(volume.swapaxes(0, -1), self.vol_space, out)

"""Projections of a volume by poses or by views that are tensors, with gradients for both."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _grid
from .._grid import Grid, Reals
from .._layers import check_ending
from .._library import c
from .._scan import Scan, checked
from .._spelling import suggests_keywords
from ._operator import check_real, floats, floats_beside, typed_for
from ._radiograph_operators import pictures_of
from ._stage import Stage


class _Stage(Stage):
    """Its rows of numbers are poses."""

    functions = c.tl_project_poses, c.tl_pose_jacobians, c.tl_pose_gradients

    def views_in_a_row(self) -> int:
        return self.scan.shape[0]

    def camera_and_poses(self, rows: Tensor) -> tuple[Scan, Any]:
        return self.scan, rows


class _VectorStage(Stage):
    """Its rows of numbers are views."""

    functions = c.tl_project_views, c.tl_view_jacobians, c.tl_view_gradients

    def views_in_a_row(self) -> int:
        return 1

    def camera_and_poses(self, rows: Tensor) -> tuple[Scan, Any]:
        scan = self.scan
        detector: dict[str, Any] = {"columns": scan.columns, "rows": scan.rows, "curved": scan.curved}
        return Scan.from_vectors(rows, beam=scan.beam, **detector), np.zeros(6)


def _project(stage: Stage, volume: Tensor, rows: Tensor) -> Tensor:
    """Broadcasts the axes in front of the volume and of a table of rows."""
    volumes = floats(volume, "volume")
    table = floats_beside(rows, volumes)
    if volumes.ndim == 3:
        return typed_for(volume, pictures_of(stage, volumes, table))
    pictures = stage.shape_for(table.shape)[max(table.ndim - 2, 0) :]
    batch = torch.broadcast_shapes(volumes.shape[:-3], table.shape[:-2])  # type: ignore[no-untyped-call]
    if volumes.shape[:-3].numel() == 1:  # one call takes all its rows
        volumes = volumes.reshape(volumes.shape[-3:])
    else:
        volumes = volumes.expand(*batch, -1, -1, -1).flatten(0, -4)
        table = table.expand(*batch, *table.shape[-2:]).flatten(0, len(batch) - 1)
    return typed_for(volume, pictures_of(stage, volumes, table).view(*batch, *pictures))


class Radiograph(torch.nn.Module):
    """Line integrals of a volume that is moved about its centre before each view of `camera`.

    As in tomolith.radiograph, `placement` gives the voxels' sizes and directions, and the volume's centre
    starts at `centre`.
    """

    @suggests_keywords
    def __init__(self, camera: Scan, placement: Grid | ArrayLike, *, centre: Reals = 0.0) -> None:
        super().__init__()
        self._stage = _Stage.placed(camera, placement, centre)
        self.camera, self._key = camera, self._stage.key

    def forward(self, volume: Tensor, poses: Tensor) -> Tensor:
        """From a volume (..., z, y, x) and poses (..., count, 6) to (..., count * views, rows, columns).

        A pose is degrees about x, then y, then z, and a shift; or a rigid matrix of 3 x 4 or 4 x 4. The axes
        in front broadcast. One pose without a count, before one view, gives a result without that axis.
        """
        check_real(volume, "volume")
        if volume.ndim < 3:
            raise ValueError(f"the shape of the volume is {tuple(volume.shape)}, but must end in (z, y, x)")
        check_real(poses, "poses")
        if poses.shape[-1:] != (6,):
            if poses.shape[-2:] != (3, 4) and poses.shape[-2:] != (4, 4):
                raise ValueError(
                    f"the shape of the poses is {tuple(poses.shape)}, but each is 6 numbers or a rigid matrix"
                )
            poses = poses[..., :3, :].flatten(-2)
        return _project(self._stage, volume, poses)

    def extra_repr(self) -> str:
        return f"rows={self.camera.rows}, columns={self.camera.columns}"


class VectorProjector(torch.nn.Module):
    """The "joseph" projector, for views that come as a tensor and so can be fitted.

    `scan` gives the kind of beam and the detector's size and shape. Its own views are not used.
    """

    @suggests_keywords
    def __init__(self, scan: Scan, grid: Grid | None = None) -> None:
        super().__init__()
        self.scan = checked(scan)
        self.grid = scan.fit_grid() if grid is None else _grid.checked(grid)
        self._stage = _VectorStage.placed(scan, self.grid, self.grid.centre)
        self.input_shape = self.grid.shape

    def forward(self, volume: Tensor, vectors: Tensor) -> Tensor:
        """From a volume (..., z, y, x) and vectors (..., views, 12) to (..., views, rows, columns).

        The vectors are those of Scan.vectors. The axes in front broadcast.
        """
        check_real(volume, "volume")
        check_ending(volume.shape, self.input_shape, "volume", "z, y, x")
        check_real(vectors, "vectors")
        check_ending(vectors.shape, (12,), "vectors", "the source, the detector's centre and its two steps")
        return _project(self._stage, volume, vectors)

    def extra_repr(self) -> str:
        return f"input_shape={self.input_shape}, rows={self.scan.rows}, columns={self.scan.columns}"

"""A volume before a camera, and the library's calls on a table of poses or of views."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _affine, _grid
from .. import _projector as plain
from .._call import Call
from .._context import context_for
from .._grid import Grid, Reals
from .._library import Function, c
from .._radiograph import Posed
from .._scan import Scan
from .._view import Shape
from ._geometry import Geometry, find
from ._operator import place_of
from ._prepared import RESULT, Prepared, packed_outline

_VOLUME, _ROWS, _MORE = range(3)  # the inputs of a call


class Stage(Geometry):
    """Its grid has only the voxels' sizes and the centre, and the option "axes" has their steps."""

    functions: tuple[Function, Function, Function]  # for pictures, those with Jacobians, and gradients

    def __init__(self, key: str, scan: Scan, grid: Grid, options: dict[str, Any]) -> None:
        super().__init__(key, scan, grid, options)
        # Of one row; torch.compile cannot look into a Scan.
        self.pictures = self.views_in_a_row(), scan.rows, scan.columns

    @classmethod
    def placed(cls, camera: Scan, placement: Grid | ArrayLike, centre: Reals) -> "Stage":
        axes = _affine.from_c(_grid.placement_to_c(placement))[:, :3]
        grid = Grid(1, np.linalg.norm(axes, axis=0).tolist(), centre)
        stage: Stage = cls.shared(camera, grid, {"axes": axes.tolist()})
        return stage

    def views_in_a_row(self) -> int:
        raise NotImplementedError

    def camera_and_poses(self, rows: Tensor) -> tuple[Scan, Any]:
        """With which tomolith.radiograph gives the pictures of these rows, which are on the host."""
        raise NotImplementedError

    def shape_for(self, table: Sequence[int]) -> Shape:
        *batch, count = table[:-1] or (1,)
        views, rows, columns = self.pictures
        return (rows, columns) if len(table) == 1 == views else (*batch, count * views, rows, columns)

    def jacobian_shape_for(self, table: Sequence[int]) -> Shape:
        views, rows, columns = self.pictures
        return (*table[:-1], views, table[-1], rows, columns)

    def project(self, volume: Tensor, rows: Tensor, *jacobians: Tensor) -> Tensor:
        """It fills the Jacobians, if they are given."""
        return self.calls.run((volume.contiguous(), rows.contiguous(), *jacobians), _projecting, self.key)

    def gradients(self, volume: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        inputs = volume.contiguous(), rows.contiguous(), weights.contiguous()
        return self.calls.run(inputs, _differentiating, self.key)

    def placement(self, shape: Sequence[int]) -> c.tl_affine:
        axes = np.array(self.options["axes"])
        first = self.grid.centre - axes @ (np.subtract(shape[::-1], 1) / 2)
        return _affine.to_c(np.column_stack([axes, first]))

    def adjoint(self, weights: Tensor, rows: Tensor, volume: Tensor) -> None:
        """Of tomolith.radiograph, into `volume`."""
        if len(volume) == 1 == self.scan.rows:  # which a projector would take for a problem in two dimensions
            padded = volume.new_empty(3, *volume.shape[1:])
            self.adjoint(weights, rows, padded)
            volume[0] = padded[1]
            return
        camera, poses = self.camera_and_poses(rows)
        posed = Posed(camera, self.placement(volume.shape), volume.shape, poses, self.grid.centre)
        place = {"device": volume.get_device()} if volume.is_cuda else place_of(volume)
        projector = plain.Projector(posed.scan, posed.grid, model="joseph", **place)
        projector.T(posed.with_true_lengths(weights), out=volume)


class _Call(Prepared):
    """Holds no stage, which would then stay alive through its own calls."""

    def __init__(self, stage: Stage, volume: Tensor, rows: Tensor, shape: Shape, dtype: torch.dtype) -> None:
        call = Call(volume, **place_of(volume))
        context = context_for(call.place, call.threads)
        super().__init__(context, shape, dtype)
        self.table = rows.shape[:-1].numel(), rows.shape[-1]
        self.pictures = self.table[0] * stage.pictures[0], *stage.pictures[1:]
        scene = c.tl_scene(
            camera=stage.scan,
            volume=self.packed(_VOLUME, volume, volume.shape),
            placement=stage.placement(volume.shape),
        )
        self.first_arguments = context, scene, self.packed(_ROWS, rows, self.table)

    def packed(self, index: int, like: Tensor, shape: Shape) -> Any:
        return self.array(index, packed_outline(like, shape, like.dtype))


def _projecting(*inputs: Any) -> Prepared:
    (volume, rows, *jacobians), stage = inputs[:-1], find(inputs[-1])
    call = _Call(stage, volume, rows, stage.shape_for(rows.shape), torch.float32)
    count, *detector = call.pictures
    more = [call.packed(_MORE, given, (count * rows.shape[-1], *detector)) for given in jacobians]
    pictures = call.array(RESULT, packed_outline(volume, call.pictures))
    call.add(stage.functions[len(more)], *call.first_arguments, pictures, *more)
    return call


def _differentiating(volume: Tensor, rows: Tensor, weights: Tensor, key: str) -> Prepared:
    stage = find(key)
    call = _Call(stage, volume, rows, rows.shape, torch.float64)
    given = call.packed(_MORE, weights, weights.view(call.pictures).shape)
    gradients = call.array(RESULT, packed_outline(volume, call.table, torch.float64))
    call.add(stage.functions[-1], *call.first_arguments, given, gradients)
    return call

"""Radiographs of a posed volume, with gradients for both."""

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
from .._library import c
from .._radiograph import Posed
from .._scan import Scan
from .._spelling import suggests_keywords
from .._view import Shape
from ._geometry import Geometry, find, find_for_good
from ._operator import check_real, define, floats, floats_beside, place_of, typed_for
from ._prepared import RESULT, Prepared, packed_outline


class _Stage(Geometry):
    """Its grid has only the voxels' sizes and the centre, and the option "axes" has their steps."""

    def __init__(self, key: str, scan: Scan, grid: Grid, options: dict[str, Any]) -> None:
        super().__init__(key, scan, grid, options)
        self.pictures = scan.shape  # of one pose; torch.compile cannot look into a Scan

    def run(self, *inputs: Tensor) -> Tensor:
        """From a volume and poses to radiographs, or with their weights too, to the poses' gradients."""
        return self.calls.run([given.contiguous() for given in inputs], _prepare, self.key)

    def prepare(self, volume: Tensor, poses: Tensor, weights: Tensor | None = None) -> Prepared:
        call, rows = Call(volume, **place_of(volume)), (poses.shape[:-1].numel(), poses.shape[-1])
        context, pictures = (
            context_for(call.place, call.threads),
            (rows[0] * self.scan.shape[0], *self.scan.shape[1:]),
        )
        result = (
            (self.shape_for(poses), torch.float32) if weights is None else (tuple(poses.shape), torch.float64)
        )
        prepared = Prepared(context, *result)
        scene = c.tl_scene(
            camera=self.scan,
            volume=prepared.array(0, packed_outline(volume, volume.shape, volume.dtype)),
            placement=self.placement(volume.shape),
        )
        table = prepared.array(1, packed_outline(poses, rows, poses.dtype))
        if weights is None:
            prepared.add(
                c.tl_project_poses,
                context,
                scene,
                table,
                prepared.array(RESULT, packed_outline(volume, pictures)),
            )
        else:
            given = prepared.array(2, packed_outline(weights, weights.view(pictures).shape, weights.dtype))
            gradients = prepared.array(RESULT, packed_outline(volume, rows, torch.float64))
            prepared.add(c.tl_pose_gradients, context, scene, table, given, gradients)
        return prepared

    def shape_for(self, poses: Tensor) -> Shape:
        *batch, count = poses.shape[:-1] or (1,)
        views, rows, columns = self.pictures
        return (rows, columns) if poses.ndim == 1 == views else (*batch, count * views, rows, columns)

    def placement(self, shape: Sequence[int]) -> c.tl_affine:
        axes = np.array(self.options["axes"])
        first = self.grid.centre - axes @ (np.subtract(shape[::-1], 1) / 2)
        return _affine.to_c(np.column_stack([axes, first]))

    def adjoint(self, weights: Tensor, poses: Tensor, volume: Tensor) -> None:
        """Of tomolith.radiograph, into `volume`."""
        posed = Posed(self.scan, self.placement(volume.shape), volume.shape, poses, self.grid.centre)
        place = {"device": volume.get_device()} if volume.is_cuda else place_of(volume)
        projector = plain.Projector(posed.scan, posed.grid, model="joseph", **place)
        projector.T(posed.with_true_lengths(weights), out=volume)


def _prepare(*inputs: Any) -> Prepared:
    """A bound method among its calls' keys would keep a stage alive."""
    stage: _Stage = find(inputs[-1])
    return stage.prepare(*inputs[:-1])


# The operators take float32 or float64 poses of (..., 6 or 12), and one volume, or a batch along the poses'
# first axis. The poses' gradients are float64, which autograd converts.


def _radiograph_kernel(volumes: Tensor, poses: Tensor, key: str) -> Tensor:
    stage: _Stage = find(key)
    if not poses.numel():
        return volumes.new_empty(stage.shape_for(poses))
    if volumes.ndim == 3:
        return stage.run(volumes, poses)
    return torch.stack([stage.run(*item) for item in zip(volumes, poses, strict=True)])


def _gradient_kernel(volumes: Tensor, poses: Tensor, weights: Tensor, key: str) -> Tensor:
    stage: _Stage = find(key)
    if not poses.numel():
        return poses.new_empty(poses.shape, dtype=torch.float64)
    if volumes.ndim == 3:
        return stage.run(volumes, poses, weights)
    return torch.stack([stage.run(*item) for item in zip(volumes, poses, weights, strict=True)])


def _adjoint_kernel(weights: Tensor, poses: Tensor, key: str, shape: Sequence[int]) -> Tensor:
    result = weights.new_zeros(shape)
    if poses.numel():
        volumes = result.view(-1, *shape[-3:])
        tables = poses.detach().cpu().reshape(len(volumes), -1, poses.shape[-1])
        pictures = weights.detach().reshape(len(volumes), -1, *weights.shape[-2:])
        for item, table in enumerate(tables):
            find(key).adjoint(pictures[item], table, volumes[item])
    return result


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    array, poses, key = inputs[:3]
    ctx.save_for_backward(array if ctx.needs_input_grad[1] else None, poses)
    ctx.stage, ctx.shape = find(key), array.shape


def _radiograph_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    (volumes, poses), key = ctx.saved_tensors, ctx.stage.key
    by_volumes = _adjoint(weights, poses, key, ctx.shape) if ctx.needs_input_grad[0] else None
    return by_volumes, _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None


def _adjoint_backward(ctx: Any, volumes: Tensor) -> tuple[Tensor | None, ...]:
    (weights, poses), key = ctx.saved_tensors, ctx.stage.key
    by_weights = _radiograph(volumes, poses, key) if ctx.needs_input_grad[0] else None
    return by_weights, _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None


_radiograph = define(
    "radiograph(Tensor volumes, Tensor poses, str key) -> Tensor",
    _radiograph_kernel,
    lambda volumes, poses, key: volumes.new_empty(find_for_good(key).shape_for(poses)),
    _radiograph_backward,
    _save,
)
_adjoint = define(
    "radiograph_transpose(Tensor weights, Tensor poses, str key, SymInt[] shape) -> Tensor",
    _adjoint_kernel,
    lambda weights, poses, key, shape: weights.new_empty(shape),
    _adjoint_backward,
    _save,
    tags=(torch.Tag.cudagraph_unsafe,),
)
_gradient = define(
    "radiograph_gradient(Tensor volumes, Tensor poses, Tensor weights, str key) -> Tensor",
    _gradient_kernel,
    lambda volumes, poses, weights, key: poses.new_empty(poses.shape, dtype=torch.float64),
)


class Radiograph(torch.nn.Module):
    """Line integrals of a volume that is moved about its centre before each view of `camera`.

    As in tomolith.radiograph, `placement` gives the voxels' sizes and directions, and the volume's centre
    starts at `centre`.
    """

    @suggests_keywords
    def __init__(self, camera: Scan, placement: Grid | ArrayLike, *, centre: Reals = 0.0) -> None:
        super().__init__()
        axes = _affine.from_c(_grid.placement_to_c(placement))[:, :3]
        grid = Grid(1, np.linalg.norm(axes, axis=0).tolist(), centre)
        self._stage: _Stage = _Stage.shared(camera, grid, {"axes": axes.tolist()})
        self.camera, self._key = camera, self._stage.key

    def forward(self, volume: Tensor, poses: Tensor) -> Tensor:
        """From a volume (..., z, y, x) and poses (..., count, 6) to (..., count * views, rows, columns).

        A pose is degrees about x, then y, then z, and a shift; or a rigid matrix of 3 x 4 or 4 x 4. The axes
        in front broadcast. One pose without a count, before one view, gives a result without that axis.
        """
        volumes = floats(volume, "volume")
        if volumes.ndim < 3:
            raise ValueError(f"the shape of the volume is {tuple(volumes.shape)}, but must end in (z, y, x)")
        check_real(poses, "poses")
        if poses.shape[-1:] != (6,):
            if poses.shape[-2:] != (3, 4) and poses.shape[-2:] != (4, 4):
                raise ValueError(
                    f"the shape of the poses is {tuple(poses.shape)}, but each is 6 numbers or a rigid matrix"
                )
            poses = poses[..., :3, :].flatten(-2)
        table = floats_beside(poses, volumes)
        if volumes.ndim == 3:
            return typed_for(volume, _radiograph(volumes, table, self._key))
        pictures = self._stage.shape_for(table)[max(table.ndim - 2, 0) :]
        batch = torch.broadcast_shapes(volumes.shape[:-3], table.shape[:-2])  # type: ignore[no-untyped-call]
        if volumes.shape[:-3].numel() == 1:  # one call takes all its poses
            volumes = volumes.reshape(volumes.shape[-3:])
        else:
            volumes = volumes.expand(*batch, -1, -1, -1).flatten(0, -4)
            table = table.expand(*batch, *table.shape[-2:]).flatten(0, len(batch) - 1)
        result = _radiograph(volumes, table, self._key)
        return typed_for(volume, result.view(*batch, *pictures))

    def extra_repr(self) -> str:
        return f"rows={self.camera.rows}, columns={self.camera.columns}"

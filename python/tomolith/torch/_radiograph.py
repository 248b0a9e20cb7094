"""Radiographs of a posed volume, with gradients for both."""

import functools
from collections.abc import Sequence
from ctypes import POINTER, c_double, c_void_p
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _affine, _grid
from .. import _projector as plain
from .._affine import CAffine
from .._call import Call
from .._grid import Grid, Reals
from .._library import UNSET, Handle, Sized, declare
from .._radiograph import _in_volume_axes, _is_sheared, _restore_lengths
from .._scan import Scan
from .._view import CArray, View
from ._geometry import Geometry, find, find_for_good
from ._operator import check_real, define, floats, place_of, typed_for, view_of


class _Scene(Sized):
    c_name = "tl_scene"
    defaults = {"placement": _affine.to_c(np.eye(3, 4)), "centre": (UNSET,) * 3}
    _fields_ = (
        ("camera", c_void_p),
        ("volume", POINTER(CArray)),
        ("placement", CAffine),
        ("centre", c_double * 3),
    )


_project_poses = declare("tl_project_poses", c_void_p, POINTER(_Scene), View, View)
_pose_gradients = declare("tl_pose_gradients", c_void_p, POINTER(_Scene), View, View, View)


class _Stage(Geometry):
    """Its grid has only the voxels' sizes and the centre, and the option "axes" has their steps."""

    def run(self, function: Any, volumes: Tensor, *arrays: Tensor) -> None:
        """For each item of the batch."""
        if not arrays[0].numel():
            return
        scene = _Scene.from_buffer_copy(_scene_for(self.key, volumes.shape[1:]))
        scene.camera = self.scan._as_parameter_._as_parameter_
        with Call(volumes, **place_of(volumes)) as context:
            for item in range(volumes.shape[0]):
                volume, *views = (view_of(array[item].contiguous()) for array in (volumes, *arrays))
                scene.volume = volume.pointer()
                function(context, scene, *views)

    def placement(self, shape: Sequence[int]) -> CAffine:
        axes = np.array(self.options["axes"])
        first = self.grid.centre - axes @ (np.subtract(shape[::-1], 1) / 2)
        return _affine.to_c(np.column_stack([axes, first]))

    def transpose(self, weights: Tensor, poses: Tensor, volume: Tensor) -> None:
        """Of tomolith.radiograph, into `volume`."""
        grid, axes = Grid(volume.shape[::-1], self.grid.voxel, self.grid.centre), self.placement(volume.shape)
        scan, carried = self.scan.at_poses(poses, grid.centre), Handle(_grid.free_scan)
        _in_volume_axes(scan, axes, (c_double * 3)(*grid.centre), carried.address)
        if _is_sheared(axes):
            weights = weights.to("cpu", memory_format=torch.contiguous_format, copy=True)
            with Call(weights, **place_of(weights)) as context:
                _restore_lengths(context, scan, axes, view_of(weights))
        place = {"device": volume.get_device()} if volume.is_cuda else place_of(volume)
        plain.Projector(Scan(carried), grid, model="joseph", **place).T(weights, out=volume)


@functools.lru_cache
def _scene_for(key: str, shape: Sequence[int]) -> bytes:
    return bytes(_Scene(placement=find(key).placement(shape)))


# The operators take volumes of (batch, z, y, x), and poses of (batch, count, 6 or 12) in float64.


def _empty_radiographs(volumes: Tensor, poses: Tensor, stage: _Stage) -> Tensor:
    return volumes.new_empty((*poses.shape[:2], *stage.scan.shape[1:]))


def _radiograph_kernel(volumes: Tensor, poses: Tensor, key: str) -> Tensor:
    stage = find(key)
    result = _empty_radiographs(volumes, poses, stage)
    stage.run(_project_poses, volumes, poses, result)
    return result


def _gradient_kernel(volumes: Tensor, poses: Tensor, weights: Tensor, key: str) -> Tensor:
    result = poses.new_empty(poses.shape)
    find(key).run(_pose_gradients, volumes, poses, weights, result)
    return result


def _transpose_kernel(weights: Tensor, poses: Tensor, key: str, shape: Sequence[int]) -> Tensor:
    result = weights.new_zeros((len(weights), *shape))
    for item, table in enumerate(poses.detach().cpu() if poses.numel() else ()):
        find(key).transpose(weights[item].detach(), table, result[item])
    return result


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    array, poses, key = inputs[:3]
    ctx.save_for_backward(array if ctx.needs_input_grad[1] else None, poses)
    ctx.stage, ctx.shape = find(key), array.shape[1:]


def _radiograph_backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
    (volumes, poses), key = ctx.saved_tensors, ctx.stage.key
    by_volumes = _transpose(weights, poses, key, ctx.shape) if ctx.needs_input_grad[0] else None
    return by_volumes, _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None, None


def _transpose_backward(ctx: Any, volumes: Tensor) -> tuple[Tensor | None, ...]:
    (weights, poses), key = ctx.saved_tensors, ctx.stage.key
    by_weights = _radiograph(volumes, poses, key) if ctx.needs_input_grad[0] else None
    return (
        by_weights,
        _gradient(volumes, poses, weights, key) if ctx.needs_input_grad[1] else None,
        None,
        None,
    )


_radiograph = define(
    "radiograph(Tensor volumes, Tensor poses, str key) -> Tensor",
    _radiograph_kernel,
    lambda volumes, poses, key: _empty_radiographs(volumes, poses, find_for_good(key)),
    _radiograph_backward,
    _save,
)
_transpose = define(
    "radiograph_transpose(Tensor weights, Tensor poses, str key, SymInt[] shape) -> Tensor",
    _transpose_kernel,
    lambda weights, poses, key, shape: weights.new_empty((weights.shape[0], *shape)),
    _transpose_backward,
    _save,
    tags=(torch.Tag.cudagraph_unsafe,),
)
_gradient = define(
    "radiograph_gradient(Tensor volumes, Tensor poses, Tensor weights, str key) -> Tensor",
    _gradient_kernel,
    lambda volumes, poses, weights, key: poses.new_empty(poses.shape),
)


class Radiograph(torch.nn.Module):
    """Line integrals of a volume that is moved about its centre before view 0 of `camera`.

    As in tomolith.radiograph, `placement` gives the voxels' sizes and directions, and the volume's centre
    starts at `centre`.
    """

    def __init__(self, camera: Scan, placement: Grid | ArrayLike, *, centre: Reals = 0.0) -> None:
        super().__init__()
        matrix = _affine.to_c(placement.placement if isinstance(placement, Grid) else placement)
        axes = _affine.from_c(matrix)[:, :3]
        grid = Grid(1, np.linalg.norm(axes, axis=0).tolist(), centre)
        self._stage: _Stage = _Stage.shared(camera, grid, {"axes": axes.tolist()})
        self.camera, self._key = camera, self._stage.key

    def forward(self, volume: Tensor, poses: Tensor) -> Tensor:
        """From a volume of (..., z, y, x) and poses of (..., count, 6) to (..., count, rows, columns).

        A pose is degrees about x, then y, then z, and a shift; or a rigid matrix of 3 x 4 or 4 x 4. The axes
        in front broadcast. One pose without a count gives a result without one.
        """
        volumes = floats(volume, "volume")
        if volumes.ndim < 3:
            raise ValueError(f"the shape of the volume is {tuple(volumes.shape)}, but must end in (z, y, x)")
        check_real(poses, "poses")
        if poses.shape[-2:] == (3, 4) or poses.shape[-2:] == (4, 4):
            poses = poses[..., :3, :].flatten(-2)
        elif poses.shape[-1:] != (6,):
            raise ValueError(
                f"the shape of the poses is {tuple(poses.shape)}, but each is 6 numbers or a rigid matrix"
            )
        table = (poses if poses.ndim > 1 else poses[None]).to(volumes.device, torch.float64)
        batch = torch.broadcast_shapes(volumes.shape[:-3], table.shape[:-2])  # type: ignore[no-untyped-call]
        if volumes.shape[:-3].numel() == 1:  # one call takes all its poses
            volumes, listed = volumes.reshape(1, *volumes.shape[-3:]), table.flatten(0, -2)[None]
        else:
            volumes = volumes.expand(*batch, -1, -1, -1).flatten(0, -4)
            listed = table.expand(*batch, -1, -1).flatten(0, -3)
        result = _radiograph(volumes, listed, self._key)
        return typed_for(volume, result.view(*batch, *poses.shape[-2:-1], *result.shape[-2:]))

    def extra_repr(self) -> str:
        return f"rows={self.camera.rows}, columns={self.camera.columns}"

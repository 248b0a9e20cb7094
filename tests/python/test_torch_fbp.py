"""The differentiable FBP gets a ball right, and agrees with tomolith.reconstruct."""

import numpy as np
import pytest
from cases import blobs, positions, relative_error
from torch_cases import CONE, FAN, GRID, SLICE, torch, tt

import tomolith as tl

CENTRE, RADIUS = (7.0, -5.0, 0.0), 16
TURN = np.arange(120) * 3.0
ANGLES = {
    "full turn": {"degrees": TURN},
    "short scan": {"degrees": 70 - np.arange(125) * 2.0},
    "offset left": {"degrees": TURN, "columns": 60, "axis_column": 11.5},
    "offset right": {"degrees": TURN, "columns": 60, "axis_column": 47.5},
    "golden angle": {"degrees": np.arange(144) * 137.5077},
}
BEAMS = {
    "fan": (
        {"source_to_axis": 90, "source_to_detector": 135},
        tl.Grid((56, 52, 1), (1, 1.1, 0.1), (2, 1, 0)),
    ),
    "cone": (  # a wider one has errors of its own, unless each ray has its opposite
        {"source_to_axis": 600, "source_to_detector": 900, "rows": 44},
        tl.Grid((56, 64, 20), (1, 0.8, 2)),
    ),
    "slice of a cone": ({"source_to_axis": 90, "source_to_detector": 135, "rows": 5}, tl.Grid((56, 56, 1))),
    "parallel": ({}, tl.Grid((56, 56, 1))),
    "parallel slices": ({"rows": 4}, tl.Grid((56, 56, 3))),
}


def geometry(beam, angles):
    keys, grid = BEAMS[beam]
    keys = {"columns": 96, **keys, **ANGLES[angles]}
    return tl.Scan.parallel(pixel=0.9, **keys) if "parallel" in beam else tl.Scan.cone(
        pixel=1.4, **keys
    ), grid


def fbp(projections, scan, grid, device, **options):
    module = tt.FBP(scan, grid, **options).to(device)
    return (
        module(torch.tensor(projections, device=device).view(module.input_shape))
        .cpu()
        .numpy()
        .reshape(grid.shape)
    )


def chords(scan):
    source, middle, across, up = scan.vectors.reshape(-1, 1, 1, 4, 3).transpose(3, 0, 1, 2, 4)
    columns, rows = (np.arange(n) - (n - 1) / 2 for n in (scan.columns, scan.rows))
    pixels = middle + columns[:, None] * across + rows[:, None, None] * up
    rays = pixels - source if scan.beam == "cone" else source
    missed = np.cross(pixels - CENTRE, rays / np.linalg.norm(rays, axis=-1, keepdims=True))
    return 2 * np.sqrt(np.maximum(RADIUS**2 - (missed**2).sum(-1), 0))


@pytest.mark.parametrize("angles", ANGLES)
@pytest.mark.parametrize("beam", BEAMS)
def test_a_ball_is_right(beam, angles, device):
    scan, grid = geometry(beam, angles)
    volume = fbp(0.02 * chords(scan), scan, grid, device)
    offsets = [along - centre for along, centre in zip(positions(grid), CENTRE, strict=True)]
    distance = np.sqrt(sum(offset**2 for offset in offsets))
    assert volume[distance < RADIUS / 2].mean() == pytest.approx(0.02, rel=0.005)
    near = volume * (distance < RADIUS + 3)
    for offset, voxel in zip(offsets, grid.voxel, strict=True):
        assert abs((near * offset).sum() / near.sum()) < 0.05 * voxel


@pytest.mark.parametrize("options", [{}, {"filter": "hann", "cutoff": 0.3}, {"padding": "zero"}])
@pytest.mark.parametrize("beam", ["fan", "cone", "parallel"])
def test_a_smooth_object_that_overflows_the_detector_is_as_in_reconstruct(beam, options, device):
    scan, grid = geometry(beam, "full turn")
    grid = tl.Grid((64, 64, 64 if scan.rows > 1 else 1), 0.9)
    scan, inner = scan.replace(columns=36), tl.Grid((20, 20, min(grid.size[2], 8)), grid.voxel)
    projections = tl.Projector(scan, grid)(blobs(grid))
    expected = tl.reconstruct(projections, scan, inner, **options)
    assert relative_error(fbp(projections, scan, inner, device, **options), expected) < 0.005


@pytest.mark.parametrize(
    ("scan", "grid", "cause"),
    [
        (CONE.replace(degrees=np.arange(240) * 3, feed=3), GRID, "a helical scan"),
        (FAN.replace(curved=True), SLICE, "a curved detector"),
        (CONE.replace(roll=2), GRID, "roll or tilt"),
        (CONE.replace(axis_tilt=20), GRID, "roll or tilt"),
        (
            FAN.replace(degrees=TURN, columns=24, pixel=0.5, axis_column=3.3),
            SLICE,
            "only a few columns past the axis",
        ),
        (
            tl.Scan.from_vectors(FAN.vectors * np.linspace(1, 1.1, 7)[:, None], beam="cone", columns=9),
            SLICE,
            "within 1% of a circle",
        ),
    ],
)
def test_what_it_does_not_cover_is_refused(scan, grid, cause):
    with pytest.raises(ValueError, match=cause):
        tt.FBP(scan, grid)


def test_a_limited_angle_is_a_warning():
    with pytest.warns(UserWarning, match="cover only 90 degrees"):
        tt.FBP(FAN.replace(degrees=np.arange(90)), SLICE)

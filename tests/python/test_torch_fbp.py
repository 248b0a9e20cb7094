"""The differentiable FBP gets a ball right, and agrees with tomolith.reconstruct."""

import numpy as np
import orbits
import pytest
from cases import blobs, positions, relative_error
from scipy.spatial.transform import Rotation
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
    expected = tl.reconstruct(projections, scan, inner, **{"padding": "fade", **options})
    assert relative_error(fbp(projections, scan, inner, device, **options), expected) < 0.005


def test_a_helix_is_refused():
    with pytest.raises(ValueError, match="a helical scan"):
        tt.FBP(CONE.replace(degrees=np.arange(240) * 3, feed=3), GRID)


def spinning():
    vectors = orbits.circle(TURN, source=90, detector=135, pixel=1.4)
    turns = Rotation.from_rotvec(vectors[:, 0] / 90 * np.radians(TURN)[:, None])
    vectors[:, 2], vectors[:, 3] = turns.apply(vectors[:, 2]), turns.apply(vectors[:, 3])
    return orbits.cone(vectors, 50, 48)


SMALL = tl.Scan.cone(degrees=TURN, source_to_axis=90, source_to_detector=135, columns=50, rows=14, pixel=1.4)
BOX, PLANE = tl.Grid((30, 28, 6), 1), tl.Grid((30, 28, 1), 1)
LEAN = Rotation.from_euler("xy", (25, -40), degrees=True)
ORBITS = {
    "curved": lambda: (SMALL.replace(curved=True), BOX),
    "curved fan": lambda: (SMALL.replace(curved=True, rows=1, central_row=0), PLANE),
    "rolled": lambda: (SMALL.replace(roll=4), BOX),
    "sideways": lambda: (SMALL.replace(roll=90, rows=50, central_row=24.5), BOX),
    "sideways, rolled and coarse": lambda: (
        SMALL.replace(roll=84, rows=50, central_row=24.5, axis_tilt=9),
        tl.Grid(12, 2.3),
    ),
    "spiralling out": lambda: (
        tl.Scan.from_vectors(
            SMALL.vectors * np.linspace(1, 1.1, len(TURN))[:, None], beam="cone", columns=50, rows=14
        ),
        BOX,
    ),
    "spinning": lambda: (spinning(), BOX),
    "laminography": lambda: (SMALL.replace(axis_tilt=25, rows=40, central_row=19.5), BOX),
    "tilted half fan": lambda: (SMALL.replace(axis_tilt=12, rows=24, central_row=11.5, axis_column=6.3), BOX),
    "narrow overlap": lambda: (SMALL.replace(axis_column=3.3), BOX),
    "gaps": lambda: (SMALL.replace(degrees=np.delete(TURN, np.s_[20:26])), BOX),
    "end slices": lambda: (SMALL.replace(rows=7, central_row=3), BOX),
    "leaning": lambda: (
        orbits.cone(orbits.moved(orbits.circle(TURN[:80], 0, 90, 135, 1.4), LEAN, (1, 2, 0)), 50, 50),
        BOX,
    ),
    "fan off the origin": lambda: (
        orbits.cone(orbits.moved(orbits.circle(TURN, 9, 90, 135, 1.4), shift=(3, -2, 0)), 50, 1),
        PLANE,
    ),
}


@pytest.mark.filterwarnings("ignore:.*lack rays")
@pytest.mark.parametrize("orbit", ORBITS)
def test_every_circular_orbit_is_as_in_reconstruct_and_has_an_adjoint(orbit, device):
    scan, grid = ORBITS[orbit]()
    tall = tl.Grid((40, 40, 40 if scan.rows > 1 else 1), 0.8)
    projections = tl.Projector(scan, tall)(blobs(tall))
    expected = tl.reconstruct(projections, scan, grid, padding="fade")
    assert relative_error(fbp(projections, scan, grid, device), expected) < 0.01

    module, seeded = tt.FBP(scan, grid), torch.Generator().manual_seed(4)
    y = torch.randn(2, *module.input_shape, generator=seeded).to(device).requires_grad_()
    x = torch.randn(2, *module.output_shape, generator=seeded).to(device)
    volume = module(y)
    (back,) = torch.autograd.grad(volume, y, x)
    typical = volume.norm() * x.norm() / x.numel() ** 0.5
    assert abs((volume.double() * x).sum() - (back.double() * y).sum()) < 2e-4 * typical


def test_a_limited_angle_is_a_warning():
    with pytest.warns(UserWarning, match="cover only 90 degrees"):
        tt.FBP(FAN.replace(degrees=np.arange(90)), SLICE)

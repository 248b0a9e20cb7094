"""The solvers' end slices, where an object goes on past what the rays cover."""

import numpy as np
import pytest

import tomolith as tl

RODS = [(1.5, -1, 17, 0.03), (8, 4, 4, 0.03)]
CONE = {"source_to_axis": 90, "source_to_detector": 135, "columns": 44, "rows": 20, "pixel": 1.5}
TURN = np.arange(48) * 7.5


def measure(scan):
    """Of endless rods along z: (x, y, radius, value)."""
    source, centre, across, up = scan.vectors.reshape(-1, 4, 1, 1, 3).swapaxes(0, 1)
    column = (np.arange(scan.columns) - (scan.columns - 1) / 2)[:, None]
    row = (np.arange(scan.rows) - (scan.rows - 1) / 2)[:, None, None]
    if scan.curved:
        fan = column * scan.pixel[0] / scan.source_to_detector
        ahead = (centre - source) * (1, 1, 0)
        ray = centre - source + ahead * (np.cos(fan) - 1) + across * np.sinc(fan / np.pi) * column + row * up
    else:
        ray = centre - source + column * across + row * up
    level, total = np.hypot(ray[..., 0], ray[..., 1]), 0
    for x, y, radius, value in RODS:
        miss = ((x - source[..., 0]) * ray[..., 1] - (y - source[..., 1]) * ray[..., 0]) / level
        total += 2 * value * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return (total * np.linalg.norm(ray, axis=-1) / level).astype("f4")


def worst_slice(volume, grid):
    """The largest error of a slice's mean, in the middle, near the rim and in the small rod."""
    x, y = (
        c + (np.arange(n) - (n - 1) / 2) * h
        for n, h, c in [*zip(grid.size, grid.voxel, grid.centre, strict=True)][:2]
    )
    large, small = (np.hypot(x - rod[0], y[:, None] - rod[1]) for rod in RODS)
    parts = [
        ((large < 8) & (small > 6), 0.03),
        ((large > 10) & (large < 15) & (small > 6), 0.03),
        (small < 2.5, 0.06),
    ]
    return max(abs(volume[:, part].mean(1) / value - 1).max() for part, value in parts)


@pytest.mark.parametrize("method", ["sirt", "sart", "cgls", "mlem", "osem", "tv"])
def test_every_slice_is_right(method, device):
    scan = tl.Scan.cone(degrees=TURN, **CONE)
    assert (
        worst_slice(tl.reconstruct(measure(scan), scan, method=method, device=device), scan.fit_grid())
        < 0.025
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"curved": True},
        {"roll": 180},
        {"roll": 90, "columns": 20, "rows": 44},
        {"central_row": 2},
        {"degrees": np.arange(50) * 4.4},
        {"degrees": np.arange(120) * -7.5, "feed": 16},
    ],
    ids=["curved", "upside down", "sideways", "half a cone", "short scan", "helix"],
)
def test_on_any_scan(changes, device):
    scan = tl.Scan.cone(**{"degrees": TURN, **CONE, **changes})
    assert (
        worst_slice(tl.reconstruct(measure(scan), scan, method="sart", device=device), scan.fit_grid())
        < 0.025
    )


def test_rays_without_weight_stay_out_of_the_ends(device):
    scan = tl.Scan.cone(degrees=TURN, **CONE)
    weights = (np.random.default_rng(3).random(scan.shape) > 0.1).astype("f4")
    support = np.hypot(*np.mgrid[:44, :44] - 21.5) < 21
    data = np.where(weights > 0, measure(scan), 9).astype("f4")
    volume = tl.reconstruct(data, scan, method="sart", weights=weights, support=support[None], device=device)
    assert worst_slice(volume, scan.fit_grid()) < 0.025
    assert not volume[:, ~support].any()


def test_an_object_that_ends_keeps_its_blank_start(device):
    scan = tl.Scan.cone(degrees=TURN, **CONE)
    data = tl.Phantom.named("shepp-logan", tl.Grid((14, 14, 14))).project(scan)
    given = {"method": "cgls", "iterations": 3, "device": device}
    assert np.array_equal(
        tl.reconstruct(data, scan, **given), tl.reconstruct(data, scan, start="blank", **given)
    )


@pytest.mark.parametrize(("lean", "method"), [(0, "sart"), (4, "cgls"), (30, "osem"), (90, "sart")])
def test_in_any_frame(lean, method, device):
    upright = tl.Scan.cone(degrees=TURN, **CONE)
    cosine, sine = np.cos(np.radians(lean)), np.sin(np.radians(lean))
    turn, shift = np.array([[1, 0, 0], [0, cosine, sine], [0, -sine, cosine]]), np.array([70, -20, 9])
    vectors = upright.vectors.reshape(-1, 4, 3) @ turn
    vectors[:, :2] += shift
    scan, grid = (
        tl.Scan.from_vectors(vectors, beam="cone", columns=44, rows=20),
        tl.Grid(36, 1.0, tuple(shift)),
    )
    volume = tl.reconstruct(measure(upright), scan, grid, method=method, device=device)
    x, y, z = turn @ (np.mgrid[:36, :36, :36][::-1].reshape(3, -1) - 17.5)
    inside = (np.hypot(x - 1.5, y + 1) < 14) & (np.hypot(x - 8, y - 4) > 6)
    means = [volume.ravel()[inside & (abs(z - height) <= 0.5)].mean() for height in np.arange(20) - 9.5]
    assert np.allclose(means, 0.03, rtol=0.025)

"""The warped model: where it is the default, how close it is, and what solvers make of its signed weights."""

import numpy as np
import pytest
from cases import blobs, relative_error

import tomolith as tl

SIDE = 24
GRID = tl.Grid(SIDE)
HEAD = tl.Phantom.named("shepp-logan", tl.Grid(1, 0.95 * SIDE, (0.3, 0.2, 0.1)))


def scan_of(pixel=1.0, views=30, span=28, distance=2 * SIDE, rays=1, **keys):
    side = round(span / pixel) * rays
    keys = {
        "degrees": np.arange(views) * 360 / views,
        "columns": side,
        "rows": side,
        "pixel": pixel / rays,
        **keys,
    }
    if not distance:
        return tl.Scan.parallel(**keys)
    return tl.Scan.cone(source_to_axis=distance, source_to_detector=distance, **keys)


@pytest.mark.parametrize(
    ("keys", "model"),
    [
        ({}, "distance"),
        ({"pixel": 0.4, "distance": 0}, "distance"),
        ({"pixel": 0.4, "rows": 8}, "distance"),
        ({"pixel": 0.4}, "warped"),
        ({"roll": 0.001}, "warped"),
        ({"roll": 90, "pixel": 3}, "warped"),
        ({"axis_tilt": 30, "distance": 0}, "warped"),
        ({"span": 50, "distance": 26}, "warped"),
        ({"roll": 40, "pixel": 3}, "joseph"),
        ({"axis_tilt": 70, "distance": 0}, "joseph"),
        ({"roll": 1, "curved": True}, "joseph"),
        ({"roll": 1, "clip_rays": True}, "joseph"),
    ],
)
def test_where_it_is_the_default(device, keys, model):
    assert tl.Projector(scan_of(**keys), GRID, device=device).model == model


@pytest.mark.parametrize("pixel", [2, 1, 0.4])
@pytest.mark.parametrize("pose", [{"roll": 4}, {"axis_tilt": 30, "distance": 0}])
def test_it_is_as_close_to_the_closed_form_as_joseph(device, pixel, pose):
    scan, truth, rays = scan_of(pixel, **pose), HEAD.volume(GRID), int(np.ceil(3 * pixel))
    data = HEAD.project(scan_of(pixel, rays=rays, **pose))
    data = data.reshape(-1, scan.rows, rays, scan.columns, rays).mean(axis=(2, 4))

    def errors(model):
        keys = {
            "values": "line-integrals",
            "method": "cgls",
            "iterations": 15,
            "model": model,
            "device": device,
        }
        projected = tl.Projector(scan, GRID, model=model, device=device)(truth)
        return np.array(
            [relative_error(projected, data), relative_error(tl.reconstruct(data, scan, GRID, **keys), truth)]
        )

    assert (errors("warped") < 1.1 * errors("joseph")).all()


def test_a_tiny_roll_hardly_changes_a_smooth_volume(device):
    grid = tl.Grid(64, SIDE / 64)
    upright, rolled = (
        tl.Projector(scan_of(0.4, views=5, roll=roll), grid, device=device)(blobs(grid))
        for roll in (0, 0.001)
    )
    assert relative_error(rolled, upright) < 0.01


@pytest.mark.parametrize("pixel", [1.1, 1, 0.9, 0.4])
@pytest.mark.parametrize("distance", [0, 10 * SIDE])
def test_steps_from_sums_of_weights_are_stable(device, pixel, distance):
    """Where rays and slices line up, the sharpening has its largest gain."""
    grid = tl.Grid((8, 8, SIDE))
    A = tl.Projector(scan_of(pixel, views=12, span=34, distance=distance, roll=0.01), grid, device=device)
    lengths, sums = np.maximum(A(np.ones(grid.shape)), 1), A.T(np.ones(A.output_shape))
    x = np.random.default_rng(0).normal(size=grid.shape)
    for _ in range(30):
        x = A.T(A(x / np.linalg.norm(x)) / lengths) / sums
    assert 0.9 < np.linalg.norm(x) < 4 / 3


@pytest.mark.parametrize(("method", "iterations"), [("sirt", 100), ("sart", 20)])
@pytest.mark.parametrize("distance", [0, 2 * SIDE])
def test_sirt_settles_where_the_beam_ends_within_the_grid(device, method, iterations, distance):
    scan, truth = scan_of(roll=0.5, rows=13, central_row=6.3, distance=distance), blobs(GRID)
    data = tl.Projector(scan, GRID, model="joseph", device=device)(truth)
    keys = {"values": "line-integrals", "method": method, "iterations": iterations, "device": device}
    warped, joseph = (tl.reconstruct(data, scan, GRID, model=model, **keys) for model in ("auto", "joseph"))
    assert relative_error(warped[9:15], truth[9:15]) < 0.05
    assert np.abs(warped).max() < 1.5 * np.abs(joseph).max()


@pytest.mark.parametrize(("keys", "model"), [({"roll": 1}, "joseph"), ({"pixel": 0.4}, "distance")])
def test_mlem_keeps_weights_of_one_sign(device, keys, model):
    scan, report = scan_of(views=8, **keys), {}
    solve = {"values": "line-integrals", "method": "mlem", "iterations": 2, "device": device}
    assert tl.reconstruct(HEAD.project(scan), scan, GRID, report=report, **solve).min() >= 0
    assert report["model"] == model
    with pytest.raises(ValueError, match="one sign"):
        tl.reconstruct(HEAD.project(scan), scan, GRID, model="warped", **solve)

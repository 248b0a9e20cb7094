"""Objects that are wider or longer than the field, and voxels that are larger than the pixels."""

import numpy as np
import pytest
from cases import relative_error
from orbits import BODY, WATER, circle, cone, errors, points, project

import tomolith as tl

TURN = np.arange(200) * 1.8


@pytest.mark.parametrize(("radius", "centre"), [(65, 0), (70, 0), (85, 0), (66, 14)])
def test_a_ball_wider_than_the_field(radius, centre, device):
    scan, grid = cone(circle(TURN), 88, 3), tl.Grid((71, 1, 1), 1.45)
    views = project(scan, [(centre, 0, 0, radius, WATER)])
    worst = {
        padding: np.abs(
            tl.reconstruct(views, scan, grid, padding=padding, device=device)[..., 6:] / WATER - 1
        ).max()
        for padding in ("edge", "fade")
    }
    assert worst["edge"] < 0.01 < worst["fade"]


def test_air_that_does_not_read_zero_leaves_no_rim(device):
    scan = tl.Scan.parallel(degrees=TURN / 2, columns=200, pixel=0.7)
    views = project(scan, BODY) + np.float32(0.1)
    edge, fade = (tl.reconstruct(views, scan, padding=padding, device=device) for padding in ("edge", "fade"))
    assert relative_error(edge, fade) < 1e-4


@pytest.mark.parametrize("central_row", [11.5, 2])
def test_the_end_slices_of_a_long_cylinder(central_row, device):
    keys = {"source_to_axis": 110, "source_to_detector": 275, "columns": 56, "rows": 24, "pixel": 2.5}
    scan = tl.Scan.cone(degrees=TURN[::2], central_row=central_row, **keys)
    u, v = np.meshgrid((np.arange(56) - 27.5) * 2.5, (np.arange(24) - central_row) * 2.5)
    run = np.hypot(u, 275)
    view = 2 * WATER * np.sqrt(np.maximum(22**2 - (110 * u / run) ** 2, 0)) * np.hypot(run, v) / run
    views = np.broadcast_to(view.astype("f4"), scan.shape)
    volume = tl.reconstruct(views, scan, device=device)
    inner = np.linalg.norm(points(scan.fit_grid())[0, ..., :2], axis=-1) < 19
    assert np.abs(volume[:, inner] / WATER - 1).max() < 0.015
    assert relative_error(tl.reconstruct(views, scan, device=device, memory=1 << 19), volume) < 1e-6


def test_slices_that_no_row_sees_stay_empty(device):
    scan = tl.Scan.parallel(degrees=TURN / 2, columns=16, rows=2)
    with pytest.warns(UserWarning, match="below -1 or above 1 mm"):
        volume = tl.reconstruct(np.ones(scan.shape, "f4"), scan, tl.Grid((16, 16, 6)), device=device)
    assert [bool(plane.any()) for plane in volume] == [False, False, True, True, False, False]


@pytest.mark.parametrize("voxel", [1.3, 2.5, 3, 5])
@pytest.mark.parametrize("row", [13, 14, 17])
def test_a_thin_plate_is_in_the_voxels_that_cover_it(voxel, row, device):
    scan = tl.Scan.parallel(degrees=TURN / 2, columns=120, rows=30)
    views = np.zeros(scan.shape, "f4")
    views[:, row] = project(scan.replace(rows=1), BODY[:1])[:, 0]
    grid = tl.Grid((5, 5, int(24 / voxel)), voxel, (0, 0, 0.4))
    column = tl.reconstruct(views, scan, grid, device=device).mean((1, 2)) * voxel / WATER
    assert column.sum() == pytest.approx(1, abs=0.01)
    assert abs(points(grid)[column.argmax(), 0, 0, 2] - (row - 14.5)) <= voxel / 2 + 1e-6


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_coarse_voxels_equal_binned_pixels(beam, device):
    keys = {"degrees": TURN, "columns": 96, "rows": 24}
    scan = (
        tl.Scan.parallel(**keys)
        if beam == "parallel"
        else tl.Scan.cone(source_to_axis=400, source_to_detector=800, pixel=2, **keys)
    )
    noise, grid = np.random.default_rng(3).normal(size=scan.shape).astype("f4"), tl.Grid((32, 32, 8), 3)
    coarse = tl.reconstruct(noise, scan, grid, device=device)
    assert relative_error(coarse, tl.reconstruct(noise, scan, grid, bin=3, device=device)) < 1e-4


@pytest.mark.parametrize("keys", [{}, {"roll": 3}, {"axis_column": 30.2}, {"curved": True, "feed": 14}])
@pytest.mark.parametrize("voxel", [1.7, (2.2, 2.2, 3.1)])
def test_coarse_voxels_on_any_scan_and_in_slabs(keys, voxel, device):
    degrees = np.arange(800 if "feed" in keys else 200) * 1.8
    scan = tl.Scan.cone(
        degrees=degrees, source_to_axis=620, source_to_detector=930, columns=180, rows=32, **keys
    )
    grid = tl.Grid((44, 44, 5), voxel)
    balls = [(0, 0, 0, 34, WATER), (8, -5, 1, 9, 0.01)]
    views = np.empty(scan.shape, "f4")
    views[:] = tl.Phantom(
        [tl.Ellipsoid(value, radius, centre=centre) for *centre, radius, value in balls]
    ).project(scan)
    volume = tl.reconstruct(views, scan, grid, device=device)
    assert errors(volume, grid, balls)[1] < 0.01
    assert relative_error(tl.reconstruct(views, scan, grid, device=device, memory=1 << 20), volume) < 1e-6


def test_bad_pixels_are_repaired_before_they_are_averaged(device):
    scan = tl.Scan.parallel(degrees=TURN / 2, columns=120, rows=8)
    counts, grid, report = 5000 * np.exp(-project(scan, BODY)), tl.Grid((30, 30, 2), 4), {}
    clean = tl.reconstruct(counts, scan, grid, air=5000, device=device)
    counts[7, 3, 60] = counts[90, 5, 20] = 0
    assert (
        relative_error(tl.reconstruct(counts, scan, grid, air=5000, device=device, report=report), clean)
        < 1e-4
    )
    assert report["repaired_pixels"] == 2

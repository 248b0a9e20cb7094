"""Back projection by gridding, against closed forms and beside the direct path."""

import numpy as np
import pytest

import tomolith as tl

COLUMNS, PIXEL = 160, 0.25
WIDTH = COLUMNS * PIXEL
HALF_TURN = np.arange(201) * 180 / 201


def parallel(degrees=HALF_TURN, columns=COLUMNS, rows=4, **more):
    return tl.Scan.parallel(degrees=degrees, columns=columns, rows=rows, pixel=PIXEL, **more)


def square(size=COLUMNS, voxel=PIXEL, centre=(0, 0, 0)):
    return tl.Grid((size, size, 2), (voxel, voxel, PIXEL), centre)


CASES = {
    "usual": (parallel(), square()),
    "golden angles": (parallel(np.arange(301) * 111.246 - 500), square()),
    "backwards, off the axis": (parallel(-HALF_TURN, axis_column=83.3), square(151)),
    "offset detector": (parallel(np.arange(403) * 360 / 403, columns=95, axis_column=14.6), square()),
    "rolled": (parallel(rows=12, roll=1.0), square()),
    "slightly rolled": (parallel(rows=12, roll=0.01), square()),
    "between rows": (parallel(), square(centre=(0, 0, 0.3 * PIXEL))),
    "small, off centre": (parallel(), square(45, centre=(9.1, -6.3, 0))),
    "large, off centre": (parallel(), square(330, centre=(-11, 17, 0))),
    "coarse": (parallel(), square(61, 2.7 * PIXEL)),
    "fine": (parallel(), square(300, 0.4 * PIXEL)),
    "oblong voxels": (parallel(), tl.Grid((53, 200, 2), (3 * PIXEL, 0.8 * PIXEL, PIXEL))),
}


def both(projections, scan, grid, **options):
    return [
        tl.reconstruct(projections, scan, grid, backprojection=path, **options)
        for path in ("direct", "fourier")
    ]


def distances(grid, centre=(0, 0)):
    x, y = (
        (np.arange(grid.size[i]) - (grid.size[i] - 1) / 2) * grid.voxel[i] + grid.centre[i] for i in (0, 1)
    )
    return np.hypot(x - centre[0], y[:, None] - centre[1])


pytestmark = pytest.mark.filterwarnings("ignore:the voxels")


@pytest.mark.parametrize(
    ("case", "window"), [*((case, "ramp") for case in CASES), ("usual", "shepp-logan"), ("usual", "parzen")]
)
def test_the_phantom_is_as_good_as_by_the_direct_path(device, case, window, record_property):
    scan, grid = CASES[case]
    phantom = tl.Phantom.named("shepp-logan", tl.Grid(1, 0.9 * WIDTH, (0.8, -0.5, 0)))
    seen, truth = distances(grid) < 0.47 * WIDTH, phantom.volume(grid)
    direct, fourier = (
        np.linalg.norm((volume - truth)[:, seen])
        for volume in both(phantom.project(scan), scan, grid, filter=window, device=device)
    )
    record_property("ratio", fourier / direct)
    assert fourier <= 1.05 * direct


@pytest.mark.parametrize("case", CASES)
def test_a_soft_cylinder_has_no_gain_cupping_or_copies(device, case):
    """Its attenuation is 0.02 (1 - r^2 / R^2)^2. Beyond the field, the direct path is the rule."""
    scan, grid = CASES[case]
    centre, radius = np.array([1.5, -1, 0]), 0.44 * WIDTH
    ray, middle, across, up = np.array(scan.vectors).reshape(-1, 4, 1, 1, 3).swapaxes(0, 1)
    column, row = (np.arange(n) - (n - 1) / 2 for n in (scan.columns, scan.rows))
    away = middle + column[:, None] * across + row[:, None, None] * up - centre
    miss = np.cross(away, ray / np.linalg.norm(ray, axis=-1, keepdims=True))[..., 2]
    projections = 0.02 * 16 / 15 * radius * np.maximum(1 - (miss / radius) ** 2, 0) ** 2.5
    direct, fourier = both(projections, scan, grid, device=device)
    truth = 0.02 * np.maximum(1 - (distances(grid, centre) / radius) ** 2, 0) ** 2
    assert np.abs(fourier - truth)[:, distances(grid) < 0.4 * WIDTH].max() < 0.02 * 2e-3
    assert np.abs(fourier - direct).max() < 0.02 * 2e-3


def test_slabs_devices_and_threads_give_one_volume(device):
    scan, grid = parallel(rows=40, axis_column=77.2), tl.Grid((150, 141, 37), PIXEL)
    projections, report = np.random.default_rng(0).random(scan.shape, "f4"), {}

    def reconstruct(**options):
        return tl.reconstruct(projections, scan, grid, backprojection="fourier", report=report, **options)

    whole = reconstruct(device=device, threads=1)
    assert (report["backprojection"], report["slabs"]) == ("fourier", 1)
    assert np.array_equal(reconstruct(device=device, threads=3), whole)
    slabs = reconstruct(device=device, memory=8 << 20)
    assert report["slabs"] > 1
    part = reconstruct(device=device, slices=(3, 8))
    for volume, expected in (
        (slabs, whole),
        (part, whole[3:8]),
        (reconstruct(device=f"{device},{device}"), whole),
    ):
        assert np.abs(volume - expected).max() <= (0 if device == "cpu" else 1e-6 * np.abs(whole).max())
    assert np.abs(reconstruct(device="cpu:baseline") - whole).max() < 1e-5 * np.abs(whole).max()


def test_arrays_that_fit_go_in_slabs_if_their_spectra_do_not(device):
    scan, grid = parallel(HALF_TURN[::8], rows=11), tl.Grid((400, 400, 11), PIXEL)
    projections, report, seen = np.random.default_rng(0).random(scan.shape, "f4"), {}, []
    projections[3, 2, 50] = projections[5, 9, 70] = np.nan
    options = {"backprojection": "fourier", "device": device, "threads": 1, "report": report}
    whole = tl.reconstruct(projections, scan, grid, **options)
    slabs = tl.reconstruct(projections, scan, grid, memory=9 << 20, progress=seen.append, **options)
    assert report["slabs"] > 1
    assert report["repaired_pixels"] == 2
    assert seen == sorted(seen)
    assert seen[-1] == 1
    assert np.abs(slabs - whole).max() <= 1e-6 * np.abs(whole).max()


@pytest.mark.parametrize(
    ("views", "size", "expected"), [(900, 1024, "fourier"), (100, 1024, "direct"), (900, 200, "direct")]
)
def test_auto_goes_by_the_scan_and_the_whole_grid(device, views, size, expected):
    scan, grid = parallel(np.arange(views) * 180 / views, 1024, 3), tl.Grid((size, size, 3), PIXEL)
    for options in {}, {"slices": (1, 2)}, {"memory": 40 << 20}:
        tl.reconstruct(
            np.zeros(scan.shape, "f4"), scan, grid, device=device, report=(report := {}), **options
        )
        assert report["backprojection"] == expected
        assert ("Fourier" in report["kernel"]) == (expected == "fourier")


@pytest.mark.parametrize("memory", [0, 1 << 20])
@pytest.mark.parametrize(
    "scan",
    [
        parallel(axis_tilt=20.0),
        parallel(HALF_TURN * 6, feed=0.5),
        tl.Scan.cone(
            degrees=HALF_TURN * 2, columns=99, rows=4, pixel=1, source_to_axis=99, source_to_detector=150
        ),
    ],
)
def test_other_scans_are_refused(scan, memory):
    with pytest.raises(ValueError, match="fourier needs a parallel beam"):
        tl.reconstruct(np.zeros(scan.shape, "f4"), scan, square(20), backprojection="fourier", memory=memory)

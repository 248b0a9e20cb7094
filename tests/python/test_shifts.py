"""A slanted detector, and one that shifts and turns from view to view."""

import pickle
from pathlib import Path

import numpy as np
import orbits
import pytest
from scipy.spatial.transform import Rotation

import tomolith as tl

VIEWS = 90
BALLS = [(0, 0, 0, 30, 0.02), (-12, 8, 3, 6, 0.01), (10, -13, -4, 5, -0.01)]
GRID = tl.Grid((48, 48, 8), 1.45)
SHIFTS = np.random.default_rng(3).normal(0, (2, 2, 0.5), (VIEWS, 3))
DETECTOR = {"columns": 64, "rows": 56, "axis_column": 30.2, "central_row": 26.0}
CONE = tl.Scan.cone(
    degrees=np.arange(VIEWS) * 4.0, source_to_axis=200, source_to_detector=300, pixel=2.2, **DETECTOR
)
PARALLEL = tl.Scan.parallel(degrees=np.arange(VIEWS) * 2.0, pixel=1.45, **DETECTOR)


def by_hand(scan):
    """The same scan as vectors, built from rotations."""
    views = []
    shifts = np.zeros((scan.shape[0], 3)) if scan.shifts is None else scan.shifts
    for angle, (column, row, turn) in zip(scan.degrees, shifts, strict=True):
        detector = Rotation.from_euler("ZY", [scan.slant, -(scan.roll + turn)], degrees=True)
        across, up = detector.apply([[scan.pixel[0], 0, 0], [0, 0, scan.pixel[1]]])
        centre = (0, scan.source_to_detector - scan.source_to_axis, 0)
        centre += ((scan.columns - 1) / 2 - scan.axis_column - column) * across
        centre += ((scan.rows - 1) / 2 - scan.central_row - row) * up
        source = (0, -scan.source_to_axis if scan.beam == "cone" else 1, 0)
        view = Rotation.from_euler("z", angle, degrees=True).apply([source, centre, across, up])
        view[:2, 2] += scan.feed * (angle - (scan.degrees.min() + scan.degrees.max()) / 2) / 360
        views.append(view)
    return tl.Scan.from_vectors(views, beam=scan.beam, columns=scan.columns, rows=scan.rows)


@pytest.mark.parametrize("scan", [CONE, PARALLEL])
def test_the_vectors_follow_the_conventions(scan):
    moved = scan.replace(slant=7, roll=2, shifts=SHIFTS)
    assert moved.vectors == pytest.approx(by_hand(moved).vectors, abs=1e-10)
    origin = moved.project_points([0, 0, 0])
    assert origin == pytest.approx((30.2, 26) + SHIFTS[:, :2])
    assert moved.replace(slant=0, roll=0, shifts=None) == scan
    assert scan.replace(shifts=SHIFTS - SHIFTS.mean(0)).fit_grid().size == scan.fit_grid().size


def test_a_nod_is_a_tilted_axis():
    nod = np.radians(4)
    vectors = CONE.replace(central_row=None).vectors.reshape(-1, 4, 3).copy()
    vectors[:, 3] = np.cos(nod) * vectors[:, 3] - np.sin(nod) * 2.2 * vectors[:, 0] / 200
    tilted = CONE.replace(
        axis_tilt=-4,
        source_to_detector=300 * np.cos(nod),
        source_to_axis=200 / np.cos(nod),
        central_row=27.5 - 300 * np.sin(nod) / 2.2,
    )
    higher = orbits.moved(vectors, shift=(0, 0, 200 * np.tan(nod)))
    assert tilted.vectors == pytest.approx(higher.reshape(-1, 12), abs=1e-10)


@pytest.mark.parametrize(
    ("scan", "options"),
    [
        (CONE.replace(slant=12), {}),
        (CONE.replace(slant=-5, shifts=SHIFTS), {}),
        (CONE.replace(shifts=SHIFTS, degrees=np.arange(VIEWS) * 2.4), {}),
        (CONE.replace(shifts=SHIFTS, axis_column=12.3), {}),
        (CONE.replace(slant=4, shifts=SHIFTS / 3, feed=40, degrees=np.arange(VIEWS) * 6.0), {}),
        (PARALLEL.replace(slant=15, shifts=SHIFTS), {}),
        (PARALLEL.replace(shifts=SHIFTS[:, :2]), {}),
        (CONE.replace(slant=-5, shifts=SHIFTS), {"crop_columns": (3, 61), "crop_rows": (7, 50)}),
        (CONE.replace(slant=-5, shifts=SHIFTS), {"method": "cgls", "iterations": 12}),
    ],
    ids=["slant", "full", "short", "offset", "helix", "parallel", "level", "cropped", "cgls"],
)
def test_the_balls_come_back_as_from_a_steady_detector(scan, options, device):
    def errors(scan):
        data = orbits.project(by_hand(scan), BALLS)
        return orbits.errors(tl.reconstruct(data, scan, GRID, device=device, **options), GRID, BALLS)

    (mean, rms), (_, steady) = errors(scan), errors(scan.replace(slant=0, shifts=None))
    assert abs(mean) < 0.005
    assert rms < 1.5 * steady + 0.005


def test_binning_halves_the_shifts():
    scan = CONE.replace(slant=-5, shifts=SHIFTS)
    data = orbits.project(scan, BALLS)
    coarse = scan.replace(
        columns=32, rows=28, pixel=4.4, axis_column=14.85, central_row=12.75, shifts=SHIFTS / (2, 2, 1)
    )
    expected = tl.reconstruct(data.reshape(VIEWS, 28, 2, 32, 2).mean((2, 4)), coarse, GRID)
    assert tl.reconstruct(data, scan, GRID, bin=2) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore:the voxels .* lack rays")
def test_slabs_take_the_rows_that_the_shifts_reach_and_the_recipe_repeats():
    scan = CONE.replace(slant=-5, shifts=SHIFTS)
    np.save("p.npy", orbits.project(scan, BALLS))
    scan.save("scan.toml", projections="p.npy")
    report = tl.reconstruct_to_file("scan.toml", "v.tif", memory=1 << 20, device="cpu")
    assert report["slabs"] > 2
    assert tl.read("v.tif") == pytest.approx(tl.reconstruct("v.tif", device="cpu"), abs=1e-7)

    scan.replace(shifts=SHIFTS[::-1]).save("scan.toml", projections="p.npy", overwrite=True)
    with pytest.warns(UserWarning, match="now gives another scan"):
        tl.reconstruct("v.tif")


@pytest.mark.parametrize("shifts", [SHIFTS, SHIFTS[:, :2]])
def test_they_survive_pickle_and_the_scan_file(shifts):
    scan = CONE.replace(slant=1.5, shifts=shifts)
    scan.save("scan.toml")
    for again in (pickle.loads(pickle.dumps(scan)), tl.Scan.load("scan.toml")):
        assert again == scan != CONE.replace(slant=1.5)
        assert np.array_equal(again.vectors, scan.vectors)


def load(table, more="[angles]\ncount = 2\n"):
    Path("shifts.csv").write_text(table)
    Path("scan.toml").write_text(f'[detector]\ncolumns = 4\nrows = 3\nshifts = "shifts.csv"\n{more}')
    return tl.Scan.load("scan.toml").shifts.tolist()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("1 2\n3 4\n", [[1, 2, 0], [3, 4, 0]]),
        ("1,5;2;0,25\n3;4;0\n", [[1.5, 2, 0.25], [3, 4, 0]]),
        ("view,dy (px),dx (px)\n0,2,1\n1,4,3\n", [[1, 2, 0], [3, 4, 0]]),
        ("angle,column,row\n0,1,2\n90,3,4\n", [[1, 2, 0], [3, 4, 0]]),
        (f"turn (rad),x,y\n{np.pi},1,2\n0,3,4\n", [[1, 2, 180], [3, 4, 0]]),
        ("view,row\n0,2\n1,4\n", [[0, 2, 0], [0, 4, 0]]),
    ],
)
def test_tables(table, expected):
    assert load(table) == expected


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("# none\n", "holds no shifts"),
        ("1\n2\n", "in a row is 1"),
        ("1 2\n3 4\n5 6\n", "line 4: shifts are given for 3 views, but the scan has 2"),
        ("x (mm),y (mm)\n1,2\n3,4\n", "shifts are in pixels"),
        ("1 nan\n3 4\n", "finite"),
        ("".join(f"{view} 0.5 0.5\n" for view in range(9)), "counts the views"),
    ],
)
def test_bad_tables(table, words):
    with pytest.raises(ValueError, match=words):
        load(table)


def test_bad_keys():
    for keys, words in [
        ({"shifts": SHIFTS[1:]}, r"must be \(90, 2\)"),
        ({"shifts": SHIFTS * np.inf}, "view 0"),
        ({"slant": 90}, "between -90 and 90"),
        ({"slant": 1, "curved": True}, "no slant"),
    ]:
        with pytest.raises(ValueError, match=words):
            CONE.replace(**keys)


@pytest.mark.parametrize(
    ("listed", "frames", "kept"),
    [
        (range(6), "", [0, 1, 2, 4, 5]),
        ([0, 1, 2, 4, 5], "", [0, 1, 2, 4, 5]),
        (range(6), "frames = [1, 5]", [1, 2, 4]),
        (range(1, 5), "frames = [1, 5]", [1, 2, 4]),
    ],
)
def test_each_frame_keeps_its_shift(listed, frames, kept):
    for view in (0, 1, 2, 4, 5):
        np.save(f"p_{view}.npy", np.zeros((3, 4), "f4"))
    Path("scan.toml").write_text(
        f'[detector]\naxis_column = "auto"\nshifts = {[[view / 8, -view] for view in listed]}\n'
        f'[angles]\nrange = 180\n[data]\nprojections = "p_*.npy"\nallow_missing = true\n{frames}\n'
    )
    dataset = tl.Dataset("scan.toml", axis_column=1.5)
    assert dataset.scan.shifts.tolist() == [[view / 8, -view, 0] for view in kept]
    dataset.save("again.toml")
    assert tl.Dataset("again.toml").scan == dataset.scan

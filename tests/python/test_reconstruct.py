import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from cases import assert_ball, ball_sinograms, positions, relative_error

import tomolith as tl

DEGREES = np.arange(90) * 2.0
SCAN = tl.Scan.parallel(degrees=DEGREES, columns=48, rows=6)
GRID = tl.Grid((48, 48, 6))
BALL = ball_sinograms(DEGREES, 6, 48)
FIELDS = {"flats": np.full((3, 6, 48), 50_100, "u2"), "darks": np.full((6, 48), 100, "u2")}


def counts(integrals):
    return np.rint(100 + 50_000 * np.exp(-integrals)).astype("u2")


def test_a_ball_is_right(library):
    report = {}
    assert_ball(library.get(tl.reconstruct(library.put(BALL), SCAN, report=report)), GRID)
    assert (report["grid"], report["values"], report["weighting"]) == (GRID, "line_integrals", "half_turn")
    assert_ball(library.get(tl.reconstruct(library.put(counts(BALL)), SCAN, **FIELDS, filter="Hann")), GRID)


def test_a_sinogram_gives_a_slice(device):
    scan = SCAN.replace(rows=1)
    image = tl.reconstruct(ball_sinograms(DEGREES, 1, 48)[:, 0], scan, device=device)
    assert image.shape == (48, 48)
    assert_ball(image, scan.fit_grid())


def test_radians_given_as_degrees_are_noticed():
    with pytest.warns(UserWarning, match=r"cover only 3\.1") as caught:
        tl.reconstruct(BALL, SCAN.replace(degrees=np.radians(DEGREES)))
    assert caught[0].filename == __file__


@pytest.fixture
def files():
    Path("scan").mkdir()
    for name, frames in {"projections": counts(ball_sinograms(DEGREES, 6, 48, 25.25)), **FIELDS}.items():
        np.save(f"scan/{name}.npy", frames)
    names = {name: f"{name}.npy" for name in ("projections", *FIELDS)}
    SCAN.replace(axis_column=25.25).save("scan/scan.toml", **names)
    return Path("scan/scan.toml")


def test_files_give_what_their_arrays_give(files, device):
    scan = tl.Scan.load(files)
    expected = tl.reconstruct(np.load("scan/projections.npy"), scan, **FIELDS, device=device)
    assert_ball(expected, GRID)
    fields = {"flats": "scan/flats.npy", "darks": "scan/darks.npy"}
    for result in (
        tl.reconstruct(files, device=device),
        tl.reconstruct("scan/projections.npy", files, device=device),
        tl.reconstruct("scan/projections.npy", scan, **fields, device=device),
        tl.reconstruct(pickle.loads(pickle.dumps(tl.Dataset(files))), device=device),
    ):
        assert relative_error(result, expected) < 1e-6
    assert relative_error(tl.reconstruct(files, grid=GRID.slab(1, 3), device=device), expected[1:3]) < 1e-5


def test_an_hdf5_scan_keeps_its_flats_beside_a_scan_of_ours():
    with pytest.importorskip("h5py").File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = counts(BALL) // 2, DEGREES[::-1]
        file["exchange/data_white"], file["exchange/data_dark"] = FIELDS["flats"], FIELDS["darks"][None] // 2
    expected = tl.reconstruct(counts(BALL) // 2, SCAN, flats=FIELDS["flats"], darks=FIELDS["darks"] // 2)
    assert relative_error(tl.reconstruct("scan.h5", SCAN), expected) < 1e-6


def test_a_dataset_has_its_parts(files):
    with tl.Dataset(files, axis_column=20) as data:
        assert (data.scan, data.centre, data.darks.shape) == (SCAN.replace(axis_column=20), None, (1, 6, 48))
        assert np.array_equal(data.projections[:, 2], np.load("scan/projections.npy")[:, 2])
    with pytest.raises(ValueError, match="closed"):
        data.flats.read()


def test_the_axis_is_found(files, device):
    views, report = np.load("scan/projections.npy"), {}
    assert tl.find_centre(views, SCAN, **FIELDS, device=device).axis_column == pytest.approx(25.25, abs=0.1)
    assert_ball(tl.reconstruct(views, SCAN, **FIELDS, axis_column="auto", device=device, report=report), GRID)
    assert report["scan"].axis_column == report["centre"].axis_column == pytest.approx(25.25, abs=0.1)
    data = tl.Dataset(files, axis_column="auto", device=device)
    assert data.scan.axis_column == data.centre.axis_column == pytest.approx(25.25, abs=0.1)
    assert np.array_equal(tl.reconstruct(pickle.loads(pickle.dumps(data))), tl.reconstruct(data))
    data.save("found.toml")
    assert tl.Scan.load("found.toml") == data.scan
    data.write_sweep("sweep.png", [24, 25, 26], device=device)
    assert Path("sweep.png").read_bytes().startswith(b"\x89PNG")


def test_corrections(library):
    steps = {"crop_columns": (2, 46), "bin": 2, "hardening": [1, 0.5]}
    integrals, scan = tl.prepare(
        library.put(counts(BALL)), SCAN, **FIELDS, crop_rows=(1, 5), hardening=[1, 0.5]
    )
    assert relative_error(library.get(integrals), (BALL + BALL**2 / 2)[:, 1:5]) < 1e-4
    assert scan == SCAN.replace(rows=4)
    integrals, scan = tl.prepare(library.put(BALL), SCAN, **steps)
    assert scan == SCAN.replace(columns=22, rows=3, pixel=2)
    at_once = tl.reconstruct(library.put(BALL), SCAN, **steps)
    assert relative_error(library.get(at_once), library.get(tl.reconstruct(integrals, scan))) < 1e-5


def test_a_real_scan_from_its_path(data, device):
    report = {}
    image = tl.reconstruct(data / "tooth/tooth.h5", device=device, report=report)[0]
    x, y, _ = positions(report["grid"])
    inside = np.hypot(x, y) < 0.42 * 640
    reference = np.load(data / "tooth/reference.npy")
    assert np.corrcoef(image[inside], reference[inside])[0, 1] > 0.99
    assert report["centre"].axis_column == pytest.approx(295.8, abs=0.5)
    assert any("pixel" in line for line in report["assumptions"])


def test_a_scanners_file_gives_a_scan(data):
    text = (data / "vendor/nikon.xtekct").read_text()
    stated = dict(line.split("=") for line in text.splitlines() if line.count("=") == 1)
    path = Path("centred.xtekct")
    path.write_text(re.sub(r"(CentreOfRotation\w+)=0.0", r"\1=0.001", text))
    scan = tl.Scan.load(path)
    assert scan.source_to_axis == float(stated["SrcToObject"])
    assert tl.Grid.load(path).voxel[0] == pytest.approx(float(stated["VoxelSizeX"]), rel=1e-4)
    scan.write_plot("scan.png")
    assert Path("scan.png").read_bytes().startswith(b"\x89PNG")


def test_a_scanners_file_without_its_axis_gives_no_scan(data):
    with pytest.raises(ValueError, match=r"nikon\.xtekct leaves its axis_column to be found"):
        tl.Scan.load(data / "vendor/nikon.xtekct")


def test_a_phantom_is_scanned_and_exposed():
    ball = tl.Phantom([tl.Ellipsoid(0.02, 14, centre=(4, -3, 0))])
    assert relative_error(ball.project(SCAN), BALL) < 1e-6
    noisy = tl.expose(BALL, 1e4, dark=50, seed=3)
    mean = 1e4 * np.exp(-BALL)
    assert np.std((noisy - 50 - mean) / np.sqrt(mean)) == pytest.approx(1, abs=0.02)
    assert not np.array_equal(noisy, tl.expose(BALL, 1e4, dark=50, seed=4))
    head = tl.Phantom.named("shepp-logan", tl.Grid(32, 2)).volume(tl.Grid(32, 2))
    assert head[16, 13, 16] == pytest.approx(0.02)
    assert tl.Phantom.named("ball", tl.Grid(10, 1, 3)).ellipsoids == (
        tl.Ellipsoid(0.02, (4, 4, 4), centre=(3, 3, 3)),
    )


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        ({"filter": "ram-lak"}, ValueError, "one of ramp, shepp-logan"),
        ({"method": "magic"}, ValueError, "fbp"),
        ({"filtre": "hann"}, TypeError, "no keyword filtre"),
        ({"axis_column": "middle"}, ValueError, "auto"),
        ({"flats": np.ones((2, 5, 48))}, ValueError, "the flats is 2 x 5 x 48"),
        ({"grid": (48, 48, 6)}, TypeError, r"tomolith\.Grid"),
    ],
)
def test_faults_are_named(keywords, kind, words):
    with pytest.raises(kind, match=words):
        tl.reconstruct(BALL, SCAN, **keywords)

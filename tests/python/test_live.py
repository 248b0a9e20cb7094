"""Live slices, held to the volume of the scan file that they save, and to the phantom."""

from pathlib import Path

import numpy as np
import pytest
from support import run
from tube import line_integrals, part, rays

import tomolith as tl

pytestmark = pytest.mark.filterwarnings("ignore:.*lack")
CHANGES = [
    {"axis_column": 25.25, "roll": 1.5},
    {"filter": "hann", "cutoff": 0.7, "mask": True},
    {"rings": True, "ring_widths": (5, 11), "hardening": (1, 0.1)},
    {"paganin": 2000, "energy": 10},
    {"bin": 2, "crop_rows": (4, 40), "zingers": 0.5},
    {"rotate": (0, 20, 30), "size": (20, 24, 16)},
]


@pytest.fixture
def scan_file():
    run("phantom", "shepp-logan", "--as", "counts", "--size", 32, "-o", "scan")
    return "scan/scan.toml"


def assert_cuts(live, volume):
    """At one index off the middle along each axis."""
    assert volume.shape == live.grid.shape
    for number, axis in enumerate("xyz"):
        index = live.grid.size[number] // 3
        at = live.grid.placement[number, 3] + (index + 0.3) * live.grid.voxel[number]
        found = live.slice(axis, at)
        assert found.grid.centre[number] == pytest.approx(at - 0.3 * live.grid.voxel[number])
        np.testing.assert_allclose(found.values, volume.take(index, 2 - number), atol=1e-4 * volume.max())


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: next(iter(change)))
def test_sharp_slices_are_those_of_the_volume_and_of_the_saved_file(scan_file, device, change):
    volume = tl.reconstruct(scan_file, device=device, **change)
    with tl.Live(scan_file, device=device) as live:
        live.change(**change)
        live.change(padding="edge")  # and the earlier ones last
        assert live.resident
        assert_cuts(live, volume)
        live.save("saved.toml")
    np.testing.assert_array_equal(tl.reconstruct("saved.toml", device=device), volume)


def ball(beam, **keys):
    """Off the axis, and large enough to be binned on one thread."""
    distances = {"source_to_axis": 500, "source_to_detector": 500} if beam == "cone" else {}
    scan = getattr(tl.Scan, beam)(
        degrees=np.arange(301) * 360 / 301, columns=161, rows=90, **distances, **keys
    )
    phantom = tl.Phantom([tl.Ellipsoid(0.02, 20, centre=(30, -15, 10))])
    np.save("lines.npy", phantom.project(scan))
    scan.replace(axis_column=80, roll=0).save("ball.toml")
    return "lines.npy", "ball.toml"


@pytest.mark.parametrize("memory", [0, 24 << 20])
@pytest.mark.parametrize("beam", ["cone", "parallel"])
def test_slices_follow_the_axis_and_lie_where_their_grids_say(beam, memory, device):
    with tl.Live(*ball(beam, axis_column=86.4, roll=3), threads=1, memory=memory, device=device) as live:
        assert live.resident == (memory == 0)
        live.change(axis_column=86.4, roll=3, crop_columns=(3, 160))
        for axis, at in zip("xyz", (30, -15, 10), strict=True):
            coarse, sharp = live.slice(axis, at, coarse=True), live.slice(axis, at)
            assert coarse.values.size < sharp.values.size / 3 or (device == "cuda" and not memory)
            for values, grid in coarse, sharp:
                indices = np.indices(grid.shape)[::-1].reshape(3, -1)
                places, values = grid.placement[:, :3] @ indices + grid.placement[:, 3:], values.ravel()
                distances = np.linalg.norm(places.T - (30, -15, 10), axis=1)
                np.testing.assert_allclose(values[distances < 15], 0.02, rtol=0.03)
                near = distances < 26
                error = np.average(places[:, near], 1, values[near]) - (30, -15, 10)
                assert (abs(error) <= [0.51 if other == axis else 0.1 for other in "xyz"]).all()
        lines = np.load("lines.npy")
        np.testing.assert_array_equal(live.projection(7), lines[7])
        np.testing.assert_array_equal(live.sinogram(50), lines[:, 50])


def test_coarse_slices_follow_the_corrections(device):
    with tl.Live(*ball("parallel"), threads=1, device=device) as live:
        plain = live.slice(coarse=True).values
        for gain in 2, 3:
            live.change(hardening=[gain])
            np.testing.assert_allclose(live.slice(coarse=True).values, gain * plain, atol=1e-6)
        live.change(hardening="none")
        np.testing.assert_array_equal(live.slice(coarse=True).values, plain)


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_the_outer_coarse_slices_do_not_fade(rows):
    scan = tl.Scan.parallel(degrees=np.arange(200) * 0.9, columns=640, rows=rows)
    np.save("lines.npy", tl.Phantom([tl.Ellipsoid(0.01, (200, 200, 1e5))]).project(scan))
    scan.save("rod.toml", projections="lines.npy")
    with tl.Live("rod.toml", threads=1, device="cpu") as live:
        for at in -np.inf, np.inf:
            values = live.slice("z", at, coarse=True).values
            assert len(values) <= 320
            assert values[len(values) // 2, len(values) // 2] == pytest.approx(0.01, rel=0.01)


def test_the_hardening_is_fitted_once_and_saved():
    degrees, report = np.arange(240) * 0.75, {}
    np.save("lines.npy", line_integrals([part("water", (65, 65))], rays(degrees, 160), 0.3))
    tl.Scan.parallel(degrees=degrees, columns=160).save("disc.toml", projections="lines.npy")
    volume = tl.reconstruct("disc.toml", hardening="auto", report=report)
    with tl.Live("disc.toml") as live:
        live.change(hardening="auto")
        live.change(roll=0)
        assert live.settings["hardening"] == report["hardening"]
        assert_cuts(live, volume)
        live.save("saved.toml")
    assert "auto" not in Path("saved.toml").read_text()
    np.testing.assert_array_equal(tl.reconstruct("saved.toml"), volume)


def test_a_region_keeps_its_voxels_and_is_saved(scan_file):
    volume = tl.reconstruct(scan_file)
    with tl.Live(scan_file) as live:
        whole = live.grid
        first, voxel = whole.placement[:, 3], np.array(whole.voxel)
        live.select(first + voxel * (2.5, 4.5, -np.inf), first + voxel * (20.5, 11.5, 9.5))
        assert_cuts(live, volume[:10, 5:12, 3:21])
        live.save("region.toml")
        assert_cuts(live, tl.reconstruct("region.toml"))
        with pytest.raises(ValueError, match="along y, the region holds no voxel"):
            live.select((-np.inf, 1e6, -np.inf))
        live.select()
        assert live.grid == whole


def test_a_recipe_keeps_its_method_its_files_and_its_output(scan_file):
    np.save("scan/support.npy", np.ones(tl.Grid.load(scan_file).shape, np.float32))
    with open(scan_file, "a") as file:
        file.write(
            '[reconstruct]\nmethod = "sirt"\niterations = 2\nsupport = "support.npy"\ntype = "uint8"\n'
        )
    Path("other").mkdir()
    with tl.Live(scan_file) as live:
        live.change(iterations=3)
        assert_cuts(live, tl.reconstruct(scan_file, method="fbp"))
        live.save("other/saved.toml")
    tl.reconstruct_to_file("other/saved.toml", "saved.npy")
    tl.reconstruct_to_file(scan_file, "wanted.npy", iterations=3)
    assert np.load("saved.npy").dtype == np.uint8
    np.testing.assert_array_equal(np.load("saved.npy"), np.load("wanted.npy"))


def test_an_axis_that_was_found_is_saved(data):
    with tl.Live(data / "tooth/tooth.h5") as live:
        assert live.scan.axis_column == pytest.approx(295.8, abs=0.6)
        live.save("tooth.toml")
        assert tl.Scan.load("tooth.toml").axis_column == live.scan.axis_column
        assert live.slice("x", coarse=True).values.ndim == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"paganin": 10}, "needs energy"),
        ({"rings": True, "ring_widths": (4, 11)}, "odd number"),
        ({"flip_rows": True}, "cannot change"),
        ({"type": "uint8"}, "cannot change"),
        ({"roll": "auto"}, "only numbers"),
        ({"slices": (90, 99)}, "past the grid"),
        ({"scan": tl.Scan.parallel(degrees=[0, 90], columns=8)}, "views, rows and columns"),
    ],
)
def test_a_refused_change_leaves_no_trace(scan_file, change, words):
    with tl.Live(scan_file) as live:
        before = live.slice().values
        with pytest.raises(ValueError, match=words):
            live.change(axis_column=20, filter="hann", **change)
        np.testing.assert_array_equal(live.slice().values, before)


def test_bad_calls_harm_nothing(scan_file):
    def stop(_):
        raise InterruptedError

    original = Path(scan_file).read_text()
    Path("mine.toml").write_text("mine")
    with tl.Live(scan_file) as live:
        with pytest.raises(TypeError, match="did you mean rings"):
            live.change(ring=True)
        with pytest.raises(FileExistsError):
            live.save("mine.toml")
        with pytest.raises(ValueError, match="input"):
            live.save(scan_file, overwrite=True)
        with pytest.raises(InterruptedError):
            live.slice(progress=stop)
        for call in lambda: live.slice("w"), lambda: live.slice("x", np.nan), lambda: live.projection(-1):
            with pytest.raises(ValueError):  # noqa: PT011
                call()
        assert live.slice("z", np.inf).grid == live.grid.slab(live.grid.size[2] - 1, live.grid.size[2])
    with pytest.raises(ValueError, match="closed"):
        live.slice()
    with pytest.raises(FileNotFoundError):
        tl.Live("nothing.toml")
    assert (Path(scan_file).read_text(), Path("mine.toml").read_text()) == (original, "mine")

"""What is made of projections that come without flats: their kind, and the level of air."""

from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

COLUMNS, VIEWS = 200, 60
DEGREES = np.arange(VIEWS) * 360 / VIEWS
ROD = [(8, -5, 55, 0.015), (-10, 12, 9, 0.03)]


def integrals(discs, rows=3, axis=(COLUMNS - 1) / 2):
    """Of discs (x, y, radius, attenuation), in closed form."""
    angles, places = np.radians(DEGREES)[:, None], np.arange(COLUMNS) - axis
    total = 0
    for x, y, radius, mu in discs:
        misses = places - x * np.cos(angles) - y * np.sin(angles)
        total = total + 2 * mu * np.sqrt(np.maximum(radius**2 - misses**2, 0))
    return np.repeat(total[:, None], rows, 1).astype(np.float32)


def scan_of(frames, **more):
    return tl.Scan.parallel(degrees=DEGREES, columns=COLUMNS, rows=frames.shape[1], **more)


def report_of(frames, scan, **options):
    report = {}
    tl.reconstruct(frames, scan, grid=tl.Grid((4, 4, 1)), report=report, **options)
    return report


def prepare(frames, **more):
    return report_of(frames, scan_of(frames, **more))


def counted(line_integrals, air, seed=0):
    return np.random.default_rng(seed).poisson(air * np.exp(-line_integrals)).astype(np.uint16)


def small_ball():
    frames = integrals([(0, 0, 20, 0.02)], rows=32)
    frames[:, np.r_[:13, 20:32]] = 0
    return frames


DOME = 1 - 0.08 * np.linspace(-1, 1, COLUMNS) ** 2
INTENSITIES = {
    "transmission": np.exp(-integrals(ROD)),
    "noisy counts": counted(integrals(ROD), 900),
    "faint and noisy": counted(integrals([(0, 0, 70, 4e-4)]), 20000),
    "an uneven beam": 200 * DOME * np.exp(-integrals(ROD)),
    "touching a side": 0.6 * np.exp(-integrals([(45, 0, 65, 0.01)])),
    "wider than the detector": 70 * np.exp(-integrals([(0, 0, 130, 0.01)])),
    "far wider": 9000 * np.exp(-integrals([(0, 0, 400, 0.004)])),
    "in a few rows": 12 * np.exp(-small_ball()),
}


@pytest.mark.parametrize("name", INTENSITIES)
def test_floats_that_look_like_intensities_are_refused(name):
    frames = INTENSITIES[name].astype(np.float32)
    with pytest.raises(ValueError, match=r"look like intensities.*set values"):
        prepare(frames)


@pytest.mark.parametrize("source", ["array", "file"])
@pytest.mark.parametrize(
    "call",
    [
        lambda given, scan, **more: tl.reconstruct(given, scan, grid=tl.Grid((4, 4, 1)), **more),
        lambda given, scan, **more: tl.reconstruct(given, scan, memory=1 << 20, **more),
        lambda given, scan, **more: tl.reconstruct(
            given, scan, grid=tl.Grid((4, 4, 1), (50, 50, 1)), method="cgls", iterations=1, **more
        ),
        lambda given, scan, **more: tl.reconstruct(given, scan, axis_column="auto", **more),
    ],
    ids=["fbp", "slabs", "solver", "axis"],
)
def test_every_entry_looks_at_the_whole_scan(call, source):
    """The one slice that is asked for shows only air."""
    frames = 300 * np.exp(-integrals(ROD, rows=24))
    frames[:, 10:14] = 300
    np.save("p.npy", frames)
    given = frames if source == "array" else Path("p.npy")
    with pytest.raises(ValueError, match="look like intensities"):
        call(given, scan_of(frames))
    for values in "intensities", "line_integrals":
        call(given, scan_of(frames), values=values)


def test_an_offset_detector_has_air_on_its_far_side():
    line_integrals = integrals([(0, 0, 150, 0.005)], axis=12)
    assert prepare(line_integrals, axis_column=12)["values"] == "line_integrals"
    with pytest.raises(ValueError, match="look like intensities"):
        prepare(np.exp(-line_integrals), axis_column=12)


@pytest.mark.parametrize("seed", range(40))
def test_line_integrals_are_never_refused(seed):
    """Objects of any width and place, with holes and dense parts, in any unit, and with noise or without."""
    random = np.random.default_rng(seed)
    radius, mu = random.uniform(30, 400), 10 ** random.uniform(-3, 0)
    discs = [(*random.uniform(-0.3, 0.3, 2) * radius, radius, mu)]
    for sign in random.choice([-1, 2], 6):
        discs.append((*random.uniform(-0.4, 0.4, 2) * radius, random.uniform(0.02, 0.12) * radius, sign * mu))
    frames = integrals(discs)
    frames += random.normal(0, seed % 3 * 0.01 * frames.max(), frames.shape) + seed % 2 * 0.05
    assert prepare(frames)["values"] == "line_integrals"


@pytest.mark.parametrize("kind", ["normal", "random", "exponential"])
@pytest.mark.parametrize("columns", [5, 12, 16, 33, 300])
def test_white_noise_is_never_refused(kind, columns):
    random = np.random.default_rng(columns)
    for views in [2, 3, 9] * 10:
        frames = getattr(random, kind)(size=(views, 1, columns))
        scan = tl.Scan.parallel(degrees=np.arange(views) * 180 / views, columns=columns, rows=1)
        assert report_of(frames, scan)["values"] == "line_integrals"


def test_the_inside_of_a_pipe_is_not_refused():
    assert prepare(integrals([(0, 0, 190, 0.05), (0, 0, 170, -0.05)]))["values"] == "line_integrals"


@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize(
    ("air", "deepest", "radius", "tolerance"),
    [
        (50000, 0.03, 88, 1e-3),
        (50000, 0.08, 96, 1.5e-3),
        (4000, 0.08, 85, 3e-3),
        (400, 0.12, 80, 8e-3),
        (100, 2, 60, 8e-3),
        (20000, 2, 97, 3e-3),
    ],
)
def test_air_beside_an_object_in_noise(air, deepest, radius, tolerance, rows):
    frames = counted(integrals([(0, 0, radius, deepest / 2 / radius)], rows), air)
    assert prepare(frames)["air"] == pytest.approx(air, rel=tolerance)


def test_air_is_exact_without_noise_and_despite_hot_columns():
    frames = np.round(41000 * np.exp(-integrals([(2, 0, 90, 2e-4)]))).astype(np.uint16)
    frames[:, :, [3, 60, 120, 150]] = 43000
    assert prepare(frames)["air"] == 41000


def test_air_may_show_only_above_the_object():
    line_integrals = integrals([(0, 0, 150, 3e-4)], rows=32)
    line_integrals[:, 26:] = 0
    assert prepare(counted(line_integrals, 30000))["air"] == pytest.approx(30000, rel=1e-3)


def test_an_uneven_beam_is_air():
    tilt = np.linspace(0.95, 1.05, COLUMNS)
    assert prepare(counted(integrals(ROD) - np.log(DOME * tilt), 30000))["air"] == pytest.approx(
        29000, rel=0.04
    )


@pytest.mark.parametrize(
    ("discs", "air"),
    [
        ([(0, 0, 120, 0.01)], 3000),
        ([(0, 0, 103, 0.001)], 60000),
        ([(30, 10, 160, 0.006), (0, 20, 10, 0.03)], 3000),
        ([(0, 0, 300, 0.004)], 20000),
    ],
)
def test_a_scan_with_no_air_in_view_says_so(discs, air):
    frames = counted(integrals(discs), air)
    np.save("p.npy", frames)
    for given in frames, "p.npy":
        with pytest.raises(ValueError, match=r"no air is in view.*state what air reads with air"):
            tl.reconstruct(given, scan_of(frames))
        assert report_of(given, scan_of(frames), air=air)["air"] == air


def test_the_search_for_the_axis_refuses_them_too():
    frames = np.exp(-integrals(ROD))
    with pytest.raises(ValueError, match="look like intensities"):
        tl.find_centre(frames, scan_of(frames))


@pytest.mark.parametrize(("name", "air"), [("neutron/sinogram.tif", 46900), ("fuse/whole_rows.tif", 255)])
def test_real_counts_are_told_from_their_logarithms(data, name, air):
    """The fuse's beam fades to a tenth at the sides."""
    counts = np.squeeze(tl.read(data / name)).astype(np.float32)
    counts = counts.reshape(len(counts), -1, counts.shape[-1])
    views, rows, columns = counts.shape
    scan = tl.Scan.parallel(degrees=np.linspace(0, 360, views), columns=columns, rows=rows)
    with pytest.raises(ValueError, match="look like intensities"):
        report_of(counts, scan)
    assert report_of(-np.log(np.maximum(counts, 1) / air), scan)["values"] == "line_integrals"
    assert report_of(counts, scan, values="intensities")["air"] == pytest.approx(air, rel=0.01)


@pytest.mark.parametrize("unit", [1, 50])
@pytest.mark.parametrize("span", [180, 360])
def test_the_inside_of_a_head_is_not_refused(unit, span):
    """The ventricles make a valley, but the sides change from view to view."""
    head = tl.Phantom.named("shepp-logan", tl.Grid(160))
    for columns in range(32, 161, 16):
        for axis in None, columns / 10:
            scan = tl.Scan.parallel(
                degrees=np.arange(24) * span / 24, columns=columns, rows=8, axis_column=axis
            )
            assert report_of(unit * head.project(scan), scan)["values"] == "line_integrals"

"""The search for the axis, on scans that turn the other way, that moved, or whose detector did."""

from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

COLUMNS, VIEWS = 160, 200
TIME = np.linspace(-0.5, 0.5, VIEWS)
JITTER = np.random.default_rng(0).normal(0, (2, 2, 0.3), (VIEWS, 3))
KINDS = ["whole", "offset", "interior", "short"]


def scan_of(kind, seed, widths=None, **faults):
    """A scan, and the counts of a body with fine grains as that scan sees it with these faults."""
    random = np.random.default_rng([seed, len(kind)])
    distance = COLUMNS * (widths or random.uniform(1.5, 6))
    radius = COLUMNS * {"offset": 0.7, "interior": 0.9}.get(kind, 0.43)
    span = {"short": 182 + 2 * np.degrees(np.arctan(COLUMNS / 2 / distance)), "half": 180}.get(kind, 360)
    keys = {
        "degrees": np.arange(VIEWS) * span / VIEWS * (-1) ** seed,
        "axis_column": COLUMNS * (0.2 if kind == "offset" else 0.5) + random.uniform(-7, 7),
        "columns": COLUMNS,
        "rows": 20,
    }
    if kind in ("parallel", "half"):
        scan = tl.Scan.parallel(**keys)
    else:
        scan = tl.Scan.cone(source_to_axis=distance, source_to_detector=1.5 * distance, pixel=1.5, **keys)
    parts = [tl.Ellipsoid(0.5 / radius, (0.95 * radius, 0.8 * radius, 3 * radius), degrees=20 * seed)]
    for _ in range(100):
        place = 0.75 * radius * np.sqrt(random.uniform()) * np.exp(7j * random.uniform())
        centre = (place.real, place.imag, random.uniform(-7, 7))
        parts.append(tl.Ellipsoid(random.uniform(-0.01, 0.04), random.uniform(1.5, 3.5), centre=centre))
    return scan, tl.expose(tl.Phantom(parts).project(scan.replace(**faults)), 1e4, seed=seed)


def find(counts, scan, **keys):
    return tl.find_centre(counts, scan, values="intensities", **keys)


def reversed_(scan):
    return scan.replace(degrees=-scan.degrees)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_the_wrong_sense_is_refused(kind, seed):
    scan, counts = scan_of(kind, seed)
    assert find(counts, scan).confidence > 0.9
    with pytest.raises(ValueError, match=r"turns the other way.*negate the angles"):
        find(counts, reversed_(scan))


def test_it_is_refused_while_the_roll_is_unknown():
    scan, counts = scan_of("whole", 2, roll=1.5)
    with pytest.raises(ValueError, match="turns the other way"):
        find(counts, reversed_(scan), roll="auto")


@pytest.mark.parametrize(("kind", "widths"), [("parallel", None), ("half", None), ("whole", 300)])
def test_a_mirror_image_is_not(kind, widths):
    scan, counts = scan_of(kind, 0, widths)
    found = find(counts, reversed_(scan))
    assert found.axis_column == pytest.approx(scan.axis_column, abs=0.1)
    assert found.confidence > 0.9


@pytest.mark.parametrize("span", [360, -360])
def test_nor_is_either_sense_of_the_fuse(data, span):
    fuse = tl.Dataset(data / "fuse/scan.toml", axis_column="auto", range=span)
    assert fuse.centre.axis_column == pytest.approx(157.8, abs=0.3)
    assert fuse.centre.confidence > 0.5
    assert fuse.centre.range is None


def saved(scan, counts, angles=""):
    np.save("p.npy", counts)
    Path("scan.toml").write_text(
        f'beam = "cone"\nsource_to_axis = {scan.source_to_axis}\n'
        f'source_to_detector = {scan.source_to_detector}\n[detector]\npixel = 1.5\naxis_column = "auto"\n'
        f'[angles]\n{angles}\n[data]\nprojections = "p.npy"\nair = 1e4\n'
    )
    return "scan.toml"


def test_an_assumed_sense_gives_way():
    scan, counts = scan_of("whole", 1)
    report = {}
    volume = tl.reconstruct(saved(scan, counts), slices=(9, 10), report=report)
    assert report["centre"].range == -360
    assert report["scan"].degrees == pytest.approx(scan.degrees)
    assert "range is -360" in report["assumptions"][-1]
    typed = tl.reconstruct("scan.toml", range=-360, axis_column=report["centre"].axis_column, slices=(9, 10))
    assert np.array_equal(volume, typed)

    dataset = tl.Dataset("scan.toml")
    dataset.save("found.toml")
    assert "range = -360.0" in Path("found.toml").read_text()
    tl.reconstruct_to_file(dataset, "first.tif", slices=(9, 10))
    assert np.array_equal(tl.reconstruct("first.tif"), volume)

    assert tl.Dataset(saved(*scan_of("whole", 0))).centre.range is None


def test_a_stated_range_is_refused_with_its_edit():
    path = saved(*scan_of("whole", 1), angles="range = 360")
    with pytest.raises(ValueError, match=r"give range = -360 under \[angles\]"):
        tl.reconstruct(path)
    assert tl.Dataset(path, range=-360).centre.confidence > 0.9


@pytest.mark.parametrize(
    ("kind", "shifts"),
    [
        ("whole", np.c_[8 * TIME, 0 * TIME]),
        ("parallel", np.c_[8 * TIME, 0 * TIME]),
        ("offset", np.c_[8 * TIME, 0 * TIME]),
        ("whole", np.c_[0 * TIME, 4 * TIME]),
        ("half", np.c_[0 * TIME, 2 * TIME]),
        ("short", JITTER * 0.6),
        ("half", JITTER * 0.6),
    ],
)
def test_motion_lowers_the_confidence(kind, shifts):
    scan, counts = scan_of(kind, 0, shifts=shifts)
    with pytest.warns(UserWarning, match="may have moved"):
        assert find(counts, scan).confidence < 0.5


def test_the_motion_is_in_pixels():
    """A view and its opposite differ by the sum of their shifts, which runs evenly from -1 to 1."""
    scan, counts = scan_of("whole", 0, shifts=np.c_[2 * TIME, 0 * TIME])
    assert find(counts, scan).motion == pytest.approx(np.sqrt(1 / 3), rel=0.2)


@pytest.mark.parametrize("kind", [*KINDS, "parallel", "half"])
def test_the_search_follows_the_slant_and_the_shifts(kind):
    keys = {"slant": 8, "shifts": JITTER + np.c_[6 * TIME + 2, 3 * TIME, 0 * TIME]}
    scan, counts = scan_of(kind, 3, **keys)
    gains = np.random.default_rng(1).uniform(0.5, 1, scan.shape[1:]).astype("f4")
    found = find(counts * gains + 50, scan.replace(**keys), flats=1e4 * gains + 50, darks=0 * gains + 50)
    assert found.axis_column == pytest.approx(scan.axis_column, abs=0.1)
    assert found.confidence > 0.9


def test_and_finds_the_roll_beside_them():
    keys = {"slant": -6, "shifts": JITTER / 2}
    scan, counts = scan_of("whole", 4, roll=1.2, **keys)
    found = find(counts, scan.replace(**keys), roll="auto")
    assert (found.axis_column, found.roll) == pytest.approx((scan.axis_column, 1.2), abs=0.05)


@pytest.mark.parametrize(
    ("real", "words"),
    [((0, 0), "without the shifts"), ((-1, 1), "columns negated"), ((1, -1), "rows negated")],
)
def test_shifts_that_the_views_contradict_are_refused(real, words):
    shifts = np.c_[5 * TIME, 3 * TIME]
    scan, counts = scan_of("whole", 0, shifts=shifts * real)
    with pytest.raises(ValueError, match=words):
        find(counts, scan.replace(shifts=shifts))

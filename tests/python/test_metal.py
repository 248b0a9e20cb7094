"""metal="auto" takes the streaks of steel pins out of a tube's scan, and keeps the pins."""

import functools

import numpy as np
import pytest
from tube import inside, line_integrals, part, rays

import tomolith as tl

BODY = part("water", (66, 55))
OBJECTS = {
    "plain": [BODY],
    "holes": [BODY, part(None, (15, 20), (27, 5), "water"), part(None, (8, 8), (-30, -20), "water")],
    "bones": [BODY, part("bone", (10, 10), (25, 5), "water"), part("bone", (8, 12), (-30, -10), "water")],
    "skull": [part("bone", (60, 70)), part("water", (55, 65), within="bone")],
    "wider than the detector": [part("water", (100, 85))],
    "bone in foam": [part("water", (70, 62), density=0.25), part("bone", (42, 36), density=0.9)],
    "aluminium": [part("aluminium", (42, 36))],
}
BETWEEN = part("water", (10, 14))


def pins(within="water", height=1e6):
    return [
        part("steel", (3, 3, height), (-18, 25), within),
        part("steel", (4, 4, height), (16, -22), within),
    ]


def streaks_left(scan, beam, parts, metal, photons=None, pixel=1.0, **options):
    """Of the error between the pins, against the same object without them. The pins must keep their value."""
    data = line_integrals(parts + metal, beam, 4, photons)
    truth = tl.reconstruct(line_integrals(parts, beam, 4), scan, **options)
    plain, cured = tl.reconstruct(data, scan, **options), tl.reconstruct(data, scan, metal="auto", **options)
    core, between = (inside(truth.shape, one, 1.5, pixel) for one in (metal[1], BETWEEN))
    assert cured[core].mean() == pytest.approx(tl.reconstruct(data, scan)[core].mean(), rel=0.01)
    return np.linalg.norm((cured - truth)[between]) / np.linalg.norm((plain - truth)[between])


@pytest.mark.parametrize("photons", [None, 1e6])
@pytest.mark.parametrize("name", OBJECTS)
def test_streaks_fall_to_a_quarter(device, name, photons):
    degrees = np.arange(360) / 2
    scan, beam = tl.Scan.parallel(degrees=degrees, columns=160), rays(degrees, 160)
    metal = pins("aluminium" if name == "aluminium" else "water")
    assert streaks_left(scan, beam, OBJECTS[name], metal, photons, device=device) < 0.25


@pytest.mark.parametrize("method", ["cgls", "sirt", "tv"])
def test_solvers_lose_them_too(device, method):
    degrees = np.arange(120) * 1.5
    scan, beam = tl.Scan.parallel(degrees=degrees, columns=96, pixel=1.5), rays(degrees, 96, pixel=1.5)
    options = {"method": method, "iterations": 30, "device": device} | (
        {"strength": 0.01} if method == "tv" else {}
    )
    assert streaks_left(scan, beam, OBJECTS["bones"], pins(), pixel=1.5, **options) < 0.25


def cone(columns=96, rows=20, pixel=1.5, turn=360, axis=None, views=150):
    degrees = np.arange(views) * turn / views
    geometry = {"source_to_axis": 300, "source_to_detector": 600, "pixel": 2 * pixel, "axis_column": axis}
    scan = tl.Scan.cone(degrees=degrees, columns=columns, rows=rows, **geometry)
    return scan, rays(degrees, columns, rows, pixel, 300, axis)


@pytest.mark.parametrize(
    ("geometry", "height"),
    [
        ({}, 1e6),
        ({}, 9),
        ({"turn": 220}, 1e6),
        ({"columns": 64, "axis": 15.5}, 1e6),
        ({"columns": 601, "rows": 1, "pixel": 0.25}, 1e6),
    ],
)
def test_cones_lose_them_too(device, geometry, height):
    pixel = geometry.get("pixel", 1.5)
    assert streaks_left(*cone(**geometry), [BODY], pins(height=height), pixel=pixel, device=device) < 0.25


@functools.cache
def counts():
    scan, beam = cone(rows=40, views=90)
    data = line_integrals([part("water", (62, 55, 70)), *pins(height=14)], beam, 0.5, 1e5)
    return scan, (60000 * np.exp(-data)).astype(np.uint16)


BOTH = {"metal": "auto", "hardening": "auto", "air": 60000}


def assert_same(volume, expected):
    assert np.abs(volume - expected).max() < 1e-5 * expected.max()


@pytest.mark.parametrize(
    "more", [{}, {"rings": True, "zingers": 3}, {"paganin": 1e4, "energy": 0.05}, {"rotate": (20, 0, 30)}]
)
@pytest.mark.filterwarnings("ignore:the voxels")
def test_parts_slabs_and_numbers_give_the_same(device, tmp_path, more):
    (scan, data), report, steps = counts(), {}, BOTH | more | {"device": device}
    whole = tl.reconstruct(data, scan, report=report, **steps)
    assert None not in (report["metal"], report["hardening"])
    typed = steps | {key: report[key] for key in ("metal", "hardening")}
    np.testing.assert_array_equal(tl.reconstruct(data, scan, **typed), whole)
    for first in (2, 19):
        assert_same(tl.reconstruct(data, scan, slices=(first, first + 3), **steps), whole[first : first + 3])
    np.save(tmp_path / "p.npy", data)
    done = tl.reconstruct_to_file(tmp_path / "p.npy", tmp_path / "v.npy", scan=scan, memory=3 << 20, **steps)
    assert done["slabs"] > 1 or (device == "cuda" and "rings" not in more)  # a GPU has its own budget
    assert_same(np.load(tmp_path / "v.npy"), whole)


def test_a_stopped_job_resumes(tmp_path):
    def stop(done):
        if done > 0.8:
            raise KeyboardInterrupt

    scan, data = counts()
    np.save(tmp_path / "p.npy", data)
    job = functools.partial(
        tl.reconstruct_to_file,
        tmp_path / "p.npy",
        tmp_path / "v.npy",
        scan=scan,
        device="cpu",
        memory=3 << 20,
        **BOTH,
    )
    with pytest.raises(KeyboardInterrupt):
        job(progress=stop)
    with pytest.raises(ValueError, match="options have changed"):
        job(resume=True, metal=0.2)
    assert job(resume=True)["resumed_slices"] > 0
    assert_same(np.load(tmp_path / "v.npy"), tl.reconstruct(data, scan, device="cpu", **BOTH))


def test_a_detector_on_its_side_gives_the_same(device):
    scan, data = counts()
    vectors = scan.vectors[:, [0, 1, 2, 3, 4, 5, 9, 10, 11, 6, 7, 8]]
    turned = tl.Scan.from_vectors(vectors, beam="cone", columns=40, rows=96)
    report = {}
    upright = tl.reconstruct(data, scan, report=report, device=device, **BOTH)
    assert_same(
        tl.reconstruct(data.transpose(0, 2, 1), turned, report["grid"], device=device, **BOTH), upright
    )


def test_a_threshold_above_everything_changes_nothing():
    (scan, data), report = counts(), {}
    left = tl.reconstruct(data, scan, air=60000, metal=50, report=report)
    np.testing.assert_array_equal(left, tl.reconstruct(data, scan, air=60000))
    assert report["metal"] is None


def test_arrays_that_need_more_memory_are_refused():
    scan, data = counts()
    with pytest.raises(MemoryError, match="metal: it needs"):
        tl.reconstruct(data, scan, memory=2 << 20, device="cpu", **BOTH)


def test_a_real_pin_is_told_from_its_holder(data):
    """The holder reads 0.013 and the pin 0.1. A slice through the holder alone has no trace."""
    report = {}
    plain, cured = (
        tl.reconstruct(data / "wire/scan.toml"),
        tl.reconstruct(data / "wire/scan.toml", metal="auto", report=report),
    )
    assert 0.02 < report["metal"] < 0.07
    np.testing.assert_allclose(cured[110], plain[110], atol=1e-6)
    air = np.s_[88, 20:40, 50:110]
    assert cured[air].std() < 0.7 * plain[air].std()

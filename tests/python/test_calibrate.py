"""Calibration, on closed-form projections through geometries that are known."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

SPEC = importlib.util.spec_from_file_location(
    "calibration", Path(__file__).parents[2] / "bench/calibration.py"
)
cases = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(cases)

PHOTONS, TURN = 2e4, np.arange(60) * 6.0


def cone(degrees=TURN, rows=24, **keys):
    keys = {"columns": 48, "pixel": 2, **keys}
    return tl.Scan.cone(degrees=degrees, source_to_axis=120, source_to_detector=240, rows=rows, **keys)


def counts(scan, radius=18, flatten=1):
    parts = cases.inclusions(np.random.default_rng(5))
    parts = [
        (value, radii * (1, 1, flatten), centre * (1, 1, flatten), turn)
        for value, radii, centre, turn in parts
    ]
    return tl.expose(cases.phantom(parts, radius).project(scan), PHOTONS)


def calibrate(data, scan, **keywords):
    report = {}
    return tl.calibrate(data, scan, air=PHOTONS, report=report, **keywords), report["calibration"].findings


def verdicts(findings, verdict):
    return {name for name, finding in findings.items() if finding.verdict == verdict}


def misses(found, true):
    """The RMS pixels, across and along, by which the origin lands wrongly."""
    landed = found.project_points(cases.motion(found, true)) - true.project_points(np.zeros(3))
    return np.sqrt((landed**2).mean(0))


@pytest.mark.parametrize("seed", [3, 10])
def test_everything_is_wrong_at_once(seed, device):
    result = cases.trial(seed, device=device)
    assert result["stated"] > 2 * result["true"]
    assert result["found"] <= 1.1 * result["true"]
    _, true, kept = result["scans"]
    assert kept == true


@pytest.mark.parametrize("degrees", [TURN, np.linspace(-60, 60, 41)], ids=["full turn", "tilt series"])
def test_random_shifts_come_back(degrees, device):
    stated = tl.Scan.parallel(degrees=degrees, columns=56, rows=48)
    true = stated.replace(shifts=np.random.default_rng(1).normal(0, 3, (len(degrees), 2)))
    found, findings = calibrate(counts(true, 16), stated, find=("axis", "views"), device=device)
    assert misses(found, true).max() < 0.15
    assert findings["views"].value == pytest.approx(3 * np.sqrt(2), rel=0.2)
    assert verdicts(findings, "unasked") == set(findings) - {"axis", "views"}


def test_the_views_of_a_tilt_series_turn():
    stated = tl.Scan.parallel(degrees=np.linspace(-60, 60, 31) % 360, columns=48, rows=48)
    shifts = np.random.default_rng(2).normal(0, (1, 1, 2), (31, 3))
    found, _ = calibrate(counts(stated.replace(shifts=shifts)), stated, find="views")
    assert np.std(found.shifts[:, 2] - shifts[:, 2]) < 0.4


def test_a_drift_is_smooth():
    stated = cone(rows=1)
    true = stated.replace(shifts=np.outer(3 * np.exp(-np.arange(60) / 15), (1, 0)))
    found, findings = calibrate(counts(true), stated)
    assert misses(found, true)[0] < 0.1
    assert findings["drift"].verdict == "corrected"
    assert findings["views"].verdict == "confirmed"
    assert np.abs(np.diff(found.shifts[:, 0], 3)).max() < 0.02


@pytest.mark.parametrize(
    ("stated", "changes", "radius", "flatten"),
    [
        (cone(axis_tilt=35, rows=40), {"axis_column": 26.0, "roll": 1.5, "axis_tilt": 37.0}, 24, 0.3),
        (cone(axis_column=10), {"axis_column": 12.0, "roll": -1.5}, 28, 1),
        (cone(), {"axis_column": 21.0, "roll": 1.5}, 40, 1),
        (cone(curved=True), {"axis_column": 21.0, "roll": 1.5}, 18, 1),
        (cone(np.arange(60) * 3.5, rows=1), {"axis_column": 25.0}, 18, 1),
        (cone(rows=1), {"axis_column": 9.0}, 28, 1),
        (cone(rows=1), {"slant": 12.0}, 20, 1),
    ],
    ids=["laminography", "offset", "interior", "curved", "short scan", "far axis", "slant"],
)
def test_values_lie_within_their_errors(stated, changes, radius, flatten):
    found, findings = calibrate(counts(stated.replace(**changes), radius, flatten), stated)
    names = {"axis_column": "axis", "axis_tilt": "tilt"}
    assert verdicts(findings, "corrected") == {names.get(key, key) for key in changes}
    for key, value in changes.items():
        finding = findings[names.get(key, key)]
        assert (finding.stated, finding.value) == (getattr(stated, key), getattr(found, key))
        assert abs(finding.value - value) < 3 * finding.error < abs(finding.stated - value)


def test_the_distance_keeps_the_magnification():
    true = cone().replace(source_to_axis=80, source_to_detector=160)
    found, _ = calibrate(counts(true), cone(), find="distance")
    assert found.source_to_detector == pytest.approx(160, rel=0.05)
    assert found.source_to_detector == pytest.approx(2 * found.source_to_axis)


def test_what_the_data_cannot_decide_is_named():
    scan = tl.Scan.parallel(degrees=TURN, columns=48, rows=2)
    found, findings = calibrate(counts(scan), scan)
    assert found == scan
    assert verdicts(findings, "undecided") == {"roll", "sense", "slant", "tilt", "distance"}


def test_a_centred_ball_shows_no_angles():
    scan = cone(rows=1)
    found, findings = calibrate(tl.expose(tl.Phantom([tl.Ellipsoid(0.03, 15)]).project(scan), PHOTONS), scan)
    assert found == scan
    assert {"sense", "range"} <= verdicts(findings, "undecided")


@pytest.mark.parametrize("photons", [None, PHOTONS], ids=["blank", "noise"])
@pytest.mark.filterwarnings("ignore:.*still disagree")
def test_an_empty_scan_stays_as_it_is(photons):
    scan, air = cone(rows=12), np.zeros((60, 12, 48), np.float32)
    found, findings = calibrate(tl.expose(air, photons) if photons else air + PHOTONS, scan)
    assert found == scan
    assert not verdicts(findings, "corrected")


def test_a_reconstruction_calibrates_first():
    stated, report = cone(rows=1), {}
    data = counts(stated.replace(axis_column=26, degrees=-TURN))
    volume = tl.reconstruct(data, stated, air=PHOTONS, calibrate=True, report=report)
    found, _ = calibrate(data, stated)
    assert report["scan"] == found
    assert report["calibration"].findings["sense"].value == -1
    np.testing.assert_array_equal(volume, tl.reconstruct(data, found, air=PHOTONS))


def test_a_crop_hides_what_lies_beside_the_beam():
    stated = cone(rows=1, columns=64)
    data = counts(stated.replace(axis_column=33))
    data[..., :6] = np.random.default_rng(0).uniform(1, PHOTONS, (60, 1, 6))
    found, _ = calibrate(data, stated, crop_columns=(6, 64), find="axis")
    assert (found.columns, found.axis_column) == (64, pytest.approx(33, abs=0.05))


def test_less_memory_takes_larger_bins():
    stated, report = tl.Scan.parallel(degrees=np.arange(240) * 1.5, columns=512), {}
    data = counts(stated.replace(axis_column=260), 200)
    found = tl.calibrate(data, stated, air=PHOTONS, find="axis", memory=3 << 20, report=report)
    assert report["calibration"].binning > 2
    assert found.axis_column == pytest.approx(260, abs=0.1)
    with pytest.raises(MemoryError, match="--memory"):
        tl.calibrate(data, stated, air=PHOTONS, memory=1 << 16)


@pytest.mark.parametrize(
    ("scan", "keywords", "words"),
    [
        (cone(feed=5), {}, "helix"),
        (tl.Scan.from_vectors(cone().vectors, beam="cone", columns=48, rows=24), {}, "vectors"),
        (cone(columns=16), {}, "24 columns"),
        (cone(np.zeros(60)), {}, "same angle"),
        (cone(), {"find": "axis,wobble"}, 'not "wobble"'),
    ],
)
def test_refusals(scan, keywords, words):
    with pytest.raises(ValueError, match=words):
        tl.calibrate(np.ones(scan.shape, np.uint16), scan, air=1, **keywords)


def test_shifts_that_are_added_to_the_tooth(data):
    with tl.Dataset(data / "tooth/scan.toml") as tooth:
        integrals, scan = tl.prepare(
            tooth.projections[:], tooth.scan, flats=tooth.flats[:], darks=tooth.darks[:]
        )
    shifts = np.round(np.random.default_rng(0).normal(0, 3, 181)).astype(int)
    shaken = np.stack(
        [view[:, np.clip(np.arange(640) - by, 0, 639)] for view, by in zip(integrals, shifts, strict=True)]
    )
    found = tl.calibrate(shaken, scan, find=("axis", "views"))
    moved = cases.motion(found, scan.replace(shifts=np.outer(shifts, (1, 0))))
    original = tl.reconstruct(integrals, scan, tl.Grid((500, 500, 1), 1.0))
    back = tl.reconstruct(shaken, found, tl.Grid((500, 500, 1), 1.0, moved))
    assert np.corrcoef(original.ravel(), back.ravel())[0, 1] > 0.99

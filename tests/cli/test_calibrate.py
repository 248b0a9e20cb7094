"""The calibrate command, and reconstruct --calibrate."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import positions, reconstruct, refused, report, run

SCAN = """beam = "cone"
source_to_axis = 100
source_to_detector = 200
[detector]
pixel = 2
[angles]
range = 360
[data]
projections = "p.npy"
flats = "flats.npy"
"""
DISCS = [(0, 0, 18, 0.02), (9, 4, 3, 0.04), (-6, 10, 2, 0.05), (-4, -11, 4, -0.015)]
SHIFTS = np.random.default_rng(0).normal(0, 1, 72)


@pytest.fixture(autouse=True)
def _a_fan_that_turns_the_other_way_and_shakes():
    angles = np.radians(np.arange(72) * -5.0)[:, None]
    across = 2 * (positions(56) - 2 - (SHIFTS - SHIFTS.mean())[:, None])
    integrals = np.zeros_like(across)
    for x, y, radius, value in DISCS:
        aside, ahead = x * np.cos(angles) + y * np.sin(angles), 100 + y * np.cos(angles) - x * np.sin(angles)
        miss = (aside * 200 - ahead * across) / np.hypot(200, across)
        integrals += 2 * value * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    beam = np.linspace(30000, 50000, 56)
    np.save("p.npy", (beam * np.exp(-integrals))[:, None].astype(np.uint16))
    np.save("flats.npy", np.array([[beam - 500], [beam + 500]], np.uint16))
    Path("scan.toml").write_text(SCAN)


def test_the_scan_file_holds_what_was_found():
    summary = run("calibrate", "scan.toml", "-o", "found.toml").stderr
    assert "reversed" in summary
    assert "roll, tilt, which these data cannot decide" in summary
    text = Path("found.toml").read_text()
    assert "range = -360.0" in text
    assert report("info", "found.toml")["scan"]["axis_column"] == pytest.approx(29.5, abs=0.05)
    assert np.std(np.array(re.findall(r"^ +\[(\S+),", text, re.MULTILINE), float) - SHIFTS) < 0.15
    volume = reconstruct("found.toml")
    np.testing.assert_array_equal(volume, reconstruct("scan.toml", "--calibrate"))
    middle = (volume.shape[-1] - 1) / 2
    assert volume[0, round(middle + 4), round(middle + 9)] == pytest.approx(0.06, rel=0.1)


def test_find_picks_and_auto_is_always_found():
    found = report(
        "calibrate", "scan.toml", "-o", "found.toml", "--find", "sense,views", "--axis-column", "auto"
    )
    verdicts = {
        name: each["verdict"] for name, each in found["calibration"].items() if isinstance(each, dict)
    }
    assert {name for name in verdicts if verdicts[name] != "unasked"} == {"axis", "sense", "views"}
    assert found["scan"]["axis_column"] == found["calibration"]["axis"]["value"]
    assert found["calibration"]["axis"]["error"] > 0


def test_the_scan_file_s_recipe_is_followed_and_kept():
    np.save("support.npy", np.ones((1, 40, 40), np.uint8))
    recipe = (
        '[reconstruct]\ncalibrate = true\nfind = "axis,sense,views"\ncrop_columns = "2:54"\n'
        'size = [40, 40, 1]\nmethod = "sirt"\niterations = 3\nsupport = "support.npy"\nhardening = [1, 0.1]\n'
    )
    Path("scan.toml").write_text(SCAN + recipe)
    Path("out").mkdir()
    whole = report("reconstruct", "scan.toml", "-o", "whole.npy")
    found = report("calibrate", "scan.toml", "-o", "out/found.toml")
    assert found["calibration"]["axis"] == whole["calibration"]["axis"]
    assert found["calibration"]["range"]["verdict"] == "unasked"
    np.testing.assert_array_equal(reconstruct("out/found.toml"), np.load("whole.npy"))
    assert "calibrate" not in Path("out/found.toml").read_text()
    run("info", "scan.toml", "-o", "out/copy.toml")
    np.testing.assert_array_equal(reconstruct("out/copy.toml"), np.load("whole.npy"))


def test_a_scan_file_asks_for_it_and_the_recipe_repeats_it():
    Path("scan.toml").write_text(SCAN + '[reconstruct]\ncalibrate = true\nfind = "axis,sense,views"\n')
    made = report("reconstruct", "scan.toml", "-o", "first.nrrd")
    assert made["options"]["find"] == "axis,sense,views"
    assert made["calibration"]["sense"]["value"] == -1
    Path("scan.toml").write_text(SCAN)
    np.testing.assert_array_equal(
        reconstruct("first.nrrd"), reconstruct("scan.toml", "--calibrate", "--find", "views,axis,sense")
    )


def test_refusals():
    refused("calibrate", "scan.toml", "-o", "scan.toml", "--force", words=["scan.toml"])
    refused("calibrate", "scan.toml", "-o", "found.npy", words=[".toml"])
    refused(
        "calibrate", "scan.toml", "-o", "found.toml", "--find", "axis,", words=["--find takes axis, roll"]
    )
    refused("reconstruct", "scan.toml", "-o", "v.npy", "--find", "axis", words=["--find needs --calibrate"])
    Path("scan.toml").write_text("feed = 3\n" + SCAN)
    refused("calibrate", "scan.toml", "-o", "found.toml", words=["scan.toml", "helix"])

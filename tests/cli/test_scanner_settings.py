"""Scanners' settings beyond the plain circle: a moved stage, a moved camera, and what is not applied."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
import tomllib
from scanners import COLUMNS, STEP, VIEWS, nikon, skyscan, waygate
from support import reconstruct, refused, report, run
from test_scanners import check, edit


@pytest.mark.parametrize(("stage_x", "detector_x"), [(-6.0, 0.0), (5.0, 0.0), (0.0, 12.0), (6.0, 15.0)])
def test_waygates_stage_and_detector_move_apart(stage_x, detector_x):
    summary = check(waygate(stage_x, detector_x))
    assert ("axis_column" in summary["scan"]) == (stage_x == 0)
    assert summary["unapplied"] == []


def test_a_calibration_that_the_motors_contradict_is_searched_for():
    path = waygate(-6.0)
    edit(path, "CalibValue=-13.5", "CalibValue=-1.5")
    found = report("info", path)
    assert found["auto_axis_column"]
    assert ["CalibValue" in line for line in found["unapplied"]] == [True]
    assert abs(check(path)["scan"]["slant"]) == pytest.approx(np.degrees(np.arctan(6 / 60)))


def test_a_real_stage_to_one_side(data):
    """The source's distance from the axis and the axis's column, from the vectors of view 0."""
    run("info", data / "vendor/waygate_offset.pca", "-o", "scan.toml")
    source, centre, across, _ = np.reshape(tomllib.loads(Path("scan.toml").read_text())["vectors"][0], (4, 3))
    assert np.linalg.norm(source) == pytest.approx(np.hypot(37.2555, 2.917375))
    column = np.linalg.solve(np.c_[across, source][:2], (source - centre)[:2])[0]
    assert column == pytest.approx(-301.785)
    assert (centre - source) @ across / (across @ across) == pytest.approx(-14.4, abs=0.1)


def test_two_camera_positions_are_one_wide_detector():
    path = skyscan()
    wide = "Columns= 40\nNumber Of Horizontal Offset Positions=2\nHorizontal Overlap (pixel)=8"
    edit(path, f"Columns= {COLUMNS}", wide)
    check(path)
    for image in path.parent.glob("*0000*.tif"):
        tifffile.imwrite(image, tifffile.imread(image)[:, :40])
    refused("info", path, words=["Offset Positions is 2", "72 columns", "have 40"])
    edit(path, "Horizontal Overlap", "Other")
    refused("info", path, words=["Horizontal Overlap"])


def test_a_real_wide_scan_has_the_cone_that_nrecon_logged(data):
    scan = report("info", data / "vendor/skyscan_wide.log")["scan"]
    half = scan["columns"] * scan["pixel"][0] / 2 / scan["source_to_detector"]
    assert 2 * np.degrees(np.arctan(half)) == pytest.approx(14.354799, rel=1e-5)


@pytest.mark.parametrize(
    ("scanner", "harmless", "telling"),
    [
        (nikon, "CoefX2=-0.0\nCoefX1=1,0\nVoxelSizeX=0.5", ["Scale=1.32", "VoxelSizeX=1"]),
        (skyscan, "[Reconstruction]\nSmoothing=0\nHU Calibration=off", ["Smoothing=2", "HU Calibration=ON"]),
        (waygate, "[AutoScO]\nActive=0", ["Active=1"]),
    ],
)
def test_info_lists_what_is_not_applied(scanner, harmless, telling):
    path = scanner()
    path.write_text(f"{path.read_text()}{harmless}\n")
    assert report("info", path)["unapplied"] == []
    path.write_text(path.read_text() + "\n".join(telling))
    lines = report("info", path)["unapplied"]
    assert [line.split(":")[0] for line in lines] == [line.replace("=", " = ") for line in telling]
    assert re.search(f"Not applied +{lines[0]}", run("info", path).stdout)


def test_nikons_polynomial_is_applied_unless_another_is_given():
    path = nikon()
    plain, other = reconstruct(path), reconstruct(path, "--hardening", "1,2")
    expected = reconstruct(path, "--hardening", "1,0.5,0,0.25")
    run("reconstruct", path, "-o", "earlier.nrrd")
    path.write_text(f"{path.read_text()}CoefX4=0.125\nCoefX3=0\nCoefX2=0.25\nCoefX1=0.5\nCoefX0=0\n")
    assert report("reconstruct", path, "-o", "later.nrrd")["corrections"] == {"hardening": [1, 0.5, 0, 0.25]}
    assert report("info", path, "-o", "saved.toml")["unapplied"] == []
    for arguments, volume in [
        ([path], expected),
        (["later.nrrd"], expected),
        (["saved.toml"], expected),
        (["earlier.nrrd"], plain),
        ([path, "--hardening", "none"], plain),
        ([path, "--hardening", "1,2"], other),
    ]:
        np.testing.assert_allclose(reconstruct(*arguments), volume, atol=1e-6)


@pytest.mark.parametrize("name", ["Part 7.ang", "Part 7.xtekct"])
def test_a_scanners_own_files_are_guarded(name):
    path = nikon()
    path.with_name("Part 7.ang").write_text("".join(f"{i + 1}: {STEP * i}\n" for i in range(VIEWS)))
    Path("v.npy").hardlink_to(path.with_name(name))
    refused("reconstruct", path.parent, "-o", "v.npy", "--force", words=["is an input"])

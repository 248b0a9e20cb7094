"""TESCAN's and FleX-ray's folders."""

import shutil
from pathlib import Path

import pytest
from scanners import COLUMNS, check_with_its_scan_file, tescan
from support import refused, report


def test_a_folder_gives_the_phantom():
    summary = check_with_its_scan_file(tescan().parent)
    assert summary["scan"]["axis_column"] == pytest.approx((COLUMNS - 1) / 2 - 1.5, abs=0.1)


def test_the_real_file_gives_its_own_pixel_size_and_turn(data):
    Path("scan").mkdir()
    shutil.copy(data / "vendor/tescan_scan_settings.txt", "scan/scan settings.txt")
    found = report("info", "scan")
    scan = found["scan"]
    assert (scan["views"], scan["rows"], scan["columns"], scan["central_row"]) == (3601, 1, 1944, 0)
    assert scan["pixel"] == pytest.approx([0.0748] * 2, rel=1e-6)
    assert found["grid"]["voxel"][0] == pytest.approx(0.031668815)
    assert scan["degrees"] == pytest.approx([0, 360])
    assert found["auto_axis_column"]
    assert "VC = -3.67767" in found["unapplied"][0]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("SOD : ", "SOD : -", ["SOD", "positive"]),
        ("SDD", "SD", ["SDD", "a number"]),
        ("32,8,", "32,", ["ROI"]),
        ("Binning value : 2", "Binning value : 1", ["56 rows", "112"]),
        ("projections: 121", "projections: 241", ["121 views", "241"]),
        ("smooth", "helical", ["helix"]),
    ],
)
def test_what_is_wrong_is_named(old, new, words):
    path = tescan()
    path.write_text(path.read_text().replace(old, new))
    refused("info", "tescan", words=["scan settings.txt", *words])

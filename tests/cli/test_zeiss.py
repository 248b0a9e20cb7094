"""Zeiss's .txrm and .txm."""

import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import seeds
import tomllib
from numpy.testing import assert_allclose, assert_array_equal
from scanners import (
    AIR,
    COLUMNS,
    PIXEL,
    ROWS,
    STEP,
    TO_AXIS,
    TO_DETECTOR,
    VIEWS,
    VOXEL,
    check,
    check_with_its_scan_file,
    photograph,
)
from support import converted, refused, report, run

olefile = pytest.importorskip("olefile")


def described(*arguments):
    run("info", *arguments, "-o", "described.toml", "--force")
    return tomllib.loads(Path("described.toml").read_text())


def test_the_real_file_is_read_as_xrmreader_reads_it(data, monkeypatch):
    for name in ("dxchange", "dxchange.writer"):  # which it imports, but does not read with
        monkeypatch.setitem(sys.modules, name, Mock())
    xrmreader = pytest.importorskip("xrmreader")
    monkeypatch.setattr(np, "fromstring", np.frombuffer)  # which it calls, though NumPy has dropped that use
    path = str(data / "zeiss/chip.txrm")
    theirs, ours = xrmreader.read_metadata(path), described(path)
    assert_array_equal(converted(path), xrmreader.read_txrm(path))
    assert_allclose(np.radians(ours["angles"]["list"]), -theirs["thetas"], rtol=1e-14)
    assert_array_equal(ours["detector"]["shifts"], -np.stack([theirs["x-shifts"], theirs["y-shifts"]], 1))
    assert ours["detector"]["pixel"] == pytest.approx(theirs["pixel_size"] / 1000)
    assert ours["beam"] == "parallel"


def txrm(references=1, **changes):
    """The sample is dithered by up to three pixels, and the detector's gain is uneven."""
    random = np.random.default_rng(2)
    turns, shifts = -180 + STEP * np.arange(VIEWS), random.uniform(-3, 3, (VIEWS, 2))
    gain = random.uniform(0.6, 1, (ROWS, COLUMNS))
    # A detector that stands to the right and up leaves an image that must move to the right and up.
    views = [
        photograph([turn], detector=PIXEL * at)[0]
        for turn, at in zip(turns, np.add(shifts, (1, 0)), strict=True)
    ]
    images = [np.round(gain * view[::-1]).astype("<u2").tobytes() for view in views]
    distances = {"StoRADistance": [-TO_AXIS] * VIEWS, "DtoRADistance": [TO_DETECTOR - TO_AXIS] * VIEWS}
    info = {"Angles": turns, "PixelSize": [VOXEL * 1000], "XrayGeometry": 1, **distances} | changes
    streams = seeds.zeiss_streams(images, ROWS, COLUMNS, **info)
    streams |= {
        f"Alignment/{axis}-Shifts": shifts[:, i].astype("<f4").tobytes() for i, axis in enumerate("XY")
    }
    streams["ReconSettings/CenterShift"] = np.float32(1).tobytes()
    flats = {"ReferenceData/Image": 1}
    if references > 1:
        flats = {"MultiReferenceData/Image1": 0.8, "MultiReferenceData/Image2": 1.2}
    for name, level in flats.items():
        streams[name] = (AIR * level * gain).astype("<f4").tobytes()
        streams[name.split("/")[0] + "/DataType"] = np.uint32(10).tobytes()
    Path("a.txrm").write_bytes(seeds.ole(streams, 4096))
    return "a.txrm"


@pytest.mark.parametrize("references", [1, 2])
def test_a_dithered_scan_gives_the_phantom(references):
    summary = check_with_its_scan_file(txrm(references))
    assert summary["scan"]["axis_column"] == pytest.approx((COLUMNS - 1) / 2 - 1, abs=0.1)
    assert report("info", "a.txrm")["unapplied"][0].startswith("ReconSettings/CenterShift = 1:")


def test_a_scan_file_changes_only_its_keys_unless_it_states_the_beam():
    Path("part.toml").write_text(f"[detector]\naxis_column = {(COLUMNS - 1) / 2 - 1}\n")
    check(txrm(), "--scan", "part.toml", "--memory", "2M", "--device", "cpu")
    Path("part.toml").write_text(
        'source_to_axis = 50\n[angles]\nrange = 200\n[data]\nprojections = "a.txrm"\n'
    )
    part = described("part.toml")
    assert (part["source_to_axis"], part["source_to_detector"], part["angles"]["range"]) == (50, 150, 200)
    Path("whole.toml").write_text('beam = "parallel"\n')
    whole = described("a.txrm", "--scan", "whole.toml")
    assert (whole["detector"]["pixel"], "shifts" in whole["detector"]) == (1, False)


def test_frames_choose_among_the_angles_and_the_shifts():
    whole = described(txrm())
    Path("part.toml").write_text("[data]\nframes = [2, 100]\n")
    part = described("a.txrm", "--scan", "part.toml")
    assert (part["angles"]["start"], part["angles"]["count"]) == (180 - 2 * STEP, 98)
    assert part["detector"]["shifts"] == whole["detector"]["shifts"][2:100]


def test_a_scan_that_was_stopped_has_the_views_that_were_taken():
    found = report("info", txrm(ImagesTaken=101))
    assert found["scan"]["views"] == 101
    assert "the scan was stopped after 101 of its 120 views" in found["assumptions"]


@pytest.mark.parametrize(
    ("sector", "shape", "dtype", "code"),
    [(512, (3, 5, 7), "u1", 3), (4096, (103, 40, 30), "<f4", 10), (512, (4, 1500, 1300), "<u2", 5)],
)
def test_a_volume_in_scattered_sectors(sector, shape, dtype, code):
    """The first lies among the small streams, and the last has more tables than the header can list."""
    volume = np.random.default_rng(3).integers(0, 255, shape).astype(dtype)
    streams = seeds.zeiss_streams([part.tobytes() for part in volume], *shape[1:], code, PixelSize=[2.5])
    Path("a.txm").write_bytes(seeds.ole(streams, sector, scatter=True))
    with olefile.OleFileIO("a.txm") as file:
        assert file.openstream("ImageData1/Image3").read() == volume[2].tobytes()
    assert_array_equal(converted("a.txm"), volume)
    assert report("info", "a.txm")["grid"]["voxel"] == [0.0025] * 3


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (seeds.txrm()[:-700], ["cut short"]),
        (bytes(600), ["not an OLE"]),
        (seeds.txrm(DataType=7), ["DataType is 7"]),
        (seeds.txrm(ImageWidth=5), ["ImageData1/Image1 has 24 bytes"]),
        (seeds.txrm(Angles=[0]), ["Angles holds 1"]),
        (seeds.txrm(Angles=[0, np.nan]), ["Angles is not finite"]),
        (seeds.txrm(PixelSize=[0]), ["PixelSize"]),
        (seeds.txrm(StoRADistance=[-10, -11]), ["StoRADistance", "one distance"]),
        (seeds.txrm(AcquisitionMode=2), ["no geometry"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_what_is_wrong_is_named(contents, words):
    Path("a.txrm").write_bytes(contents)
    refused("reconstruct", "a.txrm", "-o", "v.npy", words=["a.txrm", *words])

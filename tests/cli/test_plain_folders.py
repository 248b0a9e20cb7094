"""A folder of images with flags in place of a scan file, and with frames missing."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from support import ball_projections, reconstruct, refused, report, run, write_scan

FLAT, DARK, VIEWS = 41000, 900, 48
LINES = ball_projections(VIEWS, rows=4, columns=40, radius=12)
COUNTS = np.round(DARK + (FLAT - DARK) * np.exp(-LINES)).astype(np.uint16)
DEGREES = np.arange(VIEWS) * 180 / VIEWS
LEVELS = ["--flats", FLAT, "--darks", DARK]
NIKON = """[XTekCT]\nName=p\nSrcToObject=300\nSrcToDetector=330\nDetectorPixelsX=40\nDetectorPixelsY=4
DetectorPixelSizeX=1\nDetectorPixelSizeY=1\nObjectOffsetX=0.01\nProjections=48\nAngularStep=7.5\n"""


def save_series(name="p_{:04}", first=0, without=()):
    Path("in").mkdir()
    for view, frame in enumerate(COUNTS):
        if view not in without:
            tifffile.imwrite(f"in/{name.format(first + view, DEGREES[view])}.tif", frame)


def without_views(dropped):
    """From an array and a list that were cut here."""
    np.save("kept.npy", np.delete(COUNTS, dropped, 0))
    angles = f"list = {np.delete(DEGREES, dropped).tolist()}"
    return reconstruct("kept.npy", "--scan", write_scan("kept.toml", angles=angles), *LEVELS)


def test_flats_and_darks_as_numbers_or_files():
    save_series()
    volume = reconstruct("in", "--pixel", 0.5, *LEVELS)
    assert volume[2, 14:20, 21:27].mean() == pytest.approx(0.04, rel=0.01)
    Path("7").mkdir()
    tifffile.imwrite("7/any name.tif", np.full((4, 40), FLAT, np.uint16))
    np.save("dark.npy", np.full((4, 40), DARK))
    assert_array_equal(reconstruct("in", "--pixel", 0.5, "--flats", 7, "--darks", "d*.npy"), volume)
    run("info", "in", "--pixel", 0.5, *LEVELS, "-o", "saved.toml")
    assert_array_equal(reconstruct("saved.toml"), volume)


def test_flats_and_darks_among_the_projections_are_told_apart():
    save_series("s_{:03}_proj")
    for k in range(3):
        tifffile.imwrite(f"in/s_{k:03}_dark.tif", np.full((4, 40), DARK, np.uint16))
    tifffile.imwrite("in/white.tif", np.full((4, 40), FLAT, np.uint16))
    job = ["in", "--range", 180, "--darks", "./in/*_dark.tif"]
    refused("reconstruct", *job, "-o", "v.npy", words=["white.tif", "s_####_proj.tif"])
    assert_array_equal(reconstruct(*job, "--flats", "in/white.tif"), without_views([]))


def test_flags_give_what_the_scan_file_does():
    save_series()
    Path("cone.toml").write_text(
        'beam = "cone"\nsource_to_axis = 210\nsource_to_detector = 330\n[angles]\nrange = -220\n'
        "[detector]\npixel = [0.4, 0.6]\ncentral_row = 1.25\n"
        f"[data]\nflip_rows = true\nflip_columns = true\nflats = {FLAT}\ndarks = {DARK}\n"
    )
    flags = "--source-to-axis 210 --source-to-detector 330 --range -220 --pixel 0.4,0.6 --central-row 1.25"
    flags = [*flags.split(), "--flip-rows", "--flip-columns", *LEVELS]
    expected = reconstruct("in", "--scan", "cone.toml")
    assert_array_equal(reconstruct("in", *flags), expected)
    assert_array_equal(reconstruct("in", "--scan", write_scan(top='beam = "cone"'), *flags), expected)
    assert report("centre", "in", "--range", 180, *LEVELS)["found"]["axis_column"] == pytest.approx(
        19.5, abs=0.2
    )


@pytest.mark.parametrize(
    ("flags", "scan", "words"),
    [
        ("--flats 9", None, ["no geometry", "--pixel"]),
        ("--source-to-axis 50", None, ["source_to_detector"]),
        ("--range 0", None, ["range", "other than 0"]),
        ("--pixel 1,2,3", None, ["--pixel"]),
        ("--pixel 1 --flats -4", None, ["flats", "positive"]),
        ("--pixel 1 --darks none.tif", None, ["none.tif"]),
        ("--source-to-axis 5 --source-to-detector 9", {}, ['beam = "cone"']),
        ("--range 90", {"angles": "list = [0, 1]"}, ["range", "list"]),
        ("--flats 9", {"rest": '[data]\nvalues = "line_integrals"'}, ["take no flats"]),
    ],
)
def test_flags_that_cannot_hold(flags, scan, words):
    save_series()
    scan_file = [] if scan is None else ["--scan", write_scan(**scan)]
    refused("reconstruct", "in", *flags.split(), *scan_file, "-o", "v.npy", words=words)


@pytest.mark.parametrize("name", ["p_{:04}", "a{1:.2f}", "{1:g}_n{0}"])
def test_missing_frames_go_with_their_angles(name):
    dropped = [7, 20, 21, 22]
    save_series(name, without=dropped)
    job = ["in", "--range", 180, *LEVELS]
    refused("reconstruct", *job, "-o", "v.npy", words=["lacks 4", "--allow-missing"])
    expected = without_views(dropped)
    assert_array_equal(reconstruct(*job, "--allow-missing"), expected)
    assert "4 of the 48" in " ".join(
        report("info", *job, "--allow-missing", "-o", "saved.toml")["assumptions"]
    )
    assert_array_equal(reconstruct("saved.toml"), expected)
    run("convert", "in", "--allow-missing", "-o", "all.npy")
    assert_array_equal(np.load("all.npy"), np.delete(COUNTS, dropped, 0))


@pytest.mark.parametrize(
    ("first", "dropped", "angles"),
    [
        (0, [5], f"list = {DEGREES.tolist()}"),
        (0, [5], f"list = {np.delete(DEGREES, 5).tolist()}"),
        (0, [5, 46, 47], "count = 48"),
        (1, [0, 1, 9], 'file = "angles.npy"'),
    ],
    ids=["every angle", "the angles that are left", "the last", "the first"],
)
def test_missing_frames_with_stated_angles(first, dropped, angles):
    save_series(first=first, without=dropped)
    np.save("angles.npy", DEGREES)
    scan = write_scan(angles=angles, rest="[data]\nallow_missing = true")
    assert_array_equal(reconstruct("in", "--scan", scan, *LEVELS), without_views(dropped))


def test_frames_count_the_missing_ones():
    save_series(without=[2, 30])
    scan = write_scan(angles="start = 15\nrange = 150", rest="[data]\nframes = [4, 44]")
    expected = without_views([0, 1, 2, 3, 30, 44, 45, 46, 47])
    assert_array_equal(reconstruct("in", "--scan", scan, "--allow-missing", *LEVELS), expected)


@pytest.mark.parametrize(
    ("dropped", "count", "words"), [([9], 47, ["48 views with the missing"]), ([47], 48, ["which end"])]
)
def test_angles_that_cannot_be_matched(dropped, count, words):
    save_series(first=1, without=dropped)
    refused("info", "in", "--scan", write_scan(angles=f"count = {count}"), "--allow-missing", words=words)


def test_uneven_numbers_need_their_angles():
    Path("in").mkdir()
    for view, frame in enumerate(COUNTS):
        tifffile.imwrite(f"in/t_{1000 * view + view**2}.tif", frame)
    job = ["in/t_####.tif", "--allow-missing", *LEVELS]
    refused("info", *job, "--range", 180, words=["do not show which", "count"])
    assert_array_equal(reconstruct(*job, "--scan", write_scan(angles="count = 48")), without_views([]))


def test_files_of_several_frames():
    Path("in").mkdir()
    for part in (0, 1, 3, 4):
        np.save(f"in/part_{part}.npy", COUNTS[10 * part : 10 * part + 10])
    volume = reconstruct("in/*.npy", "--range", 180, "--allow-missing", *LEVELS)
    assert_array_equal(volume, without_views(range(20, 30)))


@pytest.mark.parametrize(("dropped", "closes"), [([11], True), ([11], False), ([3, 46, 47], False)])
def test_a_scanners_folder_with_frames_missing(dropped, closes):
    save_series(first=1, without=dropped)
    if closes:
        tifffile.imwrite("in/p_0049.tif", COUNTS[0])
    Path("in/p.xtekct").write_text(NIKON)
    refused("info", "in", words=["is missing"])
    run("info", "in", "--allow-missing", "-o", "saved.toml")
    listed = Path("saved.toml").read_text().partition("list = [")[2].partition("]")[0]
    assert_allclose(
        np.abs(np.array(listed.split(",")[:-1], float)), 2 * np.delete(DEGREES, dropped), atol=0.01
    )
    assert report("info", "saved.toml")["projections"]["shape"][0] == VIEWS - len(dropped)


def test_frames_that_an_hdf5_file_never_got():
    with h5py.File("scan.h5", "w") as file:
        data = file.create_dataset("exchange/data", COUNTS.shape, "u2", chunks=(1, 4, 40))
        data[:17], data[19:] = COUNTS[:17], COUNTS[19:]
        file["exchange/theta"] = DEGREES
    volume = reconstruct("scan.h5", "--axis-column", 19.5, "--allow-missing", *LEVELS)
    assert_array_equal(volume, without_views([17, 18]))

"""From a scanner's folder to the phantom that was in it."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scanners import (
    COLUMNS,
    PIXEL,
    ROWS,
    STEP,
    TO_AXIS,
    TO_DETECTOR,
    VIEWS,
    check,
    nikon,
    skyscan,
    waygate,
)
from support import reconstruct, refused, report, run

MIDDLE = (COLUMNS - 1) / 2


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("scanner", [nikon, skyscan, waygate])
def test_a_folder_gives_the_phantom_and_so_does_its_scan_file(scanner):
    path = scanner()
    assert check(path.parent)["air"] == 50000
    Path("elsewhere").mkdir()
    for copy in ("scan.toml", "elsewhere/scan.toml", path.parent / "scan.toml"):
        run("info", path, "-o", copy)
        assert np.array_equal(reconstruct(copy), np.load("v.npy"))
    shutil.move(path.parent, "moved")
    assert np.array_equal(reconstruct("moved/scan.toml"), np.load("v.npy"))


def test_nikon_places_its_axis_in_two_ways():
    slope, offset = np.tan(np.radians(1.5)), 0.3 * TO_DETECTOR / TO_AXIS
    top, bottom = (offset - slope * height for height in (ROWS * PIXEL / 2, -ROWS * PIXEL / 2))
    path = nikon([f"CentreOfRotationTop={top}\nCentreOfRotationBottom={bottom}"], stage_x=-0.3, lean=1.5)
    older = check(path)["scan"]
    path.write_text(re.sub("CentreOf.*\n", "", path.read_text()) + "ObjectOffsetX=0.3\nObjectRoll=1.5\n")
    newer = report("info", path)["scan"]
    assert (older["axis_column"], older["roll"]) == pytest.approx((newer["axis_column"], newer["roll"]))


def test_nikon_with_a_tilted_stage_and_a_shifted_detector():
    check(nikon(["ObjectOffsetX=-0.4", "ObjectTilt=3"], stage_x=0.4, nod=3, detector=(2.0, -3.0)))


def test_a_stage_far_to_one_side_needs_vectors_unless_the_axis_is_replaced():
    path = nikon(["ObjectOffsetX=6"], stage_x=-6.0)
    assert "axis_column" not in check(path)["scan"]
    assert report("reconstruct", path, "--axis-column", 23, "-o", "w.npy")["scan"]["axis_column"] == 23


def test_an_axis_that_is_not_stated_is_found():
    path = nikon(["CentreOfRotationTop=0.0", "ObjectOffsetX=0"], stage_x=-0.8, lean=1)
    found = report("info", path)
    assert (found["auto_axis_column"], found["auto_roll"]) == (True, True)
    summary = report("reconstruct", path, "-o", "v.npy")
    assert summary["scan"]["axis_column"] == pytest.approx(MIDDLE - 0.8 * 2.5 / PIXEL, abs=0.1)
    assert summary["scan"]["roll"] == pytest.approx(1, abs=0.1)


def test_a_clockwise_scan_off_centre():
    check(skyscan("CW", detector=(2 * PIXEL, 0.0)))


def test_the_axis_of_a_short_scan_is_found_though_the_log_counts_one_more_image():
    path = skyscan(views=74, detector=(2 * PIXEL, 0.0))
    edit(path, "Files=  74", "Files=  75")
    summary = report("reconstruct", path, "-o", "v.npy")
    assert summary["weighting"] == "short_scan"
    assert summary["scan"]["axis_column"] == pytest.approx(MIDDLE - 2, abs=0.1)


DRIFT = np.linspace(0, 1, VIEWS)[:, None] * (6, -4)


def save_shifts(shifts, row="{:08}.tif, {:.4f}, {:.4f}\r\n"):
    rows = "".join(row.format(view, *shift) for view, shift in enumerate(shifts))
    Path("skyscan/20210208122519_TS.csv").write_text(f"Info:\nSize, 72, 56\nShifts\n\nImage, X, Y\n{rows}")


def test_skyscans_thermal_shifts_are_applied():
    path = skyscan(drift=DRIFT)
    save_shifts(DRIFT)
    summary = check(path)
    assert summary["scan"]["largest_shift"] == [6, 4, 0]
    assert summary["found"]["confidence"] > 0.9
    run("info", path, "-o", "scan.toml")
    assert np.array_equal(reconstruct("scan.toml"), np.load("v.npy"))
    refused("info", path, "-o", "skyscan/20210208122519_TS.csv", "--force", words=["_TS.csv"])

    save_shifts([*DRIFT, (9, 9)], "{};{};{};\n")
    assert report("info", path)["scan"]["largest_shift"] == [6, 4, 0]
    save_shifts(DRIFT[:50])
    found = report("info", path)
    assert (found["scan"]["largest_shift"], "_TS.csv" in found["unapplied"][0]) == (None, True)
    save_shifts(-DRIFT)
    refused("reconstruct", path, "-o", "w.npy", words=["with the shifts negated"])


def test_a_scanners_sense_gives_way_only_where_its_file_states_none():
    path = skyscan("CW")
    edit(path, "Direction=CW", "Direction=CC")
    refused("reconstruct", path, "-o", "v.npy", words=["turns the other way", "--range 360"])
    check(path, "--range", 360)
    edit(path, "Rotation Direction=CC", "")
    assert check(path)["found"]["range"] == 360
    assert "# And under [angles]: range = 360\n" in run("centre", path).stdout


def test_the_reconstructions_copy_of_a_file_wins_and_finds_the_projections():
    path = skyscan()
    copy = path.with_name(path.stem + "_rec.log")
    copy.write_text(path.read_text() + "[Reconstruction]\nPostalignment=-2.50\n")
    Path("skyscan/errors.log").write_text("nothing to report\n")
    found = report("info", "skyscan")
    assert found["scan_file"] == str(copy)
    assert f"column {MIDDLE - 2.5:g} or {MIDDLE + 2.5:g}" in found["assumptions"][0]
    Path("skyscan/Rec").mkdir()
    shutil.move(copy, "skyscan/Rec")
    assert report("info", "skyscan/Rec")["projections"]["shape"] == [VIEWS, ROWS, COLUMNS]


def test_renamed_files_are_found_and_missing_ones_are_named():
    path = nikon()
    edit(path, "Name=Part 7", "Name=Before")
    assert report("info", path)["projections"]["shape"][0] == VIEWS
    shutil.copy(path, "nikon/other.xtekct")
    refused("reconstruct", "nikon", "-o", "v.npy", words=["more than one scan", "other.xtekct"])
    refused("reconstruct", "nikon/other.xtekct", "-o", "v.npy", words=["missing", "Before_####.tif"])
    Path("nikon/Part 7_0050.tif").unlink()
    refused("reconstruct", path, "-o", "v.npy", words=["Part 7_0050.tif is missing"])


@pytest.mark.parametrize(
    ("scanner", "old", "new", "words"),
    [
        (nikon, "SrcToObject", "Other", ['no "SrcToObject" under [XTekCT]']),
        (nikon, "SrcToObject=60.0", "SrcToObject=1.060,5", ["line 5", "must be a number"]),
        (nikon, "Projections=120", "Projections=1e30", ["whole number"]),
        (nikon, "Projections=120", "Projections=130", ["121 views", "130"]),
        (nikon, "Units=mm", "Units=cubit", ["unit of length"]),
        (skyscan, "Direction=CC", "Direction=UP", ["CC or CW"]),
        (skyscan, "Direction=CC", "Direction=CC\nScanning Trajectory=SPIRAL", ["only ROUND"]),
        (waygate, "[CT]", "[Helixscan]\nActive=1\n[CT]", ["only upright circular"]),
        (waygate, "DimX=72", "DimX=70", ["72 columns", "70"]),
    ],
)
def test_faults_are_named(scanner, old, new, words):
    path = scanner()
    edit(path, old, new)
    refused("reconstruct", path.parent, "-o", "v.npy", words=[path.name, *words])


def recased(text):
    return re.sub(r"^[^=\n]*", lambda key: key[0].upper(), text, flags=re.MULTILINE)


HABITS = {
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "another case": recased,
    "decimal commas": lambda text: re.sub(r'(?<!")(\d)\.(\d)', r"\1,\2", text),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \t\n"),
    "a title": lambda text: "Scan of 3 May\n" + text,
    "indents": lambda text: text.replace("\n", "\n  "),
}


def understood(*arguments):
    run("info", *arguments, "-o", "understood.toml", "--force")
    return Path("understood.toml").read_text()


def assert_habits_change_nothing(changed, opened, but=()):
    clean, expected = changed.read_text(), understood(opened)
    for name, habit in HABITS.items():
        changed.write_bytes(habit(clean).encode())
        assert changed.read_bytes() != clean.encode()
        if name in but:
            refused("info", opened, words=[changed.name, but[name]])
        else:
            assert understood(opened) == expected, name
    changed.write_bytes(clean.encode("utf-16"))
    refused("info", opened, words=[changed.name, "not UTF-8"])
    changed.write_text(clean)


@pytest.mark.parametrize("scanner", [nikon, skyscan, waygate])
def test_a_scanners_file_as_people_save_it(scanner):
    path = scanner()
    assert_habits_change_nothing(path, path)
    expected = understood(path)
    path.write_bytes(path.read_bytes() + b"[Notes]\nPlace=Z\xfcrich" + b" [a long remark]" * 100)
    path.rename(path.with_suffix(path.suffix.upper()))
    assert understood(path.parent) == expected


def test_scan_files_and_angle_lists_as_people_save_them():
    Path("angles.txt").write_text("angle\n0.5\n10.25\n30.75\n")
    Path("scan.toml").write_text(
        'beam = "parallel"\n[detector]\npixel = 1.5\ncolumns = 8\nrows = 2\n[angles]\nfile = "angles.txt"\n'
    )
    assert_habits_change_nothing(Path("angles.txt"), "scan.toml")
    messages = {"decimal commas": "decimals with a point", "a title": "must start with #"}
    assert_habits_change_nothing(Path("scan.toml"), "scan.toml", but=messages)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("beam = cone", "words go in quotes"),
        ("clip_rays = True", "small letters"),
        ('[data]\nprojections = "C:\\scans\\p.tif"', "backslashes"),
        ("feed = 1\rclip_rays = true\r", "LF or CRLF"),
        ("feed = 1\nFeed = 2", "given again on line 2"),
    ],
)
def test_slips_in_a_scan_file_are_explained(text, words):
    Path("scan.toml").write_bytes(text.encode())
    refused("info", "scan.toml", words=[words])


@pytest.mark.parametrize("name", ["_ctdata.txt", "Part 7_ctdata.txt", "Part 7.ang"])
def test_nikons_angle_files_space_the_views(name):
    turned = STEP * np.arange(VIEWS) + 8 * np.sin(np.radians(2 * STEP * np.arange(VIEWS)))
    path = nikon(turns=20 + turned)
    if name.endswith(".ang"):
        lines = ["Proj\tAngle(deg)", *(f"{i}: {(100 - a) % 360:.4f}" for i, a in enumerate(turned, 1))]
    else:
        lines = ["Projs\tFrames\tExposure(ms)", f"{VIEWS}\t1\t500", "Proj\tAngle(deg)\tTime(s)"]
        lines += [f"{i}\t{a:.4f}\t{i / 2}" for i, a in enumerate(turned, 1)]
    table = path.with_name(name)
    table.write_text("\n".join(lines) + "\n")
    check(path)
    assert_habits_change_nothing(table, path)
    table.write_text("\n".join(lines[:-1]))
    refused("info", path, words=[name, f"{VIEWS - 1} angles"])
    table.write_text("\n".join(lines[:9] + lines[10:]))
    refused("info", path, words=[name, "line 10"])


@pytest.mark.parametrize(
    ("name", "voxel", "shape"),
    [
        ("nikon.xtekct", 0.013614837863123, (3142, 2000, 1500)),
        ("skyscan_1272.log", 0.00500001, (962, 1640, 2452)),
        ("skyscan_2214.log", 0.00900012, (1104, 1944, 3072)),
        ("waygate.pca", 0.2 / 4.91919266, (1800, 2024, 2024)),
    ],
)
def test_real_files_give_their_vendors_voxel_size(data, name, voxel, shape):
    found = report("info", data / "vendor" / name)
    assert found["grid"]["voxel"] == pytest.approx([voxel] * 3, rel=1e-5)
    assert tuple(found["scan"][key] for key in ("views", "rows", "columns")) == shape
    assert found["projections"] is None


def test_the_plot_shows_the_beam_to_scale():
    run("info", waygate(), "--plot", "plot.png")
    above = np.asarray(Image.open("plot.png"))[38:518, 16:496] == 255
    widths = above.sum(axis=1)
    detector = widths.argmax()
    source = np.flatnonzero(widths == 9).min() + 4
    assert (source - detector) / widths[detector] == pytest.approx(TO_DETECTOR / (COLUMNS * PIXEL), rel=0.04)
    refused("info", "waygate", "--plot", "plot.png", words=["--force"])
    refused("info", "waygate", "-o", "scan.txt", words=[".toml"])

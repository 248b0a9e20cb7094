"""The automatic axis and roll, on real scans and closed forms, and the sweep of trial slices."""

import re

import numpy as np
import pytest
from PIL import Image
from support import ROOT, ball_projections, positions, reconstruct, refused, report, run, write_scan


def rolled_balls(axis_column, roll, views=120, rows=64, columns=128):
    """Parallel rays over a full turn, onto a detector that is rolled from its columns towards its rows."""
    angles = np.radians(np.arange(views) * 360 / views)[:, None, None]
    u, v = np.arange(columns) - axis_column, positions(rows)[:, None]
    cosine, sine = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    across, up = u * cosine - v * sine, u * sine + v * cosine
    total = np.zeros((views, rows, columns))
    for x, y, z in np.random.default_rng(1).uniform(-28, 28, (12, 3)):
        squares = (across - x * np.cos(angles) - y * np.sin(angles)) ** 2 + (up - z) ** 2
        total += 0.04 * np.sqrt(np.maximum(100 - squares, 0))
    return total.astype(np.float32)


def saved_scan(projections, rest="", **parts):
    np.save("p.npy", projections)
    return write_scan(rest=f'[data]\nprojections = "p.npy"\n{rest}', **parts)


def printed_values(text):
    return {key: float(value) for key, value in (line.split(" = ") for line in text.splitlines())}


def real_input(data, name):
    if name == "neutron":
        return data / "neutron/sinogram.tif", "--scan", write_scan(angles=f"range = {360 * 459 / 458}")
    return (data / name / "scan.toml",)


@pytest.mark.parametrize(("name", "stated"), [("tooth", 295.8), ("wire", 85.85), ("neutron", 244.95)])
def test_the_axis_of_a_real_scan(data, name, stated, record_property):
    found = report("centre", *real_input(data, name))["found"]
    record_property("axis column", found["axis_column"])
    assert found["axis_column"] == pytest.approx(stated, abs=0.6)
    assert found["confidence"] > 0.8


@pytest.mark.parametrize(("name", "index"), [("tooth", 0), ("wire", 90)])
def test_a_real_scan_is_sharp_with_no_axis_given(data, device, name, index):
    flags = "--axis-column", "auto", "--slices", f"{index}:{index + 1}", "--device", device
    (image,), reference = reconstruct(*real_input(data, name), *flags), np.load(data / name / "reference.npy")
    axis = positions(len(reference))
    inside = np.hypot(axis, axis[:, None]) < 0.42 * len(reference)
    assert np.corrcoef(image[inside], reference[inside])[0, 1] >= 0.99


def test_an_hdf5_scan_finds_its_axis_unasked_or_warns(data):
    summary = report("reconstruct", data / "tooth/tooth.h5", "--slices", "0:1", "-o", "tooth.npy")
    assert summary["scan"]["axis_column"] == pytest.approx(295.8, abs=0.6)
    cropped = data / "nexus/k11-18014.nxs"
    assert "stays in the middle" in run("reconstruct", cropped, "-o", "nexus.npy", "--quiet").stderr
    refused("reconstruct", cropped, "--axis-column", "auto", "-o", "v.npy", words=["cannot find the axis"])


def test_the_printed_values_give_the_same_volume_as_auto():
    scan = saved_scan(rolled_balls(58.3, 0.7), angles="range = 360.0", detector="axis_column = 10.0")
    printed = printed_values(run("centre", scan, "--roll", "AUTO").stdout)
    assert printed["axis_column"] == pytest.approx(58.3, abs=0.1)
    assert printed["roll"] == pytest.approx(0.7, abs=0.02)
    typed = reconstruct(scan, "--axis-column", printed["axis_column"], "--roll", printed["roll"])
    assert np.array_equal(typed, reconstruct(scan, "--axis-column", "auto", "--roll", "auto"))
    write_scan(
        angles="range = 360.0",
        detector='axis_column = "auto"\nroll = "auto"',
        rest='[data]\nprojections = "p.npy"',
    )
    assert np.array_equal(typed, reconstruct(scan))


def test_summaries_show_what_was_found():
    scan = saved_scan(ball_projections(axis_column=25.4), detector='axis_column = "auto"')
    text = run("reconstruct", scan, "-o", "v.npy").stderr
    assert re.search(r"the axis at column 25\.[345].*\n.*confidence of (0\.9|1\.0)", text)
    assert report("reconstruct", scan, "--axis-column", 25, "-o", "w.npy")["found"] is None
    summary = report("backproject", "p.npy", "--scan", scan, "-o", "b.npy")
    assert summary["scan"]["axis_column"] == summary["found"]["axis_column"] == pytest.approx(25.4, abs=0.1)
    assert summary["found"]["roll_error"] is None


def test_a_stated_column_stays_while_the_roll_is_found():
    scan = saved_scan(rolled_balls(58.3, -1.2), angles="range = 360.0")
    found = report("centre", scan, "--axis-column", 58, "--roll", "auto")["found"]
    assert (found["axis_column"], found["axis_column_error"]) == (58, None)
    assert found["roll"] == pytest.approx(-1.2, abs=0.02)


def test_an_object_off_a_cones_mid_plane_gives_a_warning():
    cone = 'beam = "cone"\nsource_to_axis = 1e5\nsource_to_detector = 1e5'
    projections = rolled_balls(70.2, 0)
    projections[:, 24:40] = 0
    result = run("centre", saved_scan(projections, top=cone, angles="range = 360.0"), "--quiet")
    assert printed_values(result.stdout)["axis_column"] == pytest.approx(70.2, abs=0.1)
    assert "confidence of only" in result.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("centre scan.toml", ["scan.toml", "empty or featureless"]),
        ("reconstruct scan.toml --axis-column auto -o v.npy", ["scan.toml", "empty or featureless"]),
        ("centre scan.toml --sweep s.png", ["empty or featureless", "--axis-column C sweeps"]),
        ("centre scan.toml --roll auto", ["roll", "has 6"]),
        ("centre scan.toml --roll level", ["--roll", "or auto"]),
        ("centre scan.toml --axis-column 3", ["nothing to do"]),
        ("centre scan.toml --sweep s.tif", [".png"]),
        ("centre scan.toml --sweep s.png --trials 101", ["at most 100"]),
        ("centre scan.toml --sweep s.png --axis-column 20 --slice 6", ["no slice 6"]),
    ],
)
def test_refusals(line, words):
    saved_scan(np.zeros((60, 6, 48), np.float32))
    refused(*line.split(), words=words)


def read_label(strip):
    """Digits of 5 x 7 dots, each dot two pixels wide, by the font in the source."""
    font = re.findall(r"\['([0-9.-])'\] = \"([#. ]+)\"", (ROOT / "src/io/preview/canvas.c").read_text())
    letters = {dots.replace(" ", ""): letter for letter, dots in font} | {"." * 35: ""}
    dots = np.where(strip[:14:2, ::2] > 128, "#", ".")
    return "".join(letters["".join(dots[:, left : left + 5].flat)] for left in range(0, 60, 6))


def test_case_22_each_picture_is_labelled_with_the_value_that_reproduces_it():
    grid = "[volume]\nsize = [128, 128, 64]\nvoxel = 1.0"
    scan = saved_scan(rolled_balls(60.4, 0), angles="range = 360.0", rest=grid)
    summary = report("centre", scan, "--sweep", "s.png", "--trials", 4, "--step", 0.7, "--slice", 20)
    sheet = np.asarray(Image.open("s.png"))
    corners = [(8 + 286 * row, 8 + 264 * column) for row in range(2) for column in range(2)]
    labels = [read_label(sheet[top:, left:]) for top, left in corners]
    assert [float(label) for label in labels] == summary["trials"]
    assert summary["trials"] == pytest.approx(60.4 + 0.7 * np.arange(-2, 2), abs=0.1)

    slices = [reconstruct(scan, "--axis-column", label, "--slices", "20:21")[0] for label in labels]
    for index, (top, left) in enumerate(corners):
        picture = sheet[top + 22 : top + 278 : 2, left : left + 256 : 2][::-1]
        inside = (picture > 0) & (picture < 255)
        lines = [np.polyval(np.polyfit(s[inside], picture[inside], 1), s[inside]) for s in slices]
        greys_astray = [np.abs(line - picture[inside]).max() for line in lines]
        assert greys_astray.pop(index) < 0.6
        assert min(greys_astray) > 5
    refused("centre", scan, "--sweep", "s.png", words=["--force"])
    run("centre", scan, "--sweep", "s.png", "--axis-column", 60, "--trials", 1, "--force")

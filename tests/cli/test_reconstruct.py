"""Each flag of reconstruct does what it says, and the summary says what was done."""

import numpy as np
import pytest
from support import ball_projections, positions, reconstruct, relative_error, report, run, write_scan


@pytest.fixture
def ball():
    """The arguments for a ball of radius 14 at (4, -3, 0), on a grid of 48 x 48 x 6."""
    np.save("ball.npy", ball_projections())
    return ["ball.npy", "--scan", write_scan()]


def assert_ball_is_right(volume, voxel=1.0):
    plane = volume.mean(axis=0)
    x, y = np.meshgrid(positions(plane.shape[1], voxel) - 4, positions(plane.shape[0], voxel) + 3)
    assert plane[np.hypot(x, y) < 7].mean() == pytest.approx(0.02, rel=0.005)
    near = np.hypot(x, y) < 17
    assert [np.average(axis[near], weights=plane[near]) for axis in (x, y)] == pytest.approx([0, 0], abs=0.05)


def test_the_default_grid_covers_the_detector(ball, device):
    volume = reconstruct(*ball, "--device", device)
    assert (volume.shape, volume.dtype) == ((6, 48, 48), np.float32)
    assert_ball_is_right(volume)


def test_axis_column_replaces_the_scan_files():
    np.save("p.npy", ball_projections(axis_column=26.3))
    scan = write_scan(detector="axis_column = 20.0")
    assert_ball_is_right(reconstruct("p.npy", "--scan", scan, "--axis-column", 26.3))


def test_a_voxel_size_alone_keeps_the_extent(ball):
    volume = reconstruct(*ball, "--voxel", "0.5,0.5,2")
    assert volume.shape == (3, 96, 96)
    assert_ball_is_right(volume, voxel=0.5)


def test_a_region_has_the_values_of_the_whole(ball, device):
    whole = reconstruct(*ball, "--device", device)
    region = reconstruct(*ball, "--device", device, "--size", "20,10,2", "--centre", "-5,8,1")
    assert relative_error(region, whole[3:5, 27:37, 9:29]) < 1e-5


@pytest.mark.parametrize(("flag", "part"), [("3:4", np.s_[3:4]), (":5", np.s_[:5]), ("9:", np.s_[9:])])
def test_slices_have_the_values_of_the_whole(counts, device, flag, part):
    whole = reconstruct(counts, "--device", device)
    assert relative_error(reconstruct(counts, "--device", device, "--slices", flag), whole[part]) < 1e-5


def test_each_filter_passes_less_noise_than_the_one_before():
    np.save("noise.npy", np.random.default_rng(1).normal(size=(90, 2, 64)).astype(np.float32))
    flags = [["--filter", name] for name in ["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]]
    flags.append(["--filter", "parzen", "--cutoff", 0.5])
    noise = [reconstruct("noise.npy", "--scan", write_scan(), "--padding=zero", *f).std() for f in flags]
    assert (np.diff(noise) < 0).all()


def test_padding_for_an_object_wider_than_the_detector():
    wide = ball_projections(centre=(0, 0, 0), radius=32)
    np.save("wide.npy", wide)
    np.save("padded.npy", np.pad(wide, [(0, 0), (0, 0), (40, 40)]))
    inside = ["--scan", write_scan(), "--size", "46,2,2"]
    edge, zero = (reconstruct("wide.npy", *inside, "--padding", name) for name in ["edge", "zero"])
    assert relative_error(zero, reconstruct("padded.npy", *inside)) < 1e-5
    assert np.abs(edge - 0.02).max() < np.abs(zero - 0.02).max()


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_the_texture_unit_is_close_but_not_the_same(counts, device):
    exact, texture = (reconstruct(counts, "--device", device, "--precision", p) for p in ["exact", "texture"])
    assert 1e-6 < relative_error(texture, exact) < 2**-8


def test_the_summary_says_what_was_assumed(counts):
    result = run("reconstruct", counts, "-o", "v.npy", "--filter", "hann", "--device", "cpu")
    assert result.stdout == ""
    for words in [
        "uint16 intensities",
        "10 flats and 10 darks",
        "a full turn",
        "hann",
        "16 x 16 x 16",
        "cpu",
    ]:
        assert words in result.stderr
    assert "\r" not in result.stderr
    assert run("reconstruct", counts, "-o", "w.npy", "--quiet").stderr == ""


def test_json_says_the_same(counts):
    summary = report("reconstruct", counts, "-o", "v.npy", "--method=fbp", "--device=cpu", "--threads=3")
    expected = {"values": "intensities", "weighting": "full_turn", "filter": "ramp", "repaired_pixels": 0}
    assert {key: summary[key] for key in expected} == expected
    assert summary["grid"] == {"size": [16, 16, 16], "voxel": [8, 8, 8], "centre": [0, 0, 0]}
    assert summary["flats"]["shape"] == [10, 20, 20]
    assert summary["device"]["threads"] == 3
    seconds = summary["seconds"]
    assert 0 < seconds["read"] + seconds["reconstruct"] + seconds["write"] <= seconds["total"]


def test_air_and_repairs_are_reported():
    intensities = np.round(30000 * np.exp(-ball_projections())).astype(np.uint16)
    intensities[[5, 17, 40], 2, 20] = 0
    np.save("p.npy", intensities)
    arguments = ["reconstruct", "p.npy", "--scan", write_scan(), "-o", "v.npy", "--force"]
    summary = report(*arguments)
    assert (summary["air"], summary["repaired_pixels"]) == (30000, 3)
    text = run(*arguments).stderr
    assert "30000, estimated" in text
    assert "3 pixels" in text


def test_a_limited_angle_warns_even_when_quiet(ball):
    write_scan(angles="range = 90.0")
    assert (
        "warning: the views cover only 90 degrees" in run("reconstruct", *ball, "-ov.npy", "--quiet").stderr
    )

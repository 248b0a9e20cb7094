"""Values keep their meaning: through integer types, as Hounsfield units, and as labels."""

from pathlib import Path

import numpy as np
import pytest
from support import converted, refused, report, run, write_scan

nibabel = pytest.importorskip("nibabel")


def uniform(low, high, shape=(5, 9, 14)):
    return np.random.default_rng(3).uniform(low, high, shape).astype(np.float32)


def written(*line):
    run(*line, "--force")
    return converted(line[-1])


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "a.nii.gz", "a.nrrd", "a.mha", "a.zarr", "a_##.tif"])
def test_every_format_with_a_scale_keeps_small_values(name):
    np.save("in.npy", values := uniform(-0.003, 0.07))
    assert np.abs(written("convert", "in.npy", "--type", "int16", "-o", name) - values).max() < 0.073 / 65535


@pytest.mark.parametrize("seed", range(12))
def test_an_integer_type_keeps_any_range(seed):
    random = np.random.default_rng(seed)
    kind = np.dtype(["uint8", "int8", "uint16", "int16", "int32", "uint64"][seed % 6])
    span = 10 ** random.uniform(-6, 1.9) if seed % 3 else 10 ** random.uniform(10, 12)
    values = (uniform(0, 1) + random.uniform(-2, 1)).astype(float) * span
    np.save("in.npy", values)
    error = np.abs(written("convert", "in.npy", "--type", kind, "-o", "a.h5") - values).max()
    assert error < span / 256 ** min(kind.itemsize, 3) * 0.7


def test_values_that_fit_are_only_rounded():
    np.save("in.npy", values := uniform(-900, 2500))
    run("convert", "in.npy", "--type", "int16", "-o", "a.npy")
    assert np.array_equal(np.load("a.npy"), np.rint(values))
    np.save("mask.npy", mask := (values > 0).astype(np.float32))
    assert np.array_equal(written("convert", "mask.npy", "--type", "uint8", "-o", "a.npy"), mask)


def test_whole_numbers_stay_whole_under_an_offset():
    np.save("in.npy", values := uniform(-700, 1900).astype(np.int16))
    assert np.array_equal(written("convert", "in.npy", "--type", "uint16", "-o", "a.nii"), values)
    assert np.array_equal(nibabel.load("a.nii").get_fdata().T, values)


def test_a_scaled_file_is_not_rounded_twice():
    image = nibabel.Nifti1Image(uniform(40, 9000).astype(np.uint16), np.eye(4))
    image.header.set_slope_inter(2**-12, -0.25)
    nibabel.save(image, "in.nii")
    assert np.array_equal(
        written("convert", "in.nii", "--type", "uint16", "-o", "a.tif"), converted("in.nii")
    )


@pytest.mark.parametrize(("high", "harm"), [(0.8, "round away"), (70000, "clip")])
@pytest.mark.parametrize("command", ["convert", "resample"])
def test_a_format_without_a_scale_is_refused(command, high, harm):
    np.save("in.npy", uniform(0, high))
    refused(command, "in.npy", "--type", "uint16", "-o", "a.npy", words=["a.npy", harm, "float32"])


@pytest.mark.parametrize(
    "line",
    [
        "resample in.npy --rotate 20,0,10",
        "resample in.npy --rotate 20,0,10 --memory 1M",
        "resample in.npy --voxel 0.7 --interpolation cubic --fill 0.2",
        "resample in.npy --voxel 0.7 --interpolation nearest",
        "lerp in.npy --at 2.3",
        "lerp in.npy --at=-0.8",
        "sample in.npy --points p.txt",
    ],
)
def test_what_is_read_between_samples_keeps_its_values(line):
    np.save("in.npy", uniform(0.01, 0.04, (40, 60, 70)))
    Path("p.txt").write_text("1.5 2 3\n7 8.25 2\n-9 0 0\n")
    expected = written(*line.split(), "-o", "floats.h5")
    assert np.abs(written(*line.split(), "--type", "uint16", "-o", "a.h5") - expected).max() < 1e-5


def scan_a_pin():
    """A dense pin that lies in two of 70 slices, inside a disc of water."""
    angles, places = np.radians(np.arange(60) * 3)[:, None], np.arange(96) - 47.5
    frames = np.zeros((60, 70, 96), np.float32) + 0.04 * np.sqrt(np.maximum(40**2 - places**2, 0))
    frames[:, 9:11] += 4 * np.sqrt(np.maximum(1.5**2 - (places - 11 * np.cos(angles)) ** 2, 0))[:, None]
    np.save("p.npy", frames)
    return "reconstruct", "p.npy", "--scan", write_scan(detector="axis_column = 47.5")


@pytest.mark.parametrize(
    "flags", [(), ("--memory", "4M"), ("--hounsfield",), ("--method", "sirt", "--iterations", 1)], ids=str
)
def test_sixteen_bits_clip_nothing(flags):
    job = *scan_a_pin(), *flags
    expected = written(*job, "-o", "floats.h5")
    error = np.abs(written(*job, "--type", "uint16", "--preview", "a.png", "-o", "a.h5") - expected)
    assert error.max() < np.ptp(expected) / 65535


def test_hounsfield_units_past_int16_are_refused():
    refused(
        *scan_a_pin(), "--hounsfield", "--type", "int16", "-o", "a.nii", words=["a.nii", "int16 would clip"]
    )


def test_a_ct_is_filled_with_air():
    np.save("in.npy", np.full((6, 12, 12), 40, np.int16))
    run("convert", "in.npy", "--unit", "HU", "-o", "ct.nrrd")
    for source, flags, corner in ("ct.nrrd", (), -1000), ("ct.nrrd", ("--fill", 0), 0), ("in.npy", (), 0):
        turned = written("resample", source, "--rotate", "0,0,45", *flags, "-o", "a.mha")
        assert (turned[3, 0, 0], turned[3, 6, 6]) == (corner, 40)
    Path("p.txt").write_text("30 1 1\n")
    assert written("sample", "ct.nrrd", "--points", "p.txt", "-o", "a.npy") == -1000


@pytest.mark.parametrize("memory", ["1G", "1M"])
def test_hounsfield_units_are_converted_before_they_are_projected(memory):
    values = np.full((40, 64, 64), -1000, np.int16)
    values[:, 10:50, 20:44] = 500
    np.save("in.npy", values)
    run("convert", "in.npy", "--unit", "HU", "-o", "ct.nrrd")
    scan = write_scan(detector="columns = 64\nrows = 40", angles="list = [0, 90]")
    job = "project", "ct.nrrd", "--scan", scan, "--memory", memory
    assert report(*job, "-o", "a.npy")["in_slabs"] == (memory == "1M")
    assert np.load("a.npy")[:, 20, [2, 32]] == pytest.approx(np.array([[0, 40], [0, 24]]) * 0.03, abs=1e-5)
    assert written(*job, "--water", 0.1, "-o", "a.npy")[0, 20, 32] == pytest.approx(40 * 0.15, rel=1e-5)
    refused("project", "in.npy", "--scan", scan, "--water", 0.1, "-o", "b.npy", words=["--unit HU"])


@pytest.mark.parametrize("command", ["project", "drr"])
def test_a_reconstruction_projects_alike_in_either_unit(command):
    run("phantom", "ball", "--size", 24, "--as", "counts", "-o", "made")
    run("reconstruct", "made/scan.toml", "--filter", "hann", "-o", "mu.h5")
    run("reconstruct", "made/scan.toml", "--filter", "hann", "--hounsfield", "--water", 0.05, "-o", "hu.h5")
    mu, hu = (
        written(command, name, "--scan", "made/scan.toml", "-o", "a.npy") for name in ("mu.h5", "hu.h5")
    )
    assert hu.max() == pytest.approx(mu.max(), rel=0.03)


LABELS = np.kron(np.array([[[0, 3], [11, 7]], [[200, 0], [3, 11]]], np.uint8), np.ones((5, 5, 5), np.uint8))


def save_labels():
    image = nibabel.Nifti1Image(LABELS, np.eye(4))
    image.header.set_intent("label")
    nibabel.save(image, "labels.nii")


@pytest.mark.parametrize("name", ["b.tif", "b.h5", "b.nrrd", "b.mha", "b.zarr", "b.nii.gz"])
def test_a_label_map_stays_one_through_every_format(name):
    save_labels()
    run("convert", "labels.nii", "-o", name)
    got = written("resample", name, "--voxel", 1.3, "--rotate", "5,0,20", "-o", "a.nii")
    assert set(np.unique(got)) == set(np.unique(LABELS))
    assert nibabel.load("a.nii").header.get_intent()[0] == "label"


def test_a_mixture_of_labels_is_no_label_map():
    save_labels()
    for line in ["resample", "--interpolation", "linear"], ["lerp", "--at", 4.5]:
        run(*line, "labels.nii", "-o", "a.nii", "--force")
        assert nibabel.load("a.nii").header.get_intent()[0] == "none"
    refused("convert", "labels.nii", "--type", "int8", "-o", "b.nii", words=["labels", "wider type"])


def test_a_segmentation_from_slicer_is_a_label_map():
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 10 10 10\nencoding: raw\nSegment0_ID:=Segment_1\n\n"
    Path("a.seg.nrrd").write_bytes(header.encode() + LABELS.tobytes())
    assert set(np.unique(written("resample", "a.seg.nrrd", "--size", 7, "-o", "a.npy"))) == set(
        np.unique(LABELS)
    )


def test_the_pyramid_of_a_label_map_gains_no_labels():
    np.save("in.npy", labels := np.tile(LABELS[:3], (1, 1, 15)))
    run("convert", "in.npy", "--unit", "label", "-o", "a.zarr")
    assert np.array_equal(converted("a.zarr/1"), labels[::2, ::2, ::2])


def test_flags_say_what_floats_are_and_what_air_reads():
    """A disc that is wider than the detector, so that no air is in view."""
    line_integrals = np.zeros((40, 1, 1)) + 0.03 * np.sqrt(45**2 - (np.arange(64) - 31.5) ** 2)
    np.save("p.npy", line_integrals)
    np.save("i.npy", 700 * np.exp(-line_integrals))
    job = "reconstruct", "i.npy", "--pixel", 1, "--axis-column", 31.5
    refused(*job, "-o", "a.npy", words=["look like intensities", "values"])
    refused("centre", "i.npy", "--pixel", 1, words=["look like intensities"])
    refused(*job, "--values", "intensities", "-o", "a.npy", words=["no air is in view"])
    expected = written("reconstruct", "p.npy", *job[2:], "-o", "a.npy")
    assert written(*job, "--air", 700, "-o", "a.npy") == pytest.approx(expected, abs=1e-6)
    assert report(*job, "--values", "line_integrals", "-o", "b.npy")["values"] == "line_integrals"

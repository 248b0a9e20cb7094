"""project, backproject, resample and view on files that are larger than their memory."""

import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from support import command_line, converted, is_sanitized, refused, relative_error, report, run, write_scan

CONE = 'beam = "cone"\nsource_to_axis = 150.0\nsource_to_detector = 220.0\n'
SCANS = {
    "parallel": {},
    "cone": {"top": CONE},
    "helix": {"top": CONE + "feed = 90.0", "angles": "range = 720.0"},
    "rolled": {"top": CONE + "axis_tilt = 20.0", "detector": "roll = 5.0"},
    "curved": {"top": CONE, "detector": "curved = true"},
}


def noise(shape, dtype="float32"):
    return (np.random.default_rng(3).random(shape, "float32") * 100).astype(dtype)


def describe(name="cone", size=(30, 26, 41), rows=50, columns=44, views=13):
    parts = SCANS[name]
    write_scan(
        top=parts.get("top", 'beam = "parallel"'),
        detector=f"rows = {rows}\ncolumns = {columns}\n{parts.get('detector', '')}",
        angles=f"count = {views}\n{parts.get('angles', 'range = 360.0')}",
        rest=f"[volume]\nsize = {list(size)}\nvoxel = 0.8\ncentre = [1.0, 0.0, 2.3]",
    )


def difference(*arguments, memory):
    run(*arguments, "-o", "whole.npy", "--force")
    summary = report(*arguments, "-o", "parts.npy", "--force", "--memory", memory)
    assert summary.get("in_slabs", True)
    return relative_error(np.load("parts.npy"), np.load("whole.npy"))


def peak_mib(*arguments):
    """A child starts with its parent's peak, so a small parent measures it."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    if is_sanitized():
        pytest.skip("a sanitizer holds on to freed memory")
    line = [sys.executable, "-c", script, *command_line(*arguments, "--quiet")]
    return int(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout) / 1024


@pytest.mark.parametrize(
    ("name", "model"),
    [
        *((name, "auto") for name in SCANS),
        ("cone", "joseph"),
        ("cone", "siddon"),
        ("rolled", "sampled"),
    ],
)
def test_slabs_project_as_the_whole_does(name, model, device):
    describe(name, size=(90, 80, 61), rows=70, columns=100, views=40)
    np.save("volume.npy", noise((61, 80, 90)))
    np.save("views.npy", noise((40, 70, 100)))
    shared = ("--scan", "scan.toml", "--model", model, "--device", device)
    assert difference("project", "volume.npy", *shared, memory="3M") < 1e-6
    assert difference("backproject", "views.npy", *shared, memory="1M") < 1e-6


@pytest.mark.parametrize(
    ("command", "name", "shape"),
    [("project", "parallel", (190, 64, 60)), ("backproject", "cone", (40, 200, 64))],
)
def test_formats_that_take_rows_hold_what_the_others_do(command, name, shape):
    describe(name, size=(60, 64, 190), rows=200, columns=64, views=40)
    np.save("in.npy", noise(shape))
    arguments = (command, "in.npy", "--scan", "scan.toml", "--device", "cpu")
    run(*arguments, "-o", "whole.npy")
    for output in (
        "out.npy",
        "out.tif",
        "out_###.tif",
        "out.nii",
        "out.nrrd",
        "out.h5",
        "out.nii.gz",
        "out.zarr",
    ):
        run(*arguments, "-o", output, "--memory", "2M")
        assert relative_error(converted(output), np.load("whole.npy")) < 1e-6, output


@pytest.mark.parametrize("beam", [CONE, 'beam = "parallel"'])
def test_slabs_follow_a_sheared_volume(beam):
    nibabel = pytest.importorskip("nibabel")
    write_scan(top=beam, detector="rows = 60\ncolumns = 70", angles="count = 30\nrange = 360.0")
    placement = np.array([[0, 0.8, 0, -30], [-0.8, 0, 0.2, 30], [0, 0, -0.9, 30], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(noise((70, 80, 60)), placement), "volume.nii")
    np.save("views.npy", noise((30, 60, 70)))
    assert difference("project", "volume.nii", "--scan", "scan.toml", memory="1400K") < 1e-6
    like = ("--like", "volume.nii")
    assert difference("backproject", "views.npy", "--scan", "scan.toml", *like, memory="1M") < 1e-6


def test_too_little_memory_is_refused():
    np.save("views.npy", noise((13, 50, 44)))
    write_scan(rest="[volume]\nsize = [2000, 2000, 4]\nvoxel = 0.01")
    arguments = ("views.npy", "--scan", "scan.toml", "-o", "out.npy", "--memory", "1M")
    refused("backproject", *arguments, words=["a few slices", "MiB"], status=1)


@pytest.mark.parametrize("boundary", ["box", "zero", "clamp", "mirror", "reflect", "wrap"])
@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_tiles_resample_as_the_whole_does(boundary, interpolation, device):
    np.save("in.npy", noise((150, 140, 130)))
    turn = ("--rotate", "35,20,-50", "--size", "50,45,40", "--no-smoothing", "--device", device)
    options = ("--boundary", boundary, "--interpolation", interpolation)
    assert difference("resample", "in.npy", *turn, *options, memory="4M") < 1e-6


@pytest.mark.parametrize("field_size", [None, "20,21,22"])
def test_tiles_take_smoothing_channels_and_displacements(field_size):
    np.save("in.npy", noise((100, 110, 120, 2), "float64"))
    np.save("field.npy", noise((50, 55, 60, 3)) / 10 - 5)
    run("convert", "field.npy", "--voxel", 2, "-o", "field.nrrd")
    if field_size:
        run("resample", "field.nrrd", "--size", field_size, "-o", "coarse.nrrd")
    field = ("--displacement", "coarse.nrrd" if field_size else "field.nrrd")
    assert difference("resample", "in.npy", *field, "--size", "60,55,50", memory="4M") < 1e-6


@pytest.mark.parametrize("command", ["project", "backproject", "resample", "view"])
def test_a_job_ten_times_its_memory_keeps_to_it(command, record_property):
    describe("parallel", size=(256, 256, 640), rows=512, columns=256, views=4)
    shape = (4, 512, 256) if command == "backproject" else (640, 256, 256)
    np.lib.format.open_memmap("in.npy", "w+", "float32", shape).flush()
    options = {"view": ("-o", "out.png"), "resample": ("--rotate", "30,0,10")}.get(
        command, ("--scan", "scan.toml")
    )
    if command != "view":
        options += ("-o", "out.npy", "--memory", "16M", "--device", "cpu")
    peak = peak_mib(command, "in.npy", *options)
    record_property("peak MiB", peak)
    assert peak < 16 + 64


def test_stitching_ten_times_its_memory_keeps_to_it(record_property):
    random = np.random.default_rng(0)
    texture = np.kron(random.random((72, 32, 32), np.float32), np.ones((8, 8, 8), np.float32))
    np.save("a.npy", texture[:320])
    np.save("b.npy", texture[256:])
    flags = "--step", "1,0,254", "--interpolation", "linear", "--memory", "16M", "--device", "cpu"
    peak = peak_mib("stitch", "a.npy", "b.npy", *flags, "-o", "out.npy")
    record_property("peak MiB", peak)
    assert peak < 16 + 64
    assert relative_error(np.load("out.npy", "r")[::8], texture[::8]) < 0.02


def test_two_devices_share_a_projection(device):
    describe(size=(90, 80, 61), rows=70, columns=100, views=40)
    np.save("volume.npy", noise((61, 80, 90)))
    np.save("views.npy", noise((40, 70, 100), "uint16"))
    shared = ("--scan", "scan.toml", "--device", f"{device},{device}")
    assert difference("project", "volume.npy", *shared, memory="3M") < 1e-6
    assert difference("backproject", "views.npy", *shared, memory="3M") < 1e-6


def test_slabs_that_no_ray_meets_are_zero(device):
    grid = "[volume]\nsize = [90, 80, 61]\nvoxel = 1.0\ncentre = [0.0, 0.0, 500.0]"
    write_scan(detector="rows = 70\ncolumns = 100", angles="count = 40\nrange = 180.0", rest=grid)
    for command, shape in (("project", (61, 80, 90)), ("backproject", (40, 70, 100))):
        np.save("in.npy", noise(shape))
        flags = ("--scan", "scan.toml", "--device", device, "--memory", "1M", "--force")
        assert report(command, "in.npy", *flags, "-o", "out.npy")["in_slabs"]
        assert not np.load("out.npy").any()


@pytest.mark.parametrize("command", ["project", "backproject", "resample"])
def test_a_write_that_fails_on_its_own_thread_ends_the_job(command):
    describe(size=(90, 80, 61), rows=70, columns=100, views=40)
    np.save("in.npy", noise((40, 70, 100) if command == "backproject" else (61, 80, 90)))
    options = ("--voxel", 0.9) if command == "resample" else ("--scan", "scan.toml")
    before = sorted(os.listdir())
    result = subprocess.run(
        command_line(command, "in.npy", *options, "--memory", "1M", "-o", "out.nii.gz"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (result.returncode, "File too large" in result.stderr) == (1, True), result.stderr
    assert sorted(os.listdir()) == before

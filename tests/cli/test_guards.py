"""No output harms a file that its job reads, and no job outlives a change to one."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import ball_projections, command_line, refused, run, write_scan


@pytest.fixture(autouse=True)
def _job():
    np.save("p.npy", ball_projections(views=24, rows=3, columns=16, radius=5, centre=(1, 0, 0)))
    np.save("v.npy", np.ones((3, 16, 16), "f4"))
    write_scan()


def spared(line):
    refused(*line.split(), "--force", words=["is an input"])


@pytest.mark.parametrize("output", ["in/q_0###.tif", "in/q_00##.tif", "in/q_0013.tif", "link/q_####.tif"])
def test_any_member_of_a_series(output):
    Path("in").mkdir()
    Path("link").symlink_to("in")
    run("convert", "p.npy", "-o", "in/q_####.tif")
    spared(f"reconstruct in --scan scan.toml -o {output}")
    spared(f"convert in/q_*.tif -o {output}")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_links_in_either_direction(link):
    link("p.npy", "other.npy")
    spared("convert p.npy -o other.npy")
    spared("convert other.npy -o p.npy")
    link("p.npy", "s_01.tif")
    spared("convert p.npy -o s_##.tif")


def test_zarr_levels_chunks_and_the_folders_above():
    run("convert", "v.npy", "-o", "a.zarr")
    spared("convert a.zarr/0 -o a.zarr")
    spared("convert a.zarr -o a.zarr/0/inner.npy")
    Path("b.zarr").symlink_to("a.zarr")
    spared("convert a.zarr/0 -o b.zarr")
    os.link(next(path for path in Path("a.zarr/0").rglob("[0-9]") if path.is_file()), "chunk.raw")
    spared("convert a.zarr -o chunk.raw")
    shutil.copy("p.npy", "a.zarr/kept.npy")
    spared("reconstruct a.zarr/kept.npy --scan scan.toml -o a.zarr")
    Path("elsewhere").mkdir()
    shutil.copy("p.npy", "elsewhere")
    Path("a.zarr/door").symlink_to("../elsewhere")
    spared("convert a.zarr/door/p.npy -o a.zarr")
    run("view", "a.zarr", "-o", "a.zarr/picture.png")


@pytest.mark.parametrize("header", ["v.nhdr", "v.mhd"])
def test_detached_data(header):
    run("convert", "v.npy", "-o", header)
    spared(f"convert {header} -o {header}.raw")
    spared(f"convert {header}.raw --raw-frame 16,16 -o {header}")


def test_a_dicom_slice(data):
    shutil.copytree(data / "medical/tilted_dicom", "ct", copy_function=shutil.copyfile)
    os.link(sorted(Path("ct").iterdir())[2], "slice.raw")
    spared("convert ct -o slice.raw")


@pytest.mark.parametrize(
    "job",
    [
        "reconstruct p.npy",
        "reconstruct p.npy --method sirt",
        "backproject p.npy",
        "project v.npy",
        "drr v.npy --voxel 1",
        "phantom ball --as line-integrals",
    ],
)
def test_a_list_of_angles(job):
    np.save("turns.npy", np.arange(24) * 7.5)
    write_scan(detector="columns = 16\nrows = 3", angles='file = "turns.npy"')
    spared(f"{job} --scan scan.toml -o turns.npy")


def test_projections_that_give_a_scan_its_shape():
    write_scan(rest='[data]\nprojections = "p.npy"')
    spared("project v.npy --scan scan.toml -o p.npy")
    write_scan(detector="columns = 16\nrows = 3", angles="count = 24", rest='[data]\nprojections = "p.npy"')
    run("project", "v.npy", "--scan", "scan.toml", "-o", "p.npy", "--force")


@pytest.mark.parametrize(
    ("job", "shape"),
    [
        ("reconstruct p.npy --scan scan.toml --method sirt --start x.npy -o x.npy", (3, 16, 16)),
        ("reconstruct p.npy --scan scan.toml --method sirt --support x.npy -o x.npy", (3, 16, 16)),
        ("reconstruct p.npy --scan scan.toml --method sirt --weights x.npy -o x.npy", (24, 3, 16)),
        ("resample v.npy --transform x.npy -o x.npy", (3, 4)),
        ("resample v.npy --like x.npy -o x.npy", (2, 3, 4)),
        ("resample v.npy --displacement x.npy -o x.npy", (3, 16, 16, 3)),
        ("register v.npy --to x.npy -o t.tfm --resampled x.npy", (3, 16, 16)),
        ("register v.npy --to v.npy --fixed-mask x.npy -o t.tfm --resampled x.npy", (3, 16, 16)),
        ("register v.npy --to v.npy --initial x.npy -o t.tfm --resampled x.npy", (3, 4)),
        ("sample v.npy --points x.npy -o x.npy", (5, 3)),
        ("sample v.npy --points x.npy -o values.npy --gradients x.npy", (5, 3)),
        ("blend v.npy --maps x.npy --size 4 -o x.npy", (3, 3, 4)),
        ("lerp v.npy v.npy --at-each x.npy -o x.npy", (3, 16, 16)),
    ],
)
def test_files_that_flags_name(job, shape):
    np.save("x.npy", np.broadcast_to(np.eye(*shape[-2:], dtype="f4"), shape))
    spared(job)


def test_a_checkpoint_that_is_the_start():
    run("convert", "v.npy", "-o", "out.npy.checkpoint.nrrd")
    spared("reconstruct p.npy --scan scan.toml --method sirt --start out.npy.checkpoint.nrrd -o out.npy")


def test_an_input_in_the_outputs_draft():
    Path(".out.npy.part").mkdir()
    shutil.copy("p.npy", ".out.npy.part")
    spared("reconstruct .out.npy.part/p.npy --scan scan.toml -o out.npy")


@pytest.mark.parametrize(
    "job",
    [
        "reconstruct p.npy --scan scan.toml -o out.npy --preview",
        "reconstruct p.npy --scan scan.toml -o out.npy --method cgls --convergence",
        "centre p.npy --scan scan.toml --axis-column 7.5 --sweep",
        "info p.npy --scan scan.toml --plot",
        "view p.npy -o",
    ],
)
def test_pictures(job):
    os.link("p.npy", "picture.png")
    spared(f"{job} picture.png")


def test_a_scan_file():
    spared("info p.npy --scan scan.toml -o scan.toml")
    write_scan(detector="columns = 16\nrows = 3", angles="count = 24")
    spared("phantom ball --as line-integrals --scan scan.toml --save-scan scan.toml -o out.npy")


def test_phantom_replaces_only_its_own_images(counts):
    again = ["phantom", "ball", "--as", "counts", "--size", 8, "-o", "scan", "--force"]
    refused(*again, "--scan", counts, words=["is an input"])
    np.save("frame.npy", np.ones((1, 4, 4), "u2"))
    run("convert", "frame.npy", "-o", "scan/proj_00007.tif", "--force")
    refused(*again, words=["proj_00007.tif", "did not write"])
    for image in Path("scan").glob("*.tif"):
        image.unlink()
    Path(counts).write_text(Path(counts).read_text().partition("\n")[2])
    refused(*again, words=["scan.toml", "did not write"])
    Path(counts).unlink()
    Path("scan/proj_00000.tif").write_text("an image that cannot be read")
    refused(*again, words=["proj_00000.tif", "did not write"])


@pytest.mark.parametrize(
    ("job", "changed"),
    [
        ("reconstruct p.npy --size 1200,1200,3 --voxel 0.01,0.01,1", "p.npy"),
        ("reconstruct p.npy --size 1200,1200,3 --voxel 0.01,0.01,1", "scan.toml"),
        ("project v.npy", "scan.toml"),
    ],
)
def test_a_change_during_a_run_leaves_no_output(job, changed):
    if job.startswith("project"):
        write_scan(detector="columns = 16\nrows = 3", angles="count = 20000")
    before = set(Path().iterdir())
    line = command_line(*job.split(), "--scan", "scan.toml", "--device", "reference", "-o", "out.npy")
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        while not list(Path().glob(".*.part")) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        Path(changed).write_bytes(Path(changed).read_bytes())
        process.send_signal(signal.SIGCONT)
        assert f"{changed} has changed" in process.stderr.read()
    assert process.returncode == 2
    assert set(Path().iterdir()) == before

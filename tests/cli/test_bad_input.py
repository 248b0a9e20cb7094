"""Each failure gives one sentence and the documented status, and changes no file."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest
import tifffile
from support import ball_projections, refused, run, write_scan

CONE = 'beam = "cone"\nsource_to_axis = {}\nsource_to_detector = 300.0'
JOB = ["reconstruct", "p.npy", "--scan", "scan.toml"]


@pytest.fixture(autouse=True)
def _write_a_good_job(_work_in_an_empty_folder):
    np.save("p.npy", ball_projections())
    write_scan()


@pytest.mark.parametrize(
    ("scan", "words"),
    [
        ({"detector": "columns = 50"}, ["48", "50"]),
        ({"angles": "count = 61\nrange = 180.0"}, ["60", "61"]),
        (
            {"top": CONE.format(10.0), "rest": "[volume]\nsize = [48, 48, 6]\nvoxel = 1.0"},
            ["source", "volume"],
        ),
        ({"top": CONE.format("nan")}, ["source_to_axis", "nan"]),
        ({"detector": "axis_column = nan"}, ["axis_column", "nan"]),
        ({"detector": "axis_colum = 3.0"}, ["axis_column"]),
        ({"top": "beam = "}, ["scan.toml"]),
        ({"angles": "range = 180 °"}, ["scan.toml", "line 6"]),
    ],
)
def test_a_bad_scan_file(scan, words):
    write_scan(**scan)
    refused(*JOB, "-o", "v.npy", "--preview", "v.png", words=words)


@pytest.mark.parametrize("name", ["p.npy", "scan.toml"])
def test_a_missing_file(name):
    os.remove(name)
    refused(*JOB, "-o", "v.npy", words=[name])


@pytest.mark.parametrize("name", ["cut.npy", "cut.tif", "cut.h5"])
def test_a_truncated_file(name):
    run("phantom", "ball", "--as", "line-integrals", "--size", 16, "-o", name)
    os.truncate(name, os.path.getsize(name) * 7 // 10)
    refused("reconstruct", name, "--scan", "scan.toml", "-o", "v.npy", words=[name])
    refused("view", name, "-o", "v.png", words=[name])


@pytest.mark.parametrize("layout", [None, {"byteorder": ">"}, {"bigtiff": True, "byteorder": ">"}])
def test_a_stack_cut_inside_the_link_to_its_next_page(layout):
    run("phantom", "ball", "--size", 16, "-o", "cut.tif")
    if layout:
        tifffile.imwrite("cut.tif", tifffile.imread("cut.tif"), metadata=None, **layout)
    run("info", "cut.tif")
    with tifffile.TiffFile("cut.tif") as file:
        count, entry = (8, 20) if file.is_bigtiff else (2, 12)
        link = file.pages[8].offset + count + entry * len(file.pages[8].tags)
    os.truncate("cut.tif", link + 2)
    refused("info", "cut.tif", words=["cut.tif"])


def test_a_series_with_a_file_cut_short_or_missing(counts):
    path = Path("scan/proj_00020.tif")
    os.truncate(path, path.stat().st_size // 2)
    refused("reconstruct", counts, "-o", "v_##.tif", words=[path.name])
    path.unlink()
    refused("reconstruct", counts, "-o", "v_##.tif", words=[path.name])
    refused("info", counts, words=[path.name])


def limit_file_size(size):
    """Writes past the limit fail as on a full disk, which only a privileged process could mount."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", ["v.npy", "v.raw", "v.tif", "v_##.tif", "v.h5"])
def test_a_full_disk_leaves_nothing_new_and_keeps_the_old(name):
    full = {"words": ["too large"], "status": 1, "preexec_fn": limit_file_size(8000)}
    refused(*JOB, "-o", name, **full)
    run(*JOB, "-o", name, "--filter", "hann")
    refused(*JOB, "-o", name, "--force", **full)


def test_a_full_disk_leaves_no_half_of_a_scan_folder():
    arguments = ["phantom", "ball", "--as", "counts", "--size", 32, "-o", "scan"]
    refused(*arguments, words=["too large"], status=1, preexec_fn=limit_file_size(1000))


def test_a_preview_that_fails_does_not_lose_the_volume():
    flags = ["--size", 4, "-o", "v.npy", "--preview", "v.png"]
    result = run(*JOB, *flags, status=1, preexec_fn=limit_file_size(2600))
    assert "v.npy is complete" in result.stderr
    assert np.load("v.npy").shape == (4, 4, 4)
    assert sorted(os.listdir()) == ["p.npy", "scan.toml", "v.npy"]


def test_a_report_that_cannot_be_written_is_a_failure():
    with open("report.json", "w") as file:
        options = {"stdout": file, "preexec_fn": limit_file_size(0)}
        refused("info", "p.npy", "--json", words=["standard output"], status=1, **options)


@pytest.mark.parametrize(
    ("flags", "words", "status"),
    [
        (["-o", "v.xyz"], ["v.xyz", ".npy"], 2),
        (["-o", "nowhere/v.npy"], ["nowhere/v.npy"], 1),
        (["-o", "./p.npy", "--force"], ["is an input"], 2),
        (["-o", "v.npy", "--preview", "v.jpg"], ["v.jpg", ".png"], 2),
        (["-o", "v.npy", "--preview", "nowhere/v.png"], ["nowhere/v.png"], 1),
        (["-o", "v.npy", "--size", "2000000,2000000,1", "--voxel", 1e-5], ["even one slice", "memory"], 1),
        (["-o", "v.npy", "--slices", "2:7"], ["--slices", "0:6"], 2),
        (["-o", "v.npy", "--device", "abacus"], ["abacus"], 2),
    ],
)
def test_a_job_that_cannot_be_done(flags, words, status):
    refused(*JOB, *flags, words=words, status=status)


@pytest.mark.parametrize("key", ["axis_column", "roll"])
def test_projecting_does_not_guess_what_is_automatic(key):
    np.save("v.npy", np.ones((3, 4, 4), np.float32))
    scan = write_scan(detector=f'columns = 8\nrows = 3\n{key} = "auto"', angles="count = 4")
    refused("project", "v.npy", "--scan", scan, "-o", "p.npy", words=[scan, key, "tomolith centre"])


def test_an_output_is_replaced_only_with_force():
    Path("v.npy").write_text("old")
    refused(*JOB, "-o", "v.npy", words=["v.npy", "--force"])
    run(*JOB, "-o", "v.npy", "--force")
    assert np.load("v.npy").shape == (6, 48, 48)


def test_force_does_not_replace_the_data_that_a_scan_file_names(counts):
    refused("reconstruct", counts, "-o", "scan/proj_#####.tif", "--force", words=["is an input"])
    write_scan(rest='[data]\nprojections = "p.npy"')
    refused("reconstruct", "scan.toml", "-o", "p.npy", "--force", words=["is an input"])


def test_asking_for_a_gpu_that_is_not_there():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    refused(*JOB, "-o", "v.npy", "--device", "cuda", words=["GPU"], status=1, env=hidden)

"""Slabs under a memory budget, and on several devices."""

import os
from pathlib import Path

import numpy as np
import pytest
from large import CONE, assert_same, noisy_scan
from support import is_sanitized, reconstruct, refused, report, run, write_scan

MEBIBYTE = 1 << 20
HELIX = {"top": f"{CONE}\nfeed = 20.0", "rows": 24, "views": 900, "turn": 3600.0, "size": (24, 24, 150)}
JOBS = {
    "parallel": ({}, []),
    "slices between rows": ({"views": 300}, ["--voxel", "1,1,0.77"]),
    "cone": ({"top": CONE}, []),
    "rolled": ({"top": CONE, "detector": "roll = 1.0"}, []),
    "upside down": ({"top": CONE, "detector": "roll = 180.0"}, []),
    "on its side": ({"top": CONE, "detector": "roll = 90.0", "rows": 40, "columns": 200}, []),
    "laminography": ({"top": f"{CONE}\naxis_tilt = 20.0"}, []),
    "helix": (HELIX, []),
    "rings": ({}, ["--rings"]),
    "zingers": ({"top": CONE}, ["--zingers", 0.5]),
    "phase": ({"views": 301}, ["--paganin", 100, "--energy", 20, "--propagation", 100]),
}


@pytest.mark.parametrize("name", JOBS)
def test_slabs_and_two_devices_give_the_whole(name, device):
    """Row 20."""
    layout, flags = JOBS[name]
    scan = noisy_scan(**layout)
    whole = reconstruct(scan, *flags, "--device", device)
    for sharing in (["--device", device, "--memory", "1M"], ["--device", f"{device},{device}"]):
        assert report("reconstruct", scan, *flags, *sharing, "-o", "slabs.npy", "--force")["slabs"] > 1
        assert_same(np.load("slabs.npy"), whole)


def test_a_window_a_preview_and_a_count_do_not_depend_on_the_slabs():
    scan = noisy_scan()
    counts = np.load("p.npy")
    counts[7, [10, 100, 190], 5] = 0
    np.save("p.npy", counts)
    flags = ["--type", "uint16", "--hounsfield", "--size", "32,32,200", "--device"]
    whole = report("reconstruct", scan, *flags, "cpu", "-o", "a.npy", "--preview", "a.png")
    slabs = report("reconstruct", scan, *flags, "cpu,cpu,cpu", "-o", "b.npy", "--preview", "b.png")
    assert (whole["slabs"], slabs["slabs"]) == (1, 2)
    assert whole["repaired_pixels"] == slabs["repaired_pixels"] == 3
    assert slabs["window"] == pytest.approx(whole["window"], 1e-6)
    assert Path("a.npy").read_bytes() == Path("b.npy").read_bytes()
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_a_preview_of_slabs_is_that_of_the_file():
    run("reconstruct", noisy_scan(size=(30, 22, 150)), "--memory", "1M", "-o", "v.nrrd", "--preview", "a.png")
    run("view", "v.nrrd", "-o", "b.png")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_a_format_that_is_written_in_order_takes_slabs():
    scan = noisy_scan()
    run("reconstruct", scan, "--memory", "1M", "--device", "cpu,cpu", "--resume", "-o", "v.nii.gz")
    run("convert", "v.nii.gz", "-o", "v.npy")
    assert_same(np.load("v.npy"), reconstruct(scan, "--device", "cpu"))


def sparse_counts(shape, written):
    """A file of zeros that takes no room, but for noise in the `written` rows."""
    counts = np.lib.format.open_memmap("p.npy", "w+", np.uint8, shape)
    counts[:, written] = np.random.default_rng(3).integers(1, 255, counts[:, written].shape, np.uint8)
    counts.flush()
    return counts


@pytest.mark.parametrize("top", ['beam = "parallel"', CONE.replace("300", "3000").replace("330", "3300")])
def test_a_job_ten_times_the_budget_stays_within_it(top):
    sparse_counts((24, 1000, 256), slice(400, 600))
    scan = write_scan(top=top, angles="range = 360.0", rest="[volume]\nsize = [256, 256, 900]\nvoxel = 1.0")
    flags = ["p.npy", "--scan", scan, "--device", "cpu", "--force", "-o", "v.npy"]
    peak = report("reconstruct", *flags, "--memory", "22M")["peak_memory"]
    assert os.path.getsize("v.npy") > 10 * 22 * MEBIBYTE
    if is_sanitized():
        pytest.skip("a sanitizer holds memory of its own")
    assert peak < (22 + 64) * MEBIBYTE


def test_more_than_two_billion_samples(device):
    """Row 3. The last views lie past 2³¹ samples of the file."""
    counts = sparse_counts((36, 65536, 1024), slice(-16, None))
    assert counts.size > 2**31
    np.save("alone.npy", counts[:, -16:])
    grid = "[volume]\nsize = [64, 64, 16]\nvoxel = [16, 16, 1]\ncentre = [0, 0, {}]\n[data]\nair = 255"
    expected = reconstruct("alone.npy", "--scan", write_scan(rest=grid.format(0)), "--device", device)
    assert_same(
        reconstruct("p.npy", "--scan", write_scan(rest=grid.format(32760)), "--device", device), expected
    )


def test_a_budget_too_small_for_one_slice_is_refused():
    flags = ["--size", "4000,4000,4", "--voxel", 0.01, "--memory", "10M", "--device", "cpu"]
    refused("reconstruct", noisy_scan(), *flags, "-o", "v.npy", words=["one slice", "10 MiB"], status=1)


@pytest.mark.parametrize("size", ["2000", "0G", "-1G", "2 apples", "G", "nanG"])
def test_a_budget_needs_a_size_and_a_unit(size):
    refused("reconstruct", "scan.toml", f"--memory={size}", "-o", "v.npy", words=["--memory", "512M"])


@pytest.mark.parametrize("size", ["0.5G", "512m", "512 MB", "512MiB"])
def test_a_budget_is_taken_as_people_type_it(size):
    assert report("reconstruct", noisy_scan(rows=4), "--memory", size, "-o", "v.npy")["slabs"] == 1


@pytest.mark.parametrize("devices", ["cpu,", ",cpu", "cpu,1"])
def test_a_bad_list_of_devices_is_refused(devices):
    refused("reconstruct", noisy_scan(rows=4), "--device", devices, "-o", "v.npy", words=["not a device"])

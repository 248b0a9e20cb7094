"""Solvers beyond the memory, on several devices and ranks, and after a kill."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import command_line, positions, reconstruct, refused, relative_error, report, write_scan
from test_ranks import mpirun

SIZE, SLICES, VIEWS, SOURCE = 20, 200, 16, 500.0
JOB = ("reconstruct", "p.npy", "--scan", "scan.toml", "--method", "tv", "--lower", 0)
FOLDER = Path(".v.npy.slabs.part")


def scan_balls(beam):
    """Noisy rays through a column of balls, with air above it. The detector passes through the axis."""
    random, angles = np.random.default_rng(4), np.radians(np.arange(VIEWS) * 360 / (VIEWS + 0.5))
    across = np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)[:, None, None]
    ahead = across[..., [1, 0, 2]] * (-1, 1, 0)
    pixels = across * positions(SIZE)[:, None] + positions(SLICES)[:, None, None] * (0, 0, 1)
    rays = pixels + SOURCE * ahead if beam == "cone" else ahead + 0 * pixels
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    data = random.normal(0, 0.02, pixels.shape[:3])
    for height in range(-90, 60, 5):
        miss = np.cross((*random.uniform(-2, 2, 2), height) - pixels, rays)
        data += 0.1 * np.sqrt(np.maximum(random.uniform(3, 7) ** 2 - (miss**2).sum(-1), 0))
    np.save("p.npy", data.astype("f4"))
    distances = f"\nsource_to_axis = {SOURCE}\nsource_to_detector = {SOURCE}" if beam == "cone" else ""
    volume = f"[volume]\nsize = [{SIZE}, {SIZE}, {SLICES}]\nvoxel = 1.0"
    write_scan(
        top=f'beam = "{beam}"{distances}', angles=f"range = {360 * VIEWS / (VIEWS + 0.5)}", rest=volume
    )


def assert_near_one_piece(*flags):
    """As a whole, and in each slice, so that no seam hides."""
    found, whole = np.load("v.npy"), reconstruct(*JOB[1:], "--device", "cpu", *flags)
    assert relative_error(found, whole) < 0.01
    assert np.linalg.norm(found - whole, axis=(1, 2)).max() < 0.01 * np.linalg.norm(whole, axis=(1, 2)).max()
    assert not [name for name in os.listdir() if name.startswith(".") or "checkpoint" in name]


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_tv_solves_ten_times_its_memory(beam):
    scan_balls(beam)
    memory = report(*JOB, "--device", "cpu", "-o", "whole.npy")["solver"]["vector_bytes"] // 10
    found = report(*JOB, "--device", "cpu", "--memory", f"{memory // 1024}K", "-o", "v.npy")
    assert found["solver"]["vectors_in_files"] == (beam == "cone")
    assert beam == "cone" or (found["slabs"] > 10 and found["solver"]["vector_bytes"] < memory)
    assert_near_one_piece()


@pytest.mark.parametrize("method", ["sart", "cgls"])
def test_vectors_in_files_give_the_same_volume(method):
    scan_balls("cone")
    flags = (*JOB[1:4], "--method", method, "--iterations", 3, "--device", "cpu")
    assert report("reconstruct", *flags, "--memory", "100K", "-o", "v.npy")["solver"]["vectors_in_files"]
    assert relative_error(np.load("v.npy"), reconstruct(*flags)) < 1e-5


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_two_devices_share_tv(beam, device):
    scan_balls(beam)
    devices = "cpu,cpu" if device == "cpu" else "cuda:0,0"
    assert report(*JOB, "--device", devices, "-o", "v.npy", "--convergence", "plot.png")["slabs"] == 2
    assert_near_one_piece()


def test_slabs_take_their_part_of_a_support_weights_and_a_start():
    scan_balls("cone")
    support = np.zeros((SLICES, SIZE, SIZE), "u1")
    support[:140, 1:-1, 1:-1] = 1  # the last slab has none
    np.save("support.npy", support)
    np.save("weights.npy", (np.random.default_rng(2).random((VIEWS, SLICES, SIZE)) > 0.1).astype("u1"))
    np.save("start.npy", reconstruct(*JOB[1:4]))
    flags = ("--support", "support.npy", "--weights", "weights.npy", "--start", "start.npy")
    assert report(*JOB, *flags, "--device", "cpu,cpu,cpu,cpu", "-o", "v.npy")["slabs"] == 4
    assert_near_one_piece(*flags)


def test_three_ranks_share_tv():
    scan_balls("cone")
    result = mpirun([3, *JOB, "--device", "cpu", "-o", "v.npy", "--json"])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["slabs"] == 3
    assert_near_one_piece()


def test_ranks_leave_what_cannot_be_cut_to_the_first():
    scan_balls("parallel")
    result = mpirun([2, *JOB, "--device", "cpu", "--slices", "50:52", "-o", "v.npy"])
    assert result.returncode == 0, result.stderr
    assert_near_one_piece("--slices", "50:52")


def kill_once(path, *flags):
    line = command_line(
        *JOB, *flags, "--device", "cpu", "--checkpoint-every", 0.001, "-o", "v.npy", "--quiet"
    )
    with subprocess.Popen(line) as job:
        while job.poll() is None and not path.exists():
            time.sleep(0.001)
        job.kill()
    assert job.returncode == -9


def test_a_killed_run_resumes_from_its_last_checkpoint():
    scan_balls("cone")
    kill_once(Path("v.npy.checkpoint.nrrd"), "--iterations", 10**6)
    for half_written in Path().glob(".*"):
        half_written.unlink()
    assert report(*JOB, "--device", "cpu,cpu", "-o", "v.npy", "--resume")["solver"]["resumed_iterations"] > 0
    assert_near_one_piece()


def test_killed_slabs_resume_with_other_memory_but_not_with_other_options():
    scan_balls("parallel")
    flags = ("--iterations", 40)
    kill_once(FOLDER / "1.nrrd", "--memory", "1M", *flags)
    resuming = (*JOB, *flags, "--device", "cpu", "-o", "v.npy", "--resume")
    refused(*resuming, "--upper", 1, words=["v.npy", "other options"])
    refused(*resuming, "--flip-rows", words=["v.npy", "was begun with other"])
    found = report(*resuming)
    assert found["slabs"] > 3
    assert found["solver"]["resumed_iterations"] == 40
    assert_near_one_piece(*flags)

"""A helical scan on a curved detector, from its files to a volume."""

from pathlib import Path

import numpy as np
import pytest
from support import positions, reconstruct, refused, relative_error, report, run

SCAN = """
beam = "cone"
source_to_axis = 120
source_to_detector = 180
feed = {feed}
[detector]
pixel = 1.5
curved = true
[angles]
range = -1440
"""


@pytest.fixture
def helix():
    """A ball of radius 12 at (10, -6, 0), from the conventions of docs/geometry.md alone."""
    degrees = -3.0 * np.arange(480)
    turn, up, fan = np.meshgrid(
        np.radians(degrees), positions(16, 1.5), positions(72, 1.5 / 180), indexing="ij"
    )
    height = 16 * (turn - turn.mean()) / (2 * np.pi)
    towards = np.stack([10 - 120 * np.sin(turn), -6 + 120 * np.cos(turn), -height], axis=-1)
    rays = np.stack([-180 * np.sin(turn - fan), 180 * np.cos(turn - fan), up], axis=-1)
    misses = np.linalg.norm(np.cross(rays, towards), axis=-1) / np.linalg.norm(rays, axis=-1)
    np.save("helix.npy", (0.04 * np.sqrt(np.maximum(144 - misses**2, 0))).astype(np.float32))
    Path("helix.toml").write_text(SCAN.format(feed=16))
    return ["helix.npy", "--scan", "helix.toml"]


@pytest.mark.parametrize("voxel", [1, 2], ids=["whole", "binned"])
def test_the_ball_is_right_without_a_flag(helix, device, voxel):
    assert (
        report("reconstruct", *helix, "-o", "v.npy", "--device", device, "--bin", voxel)["weighting"]
        == "helical"
    )
    volume = np.load("v.npy")
    assert 52 <= volume.shape[0] * voxel <= 64
    z, y, x = np.meshgrid(*(positions(n, voxel) for n in volume.shape), indexing="ij")
    offsets = np.stack([x - 10, y + 6, z])
    distance = np.linalg.norm(offsets, axis=0)
    assert volume[distance < 6].mean() == pytest.approx(0.02, rel=0.005)
    near = distance < 16
    assert np.average(offsets[:, near], weights=volume[near], axis=1) == pytest.approx(
        [0, 0, 0], abs=0.05 * voxel
    )


def test_a_few_slices_equal_the_whole(helix, device):
    whole = reconstruct(*helix, "--device", device)
    assert relative_error(reconstruct(*helix, "--device", device, "--slices", "30:33"), whole[30:33]) < 1e-6


def test_too_large_a_pitch_is_refused(helix):
    Path("helix.toml").write_text(SCAN.format(feed=30))
    assert "curved" in run("info", *helix).stdout
    refused("reconstruct", *helix, "-o", "v.npy", words=["pitch of 1.88", "at most"])

"""Small problems, closed forms that share no code with the library, and each array library's ways."""

import subprocess
import sys

import numpy as np
import pytest

import tomolith as tl

GRID = tl.Grid((14, 12, 6), 1.25)
CONE = tl.Scan.cone(
    degrees=np.arange(20) * 18, source_to_axis=90, source_to_detector=135, columns=22, rows=9, pixel=1.5
)


def noise(shape, seed=0):
    """Small whole numbers, which every type holds exactly."""
    return np.random.default_rng(seed).integers(1, 100, shape).astype(np.float32)


def relative_error(values, expected):
    values, expected = np.asarray(values, float), np.asarray(expected, float)
    assert values.shape == expected.shape
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def positions(grid):
    """x, y and z, each to broadcast over a volume."""
    x, y, z = (
        centre + (np.arange(size) - (size - 1) / 2) * voxel
        for size, voxel, centre in zip(grid.size, grid.voxel, grid.centre, strict=True)
    )
    return x, y[:, None], z[:, None, None]


def blobs(grid):
    """Smooth, and unlike any of its mirror images."""
    x, y, z = (
        (along - centre) / (size * voxel)
        for along, size, voxel, centre in zip(
            positions(grid), grid.size, grid.voxel, grid.centre, strict=True
        )
    )
    parts = [(1.0, 0.15, 0.05, 0.1), (0.6, -0.1, 0.17, -0.12), (0.3, -0.05, -0.18, 0.0)]
    return sum(
        v * np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / 0.02) for v, a, b, c in parts
    ).astype("f4")


def ball_sinograms(degrees, rows, columns, axis_column=None, centre=(4, -3), radius=14):
    """Parallel rays through 1 mm pixels and a ball of 0.02 per mm."""
    angles = np.radians(degrees)[:, None, None]
    along = np.arange(columns) - ((columns - 1) / 2 if axis_column is None else axis_column)
    across = along - centre[0] * np.cos(angles) - centre[1] * np.sin(angles)
    up = np.arange(rows)[:, None] - (rows - 1) / 2
    return (0.04 * np.sqrt(np.maximum(radius**2 - across**2 - up**2, 0))).astype(np.float32)


def assert_ball(volume, grid, centre=(4, -3), radius=14):
    x, y, z = positions(grid)
    inside = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + z**2 < (radius / 2) ** 2
    assert np.reshape(volume, grid.shape)[inside].mean() == pytest.approx(0.02, rel=0.005)


def run_python(source):
    """In a process of its own, so that a hang or a crash is one failure."""
    result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


class Library:
    def __init__(self, name):
        self.name, _, gpu = name.partition("-")
        self.device = gpu or "cpu"
        self.module = pytest.importorskip(self.name)

    def put(self, array):
        if self.name == "torch":
            return self.module.from_numpy(array.copy()).to(self.device)
        if self.name == "jax":
            return self.module.device_put(array, self.module.devices(self.device)[0])
        return self.module.array(array)

    def get(self, array):
        """Also checks that the array is this library's, on its device."""
        example = self.put(np.zeros(1, np.float32))
        assert type(array) is type(example)
        assert getattr(array, "device", None) == getattr(example, "device", None)
        if self.name == "torch":
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)

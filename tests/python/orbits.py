"""Scans as scanners really run them, of balls whose line integrals have a closed form."""

import numpy as np
from scipy.spatial.transform import Rotation

import tomolith as tl

WATER = 0.019
BODY = [(0, 0, 0, 52, WATER), (-21, 14, 0, 9, 0.012), (17, -24, 0, 7, -0.008)]
SLAB = tl.Grid((76, 76, 1), 1.45)


def circle(degrees, shift=0.0, source=620.0, detector=930.0, pixel=2.2):
    """[view][4][3]. `shift` moves the detector along its columns, in pixels."""
    angle = np.radians(np.asarray(degrees, float))
    inward = np.stack([-np.sin(angle), np.cos(angle), 0 * angle], 1)
    across = np.stack([np.cos(angle), np.sin(angle), 0 * angle], 1) * pixel
    up = np.broadcast_to([0, 0, pixel], across.shape)
    return np.stack([-source * inward, (detector - source) * inward + shift * across, across, up], 1)


def moved(vectors, rotation=None, shift=(0, 0, 0)):
    turned = vectors @ (rotation or Rotation.identity()).as_matrix().T
    turned[:, :2] += shift
    return turned


def moved_balls(balls, rotation=None, shift=(0, 0, 0)):
    return [(*((rotation or Rotation.identity()).apply(ball[:3]) + shift), *ball[3:]) for ball in balls]


def cone(vectors, columns, rows, **keys):
    return tl.Scan.from_vectors(vectors.reshape(-1, 12), beam="cone", columns=columns, rows=rows, **keys)


def integrals(sources, pixels, balls):
    rays = pixels - sources
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    total = 0
    for *centre, radius, value in balls:
        missed = np.cross(centre - sources, rays)
        total = total + 2 * value * np.sqrt(np.maximum(radius**2 - (missed**2).sum(-1), 0))
    return total.astype("f4")


def project(scan, balls):
    """For a flat detector."""
    source, middle, across, up = np.array(scan.vectors).reshape(-1, 1, 1, 4, 3).transpose(3, 0, 1, 2, 4)
    columns, rows = (np.arange(n) - (n - 1) / 2 for n in (scan.columns, scan.rows))
    pixels = middle + columns[:, None] * across + rows[:, None, None] * up
    return integrals(source if scan.beam == "cone" else pixels - source, pixels, balls)


def points(grid):
    """[z][y][x][3]"""
    axes = [
        c + (np.arange(n) - (n - 1) / 2) * v
        for n, v, c in zip(grid.size, grid.voxel, grid.centre, strict=True)
    ]
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], -1)


def errors(volume, grid, balls, where=True):
    """The mean and RMS error in the first ball, three voxels from any edge, as shares of its value."""
    distances = [np.linalg.norm(points(grid) - ball[:3], axis=-1) - ball[3] for ball in balls]
    truth = sum(ball[4] * (distance < 0) for ball, distance in zip(balls, distances, strict=True))
    clear = (np.min(np.abs(distances), 0) > 3 * min(grid.voxel)) & (distances[0] < 0) & where
    error = (volume.reshape(grid.shape) - truth)[clear] / balls[0][4]
    return error.mean(), np.sqrt((error**2).mean())

"""Scans of noise, on which every difference in rounding shows, for tests of slabs."""

import numpy as np
from support import relative_error, write_scan

CONE = 'beam = "cone"\nsource_to_axis = 300.0\nsource_to_detector = 330.0'
DATA = '[data]\nprojections = "p.npy"\nflats = "f.npy"\ndarks = "d.npy"'


def noisy_scan(
    views=90, rows=200, columns=40, size=(32, 32, 193), top='beam = "parallel"', turn=None, detector=""
):
    """Writes scan.toml, with uint16 counts, flats and darks."""
    random = np.random.default_rng(8)
    np.save("p.npy", random.integers(5000, 30000, (views, rows, columns), np.uint16))
    np.save("f.npy", random.integers(30000, 31000, (3, rows, columns), np.uint16))
    np.save("d.npy", random.integers(90, 110, (2, rows, columns), np.uint16))
    angles = f"range = {turn or (360.0 if 'cone' in top else 180.0)}"
    return write_scan(
        top=top, detector=detector, angles=angles, rest=f"[volume]\nsize = {list(size)}\nvoxel = 1.0\n{DATA}"
    )


def assert_same(values, expected):
    """To 1e-6 as a whole, and at every voxel, so that no seam hides."""
    assert relative_error(values, expected) <= 1e-6
    assert np.abs(values - expected).max() <= 1e-6 * np.abs(expected).max()

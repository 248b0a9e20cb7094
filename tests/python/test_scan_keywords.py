"""Keywords in place of a scan file."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tomolith as tl

COUNTS = np.random.default_rng(3).integers(2000, 5000, (30, 4, 12), np.uint16)
CONE = {"source_to_axis": 90.0, "source_to_detector": 140.0, "pixel": (0.3, 0.5)}
LEVELS = {"flats": 5200, "darks": 75.5}
KEPT = [view for view in range(30) if view not in (4, 17)]


@pytest.fixture
def expected():
    """From arrays, with the angles of the files that are left."""
    tl.write("p_##.tif", COUNTS)
    for view in (4, 17):
        Path(f"p_{view:02}.tif").unlink()
    scan = tl.Scan.cone(degrees=np.array(KEPT) * -11.0, columns=12, rows=4, **CONE)
    fields = {name: np.full((4, 12), level, np.float32) for name, level in LEVELS.items()}
    volume = tl.reconstruct(COUNTS[KEPT, ::-1], scan, **fields)
    assert_array_equal(tl.reconstruct(COUNTS[KEPT, ::-1], scan, **LEVELS), volume)
    return volume


def test_a_folder_with_keywords(expected):
    keys = {**CONE, **LEVELS, "range": -330, "flip_rows": True}
    with pytest.raises(ValueError, match="allow_missing"):
        tl.reconstruct(".", **keys)
    assert_allclose(tl.reconstruct(".", **keys, allow_missing=True), expected, atol=1e-5)
    tl.reconstruct_to_file("p_##.tif", "volume.npy", **keys, allow_missing=True)
    assert_allclose(np.load("volume.npy"), expected, atol=1e-5)


def test_a_dataset_keeps_its_keywords_when_it_is_opened_again(expected):
    np.save("flat.npy", np.full((4, 12), 5200))
    data = tl.Dataset(
        ".", flats="flat.npy", darks=75.5, range=-330, flip_rows=True, allow_missing=True, **CONE
    )
    stored = pickle.dumps(data)
    os.chdir("..")
    assert_allclose(tl.reconstruct(pickle.loads(stored)), expected, atol=1e-5)


def test_keywords_that_would_be_ignored():
    scan = tl.Scan.parallel(degrees=np.arange(30) * 6, columns=12, rows=4)
    np.save("p.npy", COUNTS)
    with pytest.raises(TypeError, match="pixel"):
        tl.reconstruct(COUNTS, scan, pixel=2)
    with pytest.raises(TypeError, match="when you open it"):
        tl.reconstruct(tl.Dataset("p.npy", pixel=1), range=90)
    with pytest.raises(TypeError, match="pixels"):
        tl.Dataset("p.npy", pixels=1)

from pathlib import Path

import numpy as np
import pytest
from cases import CONE, GRID, noise

import tomolith as tl


@pytest.mark.parametrize(
    ("key", "trials"), [("slant", [-5, 0, 5]), ("zingers", [0.1, 1]), ("air", [90, 200])]
)
def test_arrays_files_and_datasets_give_one_picture(key, trials, device):
    counts, shared = noise(CONE.shape), {"grid": GRID, "slice": 2, "filter": "hann", "device": device}
    np.save("p.npy", counts)
    CONE.save("scan.toml", projections="p.npy")
    done = []
    tl.sweep(counts, "arrays.png", key, trials, scan=CONE, air=100, progress=done.append, **shared)
    tl.sweep("scan.toml", "files.png", key, trials, air=100, **shared)
    tl.sweep(tl.Dataset("scan.toml", air=100), "dataset.png", key, trials, **shared)
    tl.sweep("scan.toml", "other.png", key, trials[::-1], air=100, **shared)
    first, *same, other = (
        tl.read(f"{name}.png").astype(int) for name in ("arrays", "files", "dataset", "other")
    )
    assert [np.abs(picture - first).max() <= 1 for picture in (*same, other)] == [True, True, False]
    assert done == sorted(done)
    assert done[-1] == 1


def test_a_sweep_that_fails_writes_nothing():
    integrals = noise(CONE.shape) / 100
    vectors = tl.Scan.from_vectors(CONE.vectors, beam="cone", columns=22, rows=9)
    for scan, key, trials, words in [
        (vectors, "slant", [1], "made of vectors"),
        (CONE, "slant", [], "from 1 to"),
        (CONE, "slant", [0, np.nan], "finite"),
        (CONE, "range", [0, 360], "may be 0"),
    ]:
        with pytest.raises(ValueError, match=words):
            tl.sweep(integrals, "s.png", key, trials, scan=scan, values="line_integrals")
    assert not Path("s.png").exists()

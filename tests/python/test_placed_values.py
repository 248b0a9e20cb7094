"""A file's grid keeps its directions, and its values their meaning."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tomolith as tl

TURNED = np.array([[0, -1.5, 0, 7], [-0.8, 0, 1.2, -2], [0.6, 0, 1.6, 3]])
VOLUME = np.random.default_rng(5).random((4, 6, 8), np.float32)


def saved(values=VOLUME, **options):
    tl.write("a.nrrd", values, TURNED, overwrite=True, **options)
    return tl.Reader("a.nrrd")


def test_a_readers_grid_keeps_its_directions():
    grid = pickle.loads(pickle.dumps(saved().grid))
    assert_allclose(grid.placement, TURNED, atol=1e-12)
    assert_allclose(tl.Grid.from_placement(TURNED, (8, 6, 4)).placement, TURNED, atol=1e-12)
    assert_allclose(grid.slab(1, 3).placement[:, 3], TURNED @ [0, 0, 1, 1])
    for name, place in ("b.mha", {"grid": grid}), ("c.nii", {"placement": grid}):
        tl.write(name, VOLUME, **place)
        assert_allclose(tl.Reader(name).placement, TURNED, atol=1e-6)
    tl.write_preview("a.png", VOLUME, TURNED)


def test_an_upright_files_grid_is_the_one_that_was_written():
    tl.write("a.h5", VOLUME, grid := tl.Grid((8, 6, 4), (0.5, 1, 2), (1, 2, 3)))
    assert tl.Reader("a.h5").grid == grid


def test_a_projector_follows_a_grids_directions():
    scan = tl.Scan.parallel(degrees=[0, 35, 90], columns=14, rows=4)
    mirrored = tl.Grid((8, 6, 4), 1, (1, 2, 0), [[0, -1, 0], [-1, 0, 0], [0, 0, 1]])
    upright = tl.Projector(scan, tl.Grid((6, 8, 4), 1, (1, 2, 0)), model="joseph")
    expected = upright(VOLUME.swapaxes(1, 2)[:, ::-1, ::-1].copy())
    assert_allclose(tl.Projector(scan, mirrored, model="joseph")(VOLUME), expected, atol=1e-4)
    with pytest.raises(ValueError, match="axes are not"):
        tl.reconstruct(expected, scan, mirrored)


def test_a_placement_stands_for_a_grid_in_regrid():
    for like in TURNED, saved().grid:
        values, placement = tl.regrid(VOLUME, TURNED, like=like)
        assert_allclose(values, VOLUME, atol=1e-5)
        assert_allclose(placement, TURNED, atol=1e-12)


def test_a_placement_is_never_ignored():
    point = [TURNED @ [3, 2, 1, 1]]
    assert_allclose(tl.sample(VOLUME, point, placement=TURNED, coordinates="world"), VOLUME[1, 2, 3], 1e-5)
    assert_allclose(tl.sample(saved(), point, coordinates="world"), VOLUME[1, 2, 3], 1e-5)
    with pytest.raises(ValueError, match="coordinates"):
        tl.Sampler(VOLUME, placement=TURNED).sample(point)


def test_a_reader_brings_its_unit():
    labels = (VOLUME * 3).astype(np.uint8) * 40
    assert set(np.unique(tl.regrid(saved(labels, unit="label"), voxel=0.7)[0])) == {0, 40, 80}
    ct = saved(np.full((4, 6, 8), 1000, np.int16), unit="HU")
    assert tl.sample(ct, [[-5, 0, 0]]) == -1000
    assert tl.sample(ct, [[-5, 0, 0]], fill=0) == 0
    scan = tl.Scan.parallel(degrees=[0], columns=8, rows=4)
    assert_allclose(tl.Projector(scan, tl.Grid((8, 6, 4)))(ct), 6 * 0.04, 1e-5)
    assert_allclose(tl.radiograph(ct, scan, tl.Grid((8, 6, 4))), 6 * 0.04, 1e-5)


def test_an_integer_file_keeps_the_values():
    assert_allclose(saved(VOLUME - 0.3, dtype="uint16").read(), VOLUME - 0.3, atol=1e-5)
    assert_allclose(saved(VOLUME, dtype="int16", slope=2, offset=5).read(), 2 * VOLUME + 5, atol=2e-5)
    with pytest.raises(ValueError, match="no room for a value scale"):
        tl.write("a.npy", VOLUME, dtype="uint8")


def test_an_automatic_window_of_sixteen_bits_clips_nothing():
    values = np.random.default_rng(6).random((30, 200, 200), np.float32)
    values[17, 5, 9] = 80
    assert_allclose(saved(values, dtype="uint16", window="auto").read(), values, atol=80 / 65535)

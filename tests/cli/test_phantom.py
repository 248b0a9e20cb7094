"""Phantoms against closed forms, and chains from a phantom to an error figure."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from support import ball_projections, positions, reconstruct, refused, relative_error, run, write_scan


def phantom(*arguments):
    run("phantom", *arguments, "-o", "phantom.npy", "--force")
    return np.load("phantom.npy")


def series(folder, kind):
    return np.stack([tifffile.imread(path) for path in sorted(Path(folder).glob(f"{kind}_*.tif"))])


def test_the_ball_has_its_mass():
    volume = phantom("ball", "--size", "40,50,20", "--voxel", "1,1,2")
    assert volume.shape == (20, 50, 40)
    assert volume.sum(dtype=float) * 2 == pytest.approx(0.02 * 4 / 3 * np.pi * 16**3, rel=1e-4)


def test_shepp_logan_has_its_tissues_in_their_places():
    plane = phantom("shepp-logan", "--size", "201,201,1")[0]
    tissues = {(0, 0): 0.02, (0, 0.89): 0.1, (0, 0.35): 0.03, (0, -0.35): 0.02, (0.22, 0): 0, (0.9, 0): 0}
    # The ventricles lean apart towards +y, and the left one is the longer.
    tissues |= {(0.29, 0.22): 0, (0.29, -0.22): 0.02, (-0.32, 0.33): 0, (0.32, 0.33): 0.02}
    for (x, y), value in tissues.items():
        assert plane[round(100 + 100.5 * y), round(100 + 100.5 * x)] == pytest.approx(value, abs=1e-7)


def test_line_integrals_follow_a_scan_file():
    scan = write_scan(
        detector="columns = 48\nrows = 6\naxis_column = 25.25",
        angles="count = 60\nrange = 180.0",
        rest="[volume]\nsize = [30, 30, 6]\nvoxel = 1.0\ncentre = [4.0, -3.0, 1.0]",
    )
    expected = ball_projections(axis_column=25.25, centre=(4, -3, 1), radius=12)
    np.testing.assert_allclose(phantom("ball", "--as", "line-integrals", "--scan", scan), expected, atol=1e-6)


def test_an_array_of_several_batches_has_no_seam():
    """Both are past the 64 MiB that are computed at a time."""
    volume = phantom("ball", "--size", 260)
    np.testing.assert_allclose(volume, volume[::-1], atol=1e-8)
    scan = write_scan(
        detector="columns = 512\nrows = 512",
        angles="count = 70\nrange = 180.0",
        rest="[volume]\nsize = [30, 30, 30]\nvoxel = 1.0\ncentre = [40.0, 0.0, 0.0]",
    )
    expected = ball_projections(70, 512, 512, centre=(40, 0, 0), radius=12)
    assert np.abs(phantom("ball", "--as", "line-integrals", "--scan", scan) - expected).max() < 1e-6


def test_counts_have_poisson_noise_above_the_dark():
    run("phantom", "ball", "--as", "counts", "--size", 32, "--photons", 1000, "-o", "scan")
    flats, darks, views = (series("scan", kind) for kind in ["flat", "dark", "proj"])
    assert flats.dtype == darks.dtype == views.dtype == np.uint16
    assert (darks == 100).all()
    assert flats.mean() == pytest.approx(1100, abs=1)
    assert flats.var(axis=0, ddof=1).mean() == pytest.approx(1000, rel=0.05)
    mean = 1000 * np.exp(-phantom("ball", "--as", "line-integrals", "--size", 32))
    assert ((views - 100.0 - mean) ** 2 / mean).mean() == pytest.approx(1, rel=0.02)


def test_the_seed_alone_picks_the_noise():
    for folder, seed, threads in [("a", 5, 1), ("b", 5, 3), ("c", 6, 1)]:
        run("phantom", "ball", "--as=counts", "--size=8", "--seed", seed, "--threads", threads, "-o", folder)
    assert np.array_equal(series("a", "proj"), series("b", "proj"))
    assert (series("a", "proj") != series("c", "proj")).mean() > 0.9


def test_force_replaces_only_a_folder_of_its_own_files(counts):
    again = ["phantom", "ball", "--as", "counts", "--size", 16, "--views", 5, "-o", "scan/"]
    refused(*again, words=["--force"])
    run(*again, "--force")
    assert len(series("scan", "proj")) == 5
    Path("scan/notes.txt").write_text("keep")
    refused(*again, "--force", words=["notes.txt"])


@pytest.mark.parametrize("beam", ["cone", "parallel"])
def test_a_noisy_ball_comes_back_from_its_tiff_files(device, beam):
    run("phantom", "ball", "--as", "counts", "--beam", beam, "--size", 48, "-o", "scan")
    volume = reconstruct("scan/scan.toml", "--device", device)
    z, y, x = np.meshgrid(*[positions(48)] * 3, indexing="ij")
    inner_half = x**2 + y**2 + z**2 < (0.4 * 24) ** 2
    assert volume[inner_half].mean() == pytest.approx(0.02, rel=0.005)


@pytest.mark.parametrize("beam", ["cone", "parallel"])
def test_shepp_logan_converges_as_the_grid_is_refined(device, beam, record_property):
    """An edge is wrong over a fixed number of voxels, so four times the voxels halve the error."""

    def error_at(size):
        grid = ["shepp-logan", "--size", f"{size},{size},1"]
        truth = phantom(*grid)
        phantom(*grid, "--as", "line-integrals", "--beam", beam, "--save-scan", "scan.toml")
        volume = reconstruct("phantom.npy", "--scan", "scan.toml", "--device", device)
        inside = np.hypot(positions(size), positions(size)[:, None]) < 0.48 * size
        return relative_error(volume[0][inside], truth[0][inside])

    coarse, fine = error_at(128), error_at(512)
    record_property("relative error at 512", fine)
    assert fine < 0.6 * coarse
    assert fine < 0.06

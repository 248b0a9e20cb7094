"""What tomolith writes opens elsewhere, and what is written elsewhere opens in tomolith."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import ball_projections, reconstruct, relative_error, report, run, write_scan

SHAPE = (5, 12, 9)


def read_hdf5(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        (volume,) = {file[name] for name in names if getattr(file[name], "ndim", 0) == 3}
        return volume[:]


READERS = {
    "v.npy": np.load,
    "v.raw": lambda path: np.fromfile(path, "<f4").reshape(SHAPE),
    "v.tif": tifffile.imread,
    "v_##.tif": lambda _: np.stack([np.asarray(Image.open(path)) for path in sorted(Path().glob("v_*.tif"))]),
    "v.h5": read_hdf5,
}


@pytest.mark.parametrize("name", READERS)
def test_every_output_format_holds_the_same_values(counts, name):
    expected = reconstruct(counts, "--size", "9,12,5")
    run("reconstruct", counts, "--size", "9,12,5", "-o", name)
    values = READERS[name](name)
    assert (values.shape, values.dtype) == (SHAPE, np.float32)
    assert np.array_equal(values, expected)


def write_series(_, array):
    Path("views").mkdir()
    for index, frame in enumerate(array, start=1):
        Image.fromarray(frame).save(f"views/p_{index}.tif")


def write_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file.create_dataset("exchange/data", data=array, chunks=(7, 2, 48), compression="gzip")


WRITERS = {
    "double.npy": lambda path, array: np.save(path, array.astype(np.float64)),
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "stack.tif": lambda path, array: tifffile.imwrite(path, array, compression="zlib"),
    "big.tif": lambda path, array: tifffile.imwrite(path, array, bigtiff=True, byteorder=">"),
    "views": write_series,
    "views/p_*.tif": write_series,
    "exchange.h5": write_hdf5,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_input_format_gives_the_same_volume(name):
    np.save("plain.npy", ball_projections())
    WRITERS[name](name, ball_projections())
    expected = reconstruct("plain.npy", "--scan", write_scan())
    assert relative_error(reconstruct(name, "--scan", write_scan()), expected) < 1e-6


def test_data_exchange_brings_its_flats_darks_and_angles():
    gain = np.random.default_rng(2).uniform(500, 1500, size=(1, 6, 48))
    order = np.random.default_rng(3).permutation(60)
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"] = 50 + gain * np.exp(-ball_projections()[order])
        file["exchange/data_white"] = 50 + gain * np.array([0.9, 1.1])[:, None, None]
        file["exchange/data_dark"] = np.full((3, 6, 48), 50.0)
        file["exchange/theta"] = 3.0 * order
    np.save("plain.npy", ball_projections())
    assert relative_error(reconstruct("scan.h5"), reconstruct("plain.npy", "--scan", write_scan())) < 1e-4


def test_info_describes_an_array():
    np.save("a.npy", np.zeros(SHAPE, np.int16))
    array = report("info", "a.npy")["array"]
    assert (array["type"], array["shape"]) == ("int16", list(SHAPE))
    assert "5 x 12 x 9" in run("info", "a.npy").stdout


def test_info_gives_the_grid_that_a_volume_was_written_with():
    run("phantom", "ball", "--size", "9,12,5", "--voxel", "0.5,0.25,2", "-o", "v.h5")
    assert report("info", "v.h5")["grid"] == {
        "size": [9, 12, 5],
        "voxel": [0.5, 0.25, 2],
        "centre": [0, 0, 0],
    }


def test_info_describes_a_scan_file_with_and_without_data(counts):
    assert report("info", counts)["projections"]["shape"] == [48, 20, 20]
    scan = write_scan(detector="columns = 40\nrows = 3", angles="count = 4\nstart = 10.0\nrange = 180.0")
    assert report("info", scan)["scan"]["degrees"] == [10, 145]
    assert "4 views from 10 to 145 degrees" in run("info", scan).stdout


def greys(path):
    """How many pixels have each grey."""
    return np.bincount(np.asarray(Image.open(path).convert("L")).ravel(), minlength=256)


def test_view_shows_the_slices_asked_for_in_the_window_asked_for():
    volume = np.full((40, 40, 40), 20, np.uint16)
    volume[3] = 80
    np.save("v.npy", volume)
    run("view", "v.npy", "-o", "middle.png", "--window", "0,100")
    run("view", "v.npy", "-o", "low.png", "--window", "0,100", "--through", "20,20,3")
    middle, low = greys("middle.png"), greys("low.png")
    assert middle[204] < 0.05 * middle[51]
    assert low[204] == pytest.approx(low[51] / 2, rel=0.15)


def test_view_reads_raw_files_and_matches_the_preview(counts):
    run("reconstruct", counts, "--size", "9,12,5", "-o", "v.h5", "--preview", "preview.png")
    run("view", "v.h5", "-o", "view.png")
    assert np.array_equal(Image.open("view.png"), Image.open("preview.png"))
    volume = np.arange(540, dtype=np.int16).reshape(SHAPE)
    volume.tofile("v.raw")
    np.save("v.npy", volume)
    run("view", "v.raw", "--raw-frame", "9,12", "--raw-type", "int16", "-o", "raw.png")
    run("view", "v.npy", "-o", "npy.png")
    assert np.array_equal(Image.open("raw.png"), Image.open("npy.png"))

"""Zarr and chunked HDF5, against the packages that users read and write them with."""

import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from support import refused, run


def noise(shape, dtype="float32"):
    return (np.random.default_rng(5).random(shape) * 200).astype(dtype)


def halved(array):
    padded = np.pad(array.astype(float), [(0, n % 2) for n in array.shape], mode="edge")
    z, y, x = (n // 2 for n in padded.shape)
    return padded.reshape(z, 2, y, 2, x, 2).mean(axis=(1, 3, 5))


@pytest.mark.parametrize(("shape", "dtype"), [((67, 131, 261), "float32"), ((1, 300, 2), "uint8")])
def test_zarr_reads_every_level_of_the_pyramid(shape, dtype):
    zarr = pytest.importorskip("zarr")
    expected = noise(shape, dtype)
    np.save("in.npy", expected)
    run("convert", "in.npy", "--voxel", "0.5,0.25,2", "-o", "out.ome.zarr")
    group = zarr.open_group("out.ome.zarr", mode="r")
    (image,) = group.attrs["multiscales"]
    assert image["version"] == "0.4"
    assert image["axes"] == [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    assert len(image["datasets"]) == 3
    voxel = np.array([2, 0.25, 0.5])
    corner = -voxel * shape / 2
    for level in image["datasets"]:
        assert group[level["path"]].dtype == dtype
        np.testing.assert_allclose(group[level["path"]][:], expected, rtol=1e-6)
        scale, translation = level["coordinateTransformations"]
        assert scale == {"type": "scale", "scale": list(voxel)}
        assert translation == {"type": "translation", "translation": list(corner + voxel / 2)}
        voxel = np.where(np.array(expected.shape) > 1, 2 * voxel, voxel)
        expected = halved(expected).round() if dtype == "uint8" else halved(expected)


def test_zarr_comes_back_and_replaces_only_zarr(tmp_path):
    volume = noise((3, 140, 9), "int16")
    np.save("in.npy", volume)
    run("convert", "in.npy", "--voxel", "0.5,0.25,2", "-o", "a.zarr")
    refused("convert", "in.npy", "-o", "a.zarr", words=["--force"])
    refused("convert", "a.zarr", "-o", "a.zarr", "--force", words=["is an input"])
    run("convert", "a.zarr/", "-o", "back.h5")
    with h5py.File("back.h5") as file:
        np.testing.assert_array_equal(file["data"], volume)
        assert list(file["data"].attrs["voxel_size_mm"]) == [0.5, 0.25, 2]
    (tmp_path / "b.zarr").mkdir()
    (tmp_path / "b.zarr/thesis.txt").write_text("mine")
    refused("convert", "in.npy", "-o", "b.zarr", "--force", words=["not a Zarr folder"])
    assert (tmp_path / "b.zarr/thesis.txt").read_text() == "mine"
    (tmp_path / "a.zarr/0/0/1/0").write_bytes(b"short")
    refused("convert", "a.zarr", "-o", "c.npy", words=["a.zarr/0/0/1/0: the chunk is cut short"])


def test_written_stacks_are_chunked_or_can_be_mapped():
    volume = noise((35, 131, 260))
    np.save("in.npy", volume)
    run("convert", "in.npy", "-o", "out.h5")
    with h5py.File("out.h5") as file:
        assert file["data"].chunks == (12, 66, 87)
        np.testing.assert_array_equal(file["data"], volume)
    for name in ("out.tif", "out.btf"):
        run("convert", "in.npy", "--voxel", "0.0123,4.5,1", "-o", name)
        np.testing.assert_array_equal(tifffile.memmap(name), volume)
        with tifffile.TiffFile(name) as file:
            assert file.pages[0].resolution == pytest.approx((1 / 0.0123, 1 / 4.5), rel=1e-8)
            np.testing.assert_array_equal(file.pages[34].asarray(), volume[34])


@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (1, 30, 41)},
        {"chunks": (4, 7, 16), "maxshape": (None, 30, 41)},
        {"chunks": (4, 7, 16), "maxshape": (9, None, 41)},
        {"chunks": (4, 7, 16), "compression": "gzip"},
        {"chunks": (2, 30, 8), "compression": "gzip", "shuffle": True},
        {"chunks": (2, 30, 8), "compression": "gzip", "fletcher32": True},
    ],
)
@pytest.mark.parametrize("user_block", [0, 512])
def test_hdf5_storage_does_not_change_the_values(storage, libver, user_block):
    with h5py.File("in.h5", "w", libver=(libver, "v110"), userblock_size=user_block) as file:
        data = file.create_dataset("data", (9, 30, 41), "float32", fillvalue=3, **storage)
        data[4:, 5:] = noise((5, 25, 41))
        data[1, :7] = noise((7, 41))
        expected = data[:]
    run("convert", "in.h5", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="there is no file system in memory")
@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.h5"])
def test_files_in_memory_have_the_same_bytes(name):
    np.save("in.npy", noise((37, 301, 299)))
    run("convert", "in.npy", "-o", name)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run("convert", "in.npy", "-o", Path(folder, name))
        assert Path(folder, name).read_bytes() == Path(name).read_bytes()

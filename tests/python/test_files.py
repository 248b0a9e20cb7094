import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from cases import GRID, noise

import tomolith as tl
from tomolith import _reader

VALUES = noise(GRID.shape)


def test_other_programs_read_what_it_writes(library):
    tifffile, h5py = pytest.importorskip("tifffile"), pytest.importorskip("h5py")
    for name in ("a.npy", "a.tif", "a.h5"):
        tl.write(name, library.put(VALUES), GRID, dtype=np.uint16)
    with h5py.File("a.h5") as file:
        found = []
        file.visititems(lambda _, item: found.append(item[:]) if getattr(item, "ndim", 0) == 3 else None)
    for array in (np.load("a.npy"), tifffile.imread("a.tif"), *found):
        assert array.dtype == np.uint16
        assert np.array_equal(array, VALUES)
    assert len(found) == 1
    if library.name != "jax":
        assert np.array_equal(library.get(tl.read("a.tif", out=library.put(0 * VALUES))), VALUES)


@pytest.mark.parametrize("name", ["a.tif", "a.h5", "größe_##.tif"])
def test_values_and_voxels_come_back(name, monkeypatch):
    monkeypatch.setattr(_reader, "_SAMPLES_IN_A_RUN", 4 * 12 * 14)
    shares = []
    tl.write(name, VALUES[::-1], GRID, progress=shares.append)
    reader = tl.Reader(name.replace("##", "*"))
    assert np.array_equal(reader.read(progress=shares.append), VALUES[::-1])
    assert reader.grid.voxel == pytest.approx(GRID.voxel)
    assert shares == pytest.approx([2 / 3, 1] * 2)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_medical_files_keep_their_placement(name):
    itk = pytest.importorskip("SimpleITK")
    placement = np.array([[0, -1.5, 0, 10], [0.5, 0, 0, -20], [0, 0, 2, 30]])
    tl.write(name, VALUES, placement=placement, dtype="int16", compress=not name.startswith("a.nii"))
    image = itk.ReadImage(name)
    assert np.array_equal(itk.GetArrayFromImage(image), VALUES)
    assert image.TransformIndexToPhysicalPoint((1, 2, 3)) == pytest.approx(placement @ (1, 2, 3, 1))
    assert np.allclose(tl.Reader(name).placement, placement)


def test_a_tilted_dicom_series(data):
    with tl.Reader(data / "medical/tilted_dicom") as series:
        _, rows, slices = (axis / np.linalg.norm(axis) for axis in series.placement[:, :3].T)
        assert abs(np.degrees(np.arcsin(rows @ slices))) == pytest.approx(18.5, abs=0.1)
        assert (len(series), series.unit) == (8, "HU")
        assert np.median(series[0, :, 250]) > -1100


@pytest.mark.parametrize("window", [(-50, 150), "auto"])
def test_a_window_stores_integers_that_read_back_as_real_values(window):
    tl.write("a.h5", VALUES / 7, dtype="uint16", window=window, unit="HU", recipe="by hand")
    reader, stored = tl.Reader("a.h5"), tl.read("a.h5", stored_values=True)
    assert (stored.dtype, reader.unit, reader.recipe) == (np.uint16, "HU", "by hand")
    assert np.abs(reader.read() - VALUES / 7).max() <= 0.51 * reader.slope
    assert np.ptp(stored) == (65535 if window == "auto" else pytest.approx(14 / 200 * 65535, abs=1))


def test_slices_are_numpys():
    np.save("a.npy", VALUES)
    reader = tl.Reader("a.npy")
    os.chdir("..")
    reader = pickle.loads(pickle.dumps(reader))
    for key in np.s_[2, -1, 1:4, ::-2, 4:2, ..., (1, 2, 3), (..., 5)], np.s_[:, 9:2:-3, -4:], np.s_[:, 3]:
        for part in key if len(key) > 3 else [key]:
            assert np.array_equal(reader[part], VALUES[part]), part
    assert (len(reader), reader.grid, reader.placement) == (6, None, None)
    with pytest.raises(IndexError):
        reader[6]


def test_raw_files_pictures_and_channels():
    Path("a.raw").write_bytes(b"head" + VALUES.astype("i2").tobytes())
    assert np.array_equal(tl.read("a.raw", raw_type="int16", raw_frame=(14, 12), raw_header=4), VALUES)
    tl.write("field.npy", noise((2, 3, 4, 3)))
    assert np.array_equal(tl.read("field.npy", dtype=float), noise((2, 3, 4, 3)))
    tl.write("plane.npy", VALUES[0])
    assert np.array_equal(np.load("plane.npy"), VALUES[0])
    assert np.array_equal(tl.read("plane.npy"), VALUES[0])
    assert np.array_equal(tl.Reader("plane.npy")[3], VALUES[0, 3])
    image = pytest.importorskip("PIL.Image")
    tl.write("a.png", VALUES[0], dtype="uint8")
    assert np.array_equal(image.open("a.png"), VALUES[0])
    tl.write_preview("preview.png", VALUES, GRID, window=(0, 100), through=(1, 2, 3))
    assert np.ptp(np.asarray(image.open("preview.png"))) > 200


def test_matrices_are_read():
    np.savetxt("matrix.txt", np.eye(4) * [2, 3, 4, 1])
    assert np.array_equal(tl.read_matrix("matrix.txt"), np.eye(3, 4) * [2, 3, 4, 1])


def test_nothing_is_lost():
    tl.write("a.npy", VALUES)
    with pytest.raises(FileExistsError, match=r"a\.npy.*overwrite=True"):
        tl.write("a.npy", VALUES + 1)
    with pytest.raises(ZeroDivisionError):
        tl.write("a.npy", VALUES + 1, overwrite=True, progress=lambda done: 1 / 0)
    assert os.listdir() == ["a.npy"]
    assert np.array_equal(tl.read("a.npy"), VALUES)
    with pytest.raises(FileNotFoundError, match=r"b\.npy"):
        tl.read("b.npy")
    Path("b.npy").write_bytes(Path("a.npy").read_bytes()[:-4])
    with pytest.raises(ValueError, match=r"b\.npy"):
        tl.read("b.npy")
    with pytest.raises(ValueError, match="the grid's is"):
        tl.write("c.npy", VALUES.T, GRID)

"""Formats that are written for other programs: a DICOM series, and VGStudio's header."""

import configparser
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scanners import assert_phantom, nikon, rotation
from support import converted, reconstruct, refused, report, run

pydicom = pytest.importorskip("pydicom")
sitk = pytest.importorskip("SimpleITK")


def itk_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def slices_of(folder):
    return [pydicom.dcmread(path) for path in sorted(Path(folder).iterdir())]


def corner_of(image, index):
    return np.array(image.TransformIndexToPhysicalPoint([int(i) for i in index]))


@pytest.fixture(autouse=True)
def _folder_for_the_series(_work_in_an_empty_folder):
    Path("ct").mkdir()


@pytest.mark.parametrize("handedness", [1, -1])
def test_itk_finds_each_voxel_of_an_oblique_volume_in_its_place(handedness):
    values = np.random.default_rng(7).integers(-1000, 3000, (4, 5, 7), np.int16)
    source = sitk.GetImageFromArray(values)
    source.SetDirection((rotation(0, 20) @ rotation(2, 37) * (1, 1, handedness)).ravel())
    source.SetSpacing((1 / 3, 0.7, 2.1))
    source.SetOrigin((-100 / 7, 20, 1234.5678))
    sitk.WriteImage(source, "a.nrrd")
    run("convert", "a.nrrd", "--unit", "HU", "-o", "ct/s_####.dcm")
    image = itk_series("ct")
    assert_array_equal(sitk.GetArrayFromImage(image), values[::handedness])
    for x, y, z in [(0, 0, 0), (6, 0, 0), (0, 4, 0), (0, 0, 3)]:
        assert_allclose(
            corner_of(image, (x, y, z if handedness > 0 else 3 - z)), corner_of(source, (x, y, z))
        )
    assert_array_equal(converted("ct"), values[::handedness])


def test_a_series_is_valid_and_has_identifiers_of_its_own(monkeypatch):
    monkeypatch.setattr(pydicom.config.settings, "reading_validation_mode", pydicom.config.RAISE)
    np.save("a.npy", np.ones((3, 2, 2), np.uint16))
    seen = set()
    for _ in range(2):
        run("convert", "a.npy", "--voxel", "1.234567890123e-7,1,1", "-o", "ct/##.dcm", "--force")
        slices = slices_of("ct")
        for number, one in enumerate(slices, 1):
            tags = [element.tag for element in one]  # which validates each
            assert tags == sorted(tags)
            assert (one.SOPClassUID, one.InstanceNumber) == (pydicom.uid.CTImageStorage, number)
            assert one.file_meta.MediaStorageSOPInstanceUID == one.SOPInstanceUID
            seen |= {one.SOPInstanceUID, one.SeriesInstanceUID, one.StudyInstanceUID, one.FrameOfReferenceUID}
    assert len(seen) == 2 * (3 + 3)
    assert report("info", "ct")["values"]["unit"] is None


def test_a_reconstruction_keeps_its_values_and_its_hand():
    path = nikon()
    grid = report("reconstruct", path, "--type", "uint16", "-o", "ct/s_####.dcm")["grid"]
    slices, exact = slices_of("ct"), reconstruct(path)
    values = np.array([pydicom.pixels.apply_modality_lut(one.pixel_array, one) for one in slices])
    assert_allclose(values, exact, atol=np.ptp(exact) / 65535)
    image = itk_series("ct")
    assert_allclose(sitk.GetArrayFromImage(image), values, atol=1e-8)
    assert_allclose(image.GetDirection(), np.eye(3).ravel())
    middle = corner_of(image, np.array(grid["size"]) - 1) / 2 + corner_of(image, (0, 0, 0)) / 2
    assert_phantom(values, {"size": image.GetSize(), "voxel": image.GetSpacing(), "centre": middle})


def test_a_real_series_keeps_its_tilt(data):
    run("convert", data / "medical/tilted_dicom", "--type", "int16", "-o", "ct/##.dcm")
    theirs = sorted(slices_of(data / "medical/tilted_dicom"), key=lambda one: one.ImagePositionPatient[2])
    for old, new in zip(theirs, slices_of("ct"), strict=True):
        for name in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
            assert_allclose(np.array(new[name].value, float), np.array(old[name].value, float), atol=1e-3)
        assert_array_equal(*(pydicom.pixels.apply_modality_lut(one.pixel_array, one) for one in (old, new)))
        assert new.RescaleType == "HU"


def test_what_a_series_cannot_hold_or_would_harm_is_refused():
    np.save("a.npy", np.ones((3, 2, 2), np.float32))
    refused("convert", "a.npy", "-o", "ct/##.dcm", words=["16 bits", "uint16"])
    whole = ["convert", "a.npy", "--type", "int16", "-o", "ct/##.dcm"]
    for unit in ("a\\b", "a\nb"):
        refused(*whole, "--unit", unit, words=["unit"])
    run(*whole, "--unit", "µg/ml = 1")
    assert slices_of("ct")[0].RescaleType == "µg/ml = 1"
    assert [one.ImagePositionPatient[2] for one in slices_of("ct")] == [-1, 0, 1]
    refused(*whole, words=["ct/00.dcm", "--force"])
    refused("convert", "ct", "-o", "ct/##.dcm", "--force", words=["is an input"])


def read_vgi(path):
    parser = configparser.ConfigParser(comment_prefixes="{", interpolation=None)
    parser.read(path)
    return parser


@pytest.mark.parametrize(
    ("dtype", "kind", "ends"),
    [
        ("f4", "float", "0 104"),
        ("u2", "unsigned integer", "0 65535"),
        ("i2", "signed integer", "-32768 32767"),
    ],
)
def test_a_vgi_header_describes_the_samples_beside_it(dtype, kind, ends):
    values = np.arange(105).reshape(3, 5, 7).astype(dtype)
    np.save("a.npy", values)
    run("convert", "a.npy", "--voxel", "0.01,0.02,0.03", "-o", "ct/a = [1].vgi")
    header = read_vgi("ct/a = [1].vgi")
    file, geometry = header["file1"], header["geometry"]
    assert (file["Size"], file["Datatype"], file["datarange"]) == ("7 5 3", kind, ends)
    assert int(file["BitsPerElement"]) == 8 * values.itemsize
    assert (geometry["resolution"], geometry["unit"]) == ("0.01 0.02 0.03", "mm")
    assert Path("ct", file["Name"]).read_bytes() == values.tobytes()


def test_a_vgi_name_stays_one_line_and_replaces_nothing():
    np.save("a.npy", np.ones((2, 2, 2), np.float32))
    refused("convert", "a.npy", "-o", "a\tb.vgi", words=["control character"])
    Path("a.vgi.raw").write_text("mine")
    refused("convert", "a.npy", "-o", "a.vgi", words=["a.vgi.raw"])
    Path("a.vgi.raw").unlink()
    Path("a.vgi.raw").hardlink_to("a.npy")
    refused("convert", "a.npy", "-o", "a.vgi", "--force", words=["is an input"])

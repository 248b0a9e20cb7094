"""DICOM series, against pydicom and SimpleITK."""

from pathlib import Path

import numpy as np
import pytest
from medical import (
    OBLIQUE,
    SHEARED,
    decimals,
    dicom_slice,
    itk_placement,
    noise,
    our_placement,
    pydicom,
    save_dicom,
    sitk,
)
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import converted, refused, report, run

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
VALUES = noise(shape=(5, 40, 36)) * 30 - 1000


def itk_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def test_slices_are_ordered_by_position_and_rescaled():
    save_dicom("ct", VALUES)
    Path("ct/notes.txt").write_text("not an image")
    Path("ct/DICOMDIR").write_bytes((SAMPLES / "dicomdirtests/DICOMDIR").read_bytes())
    for name in ["ct", "ct/", "ct/IM*"]:
        assert_array_equal(converted(name), VALUES, strict=True)
    assert_allclose(our_placement("ct"), OBLIQUE, atol=1e-6)
    assert_allclose(our_placement("ct"), itk_placement(itk_series("ct")), atol=1e-6)


def test_each_slice_has_its_own_scale():
    save_dicom("ct", VALUES, edit=lambda data, index: data.update({"RescaleSlope": 1 + index / 4}))
    assert_array_equal(converted("ct"), (VALUES + 1024) * (1 + np.arange(5) / 4)[:, None, None] - 1024)


def test_bits_above_the_stored_ones_are_dropped():
    def edit(data, index):
        data.PixelRepresentation, data.RescaleIntercept = 1, 0
        data.PixelData = (VALUES[index] // 2 & 0xFFF | 0x5000).astype("<u2").tobytes()

    save_dicom("ct", VALUES, edit=edit)
    assert_array_equal(converted("ct"), VALUES // 2)


def test_the_real_tilted_series(data):
    folder = data / "medical/tilted_dicom"
    assert_array_equal(converted(folder), sitk.GetArrayFromImage(itk_series(folder)))
    where, theirs = our_placement(folder), itk_placement(itk_series(folder))
    assert_allclose(where[:, [0, 1, 3]], theirs[:, [0, 1, 3]], atol=1e-5)
    stated = sorted(
        (pydicom.dcmread(path).ImagePositionPatient for path in folder.iterdir()), key=lambda p: p[2]
    )
    assert_allclose([where[:3] @ [0, 0, index, 1] for index in range(8)], stated, atol=1e-4)
    down, step = (axis / np.linalg.norm(axis) for axis in where[:3, 1:3].T)
    assert np.degrees(np.arcsin(down @ step)) == pytest.approx(-18.5, abs=0.01)


def compress(data, method):
    if method == "RLE":
        data.compress(pydicom.uid.RLELossless)
        return
    sitk.WriteImage(sitk.GetImageFromArray(data.pixel_array), "slice.dcm", True, compressor=method)
    packed = pydicom.dcmread("slice.dcm")
    assert packed.file_meta.TransferSyntaxUID.is_compressed
    frame = next(pydicom.encaps.generate_frames(packed.PixelData, number_of_frames=1))
    data.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    data.PixelData = pydicom.encaps.encapsulate([frame], fragments_per_frame=3)


@pytest.mark.parametrize("method", ["RLE", "JPEG", "JPEG2000"])
def test_compressed_series(method):
    paths = save_dicom("ct", VALUES, edit=lambda data, index: compress(data, method))
    assert not run("convert", "ct", "-o", "a.npy", "--quiet").stderr
    assert_array_equal(np.load("a.npy"), VALUES)
    for rows in (20, 80):
        data = pydicom.dcmread(paths[0])
        data.Rows = rows
        data.save_as("other.dcm")
        refused("convert", "other.dcm", "-o", "b.npy", words=["other.dcm", "compressed pixels"])
    paths[2].write_bytes(paths[2].read_bytes()[:-100])
    refused("info", "ct", words=[str(paths[2]), "cut short"])


@pytest.mark.parametrize(
    "name",
    [f"MR_small{kind}" for kind in ["_implicit", "_bigendian", "_RLE", "_jp2klossless", "_jpeg_ls_lossless"]]
    + ["CT_small", "JPGExtended", "693_J2KI", "JPEGLSNearLossless_08"],
)
def test_other_writers_files(name):
    path = SAMPLES / f"{name}.dcm"
    assert not run("convert", path, "-o", "a.npy", "--quiet").stderr
    assert_array_equal(np.load("a.npy"), sitk.GetArrayFromImage(sitk.ReadImage(path))[0])


def damage_stream(path, change):
    data = pydicom.dcmread(path)
    frame = next(pydicom.encaps.generate_frames(data.PixelData, number_of_frames=1))
    data.PixelData = pydicom.encaps.encapsulate([change(frame)])
    data.save_as("damaged.dcm")
    return "damaged.dcm"


@pytest.mark.parametrize(
    "name", ["JPGExtended", "MR_small_jp2klossless", "MR_small_jpeg_ls_lossless", "JPEG"]
)
def test_a_damaged_stream_gives_one_sentence_and_no_pixels(name):
    path = SAMPLES / f"{name}.dcm"
    if name == "JPEG":
        path = save_dicom("ct", VALUES[:1], edit=lambda data, index: compress(data, name))[0]
    damaged = damage_stream(path, lambda frame: frame[: len(frame) // 4 * 2] + frame[-4:])
    refused("convert", damaged, "-o", "a.npy", words=["compressed pixels are damaged"])


@pytest.mark.parametrize(
    ("name", "syntax", "dtype", "bits", "options"),
    [
        ("a.jpg", pydicom.uid.JPEGBaseline8Bit, "u1", 7, {}),
        ("a.jp2", pydicom.uid.JPEG2000, "u2", 12, {"irreversible": True, "quality_layers": [8]}),
    ],
)
def test_lossy_pixels_that_overshoot_stay_bright(name, syntax, dtype, bits, options):
    highest = 2**bits - 1
    Image.fromarray(((VALUES[0] > 0) * highest).astype(dtype)).save(name, **options)
    decoded = np.asarray(Image.open(name))
    assert decoded.max() > highest
    widths = {"BitsAllocated": 8 * decoded.itemsize, "BitsStored": bits, "HighBit": bits - 1}
    data = dicom_slice(VALUES[0], OBLIQUE, RescaleIntercept=0, **widths)
    data.file_meta.TransferSyntaxUID = syntax
    data.PixelData = pydicom.encaps.encapsulate([Path(name).read_bytes()])
    data.save_as("a.dcm", enforce_file_format=True)
    assert_allclose(converted("a.dcm"), np.minimum(decoded, highest).astype(int), atol=1)


def test_a_jpeg_whose_header_has_a_harmless_fault():
    assert not run("convert", SAMPLES / "JPEG-lossy.dcm", "-o", "a.npy", "--quiet").stderr
    assert_array_equal(np.load("a.npy"), converted(SAMPLES / "JPGExtended.dcm"))


@pytest.mark.parametrize("name", ["J2K_pixelrep_mismatch", "rtdose_1frame", "rtdose_rle_1frame"])
def test_signs_and_scales_as_pydicom_has_them(name):
    data = pydicom.dcmread(SAMPLES / f"{name}.dcm")
    expected = pydicom.pixels.apply_rescale(data.pixel_array, data) * float(data.get("DoseGridScaling", 1))
    assert_allclose(converted(SAMPLES / f"{name}.dcm"), expected, rtol=1e-12)


@pytest.mark.parametrize(("kind", "unit"), [(None, "HU"), ("US", "HU"), ("MGML", "MGML")])
def test_the_rescale_type_is_the_unit(kind, unit):
    save_dicom("ct", VALUES, edit=lambda data, index: data.update({"RescaleType": kind}))
    assert report("info", "ct")["values"]["unit"] == unit


@pytest.mark.parametrize(
    ("signed", "padding", "limit", "expected"),
    [(1, -2000, None, -3024), (1, 1024, None, 0), (0, 63536, None, -1000), (1, 30000, 32767, -1000)],
)
def test_padding_never_passes_for_metal(signed, padding, limit, expected):
    data = dicom_slice(VALUES[0], OBLIQUE, BitsStored=16, HighBit=15, PixelRepresentation=signed)
    data.add_new("PixelPaddingValue", "SS" if signed else "US", padding)
    if limit:
        data.add_new("PixelPaddingRangeLimit", "SS", limit)
    stored = np.full((40, 36), 9024)
    stored[0] = padding + bool(limit)
    data.PixelData = stored.astype("<u2").tobytes()
    data.save_as("a.dcm", enforce_file_format=True)
    assert converted("a.dcm")[:2, 0].tolist() == [expected, 8000]


@pytest.mark.parametrize("delimited", [False, True])
def test_a_table_of_values_is_refused_unless_it_is_empty(delimited):
    data = dicom_slice(VALUES[0], OBLIQUE, ModalityLUTSequence=[])
    data["ModalityLUTSequence"].is_undefined_length = delimited
    data.save_as("a.dcm", enforce_file_format=True)
    assert_array_equal(converted("a.dcm"), VALUES[0])
    data.ModalityLUTSequence.append(pydicom.Dataset())
    data.ModalityLUTSequence[0].ModalityLUTType = "HU"
    data.save_as("a.dcm", enforce_file_format=True)
    refused("info", "a.dcm", words=["ModalityLUTSequence"])


def test_byte_orders_that_cannot_be_trusted():
    refused("info", SAMPLES / "rtdose_expb_1frame.dcm", words=["big-endian words"])
    data = dicom_slice(VALUES[0], OBLIQUE)
    data.file_meta.TransferSyntaxUID = "1.2.840.113619.5.2"
    data.save_as("a.dcm", implicit_vr=True, little_endian=True, enforce_file_format=True)
    refused("info", "a.dcm", words=["transfer syntax 1.2.840.113619.5.2"])


def group(**macros):
    item = pydicom.Dataset()
    for name, fields in macros.items():
        inner = pydicom.Dataset()
        inner.update(fields)
        setattr(item, name, [inner])
    return item


@pytest.mark.parametrize("variant", ["explicit", "implicit", "delimited", "RLE"])
def test_enhanced_multi_frame(variant):
    order = [3, 0, 4, 1, 2]
    data = dicom_slice(VALUES[order], SHEARED, NumberOfFrames=5)
    shared = group(
        PlaneOrientationSequence={"ImageOrientationPatient": data.ImageOrientationPatient},
        PixelMeasuresSequence={"PixelSpacing": data.PixelSpacing},
        PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1024},
    )
    del data.ImagePositionPatient, data.ImageOrientationPatient, data.PixelSpacing, data.RescaleIntercept
    data.SharedFunctionalGroupsSequence = [shared]
    data.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence={"ImagePositionPatient": decimals(SHEARED[:3] @ [0, 0, index, 1])})
        for index in order
    ]
    data.PerFrameFunctionalGroupsSequence[0].update(
        group(PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1000})
    )
    data.IconImageSequence = [dicom_slice(VALUES[0, :2, :2], OBLIQUE)]
    for element in data.iterall():
        if element.VR == "SQ" and variant == "delimited":
            element.is_undefined_length = True
            for item in element.value:
                item.is_undefined_length_sequence_item = True
    if variant == "implicit":
        data.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    if variant == "RLE":
        data.compress(pydicom.uid.RLELossless)
    data.save_as("a.dcm", enforce_file_format=True)
    assert_array_equal(converted("a.dcm"), VALUES + 24 * (np.arange(5) == order[0])[:, None, None])
    assert_allclose(our_placement("a.dcm"), SHEARED, atol=1e-6)


def test_two_series_in_a_folder():
    save_dicom("ct", VALUES)
    fields = {"SeriesInstanceUID": "1.2.9", "SeriesNumber": 7, "SeriesDescription": "Scout"}
    dicom_slice(VALUES[0], OBLIQUE, **fields).save_as("ct/scout", enforce_file_format=True)
    refused("info", "ct", words=["more than one DICOM series", '7 ("Scout", in scout)', "ct:2"])
    assert_array_equal(converted("ct:2"), VALUES)
    refused("info", "ct:3", words=["no DICOM image of series 3"])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"ImagePositionPatient": decimals(OBLIQUE[:3] @ [0, 0, 2.3, 1])}, ["unevenly", "2.6 mm", "1.4 mm"]),
        ({"ImagePositionPatient": decimals(OBLIQUE[:3] @ [0, 0, 1, 1])}, ["same position"]),
        ({"ImagePositionPatient": decimals(OBLIQUE[:3] @ [3, 0, 2, 1])}, ["sideways"]),
        ({"ImagePositionPatient": None}, ["no ImagePositionPatient"]),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}, ["orientation"]),
        ({"PixelSpacing": [1, 1]}, ["pixel spacing"]),
        ({"Rows": 20}, ["size"]),
        ({"Rows": 60000, "Columns": 60000}, ["promises"]),
        ({"SamplesPerPixel": 3}, ["colour"]),
        ({"HighBit": 15}, ["HighBit is 15"]),
        ({"RescaleSlope": 0}, ["RescaleSlope is 0"]),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, ["mosaic"]),
    ],
)
def test_an_odd_slice_is_named(fields, words):
    paths = save_dicom("ct", VALUES, edit=lambda data, index: data.update(fields if index == 2 else {}))
    refused("info", "ct", words=["ct", paths[2].name, *words])


def test_a_missing_slice():
    paths = save_dicom("ct", VALUES)
    paths[2].unlink()
    refused("info", "ct", words=["missing", f"{paths[1].name} and {paths[3].name} are 4 mm apart"])


def test_a_singular_orientation():
    save_dicom("ct", VALUES, edit=lambda data, index: data.update({"ImageOrientationPatient": [1, 0, 0] * 2}))
    refused("info", "ct", words=["ct", "singular"])


def test_a_slice_cut_anywhere_after_its_preamble_is_not_dropped():
    last = save_dicom("ct", VALUES)[-1]
    whole = last.read_bytes()
    for length in [*range(132, 620, 38), len(whole) - 1]:
        last.write_bytes(whole[:length])
        refused("info", "ct", words=[str(last)])

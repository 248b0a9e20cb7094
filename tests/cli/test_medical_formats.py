"""NIfTI, NRRD and MetaImage against nibabel and SimpleITK, and convert between all formats."""

import gzip
import resource
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from medical import (
    MIRRORED,
    OBLIQUE,
    SHEARED,
    TO_RAS,
    itk_placement,
    nibabel,
    noise,
    our_placement,
    placement,
    save_itk,
    save_nibabel,
    sitk,
    tilted,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import converted, is_sanitized, refused, report, run

PLAIN = ["a.nii", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"]
OUTPUTS = [(name, False) for name in PLAIN] + [(name, True) for name in ["a.nii.gz", *PLAIN[1:]]]
TYPES = ["int16", "uint8", "float32", "uint16", "int8", "float64", "int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(("name", "compress"), OUTPUTS)
def test_simpleitk_reads_back_what_it_wrote(name, compress, channels):
    values = noise(np.float32 if channels else TYPES[OUTPUTS.index((name, compress))], (5, 6, 7, *channels))
    where = MIRRORED if compress else OBLIQUE
    run("convert", save_itk(name, values, where, compress), "-o", f"new_{name}", *["--compress"] * compress)
    assert_array_equal(converted(name), values, strict=True)
    assert_allclose(our_placement(name), where, atol=1e-5)
    image = sitk.ReadImage(f"new_{name}")
    assert_array_equal(sitk.GetArrayFromImage(image), values, strict=True)
    assert_allclose(itk_placement(image), where, atol=1e-5)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_flat_images(name):
    image = sitk.GetImageFromArray(noise(shape=(6, 7)))
    image.SetSpacing((0.5, 2))
    image.SetOrigin((3, 4))
    image.SetDirection((0, -1, 1, 0))
    sitk.WriteImage(image, name)
    assert_array_equal(converted(name), noise(shape=(6, 7)), strict=True)
    assert_allclose(
        our_placement(name), placement([[0, -2, 0], [0.5, 0, 0], [0, 0, 1]], (3, 4, 0)), atol=1e-6
    )


def test_a_shear_survives_a_chain_of_every_format():
    name = save_itk("a.nrrd", noise(), SHEARED)
    for following in ["b.tif", "c.h5", "d_##.tif", "e.mhd", "f.NII.GZ", "g.nhdr", "h.mha"]:
        warning = run("convert", name, "-o", following, "--quiet").stderr
        assert ("sheared" in warning) == ("NII" in following)
        name = following
    for name in ["g.nhdr", "h.mha"]:
        assert_allclose(itk_placement(sitk.ReadImage(name)), SHEARED, atol=1e-5)
    assert_array_equal(converted(name), noise(), strict=True)
    image = nibabel.load(Path("f.NII.GZ").rename("f.nii.gz"))
    assert_allclose(TO_RAS @ image.affine, SHEARED, atol=1e-5)
    assert image.header["qform_code"] == 0
    assert "sheared" in run("info", name).stdout


@pytest.mark.parametrize("where", [OBLIQUE, MIRRORED, placement(np.diag([1.0, 2, 3]))])
def test_both_forms_of_a_nifti_header(where):
    run("convert", save_itk("a.mha", noise(), where), "-o", "a.nii")
    image = nibabel.load("a.nii")
    assert_allclose(TO_RAS @ image.get_sform(), where, atol=1e-5)
    assert_allclose(TO_RAS @ image.get_qform(), where, atol=1e-5)
    image.set_sform(None)
    image.header.set_xyzt_units("micron")
    image.to_filename("b.nii")
    assert_allclose(our_placement("b.nii")[:3], where[:3] / 1000, atol=1e-8)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
def test_nifti_versions_byte_orders_and_scales(kind, order):
    image = kind(noise().T, TO_RAS @ OBLIQUE, kind.header_class(endianness=order))
    image.set_data_dtype(np.int16)
    image.header.set_slope_inter(0.5, -7)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"someone's note"))
    image.to_filename("a.nii.gz")
    assert_array_equal(converted("a.nii.gz"), noise(np.float32) / 2 - 7, strict=True)
    assert_allclose(our_placement("a.nii.gz"), OBLIQUE, atol=1e-5)
    run("convert", "a.nii.gz", "-o", "b.nii", "--stored")
    assert nibabel.load("b.nii").get_data_dtype() == np.int16
    assert_array_equal(nibabel.load("b.nii").get_fdata().T, noise() / 2 - 7)


@pytest.mark.parametrize("slope", [0, np.nan])
def test_a_nifti_slope_that_means_no_scale(slope):
    save_nibabel("a.nii", noise())
    with Path("a.nii").open("r+b") as file:
        header = nibabel.Nifti1Header.from_fileobj(file)
        header["scl_slope"], header["scl_inter"] = slope, 5
        file.seek(0)
        header.write_to(file)
    assert_array_equal(converted("a.nii"), noise(), strict=True)


@pytest.mark.parametrize("degrees", [0.001, 0.005, 0.007, 0.1, 18.5])
def test_itk_places_a_written_nifti_rightly_unless_the_command_warned(degrees):
    where = placement(tilted(degrees))
    warning = run("convert", save_itk("a.nrrd", noise(), where), "-o", "a.nii", "--quiet").stderr
    assert_allclose(TO_RAS @ nibabel.load("a.nii").affine, where, atol=1e-6)
    if warning:
        with pytest.raises(RuntimeError, match="orthonormal"):
            sitk.ReadImage("a.nii")
    else:
        assert_allclose(itk_placement(sitk.ReadImage("a.nii")), where, atol=2e-4)


def test_a_long_axis_makes_nifti_2():
    np.save("a.npy", noise(shape=(1, 2, 40000)))
    run("convert", "a.npy", "-o", "a.nii", "--voxel", 0.25)
    image = nibabel.load("a.nii")
    assert isinstance(image, nibabel.Nifti2Image)
    assert image.header.get_zooms() == (0.25, 0.25, 0.25)
    assert_array_equal(image.get_fdata().T, np.load("a.npy"))


def test_nifti_displacements_come_in_lps():
    field = noise(np.float32, (5, 6, 7, 3))
    image = nibabel.Nifti1Image(field.transpose(2, 1, 0, 3)[:, :, :, None], TO_RAS @ OBLIQUE)
    image.header.set_intent(1006)
    image.to_filename("a.nii")
    assert_array_equal(converted("a.nii"), field * [-1, -1, 1])


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_no_voxel_size_is_made_up(name):
    np.save("a.npy", noise())
    run("convert", "a.npy", "-o", name)
    assert report("info", name)["grid"] is None
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(name)), noise())


NRRD = """NRRD0005
# typed by hand
Type: signed short
dimension: 3
sizes:  7 6 5
encoding: {encoding}
endian: big
space: right-anterior-superior
space directions: (0, 0.1,0) (0.2,0,0) (0,0,0.3)
space origin: (1,2,3)
space units: "cm" "cm" "cm"
sizes:=a user's key
datafile: my data.bin
line skip: 2
byte skip: {skip}
"""


@pytest.mark.parametrize(("encoding", "skip"), [("raw", 3), ("RAW", -1), ("gz", 3)])
def test_an_nrrd_header_typed_by_hand(encoding, skip):
    data = b"abc" + noise(">i2").tobytes()
    joined = gzip.compress(data[:100]) + gzip.compress(data[100:])
    Path("my data.bin").write_bytes(b"two\nlines\n" + (joined if encoding == "gz" else data))
    Path("a.nhdr").write_text(NRRD.format(encoding=encoding, skip=skip), "utf-8-sig", newline="\r\n")
    assert_array_equal(converted("a.nhdr"), noise())
    assert_allclose(our_placement("a.nhdr"), placement([[0, -2, 0], [-1, 0, 0], [0, 0, 3]], (-10, -20, 30)))


def test_a_metaimage_header_typed_by_hand():
    Path("a.raw").write_bytes(b"skipped" + noise(">u2").tobytes())
    fields = ["ndims=3", "", "DimSize = 7 6 5 ", "ElementType = met_ushort", "ElementSize = 1 2 3"]
    fields += ["Position = 4 5 6", "ElementByteOrderMSB = true", "HeaderSize = -1", "ElementDataFile = a.raw"]
    Path("a.mhd").write_text("\r\n".join(fields), "utf-8-sig")
    assert_array_equal(converted("a.mhd"), noise())
    assert_allclose(our_placement("a.mhd"), placement(np.diag([1, 2, 3]), (4, 5, 6)))


@pytest.mark.parametrize("name", ["CT_pitch.nii.gz", "head.mha"])
def test_real_volumes(data, name):
    path = data / "medical" / name
    image = sitk.ReadImage(path)
    assert_allclose(converted(path), sitk.GetArrayFromImage(image), rtol=1e-6)
    assert_allclose(our_placement(path), itk_placement(image), atol=1e-4)
    for output in ["a.nii", "a.nrrd", "a.mha"]:
        run("convert", path, "-o", output)
        assert_allclose(itk_placement(sitk.ReadImage(output)), itk_placement(image), atol=1e-4)


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.h5", "a.raw"])
def test_float16(name):
    values = np.array([[[0, -1.5, 6e-8, 65504, np.inf, np.nan]]], np.float16)
    np.save("half.npy", values)
    run("convert", "half.npy", "-o", name)
    load = {
        "a.npy": np.load,
        "a.tif": tifffile.imread,
        "a.h5": lambda path: h5py.File(path)["data"][()],
        "a.raw": lambda path: np.fromfile(path, np.float16),
    }
    assert_array_equal(load[name](name).ravel(), values.ravel(), strict=True)
    flags = ["--raw-frame", "6,1", "--raw-type", "float16"] if name == "a.raw" else []
    assert_array_equal(converted(name, *flags).ravel(), values.ravel(), strict=True)


def test_another_type_rounds_but_never_saturates():
    np.save("a.npy", np.array([[[-0.3, 0.6, 254.4, 255.2]]]))
    assert_array_equal(converted("a.npy", "--type", "uint8"), np.uint8([[[0, 1, 254, 255]]]), strict=True)
    np.save("a.npy", np.array([[[-3, 0.6, 254.4, 1e9]]]))
    refused("convert", "a.npy", "--type", "uint8", "-o", "b.npy", words=["would clip"])


def test_imagej_calibration_is_applied_and_written():
    metadata = {"axes": "ZYX", "cf": 0, "c0": -1000, "c1": 0.25, "vunit": "HU"}
    tifffile.imwrite("a.tif", noise(np.uint16), imagej=True, metadata=metadata)
    assert_array_equal(converted("a.tif"), noise() / 4 - 1000)
    run("convert", "a.tif", "-o", "b.tif", "--stored", "--voxel", 0.5)
    with tifffile.TiffFile("b.tif") as file:
        assert [file.imagej_metadata[key] for key in ("cf", "c0", "c1", "spacing")] == [0, -1000, 0.25, 0.5]


@pytest.mark.parametrize("shape", [(1, 3, 3), (2, 3, 3), (3, 3, 3), (9, 4, 4)])
@pytest.mark.parametrize("name", ["b.tif", "b.btf"])
def test_a_description_longer_than_the_samples(name, shape):
    with h5py.File("a.h5", "w") as file:
        file["data"] = noise(np.uint8, shape)
        file["data"].attrs["recipe"] = "\nimages=7\n" * 500
    run("convert", "a.h5", "-o", name)
    assert_array_equal(tifffile.imread(name).reshape(shape), noise(np.uint8, shape))
    assert report("info", name)["recipe"] == "\nimages=7\n" * 500


@pytest.mark.parametrize("name", ["b.nii.gz", "b.nrrd", "b.mha"])
def test_a_long_recipe_breaks_no_header(name):
    with h5py.File("a.h5", "w") as file:
        file["data"] = noise()
        file["data"].attrs["recipe"] = "\n\nElementDataFile = x\nsizes: 1\r µ%41\\n " * 2000
    run("convert", "a.h5", "-o", name)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(name)), noise())
    run("convert", name, "-o", "c.h5")
    assert h5py.File("c.h5")["data"].attrs["recipe"] == h5py.File("a.h5")["data"].attrs["recipe"]


def test_convert_holds_only_a_part_of_the_volume():
    if is_sanitized():
        pytest.skip("a sanitizer needs more address space")
    limit = 200 << 20
    with open("a.raw", "wb") as file:
        file.truncate(256 << 20)
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))}
    run("convert", "a.raw", "--raw-frame", "512,512", "-o", "a.nii.gz", **options)
    assert nibabel.load("a.nii.gz").shape == (512, 512, 256)


@pytest.mark.parametrize(
    ("name", "compress"), [case for case in OUTPUTS if not case[0].endswith(("dr", "hd"))]
)
def test_a_file_that_is_cut_short(name, compress):
    path = Path(save_itk(name, noise(), compress=compress))
    path.write_bytes(path.read_bytes()[:-30])
    refused("info", name, words=[name, "cut short"])


def test_a_header_that_promises_terabytes():
    header = bytearray(Path(save_nibabel("a.nii", noise())).read_bytes())
    header[42:48] = struct.pack("<3h", 20000, 20000, 20000)
    Path("a.nii.gz").write_bytes(gzip.compress(header))
    text = "NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_FLOAT\nCompressedData = True\n"
    Path("a.mha").write_bytes(f"{text}ElementDataFile = LOCAL\n".encode() + zlib.compress(bytes(1000)))
    for name in ["a.nii.gz", "a.mha"]:
        refused("view", name, "-o", "a.png", words=[name, "cut short", "promises"])


def test_a_wrong_checksum():
    data = bytearray(Path(save_nibabel("a.nii.gz", noise())).read_bytes())
    data[-6] ^= 1
    Path("a.nii.gz").write_bytes(data)
    refused("convert", "a.nii.gz", "-o", "a.npy", words=["a.nii.gz", "damaged"])


@pytest.mark.parametrize(
    ("name", "field", "value", "words"),
    [
        ("a.mhd", "TransformMatrix =", "1 0 0 2 0 0 0 0 1", ["singular"]),
        ("a.mhd", "ElementSpacing =", "1 0 1", ["singular"]),
        ("a.mhd", "ElementSpacing =", "0,5 0,5 1", ["ElementSpacing", "3 numbers"]),
        ("a.mhd", "DimSize =", "7 6", ["DimSize"]),
        ("a.mhd", "DimSize =", "7 6 50", ["a.raw", "cut short"]),
        ("a.mhd", "ElementDataFile =", "gone.raw", ["gone.raw", "no such file"]),
        ("a.mhd", "ElementDataFile =", "LIST", ["several files"]),
        ("a.nhdr", "space directions:", "(1,0,0) (0,1,0) (1,1,0)", ["singular"]),
        ("a.nhdr", "space origin:", "(nan,0,0)", ["not finite"]),
        ("a.nhdr", "encoding:", "bzip2", ["bzip2"]),
        ("a.nhdr", "type:", "block", ["block"]),
        ("a.nhdr", "dimension:", "5", ["5 axes"]),
    ],
)
def test_a_bad_field_is_named(name, field, value, words):
    lines = Path(save_itk(name, noise())).read_text().splitlines(keepends=True)
    Path(name).write_text("".join(f"{field} {value}\n" if line.startswith(field) else line for line in lines))
    refused("info", name, words=[name, *words])


def test_what_nifti_files_cannot_be_read():
    series = save_nibabel("a.nii", noise(shape=(2, 5, 6, 7)))
    refused("view", series, "-o", "a.png", words=["a.nii", "series of volumes"])
    refused("info", save_nibabel("a.nii", noise(shape=(3, 2, 5, 6, 7))), words=["a.nii", "series of vector"])
    refused("info", save_nibabel("b.nii", noise(np.complex64)), words=["b.nii", "COMPLEX64"])
    header = bytearray(Path(save_nibabel("c.nii", noise())).read_bytes())
    header[280:296] = bytes(16)
    Path("c.nii").write_bytes(header)
    refused("info", "c.nii", words=["c.nii", "singular"])


def test_what_cannot_be_written():
    np.save("half.npy", noise(np.float16))
    np.save("field.npy", noise(shape=(2, 3, 4, 3)))
    refused("convert", "half.npy", "-o", "a.nii", words=["a.nii", "float16"])
    refused("convert", "half.npy", "-o", "a.dcm", words=["a.dcm", "####"])
    refused("convert", "half.npy", "-o", "a.tif", "--compress", words=["a.tif", "compressed"])
    refused("convert", "field.npy", "-o", "a.tif", words=["a.tif", "vector image"])
    refused("convert", "field.npy", "-o", "100%.mhd", words=["100%.mhd", "data file"])
    refused("view", "field.npy", "-o", "a.png", words=["field.npy", "3 channels"])
    Path("a.mhd.raw").touch()
    refused("convert", "field.npy", "-o", "a.mhd", words=["a.mhd.raw", "exists"])

"""MRC volumes, and tilt series with IMOD's files."""

import io
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scanners import BALLS, RADIUS, VOXEL, assert_phantom, rotation
from support import converted, positions, refused, report, run

mrcfile = pytest.importorskip("mrcfile")
sitk = pytest.importorskip("SimpleITK")

ANGSTROM = 1e-7


def noise(dtype):
    return np.random.default_rng(4).integers(0, 40, (3, 5, 7)).astype(dtype)


def placement(path):
    run("convert", path, "-o", "placed.nrrd", "--type", "float32", "--force")
    image = sitk.ReadImage("placed.nrrd")
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return np.column_stack([steps, image.GetOrigin()]) / ANGSTROM


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", "<u2", "<f2", "<f4", ">f4"])
def test_what_mrcfile_writes(dtype):
    with mrcfile.new("a.mrc", noise(dtype)) as file:
        file.voxel_size, file.header.origin = (2, 3, 4), (10, -20, 30)
        file.set_extended_header(np.zeros(100, "V1"))
    assert_array_equal(converted("a.mrc"), noise(dtype))
    assert_allclose(placement("a.mrc"), [[2, 0, 0, 10], [0, 3, 0, -20], [0, 0, 4, 30]])


def test_axes_in_another_order_and_a_start_in_voxels():
    with mrcfile.new("a.mrc", noise("f4")) as file:
        header = file.header
        header.mapc, header.mapr, header.maps, header.nxstart = 3, 1, 2, 5
        header.mx, header.my, header.mz, header.cella = 5, 3, 7, (10, 9, 28)
    assert_allclose(placement("a.mrc"), [[0, 2, 0, 0], [0, 0, 3, 0], [4, 0, 0, 20]])


@pytest.mark.parametrize(("flags", "value", "origin"), [(0, 200, -10), (5, -56, 10)])
def test_imod_says_how_its_bytes_and_origin_count(flags, value, origin):
    with mrcfile.new("a.rec", np.full((2, 2, 2), -56, "i1")) as file:
        file.voxel_size, file.header.origin = 1, (10, 0, 0)
    with Path("a.rec").open("r+b") as file:
        file.seek(152)
        file.write(b"IMOD" + bytes([flags]))
    assert (converted("a.rec") == value).all()
    assert placement("a.rec")[0, 3] == pytest.approx(origin)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint16", "float16", "float32"])
def test_others_read_what_we_write(dtype):
    np.save("a.npy", noise(dtype))
    run("convert", "a.npy", "--voxel", "0.01,0.02,0.03", "-o", "a.mrc")
    complaints = io.StringIO()
    assert mrcfile.validate("a.mrc", complaints), complaints.getvalue()
    spacing, origin = np.array([1e5, 2e5, 3e5]), np.array([-3e5, -4e5, -3e5])
    with mrcfile.open("a.mrc") as file:
        assert file.data.dtype == dtype
        assert_array_equal(file.data, noise(dtype))
        assert_allclose([file.voxel_size.item(), file.header.origin.item()], [spacing, origin], rtol=1e-6)
        assert (file.header.dmean, file.header.rms) == pytest.approx((noise("f8").mean(), noise("f8").std()))
    if dtype != "float16":  # which ITK lacks
        image = sitk.ReadImage("a.mrc")
        assert_array_equal(sitk.GetArrayFromImage(image), noise(dtype))
        assert_allclose([image.GetSpacing(), image.GetOrigin()], [spacing, origin], rtol=1e-6)


@pytest.mark.parametrize("name", ["a.mrc", "a.vgi"])
def test_a_direction_or_type_that_would_be_lost_is_refused(name):
    image = sitk.GetImageFromArray(noise("f4"))
    image.SetDirection([-1, 0, 0, 0, 1, 0, 0, 0, 1])
    sitk.WriteImage(image, "mirrored.nrrd")
    refused("convert", "mirrored.nrrd", "-o", name, words=[name, "direction"])
    np.save("a.npy", noise("f8"))
    refused("convert", "a.npy", "-o", name, words=[name, "float64"])


def tilt_series(name, tilts, maps):
    """As in IMOD: the sample turns about Y and is seen along Z, and each map aligns its image.

    The phantom's millimetres stand for nanometres, and its (x, y, z) is IMOD's (X, -Z, Y).
    """
    pixels = np.stack(np.meshgrid(positions(72), positions(64)), axis=-1)
    stack = np.zeros((len(tilts), 64, 72), "f4")
    for image, tilt, line in zip(stack, tilts, maps, strict=True):
        aligned = VOXEL * (pixels @ np.reshape(line[:4], (2, 2)).T + line[4:])
        for (x, y, z), value in BALLS:
            squares = ((aligned - (rotation(1, tilt) @ (x, z, -y))[:2]) ** 2).sum(-1)
            image += 2 * value * np.sqrt(np.maximum(RADIUS**2 - squares, 0))
    with mrcfile.new(name, stack) as file:
        file.set_image_stack()
        file.voxel_size = 10 * VOXEL
    np.savetxt("a.tlt", tilts, "%7.2f")


def check_in_nanometres(*arguments):
    grid = report("reconstruct", *arguments, "-o", "v.npy", "--force")["grid"]
    scaled = {key: 1e6 * np.array(grid[key]) for key in ("voxel", "centre")}
    assert_phantom(np.load("v.npy") / 1e6, grid | scaled)


TILTS = np.arange(-90, 90, 2.0)


@pytest.mark.parametrize("axis_degrees", [-11, 86])
def test_a_raw_series_and_its_alignment_give_the_phantom(axis_degrees):
    random = np.random.default_rng(5)
    turns = [rotation(2, axis_degrees + random.normal(0, 0.5))[:2, :2] for _ in TILTS]
    maps = [[*(turn * random.normal(1, 0.005)).ravel(), *random.uniform(-4, 4, 2)] for turn in turns]
    tilt_series("a.st", TILTS, maps)
    np.savetxt("a.xf", maps, "%12.7f")
    check_in_nanometres("a.st")
    run("info", "a.st", "-o", "saved.toml")
    check_in_nanometres("saved.toml")
    refused("info", "a.st", "-o", "a.xf", "--force", words=["a.xf"])


@pytest.mark.parametrize("name", ["a.ali", "a_ali.mrc"])
def test_an_aligned_series_is_not_aligned_again(name):
    tilt_series(name, TILTS, [[1, 0, 0, 1, 0, 0]] * len(TILTS))
    np.savetxt("a.xf", [[0, 1, -1, 0, 5, 5]] * len(TILTS))
    check_in_nanometres(name)


def test_files_that_do_not_fit_the_stack_are_named():
    tilt_series("a.mrc", [-30, 0, 30], [[1, 0, 0, 1, 0, 0]] * 3)
    Path("a.xf").write_text("1 0 0 1 0 0\n")
    refused("info", "a.mrc", words=["a.xf", "3 views"])
    Path("a.tlt").write_text("-30\n30\n")
    refused("info", "a.mrc", words=["a.mrc", "3 views", "a.tlt"])
    run("convert", "a.mrc", "-o", "volume.mrc")
    Path("volume.mrc").rename("a.mrc")
    assert report("info", "a.mrc")["array"]["format"] == "MRC"

"""The tags and descriptions that change what a TIFF's samples mean."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from support import converted, reconstruct, refused, report, run, write_scan

STACK = np.random.default_rng(0).integers(0, 250, (5, 37, 50)).astype(np.uint16)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("order", "<>")
def test_types_and_byte_orders_through_a_decoder(dtype, order):
    values = (STACK - (100.0 if dtype[0] != "u" else 0)).astype(dtype)
    predictor = dtype[0] != "f" and dtype != "i8"
    tifffile.imwrite("a.tif", values, byteorder=order, compression="zlib", predictor=predictor, tile=(16, 32))
    assert_array_equal(converted("a.tif"), values, strict=True)


@pytest.mark.parametrize(
    ("dtype", "compression", "tags"),
    [("u2", "tiff_lzw", {317: 2}), ("f4", "tiff_adobe_deflate", {317: 3}), ("u1", "packbits", {266: 2})],
)
def test_predictors_and_fill_order(dtype, compression, tags):
    Image.fromarray(STACK[0].astype(dtype)).save("a.tif", compression=compression, tiffinfo=tags)
    with tifffile.TiffFile("a.tif") as file:
        assert {tag: file.pages[0].tags[tag].value for tag in tags} == tags
    assert_array_equal(converted("a.tif"), STACK[0].astype(dtype), strict=True)


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16), "compression": "zlib"}])
@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
def test_the_orientation_is_applied(orientation, layout):
    def save(path, values):
        tifffile.imwrite(path, values, extratags=[(274, "H", 1, orientation, False)], **layout)

    upright = []
    for frame in STACK:
        save("frame.tif", frame)
        upright.append(np.asarray(ImageOps.exif_transpose(Image.open("frame.tif"))))
    assert np.array_equal(upright, STACK) == (orientation == 1)
    save("a.tif", STACK)
    assert_array_equal(converted("a.tif"), upright)
    np.save("a.npy", upright)
    band = ["--scan", write_scan(rest="[data]\nair = 250"), "--slices", "3:6"]
    assert_array_equal(reconstruct("a.tif", *band), reconstruct("a.npy", *band))


def test_only_the_look_changes_with_white_as_zero_or_a_palette_of_greys():
    values = STACK.astype(np.uint8)
    tifffile.imwrite("white.tif", values, photometric="miniswhite")
    tifffile.imwrite("greys.tif", values, colormap=np.tile(np.arange(256, dtype="u2") * 257, (3, 1)))
    for name in ["white.tif", "greys.tif"]:
        assert_array_equal(converted(name), values, strict=True)


def test_thumbnails_masks_and_pyramids_are_not_frames():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1, metadata=None)
        for frame in STACK:
            file.write(frame, subifds=1, metadata=None)
            file.write(frame[::2, ::2], subfiletype=1, metadata=None)
            file.write(frame > 9, subfiletype=4, photometric="mask", metadata=None)
    assert_array_equal(converted("a.tif"), STACK)
    with tifffile.TiffWriter("b.tif") as file:
        file.write(STACK[0, ::2, ::2], subfiletype=1, subifds=1, metadata=None)
        file.write(STACK[0], metadata=None)
    refused("info", "b.tif", words=["only thumbnails"])


@pytest.mark.parametrize("kind", [{"truncate": True}, {"ome": True}, {"truncate": True, "imagej": True}])
def test_one_volume_with_any_description(kind):
    tifffile.imwrite("a.tif", STACK[None], metadata={"axes": "TZYX"}, **kind)
    assert_array_equal(converted("a.tif"), STACK)


@pytest.mark.parametrize("kind", [{}, {"ome": True}, {"imagej": True}])
def test_several_volumes_do_not_become_one(kind):
    tifffile.imwrite("a.tif", np.stack([STACK, STACK]), metadata={"axes": "TZYX"}, **kind)
    refused("info", "a.tif", words=["a.tif", "several volumes"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"extratags": [(274, "H", 1, 6, False)]}, ["Orientation of 6"]),
        ({"volumetric": True, "tile": (16, 16, 16)}, ["ImageDepth"]),
        ({"photometric": "minisblack", "planarconfig": "separate"}, ["5 colour channels"]),
        ({"colormap": np.arange(768, dtype="u2").reshape(3, 256)}, ["colour"]),
        ({"imagej": True, "metadata": {"mode": "color"}}, ["5 channels"]),
    ],
)
def test_what_cannot_be_read_is_named(options, words):
    tifffile.imwrite("a.tif", STACK.astype(np.uint8), **options)
    refused("info", "a.tif", words=["a.tif", *words])


@pytest.mark.parametrize("calibration", [{"cf": 1, "c2": 3}, {"cf": 0, "zeroclip": True}])
def test_a_calibration_that_is_not_straight_gives_only_stored_values(calibration):
    tifffile.imwrite("a.tif", STACK, imagej=True, metadata={"axes": "ZYX", "c0": 1, "c1": 2, **calibration})
    refused("convert", "a.tif", "-o", "a.npy", words=["no straight line", "--stored"])
    assert_array_equal(converted("a.tif", "--stored"), STACK)


@pytest.mark.parametrize(("resolution", "unit"), [((0.5, 0.25), "NONE"), ((5000, 2500), "CENTIMETER")])
def test_imagejs_microns(resolution, unit):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(
        "a.tif", STACK, imagej=True, resolution=resolution, resolutionunit=unit, metadata=metadata
    )
    assert_allclose(report("info", "a.tif")["grid"]["voxel"], [0.002, 0.004, 0.003])


@pytest.mark.parametrize("flags", [[], ["--voxel", 0.5]])
def test_every_written_page_has_the_baselines_fields(flags):
    np.save("a.npy", STACK)
    run("convert", "a.npy", "-o", "a.tif", *flags)
    with tifffile.TiffFile("a.tif") as file:
        assert_array_equal(file.asarray(), STACK, strict=True)
        for page in file.pages:
            codes = [tag.code for tag in page.tags]
            assert codes == sorted(codes)
            assert {256, 257, 258, 259, 262, 273, 278, 279, 282, 283, 296} <= set(codes)


@pytest.mark.parametrize("kind", [{"bigtiff": True}, {"imagej": True, "truncate": True, "byteorder": ">"}])
def test_frames_past_4_gib(kind):
    last = np.random.default_rng(1).integers(100, 250, (4, 2, 2048), np.uint16)
    whole = tifffile.memmap("a.tif", shape=(520, 2048, 2048), dtype="u2", metadata={"axes": "ZYX"}, **kind)
    whole[516:, 1023:1025] = last
    del whole
    np.save("a.npy", last)
    volume = "[volume]\nsize = [16, 16, 2]\nvoxel = 1.0\n[data]\nair = 250\n"
    expected = reconstruct("a.npy", "--scan", write_scan(rest=volume))
    found = reconstruct("a.tif", "--scan", write_scan(rest=volume + "frames = [516, 520]"))
    Path("a.tif").unlink()
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())

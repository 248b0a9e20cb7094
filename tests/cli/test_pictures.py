"""PNG, JPEG and BMP files, and grey images saved as colour, against Pillow and tifffile."""

import struct
from pathlib import Path

import numpy as np
import pytest
import seeds
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from support import converted, refused, report

GREY = np.random.default_rng(5).integers(0, 256, (21, 35), np.uint8)
DEEP = np.random.default_rng(6).integers(0, 2**16, (21, 35), np.uint16)
COLOUR = np.dstack([GREY] * 3)
COLOUR[14:, 20:, 1] ^= 0x80


def one(path):
    return converted(path).reshape(GREY.shape)


def shuffled_palette():
    greys = np.random.default_rng(7).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(greys).astype(np.uint8)[GREY])
    image.putpalette(np.repeat(greys, 3).tobytes())
    return image


@pytest.mark.parametrize(
    ("extension", "mode"),
    [(extension, mode) for extension in ("png", "BMP", "tif") for mode in ("L", "RGB", "RGBA", "P")]
    + [("png", "LA"), ("tif", "LA")],
)
def test_grey_in_any_mode(extension, mode):
    (shuffled_palette() if mode == "P" else Image.fromarray(GREY).convert(mode)).save(f"a.{extension}")
    assert_array_equal(one(f"a.{extension}"), GREY, strict=True)


def test_a_png_keeps_its_stored_samples():
    Image.fromarray(DEEP).save("a.png")
    assert_array_equal(one("a.png"), DEEP, strict=True)
    rows = b"".join(b"\0" + np.repeat(row, 3).astype(">u2").tobytes() for row in DEEP)
    gamma = seeds.png_chunk(b"gAMA", struct.pack(">I", 45455))
    Path("b.png").write_bytes(seeds.png(rows, 35, 21, bits=16, colour=2, chunks=gamma))
    assert_array_equal(one("b.png"), DEEP, strict=True)


def test_an_interlaced_png():
    passes = [
        (0, 8, 0, 8),
        (0, 8, 4, 8),
        (4, 8, 0, 4),
        (0, 4, 2, 4),
        (2, 4, 0, 2),
        (0, 2, 1, 2),
        (1, 2, 0, 1),
    ]
    rows = b"".join(b"\0" + row.tobytes() for y, dy, x, dx in passes for row in GREY[y::dy, x::dx])
    Path("a.png").write_bytes(seeds.png(rows, 35, 21, interlaced=1))
    assert_array_equal(one("a.png"), GREY)


def test_the_forms_of_a_bmp():
    Image.fromarray(GREY > 99).save("a.bmp")
    assert_array_equal(one("a.bmp"), 255 * (GREY > 99))
    masks = struct.pack("<3I", 0xFF000000, 0xFF0000, 0xFF00)
    pixels = np.dstack([0 * GREY + 9, GREY, GREY, GREY]).tobytes()
    Path("b.bmp").write_bytes(seeds.bmp(pixels, 35, -21, bits=32, coding=3, table=masks))
    assert_array_equal(one("b.bmp"), GREY)
    Path("c.bmp").write_bytes(seeds.bmp(bytes(99), coding=1))
    refused("info", "c.bmp", words=["c.bmp", "compressed"])


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("L", {}),
        ("L", {"progressive": True}),
        ("RGB", {}),
        ("RGB", {"keep_rgb": True, "comment": "x" * 40000}),
    ],
)
def test_a_jpeg(mode, options):
    Image.fromarray(GREY).convert(mode).save("a.jpg", quality=90, **options)
    assert_array_equal(one("a.jpg"), Image.open("a.jpg").convert("L"))


@pytest.mark.parametrize(
    "options",
    [{}, {"planarconfig": "separate"}, {"tile": (16, 16), "compression": "zlib"}, {"rowsperstrip": 4}]
    + [{"planarconfig": "separate", **pieces} for pieces in ({"tile": (16, 16)}, {"rowsperstrip": 4})],
    ids=str,
)
def test_a_tiff_in_three_channels(options):
    def save(pixels):
        stored = np.moveaxis(pixels, -1, -3) if "planarconfig" in options else pixels
        tifffile.imwrite("a.tif", stored, photometric="rgb", **options)

    stack = np.stack([DEEP, ~DEEP])
    save(np.stack([stack] * 3, -1))
    assert_array_equal(converted("a.tif"), stack, strict=True)
    save(COLOUR)
    refused("convert", "a.tif", "-o", "b.npy", words=["a.tif", "in colour"])


def test_a_tiff_of_jpeg_strips():
    Image.fromarray(GREY).convert("YCbCr").save("a.tif", compression="jpeg")
    assert_array_equal(one("a.tif"), Image.open("a.tif").convert("L"))


@pytest.mark.parametrize("extension", ["png", "jpeg", "bmp"])
def test_colour_and_damage_are_refused(extension):
    path = Path(f"a.{extension}")
    Image.fromarray(COLOUR).save(path)
    refused("convert", path, "-o", "b.npy", words=[path.name, "in colour"])
    Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[:-60])
    refused("convert", path, "-o", "b.npy", words=[path.name, "cut short"])
    path.write_text("no picture " * 9)
    refused("info", path, words=[path.name, "damaged or not a"])


def test_jpeg_and_bmp_are_not_written():
    np.save("a.npy", GREY)
    for name in ("b.jpg", "b.bmp"):
        refused("convert", "a.npy", "-o", name, words=[name, "read but not written"])


def test_a_folder_stands_for_one_kind_of_image():
    Path("in").mkdir()
    frames = np.stack([GREY + np.uint8(k) for k in range(11)])
    for k, frame in enumerate(frames):
        Image.fromarray(frame).save(f"in/p{k}.bmp")
    Image.fromarray(COLOUR).save("in/photo.jpg")
    assert_array_equal(converted("in"), frames)
    tifffile.imwrite("in/volume.tif", DEEP)
    refused("info", "in", words=["two kinds", "*.bmp for the 11", "*.tif for the 1"])
    for k in range(2, 11):
        Path(f"in/p{k}.bmp").unlink()
    assert report("info", "in")["array"]["type"] == "uint16"


def test_imagej_channels_are_frames_unless_they_are_colours():
    stack = np.stack([DEEP + np.uint16(k) for k in range(5)])
    tifffile.imwrite("a.tif", stack, imagej=True)
    assert_array_equal(converted("a.tif"), stack)
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"mode": "composite"})
    refused("info", "a.tif", words=["5 channels in colour"])
    tifffile.imwrite("a.tif", np.stack([stack, stack]), imagej=True)
    refused("info", "a.tif", words=["several volumes"])

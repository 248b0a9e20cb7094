"""Zarr arrays and OME-Zarr images as zarr-python writes them."""

import json
from pathlib import Path

import numpy as np
import pytest
from medical import SHEARED, our_placement, placement, save_itk
from numpy.testing import assert_allclose, assert_array_equal
from support import converted, refused, report, run

zarr = pytest.importorskip("zarr")
numcodecs = pytest.importorskip("numcodecs")
codecs = zarr.codecs

VALUES = np.random.default_rng(0).integers(0, 200, (5, 9, 14))


def save(shape=VALUES.shape, chunks=(2, 4, 3), dtype="float32", **options):
    """Some chunks are left unwritten, and so hold the fill value."""
    array = zarr.create_array(
        "a.zarr", shape=shape, chunks=chunks, dtype=dtype, **{"fill_value": 7, **options}
    )
    array[..., :6] = VALUES.ravel()[: np.prod(shape)].reshape(shape)[..., :6]
    return array[:]


def edit(path, **fields):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | fields))


def sharded(**options):
    inner = codecs.ShardingCodec(chunk_shape=(2, 2, 3), **options)
    return {"chunks": (4, 6, 9), "serializer": inner, "compressors": None}


BIG = codecs.BytesCodec(endian="big")
LAYOUTS = [
    {"zarr_format": 2},
    {"zarr_format": 2, "compressors": None, "dtype": ">f4", "fill_value": np.nan},
    {"zarr_format": 2, "compressors": {"id": "blosc", "cname": "lz4", "shuffle": 2}, "dtype": ">i2"},
    {"zarr_format": 2, "compressors": {"id": "zlib"}, "order": "F", "fill_value": -np.inf},
    {"zarr_format": 2, "compressors": {"id": "gzip"}, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    {
        "zarr_format": 2,
        "shape": (1, 1, 5, 9, 14),
        "chunks": (1, 2, 2, 4, 3),
        "order": "F",
        "compressors": None,
    },
    {},
    {"shape": (9, 14), "chunks": (4, 3), "dtype": "uint8"},
    {"compressors": None, "serializer": BIG, "dtype": "float16"},
    {"compressors": [codecs.BloscCodec(), codecs.Crc32cCodec()], "dtype": "int64"},
    {"compressors": codecs.GzipCodec(), "chunk_key_encoding": {"name": "default", "separator": "."}},
    {"compressors": codecs.Crc32cCodec(), "chunk_key_encoding": {"name": "v2"}},
    {"filters": [codecs.TransposeCodec(order=(1, 2, 0))]},
    {"filters": [codecs.TransposeCodec(order=(1, 2, 0)), codecs.TransposeCodec(order=(0, 2, 1))]},
    {"shards": (4, 8, 9)},
    {"shape": (1, 5, 9, 14), "chunks": (1, 2, 4, 3), "shards": (2, 4, 8, 9), "compressors": None},
    sharded(index_location="start", index_codecs=[BIG], codecs=[codecs.TransposeCodec(order=(2, 0, 1)), BIG]),
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_values(layout):
    expected = save(**layout)
    found = converted("a.zarr")
    assert found.dtype.name == expected.dtype.name
    assert_array_equal(found, expected.reshape(expected.shape[-3:]))


def test_a_fill_value_in_hexadecimal():
    expected = save(fill_value=1.5)
    edit("a.zarr/zarr.json", fill_value="0x3fc00000")
    assert_array_equal(converted("a.zarr"), expected)


def test_nested_chunks_of_writers_that_did_not_say_so():
    expected = save(zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    edit("a.zarr/.zarray", dimension_separator=None)
    assert_array_equal(converted("a.zarr"), expected)


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"zarr_format": 2, "compressors": {"id": "bz2"}}, ['codec "bz2"']),
        ({"zarr_format": 2, "filters": [numcodecs.Delta("<f4")]}, ['filter "delta"']),
        ({"compressors": [codecs.GzipCodec(), codecs.ZstdCodec()]}, ['codec "zstd"']),
        ({"dtype": "complex64"}, ['type "complex64"']),
        ({"shape": (2, 2, 9, 14), "chunks": (1, 1, 9, 14)}, ["several volumes"]),
    ],
)
def test_what_cannot_be_read_is_named(layout, words):
    save(**layout)
    refused("info", "a.zarr", words=["a.zarr", *words])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"storage_transformers": [{"name": "later"}]}, ['storage transformer "later"']),
        ({"novelty": {"name": "later"}}, ['extension "novelty"']),
        ({"chunk_grid": {"name": "rectilinear"}}, ['chunk grid "rectilinear"']),
        ({"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [0, 1, 1]}}}, ["a chunk"]),
        ({"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [999] * 3}}}, ["1 GiB"]),
    ],
)
def test_metadata_that_must_be_understood(fields, words):
    save()
    edit("a.zarr/zarr.json", remark={"must_understand": False})
    run("info", "a.zarr")
    edit("a.zarr/zarr.json", **fields)
    refused("info", "a.zarr", words=words)


@pytest.mark.parametrize(
    "layout",
    [{"compressors": codecs.Crc32cCodec()}, {"compressors": codecs.GzipCodec()}, {"shards": (4, 8, 9)}],
)
def test_damage_is_noticed(layout):
    save(**layout)
    chunk = Path("a.zarr/c/0/0/0")
    whole = chunk.read_bytes()
    for damaged in (whole[:-9], whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]):
        chunk.write_bytes(damaged)
        refused("convert", "a.zarr", "-o", "b.npy", words=[str(chunk), "damaged"])


def save_image(names, version="0.5", steps=None):
    """Voxels of 2, 3 and 4 microns along the array's last three axes."""
    leading = len(names) - 3
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    axes = [{"name": name, **kinds.get(name, {"type": "space", "unit": "micrometer"})} for name in names]
    scale = {"type": "scale", "scale": [1] * leading + [1, 1.5, 2]}
    shift = {"type": "translation", "translation": [0] * leading + [5, 10, 15]}
    image = {
        "axes": axes,
        "datasets": [{"path": "s0/image", "coordinateTransformations": steps or [scale, shift]}],
        "coordinateTransformations": [{"type": "scale", "scale": [2] * len(names)}],
    }
    old = {"multiscales": [image | {"version": version}]}
    new = {"ome": {"version": version, "multiscales": [image]}}
    how = {"zarr_format": 2, "attributes": old} if version == "0.4" else {"attributes": new}
    zarr.create_group("a.zarr", **how).create_array("s0/image", data=VALUES[(None,) * leading])


@pytest.mark.parametrize(("names", "version"), [("tczyx", "0.4"), ("zyx", "0.5"), ("xyz", "0.5")])
def test_an_image_is_placed_by_its_axes_and_transformations(names, version):
    save_image(names, version)
    to_world = np.eye(3)[::-1] if names == "xyz" else np.eye(3)
    expected = placement(to_world * [0.004, 0.003, 0.002], to_world @ [0.03, 0.02, 0.01])
    for name in ["a.zarr", "a.zarr/s0/image/"]:
        assert_array_equal(converted(name), VALUES)
        assert_allclose(our_placement(name), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("names", "steps", "words"),
    [
        ("cyx", None, ["several channels"]),
        ("zyx", [{"type": "scale", "path": "sizes"}], ['type "scale"']),
        ("zyx", [{"type": "rotation", "rotation": np.eye(3).tolist()}], ['type "rotation"']),
    ],
)
def test_images_that_cannot_be_read(names, steps, words):
    save_image(names, steps=steps)
    refused("info", "a.zarr", words=words)


def test_a_coarser_level_keeps_the_value_scale_and_the_placement():
    run("convert", save_itk("a.nrrd", np.full((4, 4, 130), 10, np.uint8), SHEARED), "-o", "a.zarr")
    group = zarr.open_group("a.zarr")
    group.attrs["tomolith"] = group.attrs["tomolith"] | {"value_slope": 0.25, "value_unit": "HU"}
    assert_array_equal(converted("a.zarr/1"), np.full((2, 2, 65), 2.5))
    assert report("info", "a.zarr/1")["values"]["unit"] == "HU"
    assert_allclose(our_placement("a.zarr/1"), SHEARED @ placement(2 * np.eye(3), [0.5] * 3), atol=1e-9)

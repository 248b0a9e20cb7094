"""What stands behind an HDF5 dataset: links, virtual sources, raw files and filters."""

import os
import resource
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import ExternalLink, h5d, h5p, h5s, h5t
from numpy.testing import assert_array_equal
from support import converted, refused, report, run

hdf5plugin = pytest.importorskip("hdf5plugin")

FRAMES = np.random.default_rng(1).integers(1, 999, (12, 5, 7)).astype(np.uint16)


def save(path, values=FRAMES, name="data", **options):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, **options)


def link(path, **targets):
    with h5py.File(path, "a") as file:
        file.update({name: ExternalLink(*target.split(":")) for name, target in targets.items()})


def virtual(path, sources, shape=FRAMES.shape, dtype=FRAMES.dtype, name="data"):
    """The sources take turns at the frames."""
    layout = h5py.VirtualLayout(shape, dtype)
    for turn, source in enumerate(sources):
        part = (shape[0] // len(sources), *shape[1:])
        layout[turn :: len(sources)] = h5py.VirtualSource(source, "data", part)
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout)


FILTERS = {
    "lzf": {"compression": "lzf"},
    "shuffled lzf": {"compression": "lzf", "shuffle": True},
    "checked lzf": {"compression": "lzf", "fletcher32": True},
    "lzf after scale-offset": {"compression": "lzf", "scaleoffset": 0},
    "lz4": hdf5plugin.LZ4(),
    "lz4 in blocks": {**hdf5plugin.LZ4(nbytes=100), "shuffle": True},
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle in blocks": hdf5plugin.Bitshuffle(nelems=24, cname="none"),
    "bitshuffle and lz4": hdf5plugin.Bitshuffle(),
    "bitshuffle and lz4 in blocks": hdf5plugin.Bitshuffle(nelems=40),
    "bitshuffle and zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "blosc": hdf5plugin.Blosc(),
    "zstd": hdf5plugin.Zstd(),
}


@pytest.mark.parametrize("name", FILTERS)
def test_filters_need_no_plugin(name, monkeypatch):
    """Random types and chunks, with frames that shrink and frames that do not. Plain datasets are decoded
    on our threads, and virtual ones inside HDF5."""
    monkeypatch.setenv("HDF5_PLUGIN_PRELOAD", "::")
    random = np.random.default_rng(list(FILTERS).index(name))
    for dtype in ["u1", "u2", ">u2", "i4"] + ["f4", "f8"] * ("scaleoffset" not in FILTERS[name]):
        shape = (4, *random.integers(1, 120, 2))
        values = random.integers(0, 256, shape).astype(dtype)
        values[::2] //= 100
        chunks = shape if dtype == "u2" else tuple(random.integers(1, np.add(shape, 1)))
        for path in Path().glob("*.h5"):
            path.unlink()
        save("a.h5", values, chunks=chunks, **FILTERS[name])
        virtual("b.h5", ["a.h5"], shape, dtype)
        assert_array_equal(converted("a.h5"), values)
        assert_array_equal(converted("b.h5"), values)


@pytest.mark.parametrize("name", ["lzf", "lz4", "bitshuffle and lz4", "bitshuffle and zstd", "blosc", "zstd"])
def test_a_damaged_chunk_is_refused(name):
    save("a.h5", FRAMES // 500, chunks=FRAMES.shape, **FILTERS[name])
    virtual("b.h5", ["a.h5"])
    with h5py.File("a.h5", "a") as file:
        file["data"].id.write_direct_chunk((0, 0, 0), file["data"].id.read_direct_chunk((0, 0, 0))[1][:-1])
    for path in ("a.h5", "b.h5"):
        refused("convert", path, "-o", "c.npy", words=[path, "cannot be read"])


def test_a_chunk_that_promises_a_terabyte_is_refused():
    save("a.h5", chunks=FRAMES.shape, **hdf5plugin.LZ4())
    virtual("b.h5", ["a.h5"])
    with h5py.File("a.h5", "a") as file:
        file["data"].id.write_direct_chunk((0, 0, 0), struct.pack(">QII", 1 << 40, 8, 8) + bytes(8))
    for path in ("a.h5", "b.h5"):
        refused("convert", path, "-o", "c.npy", words=[path, "cannot be read"])


def three_levels(**options):
    save("raw/even.h5", FRAMES[::2])
    save("raw/odd.h5", FRAMES[1::2], **options)
    virtual("raw/inner.h5", ["even.h5", "odd.h5"])
    link("raw/pointer.h5", data="inner.h5:/data")
    virtual("middle.h5", ["raw/pointer.h5"])
    virtual("outer.h5", ["/where/it/was/middle.h5"])


def test_every_source_at_any_depth_is_needed_and_guarded():
    three_levels()
    assert_array_equal(converted("outer.h5"), FRAMES)
    for path in ["middle.h5", *Path("raw").iterdir()]:
        refused("convert", "outer.h5", "-o", path, "--force", words=["is an input"])
        os.rename(path, "away")
        refused("info", "outer.h5", words=[Path(path).name, "missing"])
        os.rename("away", path)


def test_a_filter_is_missed_at_any_depth():
    three_levels(**hdf5plugin.BZip2())
    refused("info", "outer.h5", words=["odd.h5", "filter 307", "HDF5_PLUGIN_PATH"])


@pytest.mark.parametrize("prefix", ["nowhere:moved", "${ORIGIN}/moved"])
def test_sources_under_a_prefix_are_checked_too(prefix, monkeypatch):
    monkeypatch.setenv("HDF5_VDS_PREFIX", prefix)
    virtual("a.h5", ["part.h5"])
    refused("info", "a.h5", words=["part.h5", "missing"])
    save("moved/part.h5")
    assert_array_equal(converted("a.h5"), FRAMES)


def test_a_numbered_series_of_sources_has_no_gap():
    creation, space = h5p.create(h5p.DATASET_CREATE), h5s.create_simple((0, 5, 7), (h5s.UNLIMITED, 5, 7))
    space.select_hyperslab((0, 0, 0), (h5s.UNLIMITED, 1, 1), (3, 1, 1), (3, 5, 7))
    creation.set_virtual(space, b"100%%_%b.h5", b"data", h5s.create_simple((3, 5, 7)))
    with h5py.File("a.h5", "w") as file:
        h5d.create(file.require_group("exchange").id, b"data", h5t.NATIVE_UINT16, space, creation)
    for block in range(4):
        save(f"100%_{block}.h5", FRAMES[3 * block :][:3])
    assert_array_equal(converted("a.h5"), FRAMES)
    assert report("info", "a.h5")["scan"]["views"] == 12
    refused("convert", "a.h5", "-o", "100%_3.h5", "--force", words=["is an input"])
    Path("100%_2.h5").unlink()
    refused("info", "a.h5", words=["100%_2.h5", "missing"])


@pytest.mark.parametrize("values", [FRAMES[:11], FRAMES[:, :4], FRAMES[0], FRAMES.ravel()[:9]])
@pytest.mark.parametrize("part", [None, slice(2, 12)])
def test_a_source_of_another_shape(values, part):
    save("part.h5", values)
    layout, source = (
        h5py.VirtualLayout(FRAMES.shape, "u2"),
        h5py.VirtualSource("part.h5", "data", FRAMES.shape),
    )
    layout[part or ...] = source[part] if part else source
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    refused("convert", "a.h5", "-o", "b.npy", words=["part.h5", "another shape"])


def test_a_source_that_may_grow():
    save("part.h5", FRAMES[:7], maxshape=(None, 5, 7), chunks=(2, 5, 7))
    source = h5py.VirtualSource("part.h5", "data", FRAMES.shape, maxshape=(None, 5, 7))
    for name, end in {"planned": 12, "unlimited": h5s.UNLIMITED}.items():
        layout = h5py.VirtualLayout(FRAMES.shape, "u2", maxshape=(None, 5, 7))
        layout[:end] = source[:end]
        with h5py.File(f"{name}.h5", "w") as file:
            file.create_virtual_dataset("exchange/data", layout)
        assert_array_equal(converted(f"{name}.h5")[:7], FRAMES[:7])
    assert not converted("planned.h5")[7:].any()
    refused("info", "planned.h5", words=["5 of the 12", "never written"])
    assert report("info", "unlimited.h5")["scan"]["views"] == 7


def test_sources_in_a_loop_or_too_deep():
    virtual("a.h5", ["b.h5"])
    virtual("b.h5", ["a.h5"])
    refused("info", "a.h5", words=["loop"])
    save("0.h5")
    for level in range(1, 18):
        virtual(f"{level}.h5", [f"{level - 1}.h5"])
    assert_array_equal(converted("16.h5"), FRAMES)
    refused("info", "17.h5", words=["limit of 16"])


def test_more_sources_than_may_be_open():
    values = np.arange(1, 101, dtype=np.uint16).reshape(100, 1, 1)
    for frame in range(100):
        save(f"{frame}.h5", values[frame : frame + 1])
    virtual("a.h5", [f"{frame}.h5" for frame in range(100)], values.shape)
    assert_array_equal(converted("a.h5"), values)
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))}
    refused("convert", "a.h5", "-o", "b.npy", words=["ulimit -n"], **few)


def test_raw_files_are_needed_whole_and_guarded():
    half = FRAMES.nbytes // 2
    save("a.h5", external=[("first.raw", 16, half), ("second.raw", 0, h5py.h5f.UNLIMITED)])
    assert_array_equal(converted("a.h5"), FRAMES)
    Path("moved").mkdir()
    for name in ("a.h5", "first.raw", "second.raw"):
        os.rename(name, f"moved/{name}")
    assert_array_equal(converted("moved/a.h5"), FRAMES)
    refused("convert", "moved/a.h5", "-o", "moved/second.raw", "--force", words=["is an input"])
    os.truncate("moved/second.raw", half - 1)
    refused("info", "moved/a.h5", words=["second.raw", "cut short"])


def test_a_file_of_links_to_one_array():
    save("frames.h5")
    save("master.h5", FRAMES[0], "mask")
    link("master.h5", first="frames.h5:/data", group="frames.h5:/", itself="master.h5:/")
    assert_array_equal(converted("master.h5"), FRAMES)
    save("more.h5")
    link("master.h5", second="more.h5:/data")
    refused("info", "master.h5", words=["several arrays", "master.h5:/first"])
    for name in ("frames.h5", "more.h5"):
        Path(name).unlink()
    refused("info", "master.h5", words=["/first is a link to frames.h5", "missing"])


def test_a_layout_that_is_too_new_is_not_called_missing():
    """The layout's version is raised past any that HDF5 has."""
    save("a.h5", name="exchange/data")
    with h5py.File("a.h5") as file:
        layout = struct.pack("<2B2Q", 3, 1, file["exchange/data"].id.get_offset(), FRAMES.nbytes)
    Path("a.h5").write_bytes(Path("a.h5").read_bytes().replace(layout, b"\x63" + layout[1:]))
    link("plain.h5", data="a.h5:/exchange/data")
    virtual("virtual.h5", ["plain.h5"])
    link("nexus.h5", **{"entry/detector/data": "plain.h5:/data"})
    save("nexus.h5", np.zeros(12), "entry/detector/image_key")
    for path in ("a.h5", "a.h5:/exchange/data", "plain.h5", "virtual.h5", "nexus.h5"):
        refused("info", path, words=["layout newer than"])


def test_the_latest_layout_is_read_or_named(monkeypatch):
    # HDF5 1.10 loses the list of filters that it read before such a layout, whoever calls it.
    Path("leaks.txt").write_text("leak:H5D__layout_oh_read\n")
    monkeypatch.setenv("LSAN_OPTIONS", "suppressions=leaks.txt:print_suppressions=0:fast_unwind_on_malloc=0")
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("data", data=FRAMES, compression="gzip")
    try:
        run("info", "a.h5")
    except AssertionError:
        refused("info", "a.h5", words=["/data", "layout newer than"])
    else:
        assert_array_equal(converted("a.h5"), FRAMES)

"""The library keeps outputs off inputs, and notices an input that changes."""

import os
from pathlib import Path

import numpy as np
import pytest

import tomolith as tl

FRAMES = np.random.default_rng(5).random((20, 40, 24), "f4")


@pytest.fixture(autouse=True)
def _job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("turns.npy", np.arange(20) * 9.0)
    Path("s.toml").write_text('[angles]\nfile = "turns.npy"\n[data]\nvalues = "line_integrals"\n')


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def touching(path):
    def progress(_):
        os.utime(path, ns=(0, os.stat(path).st_mtime_ns + 1000))

    return progress


def stored(name):
    """Writes the frames. Returns what to read, and one of its files."""
    tl.write(name, FRAMES)
    files = [path for path in sorted(Path().rglob("*")) if path.is_file() and str(path).startswith("p")]
    return name.replace("##", "*"), files[-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda data: tl.reconstruct_to_file(data, "p.nrrd", overwrite=True),
        lambda data: tl.reconstruct_to_file(data, "turns.npy", overwrite=True),
        lambda data: tl.reconstruct_to_file(data, "v.npy", preview="link.png", overwrite=True),
        lambda data: tl.reconstruct(data, method="sirt", checkpoint="p.nrrd"),
        lambda data: tl.reconstruct("p.nrrd", data.scan, flats=FRAMES, method="sirt", checkpoint="p.nrrd"),
        lambda data: data.save("s.toml", overwrite=True),
        lambda data: data.write_sweep("link.png", [11, 12], overwrite=True),
    ],
)
def test_no_call_replaces_an_input(call):
    tl.write("p.nrrd", FRAMES)
    os.link("p.nrrd", "link.png")
    before = contents()
    with tl.Dataset("p.nrrd", "s.toml") as data, pytest.raises(ValueError, match="is an input"):
        call(data)
    assert contents() == before


def test_inputs_are_known_from_another_working_folder():
    tl.write("p.npy", FRAMES)
    with tl.Dataset("p.npy", "s.toml") as data:
        Path("below").mkdir()
        os.chdir("below")
        with pytest.raises(ValueError, match="is an input"):
            tl.reconstruct_to_file(data, "../turns.npy", overwrite=True)
        tl.reconstruct_to_file(data, "turns.npy")


@pytest.mark.parametrize("name", ["p.npy", "p_##.tif", "p.zarr", "p.mhd", "p.h5"])
@pytest.mark.parametrize(
    "call",
    [
        lambda path, **more: tl.read(path, **more),
        lambda path, **more: tl.reconstruct(path, "s.toml", **more),
        lambda path, **more: tl.reconstruct(path, "s.toml", method="cgls", iterations=2, **more),
        lambda path, **more: tl.reconstruct_to_file(path, "v.npy", scan="s.toml", **more),
    ],
    ids=["read", "fbp", "cgls", "to a file"],
)
def test_a_change_during_a_call_fails_it(name, call):
    path, member = stored(name)
    before = contents()
    with pytest.raises(ValueError, match="has changed"):
        call(path, progress=touching(member))
    assert contents() == before


def test_what_is_no_change():
    tl.write("p.npy", FRAMES)
    with tl.Dataset("p.npy", "s.toml") as data:
        expected = tl.reconstruct(data)
        Path("s.toml").write_text("# for the next scan")
        np.testing.assert_array_equal(
            tl.reconstruct(data, progress=lambda _: os.chmod("p.npy", 0o600)), expected
        )


def test_a_changed_chunk_is_not_resumed():
    path, chunk = stored("p.zarr")
    job = {"scan": "s.toml", "grid": tl.Grid((400, 400, 40), (0.05, 0.05, 1)), "memory": 12 << 20}

    def stop(done):
        if done > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tl.reconstruct_to_file(path, "v.npy", progress=stop, **job)
    touching(chunk)(0)
    with pytest.raises(ValueError, match="inputs have changed"):
        tl.reconstruct_to_file(path, "v.npy", resume=True, **job)

"""Memory budgets, lists of devices, and reconstruction from file to file."""

import numpy as np
import pytest

import tomolith as tl

SCAN = tl.Scan.parallel(degrees=np.arange(40) * 4.5, columns=32, rows=150, pixel=1.0)
COUNTS = np.random.default_rng(0).integers(5000, 30000, (40, 150, 32), np.uint16)


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "p.npy", COUNTS)
    return tmp_path / "p.npy"


def assert_same(values, expected):
    assert np.abs(values - expected).max() <= 1e-6 * np.abs(expected).max()


@pytest.mark.parametrize("sharing", [{"device": "cpu", "memory": 1 << 19}, {"device": "cpu,cpu"}])
def test_arrays_go_in_slabs_without_being_asked(sharing):
    report, flats = {}, np.full((2, 150, 32), 31000.0)
    out = np.empty((32, 32, 150), np.float32).T
    tl.reconstruct(COUNTS[:, ::-1], SCAN, flats=flats, out=out, report=report, **sharing)
    assert report["slabs"] > 1
    assert_same(out, tl.reconstruct(COUNTS[:, ::-1], SCAN, flats=flats, device="cpu"))


def test_a_file_holds_what_an_array_would(source, tmp_path):
    options = {"filter": "hann", "zingers": 0.5, "device": "cpu"}
    report = tl.reconstruct_to_file(source, tmp_path / "v.h5", scan=SCAN, memory=1 << 19, **options)
    assert report["slabs"] > 1
    assert_same(tl.read(tmp_path / "v.h5"), tl.reconstruct(COUNTS, SCAN, **options))


def test_a_window_is_reported_and_recorded(source, tmp_path):
    low, high = tl.reconstruct_to_file(source, tmp_path / "v.tif", scan=SCAN, dtype=np.uint16, water=0.02)[
        "window"
    ]
    expected = np.clip(1000 * (tl.reconstruct(COUNTS, SCAN) / 0.02 - 1), low, high)
    assert np.abs(tl.read(tmp_path / "v.tif") - expected).max() < (high - low) / 65535


def test_an_interrupted_job_is_resumed(source, tmp_path):
    class Enough(Exception):
        pass

    def stop(done):
        if done == 1:
            raise Enough

    job = source, tmp_path / "v.npy"
    with pytest.raises(Enough):
        tl.reconstruct_to_file(*job, scan=SCAN, device="cpu,cpu", progress=stop)
    assert not job[1].exists()
    assert tl.reconstruct_to_file(*job, scan=SCAN, device="cpu", resume=True)["resumed_slices"] == 150
    assert_same(np.load(job[1]), tl.reconstruct(COUNTS, SCAN, device="cpu"))


@pytest.mark.parametrize("keyword", [{"out": np.empty(3, np.float32)}, {"report": {}}])
def test_a_file_is_the_only_result(source, tmp_path, keyword):
    with pytest.raises(TypeError, match="only reconstruct takes"):
        tl.reconstruct_to_file(source, tmp_path / "v.npy", scan=SCAN, **keyword)
    assert not (tmp_path / "v.npy").exists()


def test_arrays_are_not_a_source(tmp_path):
    with pytest.raises(TypeError, match="Dataset or a path"):
        tl.reconstruct_to_file(COUNTS, tmp_path / "v.npy", scan=SCAN)

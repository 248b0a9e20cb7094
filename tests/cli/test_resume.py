"""Jobs that are killed, or that fill the disk, and --resume."""

import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from large import CONE, assert_same, noisy_scan
from support import command_line, converted, reconstruct, refused, report, run, write_scan

JOB = ["reconstruct", "scan.toml", "--device", "cpu", "--memory", "1M"]


@pytest.fixture(autouse=True)
def _scan(_work_in_an_empty_folder):
    noisy_scan(top=CONE)
    os.mkdir("out")


def outputs():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def visible():
    return [name for name in os.listdir("out") if not name.startswith(".")]


def start(*arguments):
    return subprocess.Popen(command_line(*arguments, "--quiet"))


def stop_midway(*arguments, name="v.npy", stopper=signal.SIGKILL):
    """Stops the job once its journal, as the documents describe it, has a finished slice."""
    for _ in range(20):
        with start(*arguments, "-o", f"out/{name}") as job:
            while job.poll() is None and not first_slice_is_written(Path(f"out/.{name}.part/journal")):
                time.sleep(0.001)
            job.send_signal(stopper)
        if job.returncode and not visible():
            return
        shutil.rmtree("out")
        os.mkdir("out")
    pytest.fail("the job was never stopped in time")


def first_slice_is_written(journal):
    try:
        content = journal.read_bytes()
        magic, version, *_, recipe_bytes = struct.unpack_from("<8sq2Q2q2dq", content)
        return (magic, version) == (b"TLJOURN\n", 1) and struct.unpack_from("<q", content, 72 + recipe_bytes)[
            0
        ]
    except (OSError, struct.error):
        return False


@pytest.mark.parametrize("name", ["v.tif", "v.h5", "s_###.tif"])
def test_kills_at_random_moments_end_in_the_bytes_of_a_clean_run(name):
    job = [*JOB, "--type", "uint16", "-o", f"out/{name}"]
    started = time.monotonic()
    run(*job, "--quiet")
    seconds, clean = time.monotonic() - started, outputs()
    for moment in np.random.default_rng(len(name)).uniform(0, seconds, 20 if name == "v.tif" else 5):
        shutil.rmtree("out")
        os.mkdir("out")
        with start(*job) as killed:
            time.sleep(moment)
            killed.kill()
        assert all(clean[path] == content for path, content in outputs().items() if path in clean)
        has_its_name = all(path.exists() for path in clean)
        again = subprocess.run(command_line(*job, "--quiet", "--resume"), capture_output=True, text=True)
        assert again.returncode == 0 or (has_its_name and "exists" in again.stderr), again.stderr
        assert outputs() == clean


@pytest.mark.parametrize("stopper", [signal.SIGKILL, signal.SIGTERM])
def test_resuming_skips_what_is_done_and_keeps_the_preview(stopper):
    run(*JOB, "-o", "clean.npy", "--preview", "clean.png")
    stop_midway(*JOB, "--preview", "v.png", stopper=stopper)
    assert report(*JOB, "-o", "out/v.npy", "--preview", "v.png", "--resume")["resumed_slices"] > 0
    assert os.listdir("out") == ["v.npy"]
    assert np.array_equal(np.load("out/v.npy"), np.load("clean.npy"))
    assert Path("v.png").read_bytes() == Path("clean.png").read_bytes()


def test_a_resumed_mrc_file_has_the_statistics_of_all_its_slices():
    stop_midway(*JOB, name="v.mrc")
    assert report(*JOB, "-o", "out/v.mrc", "--resume")["resumed_slices"] > 0
    run(*JOB, "-o", "clean.mrc")
    assert Path("out/v.mrc").read_bytes() == Path("clean.mrc").read_bytes()


def test_a_resumed_dicom_series_is_one_series():
    job = [*JOB, "--type", "uint16", "--window", "0,0.1"]
    stop_midway(*job, name="###.dcm")
    assert report(*job, "-o", "out/###.dcm", "--resume")["resumed_slices"] > 0
    run(*job, "-o", "clean.tif")
    assert np.allclose(converted("out"), converted("clean.tif"), rtol=1e-6, atol=0)


def test_a_job_resumes_with_less_memory_and_more_devices():
    stop_midway("reconstruct", "scan.toml", "--device", "cpu", "--memory", "2M")
    flags = ["--device", "cpu,cpu", "--memory", "1M", "--resume"]
    assert report("reconstruct", "scan.toml", *flags, "-o", "out/v.npy")["resumed_slices"] > 0
    assert_same(np.load("out/v.npy"), reconstruct("scan.toml", "--device", "cpu"))


@pytest.mark.parametrize(
    "flags",
    [["--filter", "hann"], ["--axis-column", 19], ["--slices", "1:"], ["--zingers", 1], ["--hounsfield"]],
)
def test_changed_options_are_refused(flags):
    stop_midway(*JOB)
    refused(*JOB, *flags, "-o", "out/v.npy", "--resume", words=["v.npy", "options have changed"])


@pytest.mark.parametrize("changed", ["p.npy", "f.npy", "d.npy"])
def test_changed_inputs_are_refused_but_a_new_start_is_not(changed):
    stop_midway(*JOB)
    frames = np.load(changed)
    frames[-1, -1, -1] += 1
    np.save(changed, frames)
    refused(*JOB, "-o", "out/v.npy", "--resume", words=["v.npy", "inputs have changed"])
    assert report(*JOB, "-o", "out/v.npy")["resumed_slices"] == 0
    assert os.listdir("out") == ["v.npy"]


@pytest.mark.parametrize(("offset", "words"), [(8, "format 9"), (39, "damaged")])
def test_a_journal_that_cannot_be_trusted_is_refused(offset, words):
    stop_midway(*JOB)
    with open("out/.v.npy.part/journal", "r+b") as journal:
        journal.seek(offset)
        journal.write(b"\x09")
    refused(*JOB, "-o", "out/v.npy", "--resume", words=["journal", words])


def test_a_journal_whose_counts_would_overflow_is_refused():
    stop_midway(*JOB)
    with open("out/.v.npy.part/journal", "r+b") as journal:
        (recipe_bytes,) = struct.unpack("<64xq", journal.read(72))
        journal.seek(72 + recipe_bytes)
        journal.write(struct.pack("<3q", 1, 2**62, 0) * 2)
    refused(*JOB, "-o", "out/v.npy", "--resume", words=["journal", "damaged"])


def test_a_kill_damages_no_earlier_output():
    Path("out/v.npy").write_text("earlier")
    with start(*JOB, "-o", "out/v.npy", "--force") as job:
        while job.poll() is None and not first_slice_is_written(Path("out/.v.npy.part/journal")):
            time.sleep(0.001)
        job.kill()
    assert Path("out/v.npy").read_bytes() == b"earlier" or np.load("out/v.npy").shape == (193, 32, 32)


def test_a_job_that_fills_the_disk_midway_can_be_resumed():
    """Each slice's file is within the limit, and the journal passes it with the preview's planes."""
    job = [*JOB, "-o", "out/s_###.tif", "--preview", "v.png"]
    full = run(*job, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (45000, 45000)))
    assert "too large" in full.stderr
    assert "--resume" in full.stderr
    assert not visible()
    assert report(*job, "--resume")["resumed_slices"] > 0
    run("convert", "out", "-o", "v.npy")
    assert_same(np.load("v.npy"), reconstruct("scan.toml", "--device", "cpu"))


def test_a_job_with_a_journal_of_format_1_resumes_for_good():
    np.save("views.npy", np.arange(16, dtype="<f4").reshape(1, 2, 8))
    os.utime("views.npy", ns=(0, 10**18))
    job = ["reconstruct", "views.npy", "--scan", write_scan(angles="list = [0.0]"), "--device", "cpu"]
    clean = reconstruct(*job[1:])
    draft = Path("out/.v.npy.part")
    draft.mkdir()
    with (draft / "data").open("wb") as data:
        np.save(data, np.full((2, 8, 8), 7, "<f4"))
    (draft / "layout").write_bytes(struct.pack("<10q", 2, 8, 8, 0, 1, 0, 128, 0, 0, 0))
    hashes, no_window = (0x587766659E93425A, 0xCAEFD391A25D093F), [sys.float_info.max] * 2
    header = struct.pack("<8sq2Q2q2dq", b"TLJOURN\n", 1, *hashes, 1, 1, *no_window, 0)
    (draft / "journal").write_bytes(header + struct.pack("<6q", 1, 0, 0, 0, 0, 0))
    assert report(*job, "-o", "out/v.npy", "--resume")["resumed_slices"] == 1
    assert np.all(np.load("out/v.npy")[0] == 7)
    assert_same(np.load("out/v.npy")[1], clean[1])


def test_slabs_of_another_algorithm_are_made_again():
    np.save("views.npy", np.random.default_rng(1).random((6, 2, 64), "f4"))
    job = ["reconstruct", "views.npy", "--scan", write_scan(), "--device", "cpu"]
    clean = reconstruct(*job[1:])
    draft = Path("out/.v.npy.part")
    draft.mkdir()
    with (draft / "data").open("wb") as data:
        np.save(data, np.full((2, 64, 64), 7, "<f4"))
    (draft / "layout").write_bytes(struct.pack("<10q", 2, 64, 64, 0, 1, 0, 128, 0, 0, 0))
    header = struct.pack("<8sq2Q2q2dq", b"TLJOURN\n", 1, 1, 2, 1, 1, *[sys.float_info.max] * 2, 0)
    (draft / "journal").write_bytes(header + struct.pack("<6q", 1, 0, 0, 0, 0, 0))
    assert "made again" in run(*job, "-o", "out/v.npy", "--resume").stderr
    assert_same(np.load("out/v.npy"), clean)


def gridded_job(slices):
    """Large enough for auto to take the Fourier path."""
    np.save("views.npy", np.random.default_rng(2).random((900, slices, 680), "f4"))
    return [
        "reconstruct",
        "views.npy",
        "--scan",
        write_scan("views.toml"),
        "--device",
        "cpu",
        "--memory",
        "12M",
    ]


@pytest.mark.parametrize(("first", "other"), [("direct", "fourier"), ("fourier", "direct")])
def test_a_resumed_job_keeps_its_back_projection(first, other):
    job = gridded_job(12)
    stop_midway(*job, "--backprojection", first)
    if first == "direct":  # as 0.1.0 left its drafts
        os.remove("out/.v.npy.part/backprojection")
    resume = [*job, "-o", "out/v.npy", "--resume"]
    refused(*resume, "--backprojection", other, words=["options have changed"])
    summary = report(*resume)
    assert summary["resumed_slices"] > 0
    assert summary["backprojection"] == first
    assert_same(np.load("out/v.npy"), reconstruct(*job[1:6], "--backprojection", first))


def test_a_recipe_that_names_no_back_projection_means_the_direct_one():
    job = gridded_job(1)[:6]
    assert report(*job, "-o", "new.nrrd")["backprojection"] == "fourier"
    header, end, samples = Path("new.nrrd").read_bytes().partition(b"\n\n")
    older, removed = re.subn(rb'"backprojection": ?"fourier",', b"", header)
    assert removed == 1
    Path("old.nrrd").write_bytes(older + end + samples)
    write_scan("direct.toml", rest='[reconstruct]\nbackprojection = "direct"')
    direct = reconstruct("views.npy", "--scan", "direct.toml", "--device", "cpu")
    assert not np.array_equal(direct, converted("new.nrrd"))
    assert np.array_equal(reconstruct("old.nrrd", "--device", "cpu"), direct)
    for again in ["new.nrrd"], ["old.nrrd", "--backprojection", "auto"]:
        assert np.array_equal(reconstruct(*again, "--device", "cpu"), converted("new.nrrd"))

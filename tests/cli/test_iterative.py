"""The reconstruct command's iterative methods. tests/python/test_solvers.py checks their mathematics."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import (
    ball_projections,
    command_line,
    open_terminal,
    positions,
    reconstruct,
    refused,
    report,
    run,
    write_scan,
)

INPUT = ("ball.npy", "--scan", "scan.toml")
CHECKPOINT = Path("out.npy.checkpoint.nrrd")
RADII = np.hypot(positions(48) - 4, positions(48)[:, None] + 3)


@pytest.fixture(autouse=True)
def _ball(_work_in_an_empty_folder):
    np.save("ball.npy", ball_projections(views=36, rows=2))
    write_scan()


@pytest.mark.parametrize("method", ["sirt", "sart", "cgls", "mlem", "osem", "tv", "qggmrf"])
def test_each_method_gets_the_ball_right_with_its_defaults(method, device):
    summary = report("reconstruct", *INPUT, "--method", method, "--device", device, "-o", "out.npy")
    assert np.load("out.npy")[:, RADII < 7].mean() == pytest.approx(0.02, rel=0.005)
    assert summary["method"] == method
    assert summary["solver"]["residual"] < 0.03
    assert "filter" not in summary


def test_counts_and_slices_come_through_the_corrections(counts):
    flags = ("--method", "cgls", "--iterations", 10, "--zingers", 0.5)
    whole, part = reconstruct(counts, *flags), reconstruct(counts, *flags, "--slices", "7:9")
    assert whole[7:9, 6:10, 6:10].mean() == pytest.approx(0.02, rel=0.03)
    assert part[:, 6:10, 6:10].mean() == pytest.approx(0.02, rel=0.03)


def test_bounds_a_support_weights_and_a_start_come_from_flags_and_files():
    spoilt, weights = np.load("ball.npy"), np.ones((2, 48), np.uint8)
    spoilt[:, :, 20], weights[:, 20] = 9, 0
    for name, array in {"ball": spoilt, "weights": weights, "support": (RADII < 16).astype("u1")}.items():
        np.save(name, array)
    flags = (*INPUT, "--method", "sirt", "--weights", "weights.npy", "--support", "support.npy", "--lower", 0)
    volume = reconstruct(*flags, "--upper", 0.0201, "--iterations", 40)
    assert not volume[:, RADII >= 16].any()
    assert (volume.min(), volume.max()) == (0, np.float32(0.0201))
    assert np.abs(volume[:, RADII < 9] - 0.02).max() < 0.001
    np.save("start.npy", reconstruct(*flags, "--iterations", 3))
    assert np.array_equal(
        reconstruct(*flags, "--iterations", 4, "--start", "start.npy"), reconstruct(*flags, "--iterations", 7)
    )


def test_the_plot_falls_as_the_residual_does():
    image = pytest.importorskip("PIL.Image")
    said = run("reconstruct", *INPUT, "--method", "cgls", "--convergence", "plot.png", "-o", "out.npy")
    assert not said.stdout
    ink = np.asarray(image.open("plot.png"))[44:376, 102:674] == 0
    heights = ink.argmax(0)
    assert ink.any(0).all()
    assert np.all(np.diff(heights) >= 0)
    assert heights[-1] - heights[0] > 100


def interrupt(*flags, number=signal.SIGINT):
    """Signals a very long run once its bar shows a residual, and gives the iteration that it kept."""
    ours, theirs = open_terminal()
    with subprocess.Popen(
        command_line("reconstruct", *flags, "--iterations", 10**7), stderr=theirs
    ) as process:
        os.close(theirs)
        said = b""
        while b"residual" not in said:
            said += os.read(ours, 4096)
        process.send_signal(number)
        while b"--resume" not in said:
            said += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 1
    return int(said.split(b"iteration ")[-1].split()[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_goes_on_to_the_same_volume(number, device):
    flags = (*INPUT, "--method", "sart", "--device", device)
    kept = interrupt(*flags, "-o", "out.npy", number=number)
    assert {path.name for path in Path().iterdir()} == {"ball.npy", "scan.toml", CHECKPOINT.name}
    refused("reconstruct", *flags, "-o", "out.npy", words=[CHECKPOINT.name, "--resume", "--force"])
    resuming = ("reconstruct", *flags, "-o", "out.npy", "--resume", "--iterations", kept + 3)
    refused(*resuming, "--lower", 0, words=[CHECKPOINT.name, "other options"])
    refused(*resuming, "--axis-column", 23, words=[CHECKPOINT.name, "other inputs"])
    assert report(*resuming)["solver"]["resumed_iterations"] == kept
    assert np.array_equal(np.load("out.npy"), reconstruct(*flags, "--iterations", kept + 3))
    assert not CHECKPOINT.exists()


def test_a_kill_while_a_checkpoint_is_written_leaves_nothing_once_the_job_is_done():
    flags = ("reconstruct", *INPUT, "--method", "sirt", "--device", "cpu", "-o", "out.npy", "--resume")
    endless = command_line(*flags, "--iterations", 10**6, "--checkpoint-every", 1e-6)
    with subprocess.Popen(endless, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            process.send_signal(signal.SIGKILL if any(Path().glob(".*")) else signal.SIGCONT)
            time.sleep(0.002)
    assert process.returncode == -signal.SIGKILL
    CHECKPOINT.unlink(missing_ok=True)
    run(*flags, "--iterations", 2)
    assert {path.name for path in Path().iterdir()} == {"ball.npy", "scan.toml", "out.npy"}


def write_checkpoint_of_format_1(options):
    np.save("ball.npy", np.arange(12, dtype="f4").reshape(2, 1, 6) / 8)
    iterate = np.arange(36, dtype="<f4").reshape(1, 6, 6)
    header = (
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 6 6 1\nspace: left-posterior-superior\n"
        "space directions: (1,0,0) (0,1,0) (0,0,1)\nspace origin: (-2.5,-2.5,0)\n"
        "endian: little\nencoding: raw\ntomolith_recipe:=tomolith checkpoint 1, iterations 7, "
        f"inputs 8b31f32094e56cd2, options {options}\n\n"
    )
    CHECKPOINT.write_bytes(header.encode() + iterate.tobytes())
    return iterate


def test_tv_finishes_a_checkpoint_of_its_first_algorithm():
    write_checkpoint_of_format_1("c8d06180cb12592b")
    flags = (*INPUT, "--method", "tv", "--iterations", 2000)
    assert report("reconstruct", *flags, "--resume", "-o", "out.npy")["solver"]["resumed_iterations"] == 7
    assert np.load("out.npy") == pytest.approx(reconstruct(*flags), abs=1e-3)


def test_a_checkpoint_of_format_1_opens_for_good():
    iterate = write_checkpoint_of_format_1("fde26a82904a37c9")
    flags = ("--method", "sirt", "--iterations", 7, "--resume", "--convergence", "plot.png")
    assert report("reconstruct", *INPUT, *flags, "-o", "out.npy")["solver"]["residual"] > 100
    assert np.array_equal(np.load("out.npy"), iterate)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--iterations", 5], ["iterative", "fbp"]),
        (["--method", "tv", "--filter", "hann"], ["--filter", "tv"]),
        (["--method", "cgls", "--lower", 0], ["cgls", "bounds"]),
        (["--method", "tv", "--support", "ball.npy"], ["ball.npy", "the support"]),
        (["--method", "tv", "--weights", "absent.npy"], ["absent.npy"]),
        (["--method", "tv", "--convergence", "plot.svg"], ["plot.svg", ".png"]),
    ],
)
def test_flags_that_make_no_sense_are_refused(flags, words):
    refused("reconstruct", *INPUT, *flags, "-o", "out.npy", words=words)


def test_a_start_in_hounsfield_units_is_refused():
    run("reconstruct", *INPUT, "--hounsfield", "-o", "start.nrrd")
    refused(
        "reconstruct",
        *INPUT,
        "--method",
        "tv",
        "--start",
        "start.nrrd",
        "-o",
        "out.npy",
        words=["Hounsfield"],
    )

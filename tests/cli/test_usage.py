"""Help, mistyped arguments, and how the command treats a terminal."""

import os
import re
import shlex
import signal
import subprocess

import numpy as np
import pytest
from support import (
    ROOT,
    ball_projections,
    command_line,
    open_terminal,
    refused,
    report,
    run,
    snapshot,
    write_scan,
)


def command_names():
    names = re.findall(r"^  ([a-z]+)  +[A-Z]", run("--help").stdout, re.MULTILINE)
    assert {"reconstruct", "phantom", "view", "info", "devices"} <= set(names)
    return names


def test_the_version_is_the_headers():
    (version,) = re.findall(r'TL_VERSION "(.*)"', (ROOT / "include/tomolith/base.h").read_text())
    assert run("--version").stdout == f"tomolith {version}\n"


def test_every_command_has_an_example_that_parses():
    for name in command_names():
        text = run(name, "--help").stdout
        example = shlex.split(text.split("\nExample:\n")[1].splitlines()[0])
        assert example[:2] == ["tomolith", name]
        assert run(*example[1:], "--help").stdout == text


def test_the_first_example_runs():
    for line in run("--help").stdout.split("\nExample:\n")[1].splitlines():
        words = shlex.split(line)[1:]
        run(*words, *(["--size", 16] if words[0] == "phantom" else []))
    assert sorted(os.listdir()) == ["scan", "volume.png", "volume.tif"]


def test_the_manual_has_every_flag():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    for name in command_names():
        flags = set(re.findall(r"--[a-z-]+", run(name, "--help").stdout))
        assert flags <= set(re.findall(r"--[a-z-]+", manual)), name


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "a command is missing"),
        ("reconstrcut", 'did you mean "reconstruct"'),
        ("frobnicate", "--help"),
        ("reconstruct -o v.npy", "needs its INPUT"),
        ("reconstruct p.npy", "-o"),
        ("reconstruct p.npy -o", "-o needs a value"),
        ("reconstruct a.tif b.tif -o v.npy", "quotes"),
        ("reconstruct p.npy --center=0,0,0", "did you mean --centre"),
        ("reconstruct p.npy --filter han", "hann or parzen"),
        ("reconstruct p.npy --method magic", "fbp"),
        ("reconstruct p.npy -o v.npy --cutoff 2", "at most 1"),
        ("reconstruct p.npy -o v.npy --axis-column nan", "finite"),
        ("reconstruct p.npy --size 4,4", "X,Y,Z"),
        ("reconstruct p.npy --size 4,4,4,4", "X,Y,Z"),
        ("reconstruct p.npy --size 99999999999999999999", "whole"),
        ("reconstruct p.npy --voxel 0", "positive"),
        ("reconstruct p.npy --slices 5", "A:B"),
        ("reconstruct p.npy --slices 5:5", "A:B"),
        ("reconstruct p.npy --threads 0", "from 1"),
        ("phantom cube -o v.npy", "shepp-logan or ball"),
        ("phantom ball -o v.npy --photons 10", "--as counts"),
        ("phantom ball -o scan --as counts --photons 1e5", "16 bits"),
        ("phantom ball -o scan --as counts --scan s.toml --views 3", "--scan"),
        ("devices cpu", "only flags"),
    ],
)
def test_bad_usage(line, words):
    refused(*line.split(), words=[words])


def test_devices_lists_the_cpu_and_what_auto_takes():
    listing = report("devices")
    names = [device["name"] for device in listing["devices"]]
    assert names[0].startswith("cpu")
    assert listing["auto"]["name"] in names
    assert all(name in run("devices").stdout for name in names)


def test_strange_names_reach_neither_the_terminal_nor_the_json_raw():
    name = os.fsdecode(b"\x1b[2J\n\xc2\x9b\xff\xc3\xa9.npy")
    shown = r"\x1b[2J\x0a\xc2\x9b\xffé.npy"
    refused("info", name, words=[shown])
    assert shown in run("phantom", "ball", "--size", 4, "-o", name).stderr
    written = report("phantom", "ball", "--size", 4, "-o", name, "--force")["output"]
    assert written == "\x1b[2J\n\x9b\ufffdé.npy"


def read_terminal(terminal, until=None):
    seen = b""
    while not (until and until in seen):
        try:
            seen += os.read(terminal, 4096)
        except OSError:  # the other end has closed
            break
    return seen


@pytest.mark.parametrize("stopper", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_terminal_shows_the_time_left_and_a_signal_leaves_nothing(stopper):
    np.save("p.npy", ball_projections(views=20000, rows=1))
    job = [
        "reconstruct",
        "p.npy",
        "--scan",
        write_scan(),
        "--size",
        "256,256,1",
        "--voxel",
        0.1,
        "-o",
        "v.tif",
    ]
    before = snapshot()
    terminal, their_end = open_terminal()
    with subprocess.Popen(
        command_line(*job, "--device", "reference", "--threads", 1),
        stderr=their_end,
        preexec_fn=lambda: signal.signal(stopper, signal.SIG_DFL),
    ) as process:
        os.close(their_end)
        bar = read_terminal(terminal, until=b" left")
        process.send_signal(stopper)
        ending = read_terminal(terminal)
    os.close(terminal)
    assert re.search(rb"\rReconstructing \[[#-]+\] +\d+%  \d.* left", bar)
    assert ending.endswith(b"\r\x1b[Ktomolith: interrupted\r\n")
    assert process.returncode == 1
    assert snapshot() == before

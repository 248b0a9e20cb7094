"""reconstruct with several inputs."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from support import ball_projections, command_line, reconstruct, refused, report, run, snapshot, write_scan

RECIPE = ["--scan", "scan.toml", "--filter", "hann"]
INPUTS = ["a.npy", "b.npy", "c.npy"]


@pytest.fixture(autouse=True)
def _three_scans(_work_in_an_empty_folder):
    write_scan()
    os.mkdir("out")
    for place, name in enumerate(INPUTS):
        np.save(name, ball_projections(centre=(3 * place - 2, -3, 0)))


def statuses(*arguments, status=0):
    results = json.loads(run("reconstruct", *arguments, "--json", status=status).stdout)["results"]
    return [each["status"] for each in results]


def test_each_volume_is_that_of_its_own_run_and_can_be_repeated():
    summary = run(
        "reconstruct", *INPUTS, *RECIPE, "-o", "out/{name}.tif", "--preview", "out/{name}.png"
    ).stderr
    for name in "abc":
        alone = reconstruct(f"{name}.npy", *RECIPE)
        assert np.array_equal(tifffile.imread(f"out/{name}.tif"), alone)
        assert np.array_equal(reconstruct(f"out/{name}.tif"), alone)
        assert Path(f"out/{name}.png").exists()
    assert [line.split() for line in summary.splitlines()[-3:]] == [
        ["Done", f"{n}.npy:", f"out/{n}.tif"] for n in "abc"
    ]
    command = report("info", "out/c.tif")["recipe"]["command"]
    shutil.rmtree("out")
    os.mkdir("out")
    run(*command[1:])
    assert sorted(os.listdir("out")) == ["c.png", "c.tif"]
    assert np.array_equal(tifffile.imread("out/c.tif"), alone)


def test_the_rest_go_on_past_those_that_fail():
    Path("b.npy").write_text("not an array")
    result = run("reconstruct", *INPUTS, "absent.npy", *RECIPE, "-o", "out/{name}.npy", "--json", status=2)
    results = json.loads(result.stdout)["results"]
    assert [each["status"] for each in results] == ["done", "failed", "done", "failed"]
    assert (results[0]["error"], results[1]["report"]) == (None, None)
    assert results[2]["report"]["output"] == results[2]["output"] == "out/c.npy"
    assert "b.npy" in results[1]["error"]
    assert result.stderr.splitlines()[-1] == "tomolith: 2 of 4 inputs failed"
    assert sorted(os.listdir("out")) == ["a.npy", "c.npy"]


def test_a_failure_that_is_not_the_inputs_gives_status_1():
    Path("out/.a.npy.part").write_text("in the draft's way")
    assert statuses("a.npy", "absent.npy", "c.npy", *RECIPE, "-o", "out/{name}.npy", status=1) == [
        "failed",
        "failed",
        "done",
    ]


def test_names_come_from_files_and_folders_and_stay_text():
    for folder in "day.1", "{name} %s":
        os.mkdir(folder)
        shutil.copy("a.npy", f"{folder}/-p.1.npy")
        write_scan(f"{folder}/own.toml")
    inputs = ["day.1/-p.1.npy", "{name} %s/-p.1.npy"]
    run("reconstruct", *inputs, "--scan", "{folder}/own.toml", "-o", "out/{folder}_{name}.npy")
    os.mkdir("frames.2")
    run("convert", "a.npy", "-o", "frames.2/p_##.tif")
    run("reconstruct", "frames.2/", *RECIPE, "-o", "out/{name}.npy")
    run("reconstruct", "--scan", "own.toml", "-o", "../out/{folder}.npy", "--", "-p.1.npy", cwd="day.1")
    assert set(os.listdir("out")) == {"day.1_-p.1.npy", "{name} %s_-p.1.npy", "frames.2.npy", "day.1.npy"}
    refused("reconstruct", "frames.2/p_*.tif", *RECIPE, "-o", "{name}.npy", words=["p_*", "use {folder}"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("a.npy b.npy -o out/v.npy", ["a.npy and b.npy would both write out/v.npy", "{name}", "quotes"]),
        ("a.npy b.npy ./a.npy -o out/{name}.npy --force", ["both write out/a.npy"]),
        ("a.npy b.npy -o out/{name}.npy --preview p.png", ["both write p.png", "--preview"]),
        ("a.npy b.npy c.npy -o out/{name}.npy", ["out/c.npy", "--force"]),
        ("b.npy a.npy bb.npy -o b{name}.npy --force", ["bb.npy is an input"]),
        ("b.npy held.toml -o b{name}.npy --force", ["bb.npy is an input"]),
    ],
)
def test_collisions_are_refused_before_any_work(arguments, words):
    shutil.copy("c.npy", "out/c.npy")
    shutil.copy("b.npy", "bb.npy")
    write_scan("held.toml", rest='[data]\nprojections = "bb.npy"')
    refused("reconstruct", *arguments.split(), "--range", 180, words=words)


def test_names_that_meet_by_a_link_lose_no_volume():
    os.mkdir("a")
    os.symlink("a", "b")
    assert statuses("a.npy", "b.npy", *RECIPE, "-o", "{name}/v.npy", "--force", status=2) == [
        "done",
        "failed",
    ]
    assert np.array_equal(np.load("a/v.npy"), reconstruct("a.npy", *RECIPE))


def test_warnings_name_their_input():
    stderr = run("reconstruct", "a.npy", "b.npy", "--range", 90, "-o", "out/{name}.npy", "--quiet").stderr
    assert [name for line in stderr.splitlines() for name in INPUTS if f" {name}: " in line] == INPUTS[:2]


@pytest.mark.parametrize(
    "output", ["out/{name}.nrrd", "out/{name}.raw", "out/{name}.vgi", "out/{name}_##.tif", "out/{name}.zarr"]
)
def test_resuming_keeps_what_is_finished(output):
    os.rename("b.npy", "late.npy")
    assert statuses(*INPUTS, *RECIPE, "-o", output, status=2) == ["done", "failed", "done"]
    os.rename("late.npy", "b.npy")
    before = snapshot()
    assert statuses(*INPUTS, *RECIPE, "-o", output, "--resume", "--threads", 1) == ["kept", "done", "kept"]
    assert before.items() <= snapshot().items()
    assert statuses(*INPUTS, *RECIPE, "-o", output, "--resume", "--force") == ["done"] * 3


def test_resuming_keeps_no_volume_of_other_flags():
    run("reconstruct", "b.npy", "--scan", "scan.toml", "-o", "out/{name}.tif")
    refused(
        "reconstruct",
        *INPUTS,
        *RECIPE,
        "-o",
        "out/{name}.tif",
        "--resume",
        words=["out/b.tif", "another command"],
    )


def test_an_interruption_ends_the_batch():
    arguments = ["reconstruct", *INPUTS, "--scan", "scan.toml", "--method", "sirt", "--iterations", 10**8]
    with subprocess.Popen(
        command_line(*arguments, "-o", "out/{name}.npy"), stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stderr.readline().split() == ["Input", "a.npy,", "1", "of", "3"]
        child.send_signal(signal.SIGTERM)
        lines = child.stderr.read().splitlines()
    assert child.returncode == 1
    assert [line.startswith("Unfinished") for line in lines[-4:-1]] == [True] * 3
    assert lines[-1] == "tomolith: interrupted"

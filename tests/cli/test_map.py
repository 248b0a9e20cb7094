"""bench --map, and the scans that it saves."""

from pathlib import Path

import numpy as np
import pytest
import tomllib
from support import refused, report, run

TASKS = ["project", "project-transpose", "reconstruct"]


def test_every_kind_of_scan_is_timed_in_all_three_ways(device):
    rows = report("bench", "--map", "--shrink", 32, "--device", device)["results"]
    assert len({row["workload"] for row in rows}) == 17
    assert [row["task"] for row in rows] == TASKS * 17
    assert all(row["seconds"] > 0 and row["kernel"] for row in rows)


def test_updates_are_the_larger_of_the_two_counts():
    rows = report("bench", "--map", "fine-grid", "coarse-grid", "--shrink", 16, "--reconstruct")["results"]
    assert {row["workload"]: row["updates"] for row in rows} == {
        "fine-grid": 32**3 * 45,
        "coarse-grid": 48 * 48 * 45 * 12,
    }


def test_a_model_alone_times_only_that_pair_against_the_plain_cone():
    printed = run("bench", "--map", "sparse", "cone-512", "--shrink", 32, "--model", "siddon").stdout
    plain, sparse = (line.split() for line in printed.splitlines()[2:])
    assert (plain[0], plain[3], plain[5], plain[6]) == ("cone-512", "-", "1.00", "siddon:")
    assert float(sparse[5]) == pytest.approx(float(sparse[4]) / float(plain[4]), rel=0.01, abs=0.01)


def test_shrinking_keeps_the_extent():
    def extents(shrink):
        Path(str(shrink)).mkdir()
        path = run("bench", "--map", "half-fan", "--shrink", shrink, "--save-scans", shrink).stdout.strip()
        saved = tomllib.loads(Path(path).read_text())
        scan, grid = saved["detector"], saved["volume"]
        return [
            *np.multiply(grid["size"], grid["voxel"]),
            *np.multiply([scan["columns"], scan["rows"]], scan["pixel"]),
            (scan["axis_column"] + 0.5) / scan["columns"],
        ]

    for shrink in (1, 4, 7):
        assert extents(shrink) == pytest.approx([460.8, 460.8, 200, 1024 * 0.388, 768 * 0.388, 130.5 / 1024])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--map sparse hazelnut", ["hazelnut", "cone-512", "small-cone"]),
        ("tiny --shrink 2", ["need --map"]),
        ("tiny tiny", ["need --map"]),
        ("--map --sweep", ["--sweep"]),
    ],
)
def test_bad_usage_is_refused(arguments, words):
    refused("bench", *arguments.split(), words=words)

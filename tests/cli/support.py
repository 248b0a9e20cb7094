"""Runs the command, and makes scans from closed forms that share no code with it."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TOMOLITH", ROOT / "build/tomolith")).resolve()
DATA = Path(os.environ.get("TOMOLITH_DATA", ROOT.parent / "shared/data")).resolve()


def command_line(*arguments):
    return [str(COMMAND), *map(str, arguments)]


def is_sanitized():
    return b"__asan_init" in COMMAND.read_bytes()


def run(*arguments, status=0, **options):
    """Standard output and error are decoded strictly, so both must be UTF-8."""
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        command_line(*arguments), stderr=subprocess.PIPE, encoding="utf-8", timeout=600, **options
    )
    assert result.returncode == status, result.stderr
    return result


def report(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def reconstruct(*arguments):
    run("reconstruct", *arguments, "-o", "reconstructed.npy", "--force")
    return np.load("reconstructed.npy")


def converted(path, *flags):
    run("convert", path, "-o", "values.npy", "--force", *flags)
    return np.load("values.npy")


def open_terminal():
    try:
        return pty.openpty()
    except OSError:
        pytest.skip("this system has no pseudo-terminals")


def snapshot():
    """Everything under the working folder, hidden files included."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(*arguments, words, status=2, **options):
    """Checks for one sentence with all of `words`, the exit status, and no change to any file."""
    before = snapshot()
    result = run(*arguments, status=status, **options)
    assert not result.stdout
    assert result.stderr.startswith("tomolith: ")
    assert result.stderr.count("\n") == 1, result.stderr
    for word in words:
        assert word in result.stderr
    assert snapshot() == before


def positions(count, spacing=1.0):
    return (np.arange(count) - (count - 1) / 2) * spacing


def ball_projections(views=60, rows=6, columns=48, axis_column=None, centre=(4, -3, 0), radius=14):
    """Parallel rays over a half turn, through 1 mm pixels and a ball of 0.02 per mm."""
    angles = np.radians(np.arange(views) * 180 / views)[:, None, None]
    along = positions(columns) if axis_column is None else np.arange(columns) - axis_column
    across = along - centre[0] * np.cos(angles) - centre[1] * np.sin(angles)
    up = positions(rows)[:, None] - centre[2]
    return (0.04 * np.sqrt(np.maximum(radius**2 - across**2 - up**2, 0))).astype(np.float32)


def write_scan(path="scan.toml", top='beam = "parallel"', detector="", angles="range = 180.0", rest=""):
    Path(path).write_text(f"{top}\n[detector]\npixel = 1.0\n{detector}\n[angles]\n{angles}\n{rest}\n")
    return path


def relative_error(values, expected):
    assert values.shape == expected.shape
    return np.linalg.norm(values.astype(float) - expected) / np.linalg.norm(expected.astype(float))

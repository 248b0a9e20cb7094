"""The real napari window, under Xvfb. window_user.py works it."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, ROOT, run

import tomolith as tl


@pytest.fixture
def desktop(tmp_path):
    """The environment of a screen, where the plug-in is installed as pyproject.toml has it."""
    lacking = [name for name in ("napari", "PySide6") if not importlib.util.find_spec(name)]
    if lacking or not shutil.which("Xvfb"):
        pytest.skip(f"there is no {', '.join(lacking) or 'Xvfb'}")
    tomllib = pytest.importorskip("tomllib")
    entry = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["napari.manifest"]
    installed = tmp_path / "site/tomolith-0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: tomolith\nVersion: 0\n")
    (installed / "entry_points.txt").write_text(f"[napari.manifest]\ntomolith = {entry['tomolith']}\n")
    python = tmp_path / "python"
    user = shlex.join([sys.executable, str(Path(__file__).with_name("window_user.py"))])
    python.write_text(f'#!/bin/sh\nexec {user} "$@"\n')
    python.chmod(0o755)
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x850x24", "-nolisten", "tcp"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as server:
        yield {
            **os.environ,
            **{f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "CACHE", "DATA")},
            "DISPLAY": f":{int(server.stdout.readline())}",
            "QT_QPA_PLATFORM": "xcb",
            "PYTHONPATH": os.pathsep.join(
                [str(installed.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
            ),
            "TOMOLITH_PYTHON": str(python),
        }
        server.terminate()


def assert_same(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max())


def test_a_person_finds_settings_in_the_window(data, desktop):
    fuse = data / "fuse/scan.toml"
    run("phantom", "shepp-logan", "--as", "counts", "--size", 40, "-o", "small")
    window = subprocess.run(
        [COMMAND, "gui", fuse, "--device=cpu", "--threads", "2"],
        env=desktop,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert window.returncode == 0, window.stderr
    assert "Traceback" not in window.stderr

    opened, moved = np.load("opened.npz"), np.load("moved.npz")
    with tl.Dataset(fuse) as dataset:
        np.testing.assert_array_equal(opened["projection"], dataset.projections[0])
    assert_same(opened["xy"], tl.reconstruct(fuse, slices=(260, 261), device="cpu")[0])
    assert moved["details"][0] < moved["details"][-1] / 2, "a coarse slice comes first"
    assert (opened["screen"] != moved["screen"]).any(axis=2).mean() > 0.05

    assert tl.Scan.load("moved.toml").axis_column == pytest.approx(157.8 + 3)
    run("reconstruct", "moved.toml", "--slices", "260:261", "-o", "slice.npy", "--device", "cpu")
    assert_same(moved["xy"], np.load("slice.npy").squeeze())
    assert not Path("cancelled.npy").exists()

    region, volume = np.load("region.npz"), np.load("region.npy")
    assert_same(region["xz"], region["whole"][::-1][4:16, 10:30][::-1])
    assert_same(region["xy"], volume[len(volume) // 2])
    recipe = Path("region.npy.toml").read_text()
    for line in "roll = 2.0", "cutoff = 0.5", "ring_widths = [7,61]", "hardening = [1,0.2]", '"shepp-logan"':
        assert line in recipe


def test_without_napari_the_command_says_what_to_install(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/napari.py").write_text("raise ImportError('none here')")
    (tmp_path / "getopt.py").write_text("raise SystemExit('the working folder is not for modules')")
    folders = os.pathsep.join([str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = {**os.environ, "TOMOLITH_PYTHON": sys.executable, "PYTHONPATH": folders}
    refusal = subprocess.run([COMMAND, "gui"], env=environment, capture_output=True, text=True)
    assert refusal.returncode == 1
    assert 'pip install "tomolith[napari]"' in refusal.stderr

"""The manual's tutorial runs as it is written, and prints what it quotes."""

import os
import runpy
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_tutorial_runs(data, tmp_path, monkeypatch):
    command = os.environ.get("TOMOLITH") or shutil.which("tomolith") or ROOT / "build/tomolith"
    monkeypatch.setenv("TOMOLITH", str(command))
    (tmp_path / "projections").symlink_to(data / "fuse/projections")
    runpy.run_path(ROOT / "docs/tools/tutorial.py")["follow"](
        (ROOT / "docs/tutorial.md").read_text(), tmp_path
    )
    assert (tmp_path / "fuse.tif").stat().st_size > 180 * 180 * 520 * 4

"""Follows docs/tutorial.md block by block, and keeps small copies of the pictures that it makes.

Usage: tutorial.py PROJECTIONS FOLDER
PROJECTIONS is the fuse's folder of JPEG files. The command is $TOMOLITH, or the one on the path.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "tutorial.md"
PREVIEWS = {"views": "views", "quick": "quick", "before": "before", "after": "after", "fuse": "whole"}


def follow(page: str, folder: Path) -> None:
    """Fails if a step does, or if the page quotes a line that the step before it did not print."""
    printed = ""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "toml":
            (folder / "scan.toml").write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=folder, check=True)
        elif language == "sh":
            for line in text.splitlines():
                words = [os.environ.get("TOMOLITH", "tomolith"), *shlex.split(line)[1:]]
                printed = subprocess.check_output(words, cwd=folder, stderr=subprocess.STDOUT, text=True)
        elif missing := set(text.splitlines()) - set(printed.splitlines()):
            sys.exit(f"the tutorial quotes {sorted(missing)}, but the command printed:\n{printed}")


def keep(picture: Path, path: Path, shrink: int = 1) -> None:
    from PIL import Image  # here, since the wheel's check follows the page with NumPy alone

    greys = Image.open(picture).reduce(shrink).convert("L")
    greys.point(lambda grey: grey // 4 * 4).save(path, optimize=True)  # 64 levels are smaller


def main(projections: Path, pictures: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "projections").symlink_to(projections.resolve())
        follow(PAGE.read_text(), folder)
        for made, kept in PREVIEWS.items():
            keep(folder / f"{made}.png", pictures / f"fuse-{kept}.png")
        keep(folder / "sweep.png", pictures / "fuse-sweep.png", shrink=2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

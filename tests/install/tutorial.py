"""The tutorial runs as it is written, with the package that is installed beside this interpreter."""

import os
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
projections = Path(os.environ.get("TOMOLITH_DATA", ROOT.parent / "shared/data"), "fuse/projections").resolve()
if projections.is_dir():
    os.environ["TOMOLITH"] = str(Path(sys.executable).with_name("tomolith"))
    (folder := Path("tutorial")).mkdir()
    (folder / "projections").symlink_to(projections)
    runpy.run_path(ROOT / "docs/tools/tutorial.py")["follow"]((ROOT / "docs/tutorial.md").read_text(), folder)
    print("install: the tutorial works")
else:
    print(f"install: the tutorial is skipped, as there is no {projections}")

"""snippets.py FOLDER: writes each page's Python as a module for mypy, on the page's own lines."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A page may take these as given, and names of the reader's own, such as a network.
HEAD = [
    '# mypy: disable-error-code="name-defined, no-redef, used-before-def, no-untyped-def, no-untyped-call"',
    "import numpy as np, numpy.typing as npt, tomolith as tl; scan: tl.Scan; grid: tl.Grid; "
    "projections: npt.NDArray[np.float32]; volume: npt.NDArray[np.float32]",
]


def python_lines(page: str) -> Iterator[str]:
    inside = False
    for line in page.splitlines():
        is_fence = line.startswith("```")
        yield line if inside and not is_fence else ""
        inside = line == "```python" if is_fence else inside


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        if any(lines := list(python_lines(page.read_text()))):
            name = "_".join(page.relative_to(ROOT).with_suffix(".py").parts).replace("-", "_")
            (folder / name).write_text("\n".join([*HEAD, *lines[len(HEAD) :], ""]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

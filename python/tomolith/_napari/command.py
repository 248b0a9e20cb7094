"""What `tomolith gui` starts, once it has checked its flags."""

import getopt
import sys
from typing import Any

import napari

from .._job import list_options
from .panel import panel_of


def parse(memory: int, words: list[str]) -> tuple[str | None, dict[str, Any]]:
    """The input, and the keywords that the flags stand for."""
    known = [name.replace("_", "-") + "=" * takes_value for name, _, takes_value in list_options()]
    flags, operands = getopt.gnu_getopt(words, "", [*known, "device=", "threads=", "memory="])
    keywords: dict[str, Any] = {flag[2:].replace("-", "_"): value or True for flag, value in flags}
    keywords.update(memory=memory, threads=int(keywords.get("threads", 0)))
    return operands[0] if operands else None, keywords


def main(memory: int, words: list[str]) -> None:
    path, keywords = parse(memory, words)
    panel = panel_of(napari.Viewer(title="tomolith"))
    panel.keywords = keywords
    if path is not None:
        panel.open(path)
    try:
        napari.run()
    except KeyboardInterrupt:
        sys.exit("tomolith: interrupted")

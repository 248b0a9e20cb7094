"""What a notebook shows: tables and pictures."""

import base64
import html
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Picture:
    """A notebook draws it as the result of a cell, or through display(). `png` is the bytes of its file."""

    png: bytes

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return "<Picture, which a notebook draws: tomolith.write_preview makes a file>"


def drawn_by(write: Callable[[Path], None]) -> Picture:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "picture.png"))
        return Picture(path.read_bytes())


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(f"({_text(part)})" if isinstance(part, tuple) else _text(part) for part in value)
    if isinstance(value, float):
        return f"{value:.6g}"
    # A file's name need not be UTF-8.
    return html.escape(str(value).encode(errors="backslashreplace").decode()).replace("\n", "<br>")


def table(title: str, rows: Mapping[str, Any], picture: Picture | None = None) -> str:
    """HTML, without the rows that are None. The classes keep MathJax off text with dollar signs."""
    left = 'style="text-align: left"'
    lines = "".join(
        f"<tr><th {left}>{_text(name)}</th><td {left}>{_text(value)}</td></tr>"
        for name, value in rows.items()
        if value is not None
    )
    caption = f"<caption {left}>{_text(title)}</caption>"
    shown = f'<table class="tex2jax_ignore mathjax_ignore">{caption}{lines}</table>'
    if picture is None:
        return shown
    encoded = base64.b64encode(picture.png).decode()
    return f'{shown}<img alt="{_text(title)}" src="data:image/png;base64,{encoded}">'

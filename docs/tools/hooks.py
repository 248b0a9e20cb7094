"""MkDocs hooks. They make pages of the files outside docs/ that the manual links to, so that one link serves
both the site and the repository."""

import logging
import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
OUTSIDE = "repository/"
PATTERNS = ["CONTRIBUTING.md", "CHANGELOG.md", "LICENSE", "examples/*.*", "include/tomolith/*.h"]

LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
SOURCE_PATH = re.compile(r"`((?:src|cli|python|include|tests|bench|scripts|docs)/[\w./*-]*)`")
DECLARED = re.compile(
    r"^(?:TL_API [^(]*|typedef .*\(\*|typedef struct \w+ |\} |#define )\b((?:tl|TL)_\w+)", re.M
)

log = logging.getLogger("mkdocs.hooks")


def fenced(language: str, text: str) -> str:
    return f"```{language}\n{text.strip()}\n```\n"


def header_page(path: Path) -> str:
    """A section for each paragraph of a header that declares something. A struct keeps its defaults."""
    opening, body = re.split(
        r"#ifndef \w+\n#define \w+\n", path.read_text().removesuffix("#endif\n"), maxsplit=1
    )
    summary = re.sub(r"^(/\*| \*(?!/)) ?| ?\*/$", "", opening, flags=re.M)
    summary = re.sub(r"(?:\[\w+\])+|\*", r"`\g<0>`", summary)  # shapes and stars are not Markdown
    sections = [""]
    for paragraph in re.split(r"\n\n(?=\S)", body):
        if DECLARED.search(paragraph):
            sections.append("")
        sections[-1] += paragraph + "\n\n"
    parts = [f"# {path.name}\n", re.sub(r"docs/([\w/-]+\.md)", r"[\1](../../docs/\1)", summary)]
    for section in sections:
        if names := dict.fromkeys(DECLARED.findall(section)):
            parts.append(f"## {', '.join(f'`{name}`' for name in names)}\n")
        if section.strip():
            parts.append(fenced("c", section))
    return "\n".join(parts)


def page_of(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text()
    if path.suffix == ".h":
        return header_page(path)
    return f"# {path.name}\n\n{fenced(path.suffix[1:], path.read_text())}"


def site_path(path: str) -> str:
    """Where a path of the repository lies among the site's sources."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return OUTSIDE + path.removesuffix(".md") + ".md"


def on_files(files: Any, config: Any) -> None:
    for pattern in PATTERNS:
        for path in sorted(ROOT.glob(pattern)):
            files.append(
                File.generated(config, site_path(str(path.relative_to(ROOT))), content=page_of(path))
            )


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    uri = page.file.src_uri
    origin = uri.removeprefix(OUTSIDE) if uri.startswith(OUTSIDE) else f"docs/{uri}"
    if origin != "CHANGELOG.md":
        for path in SOURCE_PATH.findall(markdown):
            if not any(ROOT.glob(path)):
                log.warning("%s names %s, which does not exist", origin, path)

    def moved(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(origin), link[0]))
        return posixpath.relpath(site_path(target), posixpath.dirname(uri) or ".")

    pieces = re.split(r"(^```.*?^```)", markdown, flags=re.M | re.S)
    pieces[::2] = [LINK.sub(moved, prose) for prose in pieces[::2]]
    return "".join(pieces)

"""layers.py BUILD: fails on an include or a link that goes against the layers in docs/architecture.md."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["core", "geometry", "backend", "ops", "io", "stream", "solve", "estimate", "job"]
MAY_USE = {layer: set(LAYERS[: place + 1]) for place, layer in enumerate(LAYERS)}
MAY_USE["io"] = {"core", "geometry", "io"}


def layer_of(source: Path) -> str:
    return source.relative_to(ROOT / "src").parts[0]


def bad_includes() -> Iterator[str]:
    for folder in ("src", "cli"):
        for source in sorted((ROOT / folder).rglob("*.[ch]*")):
            allowed = MAY_USE.get(layer_of(source), set()) if folder == "src" else set()
            for header in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
                if (ROOT / "src" / header).exists() and Path(header).parts[0] not in allowed:
                    yield f"{source.relative_to(ROOT)} includes {header}"


def symbols(target: Path, *which: str) -> list[str]:
    listed = subprocess.run(
        ["nm", "--just-symbols", *which, target], check=True, capture_output=True, text=True
    )
    return listed.stdout.split()


def bad_links(build: Path) -> Iterator[str]:
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, target = Path(entry["file"]), re.search(r" -o (\S*tomolith_objects\S+)", entry["command"])
        if target and source.is_relative_to(ROOT / "src"):
            objects[source] = Path(entry["directory"]) / target[1]
    homes = {
        name: source
        for source, target in objects.items()
        for name in symbols(target, "--defined-only", "--extern-only")
    }
    for source, target in objects.items():
        for name in symbols(target, "--undefined-only"):
            if name in homes and layer_of(homes[name]) not in MAY_USE.get(layer_of(source), set()):
                yield f"{source.relative_to(ROOT)} calls {name}, in {homes[name].relative_to(ROOT)}"


if __name__ == "__main__":
    faults = [*bad_includes(), *bad_links(Path(sys.argv[1]))]
    sys.exit("\n".join(faults) or None)

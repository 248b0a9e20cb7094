"""layers.py BUILD: fails on an include or a link that goes against the layers in docs/architecture.md."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Benchmarks time single kernels, so they see the library's insides. The front ends see only its public API.
LAYERS = [
    "include",
    "core",
    "geometry",
    "backend",
    "ops",
    "io",
    "stream",
    "solve",
    "estimate",
    "job",
    "bench",
]
MAY_USE = {layer: set(LAYERS[: place + 1]) for place, layer in enumerate(LAYERS)}
MAY_USE["io"] = {"include", "core", "geometry", "io"}
MAY_USE["cli"] = MAY_USE["python"] = {"include", "bench", "cli", "python"}
SELF_CONTAINED = {ROOT / "src/core/spelling.h"}  # inline functions on text, which anything may include
FOLDERS = [ROOT / name for name in ("include", "src", "bench", "cli", "python")]


def layer_of(source: Path) -> str:
    top, below, *_ = source.relative_to(ROOT).parts
    return below if top == "src" else top


def may_use(source: Path, layer: str) -> bool:
    return layer in MAY_USE.get(layer_of(source), ())


def bad_includes() -> Iterator[str]:
    for source in sorted(path for folder in FOLDERS for path in folder.rglob("*.[ch]*")):
        if source.suffix not in (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"):
            continue
        for name in re.findall(r'^ *# *include *["<](.+?)[">]', source.read_text(), re.MULTILINE):
            places = ((folder / name).resolve() for folder in (source.parent, *FOLDERS))
            header = next(filter(Path.is_file, places), None)
            if header and header not in SELF_CONTAINED and not may_use(source, layer_of(header)):
                yield f"{source.relative_to(ROOT)} includes {name}"


def symbols(target: Path, *which: str) -> list[str]:
    return subprocess.check_output(["nm", "--just-symbols", *which, target], text=True).split()


def bad_links(build: Path) -> Iterator[str]:
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, output = Path(entry["file"]).resolve(), re.search(r" -o (\S+)", entry["command"])
        if output and any(map(source.is_relative_to, FOLDERS)):
            objects[source] = Path(entry["directory"]) / output[1]
    homes = {
        name: source
        for source, target in objects.items()
        for name in symbols(target, "--defined-only", "--extern-only")
    }
    headers = "".join(path.read_text() for path in ROOT.glob("include/*/*.h"))
    public = set(re.findall(r"^TL_API [^(]*\b(\w+)\(", headers, re.MULTILINE))
    for source, target in objects.items():
        is_front_end = layer_of(source) not in LAYERS
        for name in symbols(target, "--undefined-only"):
            if name in homes and not (
                may_use(source, layer_of(homes[name])) or (is_front_end and name in public)
            ):
                yield f"{source.relative_to(ROOT)} calls {name}, in {homes[name].relative_to(ROOT)}"


if __name__ == "__main__":
    faults = [*bad_includes(), *bad_links(Path(sys.argv[1]))]
    sys.exit("\n".join(faults) or None)

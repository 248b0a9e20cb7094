"""scripts/layers.py, on a small tree of sources."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

SOUND = {
    "include/tomolith/api.h": "#define TL_API\nTL_API int tl_public(void);",
    "src/core/low.h": "int tl_low(void);",
    "src/core/low.c": "int tl_low(void) { return 0; }",
    "src/backend/kernel.h": "",
    "src/job/high.h": "",
    "src/job/high.c": "int tl_high(void) { return 0; } int tl_public(void) { return 0; }",
    "bench/bench.c": '#include "core/low.h"\nint bench(void) { return tl_low(); }',
    "cli/flags.h": "",
    "cli/main.c": "#include <tomolith/api.h>\nint bench(void); int f() { return tl_public() + bench(); }",
}


def calls(name):
    return f"int {name}(void); int caller(void) {{ return {name}(); }}"


@pytest.mark.parametrize(
    ("path", "text", "fault"),
    [
        ("src/solve/x.c", calls("tl_low"), None),
        ("src/ops/x.c", '#include "job/high.h"', "includes job/high.h"),
        ("src/ops/x.cuh", '#include "../job/high.h"', "includes ../job/high.h"),
        ("src/ops/x.h", "#include <job/high.h>", "includes job/high.h"),
        ("src/io/x.c", '#include "backend/kernel.h"', "includes backend/kernel.h"),
        ("src/unknown/x.c", '#include "core/low.h"', "includes core/low.h"),
        ("include/tomolith/x.h", '#include "core/low.h"', "includes core/low.h"),
        ("cli/x.c", '#include "../src/core/low.h"', "includes ../src/core/low.h"),
        ("bench/x.c", '#include "../cli/flags.h"', "includes ../cli/flags.h"),
        ("src/ops/x.c", calls("tl_high"), "calls tl_high, in src/job/high.c"),
        ("src/ops/x.c", calls("tl_public"), "calls tl_public, in src/job/high.c"),
        ("src/job/x.c", calls("bench"), "calls bench, in bench/bench.c"),
        ("cli/x.c", calls("tl_low"), "calls tl_low, in src/core/low.c"),
    ],
)
def test_a_use_against_the_layers_is_named(path, text, fault):
    sources = SOUND | {path: text}
    for name, source in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source + "\n")
    commands = [
        {
            "directory": str(Path.cwd()),
            "file": str(Path.cwd() / name),
            "command": f"cc -Iinclude -Isrc -o {name}.o -c {name}",
        }
        for name in sources
        if name.endswith(".c")
    ]
    for entry in commands:
        subprocess.run(entry["command"].split(), check=True)
    Path("compile_commands.json").write_text(json.dumps(commands))
    Path("scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/layers.py", "scripts")
    result = subprocess.run([sys.executable, script, "."], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == ((1, f"{path} {fault}\n") if fault else (0, ""))

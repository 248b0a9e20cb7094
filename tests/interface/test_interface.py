"""Each line in released/ is a promise to users. --record adds lines. Delete one only together with an
upgrade step in the changelog."""

import importlib
import shutil
import types
from pathlib import Path

import pytest
from c_facts import INCLUDE, c_facts
from command_facts import command_facts
from python_facts import python_facts

RELEASED = Path(__file__).resolve().parent / "released"


def promised(name):
    return set((RELEASED / f"{name}.txt").read_text().splitlines())


@pytest.fixture
def check(request):
    def against_the_record(name, facts):
        facts, before = set(facts), promised(name)
        lost = "\n".join(sorted(before - facts))
        assert not lost, f"keep these, or delete them from {name}.txt and give an upgrade step:\n{lost}"
        if request.config.getoption("record", default=False):
            (RELEASED / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))
        new = sorted(facts - promised(name))
        assert not new, 'if these are to be public, run "make interface":\n' + "\n".join(new)

    return against_the_record


def test_the_c_interface_is_kept(check):
    check("c", c_facts())


def test_the_command_is_kept(check):
    check("command", command_facts())


def test_the_python_package_is_kept(check):
    check("python", python_facts(importlib.import_module("tomolith")))


def test_the_pytorch_operators_are_kept(check):
    pytest.importorskip("torch")
    check("torch", python_facts(importlib.import_module("tomolith.torch")))


def test_the_jax_operators_are_kept(check):
    pytest.importorskip("jax")
    check("jax", python_facts(importlib.import_module("tomolith.jax")))


@pytest.mark.parametrize(
    ("header", "old", "new", "breaks"),
    [
        ("scan.h", "int64_t views, rows, columns;", "int64_t rows, views, columns;", False),
        ("scan.h", "int64_t views, rows, columns;", "int64_t angles, rows, columns;", True),
        ("scan.h", "double centre[3];", "double centre[3], more;", True),
        ("scan.h", "int64_t size[3];\n    double voxel[3];", "double voxel[3]; int64_t size[3];", True),
        ("scan.h", "TL_BEAM_CONE = 1", "TL_BEAM_CONE = 2", True),
        ("scan.h", "TL_BEAM_CONE = 1", "TL_BEAM_FAN = 1", True),
        ("scan.h", "TL_BEAM_PARALLEL = 0", "TL_BEAM_PARALLEL = 2", True),
        ("scan.h", "tl_scan_free(tl_scan *scan)", "tl_scan_free(tl_scan *scan, int how)", True),
        ("scan.h", "options.pixel[1] = 1", "options.pixel[1] = 2", True),
        ("scan.h", "bool curved;", "bool added, curved;", False),
    ],
)
def test_a_changed_header_shows(header, old, new, breaks):
    path = Path(shutil.copytree(INCLUDE, "include")) / "tomolith" / header
    assert old in path.read_text()
    before = set(c_facts())
    path.write_text(path.read_text().replace(old, new))
    assert bool(before - set(c_facts(Path("include")))) == breaks


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, *, c=2, d=3: None, False),
        (lambda a, b=1, *, c=2, d: None, True),
        (lambda a, *, b=1, c=2: None, True),
        (lambda a, b=1, *, c=3: None, True),
        (lambda x, b=1, *, c=2: None, True),
    ],
)
def test_a_changed_signature_shows(changed, breaks):
    def facts(function):
        return set(python_facts(types.SimpleNamespace(__name__="m", __all__=["f"], f=function)))

    assert bool(facts(lambda a, b=1, *, c=2: None) - facts(changed)) == breaks

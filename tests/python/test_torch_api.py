"""The package uses only PyTorch's public API, and refuses a release that lacks some of it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tomolith

SOURCES = sorted(Path(tomolith.__file__).parent.rglob("*.py"))


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_in(source):
    """Dotted names that it imports, or reads as attributes. `self._torch` stands for the module."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node).replace("self._torch", "torch")


def names_defined(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", None) or getattr(node, "id", None)


def private_names(sources):
    """Those under torch, and any other that the package does not define, such as a tensor's or a module's."""
    ours = {name for source in sources for name in names_defined(source)} | {"_getframe"}
    names = {name for source in sources for name in names_in(source)}
    return {
        name
        for name in names
        if (name.startswith("torch.") and any(map(is_private, name.split("."))))
        or (is_private(last := name.split(".")[-1]) and last not in ours)
    }


def test_no_private_name_is_used():
    assert len(SOURCES) > 20
    assert not private_names([path.read_text() for path in SOURCES])


@pytest.mark.parametrize(
    "source",
    [
        "import torch._dynamo",
        "from torch._C import Graph",
        "from torch.utils import _pytree",
        "self._torch._C.anything()",
        "forward_ad._current_level",
        "tensor.detach()._version",
    ],
)
def test_a_private_name_would_be_found(source):
    assert private_names([source])


@pytest.mark.parametrize(
    ("version", "use", "message"),
    [
        (
            "2.8.0+cu128",
            "import tomolith.torch",
            "tomolith.torch needs PyTorch 2.9 or later, but this is 2.8.0",
        ),
        ("2.0.1", "tomolith.lerp(torch.ones(1), torch.ones(1), 0.5)", "tomolith needs PyTorch 2.1 or later"),
    ],
)
def test_an_older_release_is_refused(version, use, message):
    pytest.importorskip("torch")
    program = f"import tomolith, torch; torch.__version__ = {version!r}; {use}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert f"ImportError: {message}" in done.stderr

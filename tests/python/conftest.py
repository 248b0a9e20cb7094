"""The tests use an installed package if there is one, and otherwise the checkout with its build."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if importlib.util.find_spec("tomolith") is None:
    sys.path.insert(0, str(ROOT / "python"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
    os.environ.setdefault("TOMOLITH_LIBRARY", str(ROOT / "build/libtomolith.so"))


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gpu():
    import tomolith

    if len(tomolith.devices()) == 1:
        pytest.skip("there is no GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["numpy", "torch", "jax", "torch-cuda", "cupy-cuda", "jax-cuda"])
def library(request):
    from cases import Library

    if request.param.endswith("cuda"):
        request.getfixturevalue("gpu")
    return Library(request.param)


@pytest.fixture
def data():
    folder = Path(os.environ.get("TOMOLITH_DATA", ROOT.parent / "shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the real scans are not in {folder}; TOMOLITH_DATA names another folder")
    return folder

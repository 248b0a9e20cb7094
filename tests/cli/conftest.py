"""Fixtures for tests that run the command. Each test works in an empty folder of its own."""

import pytest
from support import DATA, report, run


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def has_gpu():
    return any(device["name"].startswith("cuda") for device in report("devices")["devices"])


@pytest.fixture(params=["cpu", "cuda"])
def device(request, has_gpu):
    if request.param == "cuda" and not has_gpu:
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real scans are not in {DATA}; TOMOLITH_DATA names another folder")
    return DATA


@pytest.fixture
def counts():
    """A small scan as TIFF files in the folder scan/, and the path of its scan file."""
    run("phantom", "ball", "--as", "counts", "--size", 16, "-o", "scan")
    return "scan/scan.toml"


def pytest_terminal_summary(terminalreporter):
    """Shows the figures that tests gave to record_property."""
    for result in terminalreporter.stats.get("passed", []):
        for name, value in result.user_properties:
            terminalreporter.write_line(f"{result.head_line}: {name} {value:.5g}")

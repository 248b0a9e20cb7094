import pytest


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="add what is new to tests/interface/released")


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

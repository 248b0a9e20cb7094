import signal

import pytest


def pytest_configure():
    """A shell's background job ignores Ctrl-C, as would the programs that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests whose fixtures name a device."""
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        names = [str(given[key]) for key in ("device", "library") if key in given]
        if "gpu" in item.fixturenames or any("cuda" in name for name in names):
            item.add_marker("gpu")
        elif "cpu" in names:
            item.add_marker("cpu")


@pytest.fixture
def record_property(record_property):
    """pytest-xdist cannot send NumPy's numbers between processes."""
    return lambda name, value: record_property(name, float(value))

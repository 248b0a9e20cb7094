import signal


def pytest_configure():
    """A shell's background job ignores Ctrl-C, as would the programs that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

"""Starts the tomolith command. It stands outside the package, so as not to wait for NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "tomolith", "lib", "tomolith")
    if not os.path.exists(program):
        sys.exit(
            "tomolith: this package was built without the command: install popt, Jansson and pkg-config "
            "(on Debian: libpopt-dev libjansson-dev pkg-config), and then install it again"
        )
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.environ.setdefault("TOMOLITH_PYTHON", sys.executable)  # for "tomolith gui"
    os.execv(program, ["tomolith", *sys.argv[1:]])

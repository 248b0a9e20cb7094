"""Progress, and Ctrl-C: Python runs its signal handlers only when the library calls back."""

import ctypes
import sys
from collections.abc import Callable, Generator
from ctypes import c_bool, c_double, c_void_p, py_object
from types import GeneratorType
from typing import Any

Progress = bool | Callable[[float], object] | None
"""True shows a line on standard error. A function gets the share that is done, and may raise to stop."""

# An exception at the start of an ordinary callback would come before any `try`, and ctypes would drop it.
# A generator resumes inside its `try`.
_RESUME = ctypes.CFUNCTYPE(c_bool, py_object, c_double)(GeneratorType.send)


class Watch:
    """Within `with`, give `fields` to a struct of options, or call it with the share that is done."""

    def __init__(self, progress: Progress, task: str) -> None:
        self._task, self._shown, self.note = task, "", ""
        self._tell = progress if callable(progress) else self._show if progress else None
        self._failure: BaseException | None = None

    def _show(self, done: float) -> None:
        line = f"\r{self._task} {done:4.0%}{self.note}"
        if line != self._shown:
            print(line, end="", file=sys.stderr, flush=True)
            self._shown = line

    def fail(self, failure: BaseException) -> None:
        """Stops the work at its next report, and raises `failure` on leaving."""
        self._failure = failure

    def __call__(self, done: float) -> None:
        if self._failure:
            raise self._failure
        if self._tell:
            self._tell(done)

    def _relay(self) -> Generator[bool, float, None]:
        try:
            done = yield True
            while True:
                self(done)
                done = yield True
        except GeneratorExit:
            return
        except BaseException as failure:
            self._failure = failure
        while True:
            yield False

    def __enter__(self) -> "Watch":
        self._generator = self._relay()
        next(self._generator)
        self.fields = {"progress": ctypes.cast(_RESUME, c_void_p), "progress_user": id(self._generator)}
        return self

    def __exit__(self, *_: Any) -> None:
        self._generator.close()
        if self._shown:
            print(file=sys.stderr)
        failure, self._failure = self._failure, None
        if failure:
            raise failure from None

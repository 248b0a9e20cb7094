"""Progress, and Ctrl-C: Python runs its signal handlers only when the library calls back."""

import ctypes
import importlib
import sys
from collections.abc import Callable, Generator
from ctypes import c_bool, c_double, c_void_p, py_object
from types import GeneratorType
from typing import Any

Progress = bool | Callable[[float], object] | None
"""True shows a line, or tqdm's bar. A function gets the share that is done, and may raise to stop."""

# An exception at the start of an ordinary callback would come before any `try`, and ctypes would drop it.
# A generator resumes inside its `try`.
_RESUME = ctypes.CFUNCTYPE(c_bool, py_object, c_double)(GeneratorType.send)


def _new_bar(task: str) -> Any:
    """tqdm's, which is a widget in a notebook; or None if that is not installed."""
    try:
        tqdm = importlib.import_module("tqdm.auto").tqdm
    except ImportError:
        return None
    return tqdm(
        desc=task, total=1, miniters=0, smoothing=0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    )


class Watch:
    """Within `with`, give `fields` to a struct of options, or call it with the share that is done."""

    def __init__(self, progress: Progress, task: str) -> None:
        self._task, self._shown, self.note = task, "", ""
        self._tell = progress if callable(progress) else self._show if progress else None
        self._wants_bar = bool(progress) and not callable(progress)
        self._bar: Any = None
        self._failure: BaseException | None = None

    def _show(self, done: float) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(self.note.strip(), refresh=False)
            self._bar.n = min(done, 1)
            self._bar.update(0)  # which draws it, if that is due
            return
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
        self._bar = _new_bar(self._task) if self._wants_bar else None
        self._generator = self._relay()
        next(self._generator)
        self.fields = {"progress": ctypes.cast(_RESUME, c_void_p), "progress_user": id(self._generator)}
        return self

    def __exit__(self, *_: Any) -> None:
        self._generator.close()
        if self._bar is not None:
            self._bar.close()
        if self._shown:
            print(file=sys.stderr)
        failure, self._failure = self._failure, None
        if failure:
            raise failure from None

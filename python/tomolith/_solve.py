"""Iterative reconstruction: the keywords that `reconstruct` takes for it, and its callback."""

import ctypes
from collections.abc import Callable, Generator
from ctypes import POINTER, c_bool, c_void_p, py_object
from dataclasses import dataclass
from types import GeneratorType
from typing import Any, TypedDict

from . import _grid
from ._call import Call
from ._library import PathLike, c
from ._progress import Watch


@dataclass(frozen=True)
class Iteration:
    """What a callback is told. `volume` is the result's own array after each snapshot, and otherwise None."""

    number: int
    residual: float
    volume: Any


class Iterative(TypedDict, total=False):
    """docs/iterative.md describes each. A callback may raise StopIteration to accept the volume as it is."""

    iterations: int
    tolerance: float
    subsets: int
    strength: float | None
    huber: float
    lower: float | None
    upper: float | None
    support: Any
    weights: Any
    weigh_by_counts: bool
    no_margins: bool
    start: Any
    model: str
    checkpoint: PathLike | None
    resume: bool
    callback: Callable[[Iteration], object] | None
    snapshots: int
    convergence: PathLike | None


_RESUME = ctypes.CFUNCTYPE(c_bool, py_object, POINTER(c.tl_solve_report))(GeneratorType.send)


class Monitor:
    """Keeps the residuals, and calls the user. It is a generator for the reason that a Watch is.

    A failure stops the run by way of its progress, as Ctrl-C does, so that the checkpoint is written.
    """

    def __init__(self, call: Call, watch: Watch, callback: Any, every: int | None) -> None:
        self.residuals: list[float] = []
        self._call, self._watch, self._callback, self._every = call, watch, callback, every
        self._generator = self._relay()
        next(self._generator)
        self.fields = {"monitor": ctypes.cast(_RESUME, c_void_p), "monitor_user": id(self._generator)}

    def _tell(self, so_far: c.tl_solve_report) -> None:
        self.residuals.append(so_far.residual)
        self._watch.note = f"  residual {so_far.residual:.3e}"
        if self._callback:
            volume = self._call.result() if self._every and so_far.iterations % self._every == 0 else None
            self._callback(Iteration(so_far.iterations, so_far.residual, volume))

    def _relay(self) -> Generator[bool, Any, None]:
        try:
            while True:
                self._tell((yield True).contents)
        except GeneratorExit:
            return
        except StopIteration:
            pass
        except BaseException as failure:
            self._watch.fail(failure)
        while True:
            yield False

    def describe(self, found: c.tl_solve_report) -> dict[str, Any]:
        grid = _grid.from_c(found.solved_grid)
        return {**found.as_dict(), "residuals": self.residuals, "solved_grid": grid}

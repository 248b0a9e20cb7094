"""Iterative reconstruction: the keywords that `reconstruct` takes for it, and its callbacks."""

import ctypes
from collections.abc import Callable, Generator
from ctypes import POINTER, c_bool, c_void_p, py_object
from dataclasses import dataclass
from types import GeneratorType, SimpleNamespace
from typing import Any, TypedDict

import numpy as np

from . import _grid
from ._call import Call
from ._families import family_of
from ._library import PathLike, c
from ._progress import Watch
from ._view import HOST
from .choices import Model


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
    threshold: float
    denoiser: Callable[[Any], Any] | None
    lower: float | None
    upper: float | None
    support: Any
    weights: Any
    weigh_by_counts: bool
    no_margins: bool
    start: Any
    model: Model
    checkpoint: PathLike | None
    checkpoint_every: float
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


_DENOISE = ctypes.CFUNCTYPE(c_bool, py_object, POINTER(c.tl_array))(GeneratorType.send)


class Denoiser:
    """Gives a function the solver's volume as an array like `like`. It fails as a Monitor does."""

    def __init__(self, watch: Watch, function: Callable[[Any], Any], like: Any, planar: bool) -> None:
        self._watch, self._function, self._like, self._planar = watch, function, like, planar
        self._family = family_of(like)
        self._generator = self._relay()
        next(self._generator)
        self.fields = {
            "denoiser": ctypes.cast(_DENOISE, c_void_p),
            "denoiser_user": id(self._generator),
            "denoise_on_host": not self._family.knows_its_stream or self._family.device(like) == HOST,
        }

    def _denoise(self, volume: c.tl_array) -> None:
        family, shape = self._family, tuple(volume.shape[self._planar and volume.shape[0] == 1 : 3])
        layout = {"version": 3, "data": (volume.data, False), "typestr": "<f4", "shape": shape}
        on_host = volume.device == HOST
        if on_host:
            ours = np.asarray(SimpleNamespace(__array_interface__=layout))
        else:
            ours = family.borrow(self._like, SimpleNamespace(__cuda_array_interface__=layout))
        # A copy, since the function may keep what it is given.
        clean = self._function(family.from_host(self._like, ours.copy()) if on_host else ours + 0)
        if (found := family_of(clean).shape(clean)) != shape:
            raise ValueError(f"the denoiser gave the shape {found}, but was given {shape}")
        if on_host:
            ours[...] = family_of(clean).to_host(clean)
        else:
            ours[...] = family.borrow(self._like, clean)

    def _relay(self) -> Generator[bool, Any, None]:
        try:
            while True:
                self._denoise((yield True).contents)
        except GeneratorExit:
            return
        except BaseException as failure:
            self._watch.fail(failure)
        while True:
            yield True

"""Iterative reconstruction: the keywords that `reconstruct` takes for it, and its callback."""

import ctypes
from collections.abc import Callable, Generator, Mapping
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p, py_object
from dataclasses import dataclass
from types import GeneratorType
from typing import Any, TypedDict

from . import _dataset, _grid, _guard, _progress
from ._call import Call, packed_on_gpu
from ._corrections import VALUES, CCorrections, Corrections
from ._grid import CGrid, Grid
from ._inputs import Input
from ._library import UNSET, Choice, PathLike, Sized, c_path, declare, warn
from ._progress import Progress, Watch
from ._projector import MODEL
from ._view import CArray, View

METHOD = Choice("the method", "TL_METHOD_", "sirt sart cgls mlem osem tv")
START = Choice("the start", "TL_START_", "auto blank fbp")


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


class Keywords(Corrections, Iterative, _dataset.ScanKeys, total=False):
    """Those of `reconstruct` that it does not name."""


class _Report(Sized):
    c_name = "tl_solve_report"
    _fields_ = (
        ("iterations", c_int64),
        ("residual", c_double),
        *((name, c_int64) for name in ("most_iterations", "resumed_iterations", "subsets")),
        *((name, c_double) for name in ("strength", "noise")),
        ("solved_grid", CGrid),
        *((name, c_bool) for name in ("object_sticks_out", "converged")),
        ("model", c_int),
        *((name, c_int64) for name in ("slabs", "vector_bytes")),
        ("iteration_seconds", c_double),
        ("values", c_int),
        ("air", c_double),
        *((name, c_int64) for name in ("repaired_pixels", "outliers")),
        ("read_seconds", c_double),
    )


class _Options(Sized):
    c_name = "tl_solve_options"
    defaults = {"strength": UNSET, "lower": UNSET, "upper": UNSET}
    _fields_ = (
        *((name, c_int) for name in ("method", "model")),
        ("iterations", c_int64),
        ("tolerance", c_double),
        ("subsets", c_int64),
        *((name, c_double) for name in ("strength", "huber", "lower", "upper")),
        *((name, POINTER(CArray)) for name in ("support", "weights")),
        *((name, c_bool) for name in ("weigh_by_counts", "no_margins")),
        ("start", c_int),
        ("start_volume", POINTER(CArray)),
        ("values", c_int),
        *((name, POINTER(CArray)) for name in ("flats", "darks")),
        ("air", c_double),
        ("corrections", POINTER(CCorrections)),
        ("checkpoint", c_char_p),
        ("resume", c_bool),
        ("snapshots", c_int64),
        *((name, c_void_p) for name in ("monitor", "monitor_user")),
        *_progress.FIELDS,
    )


_TAIL = POINTER(_Options), POINTER(_Report)
_from_arrays = declare("tl_solve", c_void_p, c_void_p, POINTER(CGrid), View, View, *_TAIL)
_from_dataset = declare("tl_solve_dataset", c_void_p, POINTER(_dataset.CInfo), POINTER(CGrid), View, *_TAIL)
_RESUME = ctypes.CFUNCTYPE(c_bool, py_object, POINTER(_Report))(GeneratorType.send)


class _Monitor:
    """Keeps the residuals, and calls the user. It is a generator for the reason that a Watch is.

    A failure stops the run by way of its progress, as Ctrl-C does, so that the checkpoint is written.
    """

    def __init__(self, call: Call, watch: Watch, keywords: Mapping[str, Any]) -> None:
        self.residuals: list[float] = []
        self._call, self._watch, self._keywords = call, watch, keywords
        self._generator = self._relay()
        next(self._generator)
        self.fields = {"monitor": ctypes.cast(_RESUME, c_void_p), "monitor_user": id(self._generator)}

    def _tell(self, so_far: _Report) -> None:
        self.residuals.append(so_far.residual)
        self._watch.note = f"  residual {so_far.residual:.3e}"
        if callback := self._keywords.get("callback"):
            every = self._keywords.get("snapshots")
            volume = self._call.result() if every and so_far.iterations % every == 0 else None
            callback(Iteration(so_far.iterations, so_far.residual, volume))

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


def split(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The solver's keywords, and the rest."""
    ours = {name: value for name, value in keywords.items() if name in Iterative.__annotations__}
    return ours, {name: value for name, value in keywords.items() if name not in ours}


def arrays(keywords: Mapping[str, Any]) -> dict[str, Any]:
    start = keywords.get("start")
    found = {name: keywords.get(name) for name in ("support", "weights")}
    return {**found, "start_volume": None if isinstance(start, str) else start}


def _own_fields(call: Call, keywords: Mapping[str, Any]) -> dict[str, Any]:
    start = keywords.get("start")
    return {
        **{name: value for name, value in keywords.items() if name != "callback"},
        **{name: call.pointer(array, packed_on_gpu) for name, array in arrays(keywords).items()},
        "start": START.number(start if isinstance(start, str) else "auto"),
        "model": MODEL.number(keywords.get("model", "auto")),
        "checkpoint": c_path(keywords.get("checkpoint")),
    }


def solve(
    call: Call,
    given: Input,
    grid: Grid,
    views: tuple[View | None, View],
    fields: Mapping[str, Any],
    keywords: Mapping[str, Any],
    progress: Progress,
) -> dict[str, Any]:
    """`views` are the projections and the volume, and `fields` the options that FBP shares."""
    if checkpoint := keywords.get("checkpoint"):
        _guard.check_output(checkpoint, given.paths)
    found, own = _Report(), _own_fields(call, keywords)
    with call as context, Watch(progress, "Reconstructing") as watch:
        monitor = _Monitor(call, watch, keywords)
        options = _Options(**fields, **own, **monitor.fields, **watch.fields)
        if given.dataset:
            _from_dataset(context, given.dataset, _grid.to_c(grid), views[1], options, found)
        else:
            _from_arrays(context, given.scan, _grid.to_c(grid), *views, options, found)
    if found.object_sticks_out:
        warn("the object reaches too far beyond the grid, so expect false values near its faces")
    return {
        **found.as_dict(),
        "residuals": monitor.residuals,
        "solved_grid": _grid.from_c(found.solved_grid),
        "model": MODEL.words[found.model],
        "values": VALUES.words[found.values],
    }

"""All that takes time runs here, and reports to the window's thread."""

import atexit
import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from qtpy.QtCore import QObject, Qt, Signal  # type: ignore[attr-defined]

from .._grid import Grid
from .._live import AXES, Axis, Live

_REST = 0.2  # seconds without a move before the sharp slices begin
RECORDED = ("projection", "sinogram")


class Update(NamedTuple):
    pictures: dict[str, Any]  # a Slice for an axis, or an array for one of RECORDED
    grid: Grid
    is_coarse: bool


def _start(work: Callable[[], None], stop: Callable[[], None]) -> None:
    """On leaving, Python stops the thread and waits for it, so that no file stays half written."""

    def finish() -> None:
        stop()
        thread.join()

    def run() -> None:
        work()
        atexit.unregister(finish)

    thread = threading.Thread(target=run, daemon=True)
    atexit.register(finish)
    thread.start()


class Relay(QObject):
    """Makes calls on the window's thread, until it is closed."""

    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, call: Callable[[], None]) -> None:
        if not self.closed:
            call()

    def __call__(self, function: Callable[..., None], *arguments: Any) -> None:
        if not self.closed:
            self._posted.emit(functools.partial(function, *arguments))


class Task:
    """Long work, on a thread of its own. `work` gets a function for its progress, which raises to stop it."""

    def __init__(
        self,
        work: Callable[[Callable[[float], None]], Any],
        on_progress: Callable[[int], None],
        on_end: Callable[[Any], None],
    ) -> None:
        """`on_end` gets the result or the exception."""
        self._relay, self._on_progress, self._percent, self._cancelled = Relay(), on_progress, 0, False
        _start(lambda: self._run(work, on_end), self.abandon)

    def _report(self, done: float) -> None:
        if self._cancelled:
            raise InterruptedError("Cancelled")
        if int(100 * done) != self._percent:
            self._percent = int(100 * done)
            self._relay(self._on_progress, self._percent)

    def _run(self, work: Callable[..., Any], on_end: Callable[[Any], None]) -> None:
        try:
            outcome = work(self._report)
        except Exception as failure:
            outcome = failure
        self._relay(on_end, outcome)

    def cancel(self) -> None:
        self._cancelled = True

    def abandon(self) -> None:
        self._cancelled = self._relay.closed = True


class Drawer:
    """Applies changes in order, and then redraws: coarse slices at once, and sharp ones after a rest.

    `show` and `fail` are called on the window's thread.
    """

    def __init__(self, live: Live, show: Callable[[Update], None], fail: Callable[[Exception], None]) -> None:
        self._live, self._show, self._fail, self._relay = live, show, fail, Relay()
        self._woken = threading.Condition()
        self._orders: collections.deque[dict[str, Any] | Callable[[], None]] = collections.deque()
        self._places: dict[str, Any] = dict.fromkeys(AXES)
        self._stale: set[str] = set()
        self._coarse: list[Axis] = []
        self._asked = self._taken = self._finished = 0  # counts of the requests to redraw
        _start(self._run, self.close)

    @property
    def is_sharp(self) -> bool:
        """Whether the window has been given all that it asked for."""
        return self._finished == self._asked

    def _ask_for(self, names: Iterable[str]) -> None:
        self._stale.update(names)
        self._asked += 1
        self._woken.notify()

    def change(self, keywords: dict[str, Any]) -> None:
        """Moves that come faster than the slices are taken together."""
        with self._woken:
            waiting = self._orders[-1] if self._orders else None
            if isinstance(waiting, dict):
                waiting.update(keywords)
            else:
                self._orders.append(dict(keywords))
            self._ask_for(AXES)

    def call(self, function: Callable[[], Any], then: Callable[[Any], None], redraws: bool = False) -> None:
        """After the changes so far. `then` gets the result."""
        with self._woken:
            self._orders.append(lambda: self._relay(then, function()))
            if redraws:
                self._ask_for(AXES)
            self._woken.notify()

    def look_at(self, places: dict[str, float]) -> None:
        """A slice's millimetres, a projection's view, or a sinogram's row."""
        with self._woken:
            self._places.update(places)
            self._ask_for(places)

    def close(self) -> None:
        with self._woken:
            self._relay.closed = True
            self._woken.notify()

    def _is_wanted(self) -> bool:
        return bool(self._orders or self._stale or self._relay.closed)

    def _give_way(self, _: float) -> None:
        if self._is_wanted():
            raise InterruptedError

    def _post(self, pictures: dict[str, Any], is_coarse: bool) -> None:
        self._relay(self._show, Update(pictures, self._live.grid, is_coarse))
        if not self._coarse:
            self._relay(setattr, self, "_finished", self._taken)

    def _draw_stale(self, stale: set[str], places: dict[str, Any]) -> None:
        axes = [axis for axis in AXES if axis in stale]
        pictures: dict[str, Any] = {axis: self._live.slice(axis, places[axis], coarse=True) for axis in axes}
        pictures.update({name: getattr(self._live, name)(places[name]) for name in RECORDED if name in stale})
        self._coarse = sorted({*self._coarse, *axes})  # the last, z, is the quickest
        self._post(pictures, is_coarse=True)

    def _sharpen(self, places: dict[str, Any]) -> None:
        with contextlib.suppress(InterruptedError):
            while self._coarse and not self._is_wanted():
                axis = self._coarse[-1]
                picture = self._live.slice(axis, places[axis], progress=self._give_way)
                self._coarse.pop()
                self._post({axis: picture}, is_coarse=False)

    def _attempt(self, step: Callable[..., None], *arguments: Any) -> bool:
        try:
            step(*arguments)
        except Exception as failure:
            self._relay(self._fail, failure)
            return False
        return True

    def _run(self) -> None:
        while not self._relay.closed:
            with self._woken:
                self._woken.wait_for(self._is_wanted, _REST if self._coarse else None)
                orders, stale, places = self._orders, self._stale, dict(self._places)
                self._orders, self._stale, self._taken = collections.deque(), set(), self._asked
            for order in orders:
                self._attempt(
                    functools.partial(self._live.change, **order) if isinstance(order, dict) else order
                )
            if stale:
                self._attempt(self._draw_stale, stale, places)
            elif not orders and not self._attempt(self._sharpen, places):
                self._coarse.clear()
        self._live.close()

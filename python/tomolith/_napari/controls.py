"""The sliders, and the keywords that each stands for."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QSignalBlocker, Qt, Signal  # type: ignore[attr-defined]
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QHBoxLayout, QSlider, QWidget

from .._grid import Grid
from .._library import c
from .._live import AXES
from .._scan import Scan


class Number(QWidget):
    """A box, and a slider that covers `span` around its value. Only the user's moves are signalled."""

    moved = Signal(float)

    def __init__(
        self, decimals: int, low: float = 0, high: float = 0, step: float = 1, span: float = 0
    ) -> None:
        super().__init__()
        self.slider, self.box = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        self.box.setDecimals(decimals)
        self.box.setKeyboardTracking(False)
        self.box.setStyleSheet("min-width: 100px")  # napari's style sheet outranks a width
        self.slider.setMinimumWidth(120)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.slider)
        layout.addWidget(self.box)
        self.limit(low, high, step, span)
        self.slider.valueChanged.connect(lambda place: self.box.setValue(self._origin + place * self._step))
        self.slider.sliderReleased.connect(self._follow_box)
        self.box.valueChanged.connect(self._move)

    def limit(self, low: float, high: float, step: float, span: float = 0) -> None:
        self._origin, self._step = low, step
        self._last = round((high - low) / step)
        self._reach = round(span / 2 / step) or self._last
        with QSignalBlocker(self.box), QSignalBlocker(self.slider):
            self.box.setRange(low, high)
            self.box.setSingleStep(step)
            self.slider.setRange(0, 0)
        self._follow_box()

    def _follow_box(self) -> None:
        """At either end, the slider goes on to a new span."""
        place = round((self.value - self._origin) / self._step)
        with QSignalBlocker(self.slider):
            if not self.slider.minimum() < place < self.slider.maximum():
                self.slider.setRange(max(place - self._reach, 0), min(place + self._reach, self._last))
            self.slider.setValue(place)

    def _move(self, value: float) -> None:
        if not self.slider.isSliderDown():
            self._follow_box()
        self.moved.emit(value)

    @property
    def value(self) -> float:
        return float(self.box.value())

    def set(self, value: float) -> None:
        with QSignalBlocker(self.box):
            self.box.setValue(value)
        self._follow_box()


class Controls(QWidget):
    """`change` gets keywords of Live.change, and `look_at` the place of a picture."""

    def __init__(
        self,
        scan: Scan,
        change: Callable[[dict[str, Any]], None],
        look_at: Callable[[dict[str, float]], None],
    ) -> None:
        super().__init__()
        self._change, self._look_at, self._grid = change, look_at, Grid(1)
        self._settings: dict[str, Any] = {}
        self.numbers: dict[str, Number] = {}
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        views, rows, columns = scan.shape
        self._add("axis_column", "Axis column", Number(2, -columns, 2 * columns, 0.1, max(columns / 10, 20)))
        self._add("roll", "Roll (°)", Number(3, -180, 180, 0.01, 4))
        self.filter = QComboBox()
        self.filter.addItems(c.tl_filter.words)
        self.filter.textActivated.connect(lambda word: change({"filter": word}))
        self._form.addRow("Filter", self.filter)
        self._add("cutoff", "Cutoff", Number(2, 0.01, 1, 0.01))
        self._add("rings", "Ring width", Number(0, 1, 1001, 2, 120), self._rings)
        self._add("paganin", "Phase (δ/β)", Number(1, 0, 1e5, 5, 2000), self._phase)
        self._add("energy", "Energy (keV)", Number(2, 0, 1e4, 0.5, 200), self._phase)
        self._add("propagation", "Distance (mm)", Number(1, 0, 1e6, 5, 2000), self._phase)
        self._add("hardening", "Hardening (p²)", Number(3, -100, 100, 0.005, 1), self._hardening)
        for name, word in (
            ("rings", "off"),
            ("paganin", "off"),
            ("energy", "none"),
            ("propagation", "auto"),
        ):
            self.numbers[name].box.setSpecialValueText(word)
        for axis in AXES:
            self._add_place(axis, f"{axis} (mm)", Number(5), float)
        self._add_place("projection", "View", Number(0, 0, views - 1), int)
        self._add_place("sinogram", "Row", Number(0, 0, rows - 1), int)
        self.numbers["sinogram"].set(rows // 2)

    def _add(
        self, name: str, label: str, number: Number, keywords: Callable[[], dict[str, Any]] | None = None
    ) -> None:
        self.numbers[name] = number
        self._form.addRow(label, number)
        number.moved.connect(lambda value: self._change(keywords() if keywords else {name: value}))

    def _add_place(self, name: str, label: str, number: Number, kind: Callable[[float], float]) -> None:
        self.numbers[name] = number
        self._form.addRow(label, number)
        number.moved.connect(lambda value: self._look_at({name: kind(value)}))

    def _rings(self) -> dict[str, Any]:
        width, large = int(self.numbers["rings"].value), self._settings["ring_widths"][1]
        return {"rings": True, "ring_widths": (width, large)} if width > 1 else {"rings": False}

    def _phase(self) -> dict[str, Any]:
        return {name: self.numbers[name].value for name in ("paganin", "energy", "propagation")}

    def _terms(self) -> list[float]:
        terms = self._settings["hardening"]
        return [1, 0] if terms == "none" else [*terms, 0] if len(terms) == 1 else list(terms)

    def _hardening(self) -> dict[str, Any]:
        terms = self._terms()
        terms[1] = self.numbers["hardening"].value
        return {"hardening": "none" if terms == [1, 0] else terms}

    def show_settings(self, scan: Scan, settings: dict[str, Any]) -> None:
        self._settings = settings
        self.filter.setCurrentText(settings["filter"])
        shown = {
            "rings": settings["ring_widths"][0] if settings["rings"] else 1,
            "hardening": self._terms()[1],
        }
        for name in "cutoff", "paganin", "energy", "propagation", "rings", "hardening":
            self.numbers[name].set(shown.get(name, settings[name]))
        for name in "axis_column", "roll":  # which a scan of vectors lacks
            self.numbers[name].setEnabled(hasattr(scan, name))
            self.numbers[name].set(getattr(scan, name, 0))

    def show_grid(self, grid: Grid) -> None:
        if grid == self._grid:
            return
        self._grid = grid
        for axis, size, voxel, centre in zip(AXES, grid.size, grid.voxel, grid.centre, strict=True):
            self.numbers[axis].limit(centre - (size - 1) / 2 * voxel, centre + (size - 1) / 2 * voxel, voxel)

    def look_at_middle(self, grid: Grid) -> None:
        self.show_grid(grid)
        for axis, size, voxel, first in zip(AXES, grid.size, grid.voxel, grid.placement[:, 3], strict=True):
            self.numbers[axis].set(first + size // 2 * voxel)
        places = {name: int(self.numbers[name].value) for name in ("projection", "sinogram")}
        self._look_at({**places, **{axis: self.numbers[axis].value for axis in AXES}})

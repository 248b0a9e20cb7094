"""The dock widget, with its buttons."""

import functools
import html
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QFileDialog,
    QGridLayout,
    QLabel,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from .._grid import Grid
from .._live import Live
from .._reconstruct import reconstruct_to_file
from .._scan import Scan
from .canvas import Canvas
from .controls import Controls
from .threads import Drawer, Task, Update

_DOCK = "Live slices (tomolith)"  # as napari names the manifest's widget
_OF_MACHINE = ("device", "threads", "memory")

State = tuple[Scan, Grid, dict[str, Any]]


def _state_of(live: Live) -> State:
    return live.scan, live.grid, live.settings


@dataclass
class _Work:
    """Apart from the panel, so that it can be stopped after Qt has destroyed that."""

    task: Task | None = None
    drawer: Drawer | None = None

    def stop(self) -> None:
        if self.task:
            self.task.abandon()
        if self.drawer:
            self.drawer.close()


class Panel(QWidget):
    """`keywords` are for each scan that it opens."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer, self._work = napari_viewer, _Work()
        self.keywords: dict[str, Any] = {}
        self._path = Path()
        self._layout = QVBoxLayout(self)
        actions = {
            "Open…": self._choose_input,
            "Calibrate": self._calibrate,
            "Fit hardening": self._fit_hardening,
            "Draw a region": self._draw_region,
            "Whole volume": self._select,
            "Save scan file…": self._save,
            "Reconstruct…": self._reconstruct,
            "Cancel": self._cancel,
        }
        self.buttons, grid = {label: QPushButton(label) for label in actions}, QGridLayout()
        for index, (label, action) in enumerate(actions.items()):
            self.buttons[label].clicked.connect(lambda _=False, action=action: action())
            grid.addWidget(self.buttons[label], *divmod(index, 2))
        self.progress, self.message = QProgressBar(), QLabel("Drop a scan on the window.")
        self.message.setWordWrap(True)
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._layout.addLayout(grid)
        self._layout.addWidget(self.progress)
        self._layout.addWidget(self.message)
        self._layout.addStretch()
        self._enable()
        work = self._work
        self.destroyed.connect(lambda: work.stop())

    @property
    def is_busy(self) -> bool:
        return self._work.task is not None

    @property
    def is_sharp(self) -> bool:
        return self._work.drawer is not None and self._work.drawer.is_sharp

    def _enable(self) -> None:
        for label, button in self.buttons.items():
            is_ready = not self.is_busy and (label == "Open…" or self._work.drawer is not None)
            button.setEnabled(self.is_busy if label == "Cancel" else is_ready)
        self.progress.setVisible(self.is_busy)

    def _start(
        self,
        doing: str,
        work: Callable[..., Any],
        then: Callable[[Any], None],
        fail: Callable[[Exception], None] | None = None,
    ) -> None:
        def end(outcome: Any) -> None:
            self._work.task = None
            self._enable()
            if isinstance(outcome, Exception):
                (fail or self._fail)(outcome)
            else:
                then(outcome)

        if self.is_busy:
            self.message.setText("Wait for the work in hand, or cancel it.")
            return
        self.message.setText(f"{doing}…")
        self.progress.setValue(0)
        self._work.task = Task(work, self.progress.setValue, end)
        self._enable()

    def _cancel(self) -> None:
        if self._work.task:
            self._work.task.cancel()

    def _fail(self, failure: Exception) -> None:
        self.message.setText(str(failure))

    def _choose_input(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a scan", str(self._path.parent))[0]:
            self.open(path)

    def open(self, path: str) -> None:
        def read(progress: Callable[[float], None]) -> tuple[Live, State, list[str]]:
            live = Live(path, progress=progress, **self.keywords)
            return live, _state_of(live), live.assumptions

        self._start(f"Reading {path}", read, lambda opened: self._begin(Path(path), *opened))

    def _begin(self, path: Path, live: Live, state: State, assumptions: list[str]) -> None:
        scan, grid, settings = state
        if self._work.drawer:
            self._work.drawer.close()
            self.canvas.clear()
            self.controls.deleteLater()
        self._path, self._live = path, live
        self._drawer = self._work.drawer = Drawer(live, self._show, self._refuse)
        self.canvas: Canvas = Canvas(self._viewer, scan, grid)
        self.controls: Controls = Controls(scan, self._change, self._drawer.look_at)
        self._layout.insertWidget(0, self.controls)
        self.controls.show_settings(scan, settings)
        self.controls.look_at_middle(grid)
        self.message.setText("\n".join(f"Assumed: {line}" for line in assumptions))
        self._enable()

    def _change(self, keywords: dict[str, Any]) -> None:
        if not self.is_busy:
            self.message.clear()
        self._drawer.change(keywords)

    def _show(self, update: Update) -> None:
        self.canvas.show(update)
        self.controls.show_grid(update.grid)

    def _read_back(self, redraws: bool = False) -> None:
        live = self._live
        self._drawer.call(
            lambda: (live.scan, live.settings), lambda state: self.controls.show_settings(*state), redraws
        )

    def _refuse(self, failure: Exception) -> None:
        """The sliders return to what the library has kept."""
        self._fail(failure)
        self._read_back()

    def _fit(self, doing: str, work: Callable[..., str]) -> None:
        def end(said: str | Exception) -> None:
            self.message.setText(str(said))
            self.controls.setEnabled(True)
            self._read_back(redraws=True)

        self.controls.setEnabled(False)  # the fit would undo their moves
        self._drawer.call(lambda: None, lambda _: self._start(doing, work, end, end))

    def _calibrate(self) -> None:
        def calibrate(progress: Callable[[float], None]) -> str:
            findings = self._live.calibrate(progress=progress).findings
            return "\n".join(
                f"{name}: {found.verdict}" + f", to {found.value:.6g}" * (found.verdict == "corrected")
                for name, found in findings.items()
            )

        self._fit("Calibrating", calibrate)

    def _fit_hardening(self) -> None:
        def fit(progress: Callable[[float], None]) -> str:
            self._live.change(hardening="auto", progress=progress)
            return f"The hardening is {self._live.settings['hardening']}"

        self._fit("Fitting the beam hardening", fit)

    def _draw_region(self) -> None:
        self.message.setText("Draw a rectangle on a slice.")
        self.canvas.draw_region(self._select)

    def _select(self, *corners: Any) -> None:
        live = self._live

        def select() -> Grid:
            live.select(*corners)
            return live.grid

        def end(grid: Grid) -> None:
            self.canvas.drop_outline()
            self.controls.look_at_middle(grid)
            self.message.setText("The volume is {} x {} x {} voxels.".format(*grid.size))

        self._drawer.call(select, end)

    def _choose_output(self, title: str, name: str) -> str:
        """Whether to replace it is asked later, together with what goes beside it."""
        options = QFileDialog.Option.DontConfirmOverwrite
        return str(
            QFileDialog.getSaveFileName(self, title, str(self._path.parent / name), options=options)[0]
        )

    def _agrees(self, question: str) -> bool:
        yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
        # Qt would take a file's name for markup, if it looked like that.
        text = f'<p style="white-space: pre-wrap">{html.escape(question)}</p>'
        return bool(QMessageBox.question(self, "tomolith", text, yes | no, no) == yes)

    def _may_replace(self, *paths: str) -> set[str] | None:
        """Those that exist, if the user agrees."""
        existing = [path for path in paths if os.path.lexists(path)]
        return set(existing) if not existing or self._agrees(f"Replace {' and '.join(existing)}?") else None

    def _save(self) -> None:
        path = self._choose_output("Save the scan file", "settings.toml")
        if path and (replaced := self._may_replace(path)) is not None:
            save = functools.partial(self._live.save, path, overwrite=path in replaced)
            self._drawer.call(save, lambda _: self.message.setText(f"Saved {path}"))

    def _reconstruct(self) -> None:
        """The scan file goes beside the volume, whose recipe names it."""
        if not (output := self._choose_output("Reconstruct the whole volume", "volume.tif")):
            return
        scan_file = str(Path(output).with_name(Path(output).name.replace("#", "") + ".toml"))
        if (replaced := self._may_replace(output, scan_file)) is not None:
            save = functools.partial(self._live.save, scan_file, overwrite=scan_file in replaced)
            self._drawer.call(save, lambda _: self._run(scan_file, output, output in replaced))

    def _run(self, scan_file: str, output: str, overwrite: bool) -> None:
        machine = {name: self.keywords[name] for name in _OF_MACHINE if name in self.keywords}

        def work(progress: Callable[[float], None]) -> None:
            reconstruct_to_file(scan_file, output, overwrite=overwrite, progress=progress, **machine)

        def fail(failure: Exception) -> None:
            """Only the library knows of a series' files, or of an interrupted run's."""
            self._fail(failure)
            if (
                isinstance(failure, FileExistsError)
                and not overwrite
                and self._agrees(f"{failure}\n\nReplace it?")
            ):
                self._run(scan_file, output, overwrite=True)

        self._start(f"Reconstructing {output}", work, lambda _: self.message.setText(f"Wrote {output}"), fail)


def panel_of(viewer: Any) -> Panel:
    if _DOCK not in viewer.window.dock_widgets:
        viewer.window.add_dock_widget(Panel(viewer), name=_DOCK, area="right")
    panel: Panel = viewer.window.dock_widgets[_DOCK]
    return panel


def _open_dropped(path: str) -> list[tuple[None]]:
    panel_of(napari.current_viewer()).open(path)
    return [(None,)]  # the layers come when it has been read


def reader_for(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    return _open_dropped if isinstance(path, str) and napari.current_viewer() else None

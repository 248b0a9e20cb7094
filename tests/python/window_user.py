"""Stands in for the Python that `tomolith gui` starts, and then uses the window as a person would.

test_napari.py checks the files that it leaves.
"""

import os
import sys
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
Answer = QMessageBox.StandardButton


class User:
    def __init__(self):
        self.viewer = napari.current_viewer()
        self.viewer.window.resize(1400, 850)
        self.panel = self.viewer.window.dock_widgets["Live slices (tomolith)"]
        self.questions = []

    def wait(self, is_done):
        deadline = time.monotonic() + 300
        while not is_done():
            assert time.monotonic() < deadline, self.said
            QApplication.processEvents()
            time.sleep(0.005)

    def wait_until_sharp(self):
        self.wait(lambda: self.panel.is_sharp and not self.panel.is_busy)

    @property
    def said(self):
        return self.panel.message.text()

    def picture(self, name):
        return self.viewer.layers[name].data[::-1]

    def click(self, label, file="", answer=None):
        QFileDialog.getSaveFileName = lambda *_, **__: (os.path.abspath(file), "")
        QMessageBox.question = lambda *words: self.questions.append(words[2]) or answer
        assert self.panel.buttons[label].isEnabled()
        self.panel.message.clear()
        QTest.mouseClick(self.panel.buttons[label], LEFT)

    def type(self, name, text):
        box = self.panel.controls.numbers[name].box
        box.selectAll()
        QTest.keyClicks(box, text + "\r")

    def drag(self, layer, start, end):
        """Between two of the layer's pixels."""
        canvas, camera = self.viewer.window._qt_viewer.canvas.native, self.viewer.scene.camera

        def point(pixel):
            y, x = (
                np.array(self.viewer.layers[layer].data_to_world(pixel)) - camera.center[1:]
            ) * camera.zoom
            return QPoint(round(x + canvas.width() / 2), round(y + canvas.height() / 2))

        QTest.mousePress(canvas, LEFT, PLAIN, point(start))
        for place in np.add(start, end) / 2, end:
            QTest.qWait(50)
            QTest.mouseMove(canvas, point(place))
        QTest.qWait(50)
        QTest.mouseRelease(canvas, LEFT, PLAIN, point(end))

    def drop(self, path):
        files = QMimeData()
        files.setUrls([QUrl.fromLocalFile(str(path))])
        event = QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, files, LEFT, PLAIN)
        self.viewer.window._qt_viewer.dropEvent(event)


def move_the_axis(user):
    user.wait_until_sharp()
    user.viewer.screenshot("window.png", canvas_only=False, flash=False)
    np.savez(
        "opened.npz",
        screen=user.viewer.screenshot(flash=False),
        **{name: user.picture(name) for name in ("xy", "projection")},
    )
    details = []
    user.viewer.layers["xy"].events.data.connect(
        lambda event: details.append(len(np.unique(event.value, axis=0)))
    )
    for _ in range(3):
        QTest.keyClick(user.panel.controls.numbers["axis_column"].slider, Qt.Key.Key_PageUp)
    user.wait_until_sharp()
    np.savez(
        "moved.npz",
        screen=user.viewer.screenshot(flash=False),
        details=details,
        **{name: user.picture(name) for name in ("xy", "xz", "yz")},
    )


def save_without_harm(user):
    Path("moved.toml").write_text("mine")
    user.click("Save scan file…", "moved.toml", Answer.No)
    QTest.qWait(100)
    assert (len(user.questions), Path("moved.toml").read_text()) == (1, "mine")
    user.click("Save scan file…", "moved.toml", Answer.Yes)
    user.wait(lambda: user.said)
    assert user.said.startswith("Saved"), user.said


def cancel_a_job(user):
    user.click("Reconstruct…", "cancelled.npy")
    user.wait(lambda: user.panel.is_busy)
    user.click("Cancel")
    user.wait(lambda: not user.panel.is_busy)
    assert user.said == "Cancelled"


def drop_another_scan(user):
    user.drop(Path("small/scan.toml").resolve())
    assert user.panel.is_busy
    user.wait_until_sharp()
    assert len(user.viewer.layers) == 5


def calibrate(user):
    axis = user.panel.controls.numbers["axis_column"]
    true = axis.value
    user.type("axis_column", str(true + 2))
    user.click("Calibrate")
    user.wait(lambda: user.panel.controls.isEnabled())
    user.wait_until_sharp()
    assert "axis: corrected" in user.said, user.said
    assert abs(axis.value - true) < 0.2


def use_each_slider(user):
    user.type("paganin", "100")
    user.wait(lambda: user.said and user.panel.controls.numbers["paganin"].value == 0)
    assert "energy" in user.said
    user.type("energy", "20")
    user.wait_until_sharp()
    for name, text in {
        "roll": "2",
        "cutoff": ".5",
        "rings": "7",
        "paganin": "2000",
        "hardening": ".2",
        "z": "40",
    }.items():
        before = user.picture("xy")
        user.type(name, text)
        user.wait_until_sharp()
        assert not np.array_equal(user.picture("xy"), before), name
    QTest.keyClick(user.panel.controls.filter, Qt.Key.Key_Down)
    user.wait_until_sharp()


def reconstruct_a_region(user):
    whole = user.picture("xz")
    user.click("Draw a region")
    user.drag("xz", (3.5, 9.5), (15.5, 29.5))
    user.wait(lambda: "voxels" in user.said)
    user.wait_until_sharp()
    np.savez("region.npz", whole=whole, **{name: user.picture(name) for name in ("xy", "xz")})
    user.click("Reconstruct…", "region.npy")
    user.wait(lambda: user.said.startswith("Wrote"))


def use_window():
    user = User()
    for step in (
        move_the_axis,
        save_without_harm,
        cancel_a_job,
        drop_another_scan,
        calibrate,
        use_each_slider,
        reconstruct_a_region,
    ):
        step(user)
    user.viewer.close()


if __name__ == "__main__":
    napari.run = use_window
    _, _, program, *sys.argv[1:] = sys.argv
    exec(program)

"""Times how soon the live slices follow each slider. docs/performance.md has the results.

INPUT is a scan, or "cone-1024" for that workload as counts in a temporary file of 6.8 GB.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tomolith as tl

Times = tuple[float, float]


def write_cone_1024(folder: Path) -> Path:
    """A ball on the axis looks the same in every view, and the times do not depend on the values."""
    scan = tl.Scan.cone(
        degrees=np.arange(1440) / 4,
        source_to_axis=1024,
        source_to_detector=1536,
        columns=1536,
        rows=1536,
        pixel=0.75,
    )
    view = tl.Phantom([tl.Ellipsoid(0.005, 200)]).project(scan.replace(degrees=[0]))
    counts = (50000 * np.exp(-view)).astype(np.uint16)
    with open(folder / "counts.raw", "wb") as file:
        file.writelines(itertools.repeat(counts.tobytes(), 1440))
    scan.save(folder / "scan.toml", grid=tl.Grid(1024, 0.5))
    with open(folder / "scan.toml", "a") as text:
        text.write('\n[data]\nprojections = "counts.raw"\nraw_type = "uint16"\nair = 50000\n')
    return folder / "scan.toml"


def timed(work: Callable[..., object], *arguments: Any) -> Times:
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    return time.perf_counter() - wall, time.process_time() - cpu


def show(name: str, times: list[Times]) -> None:
    walls, cpus = zip(*times, strict=True)
    figures = statistics.median(walls), max(walls), statistics.median(cpus)
    print(f"{name:34}" + "".join(f"{1000 * seconds:10.0f}" for seconds in figures), flush=True)


def time_library(path: Path, machine: dict[str, Any], moves: int) -> None:
    opened: list[tl.Live] = []
    show("opening", [timed(lambda: opened.append(tl.Live(path, **machine)))])
    with opened[0] as live:

        def redraw(keywords: dict[str, Any], coarse: bool) -> None:
            live.change(**keywords)
            for axis in "x", "y", "z":
                live.slice(axis, coarse=coarse)

        column = live.scan.axis_column
        at_rest = {**live.settings, "axis_column": column, "roll": live.scan.roll}
        sliders: dict[str, Callable[[int], dict[str, Any]]] = {
            "axis": lambda k: {"axis_column": column + k / 2},
            "roll": lambda k: {"roll": k / 10},
            "filter": lambda k: {"cutoff": 1 - k / 2 / moves},
            "rings": lambda k: {"rings": True, "ring_widths": (11 + 8 * k, 61)},
            "phase": lambda k: {"paganin": 20 * k, "energy": 30},
            "hardening": lambda k: {"hardening": (1, k / 50)},
            "all six at once": lambda k: {
                key: value for name in list(sliders)[:6] for key, value in sliders[name](k).items()
            },
        }
        for name, slider in sliders.items():
            show(f"{name}, coarse", [timed(redraw, slider(k + 1), True) for k in range(moves)])
            live.change(**at_rest)
        show("axis, sharp", [timed(redraw, sliders["axis"](k + 1), False) for k in range(min(moves, 3))])
        sizes = (live.slice(coarse=coarse).values.shape for coarse in (True, False))
        print("The xy slices are {} and {}.".format(*sizes), "The scan is resident." * live.resident)


def time_window(path: Path, machine: dict[str, Any], moves: int) -> None:
    """From a slider's move until the layers hold the coarse slices, and until the canvas has drawn them."""
    import napari
    from qtpy.QtWidgets import QApplication

    from tomolith._napari.panel import panel_of

    def wait(is_done: Callable[[], object]) -> None:
        while not is_done():
            time.sleep(0.001)
            QApplication.processEvents()

    def pause(seconds: float) -> None:
        end = time.perf_counter() + seconds
        wait(lambda: time.perf_counter() > end)

    clocks: list[Times] = []

    def note(stage: int) -> None:
        if len(clocks) == stage:
            clocks.append((time.perf_counter(), time.process_time()))

    viewer = napari.Viewer()
    panel = panel_of(viewer)
    panel.keywords = machine
    panel.open(str(path))
    wait(lambda: panel.is_sharp)
    viewer.layers["xy"].events.data.connect(lambda _: note(1))
    viewer.window._qt_viewer.canvas.native.frameSwapped.connect(lambda: note(2))
    slider = panel.controls.numbers["axis_column"].slider
    draws: list[object] = []
    viewer.layers["xy"].events.data.connect(lambda event: draws.append(event))
    for name, earlier_draws in ("dragging", 1), ("amid sharp slices", 2):
        spans = []
        for _ in range(moves):
            clocks.clear()
            draws.clear()
            note(0)
            slider.setValue(slider.value() + 3)
            wait(lambda: len(clocks) == 3)
            spans.append(np.subtract(clocks[1:], clocks[0]))
            wait(lambda count=earlier_draws: len(draws) >= count)  # type: ignore[misc]
            pause(0.02)  # after the sharp xy slice, the others are under way
        for stage, word in enumerate(("layers", "screen")):
            show(f"axis {name}, {word}", [tuple(span[stage]) for span in spans])
    viewer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--moves", type=int, default=9)
    parser.add_argument("--window", action="store_true", help="time the napari window, which needs a display")
    flags = parser.parse_args()
    print(f"{'milliseconds':34}{'median':>10}{'worst':>10}{'CPU':>10}")
    with tempfile.TemporaryDirectory() as folder:
        path = write_cone_1024(Path(folder)) if flags.input == "cone-1024" else Path(flags.input)
        machine = {"device": flags.device, "threads": flags.threads}
        (time_window if flags.window else time_library)(path, machine, flags.moves)


if __name__ == "__main__":
    main()

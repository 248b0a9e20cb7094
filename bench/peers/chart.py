"""Draws the results of bench.peers, and prints them as a table.

Usage: python -m bench.peers.chart PICTURE JOBS.jsonl...
       python -m bench.peers.chart PICTURE MAP.json
"""

import json
import sys
from itertools import zip_longest
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from . import map_table
from .map_chart import draw_map
from .map_table import Row

PANELS = [
    *((workload, task) for workload in ("cone-512", "cone-odd") for task in ("fbp", "forward", "sirt")),
    *((workload, "fbp") for workload in ("parallel-2048", "cpu-cone", "cpu-parallel")),
]
MOST_BARS = 4
OURS, THEIRS, INK = "#1769c2", "#a9b1ba", "#1f2328"


def task_name(row: Row) -> str:
    filtered = "FDK" if "cone" in row["workload"] else "FBP"
    return {"fbp": filtered, "forward": "Forward projection", "sirt": "20 iterations of SIRT"}[row["task"]]


def time_text(row: Row) -> str:
    seconds = float(f"{row['seconds']:.{2 if row['parts'] > 1 else 3}g}")
    return ("about " if row["parts"] > 1 else "") + (
        f"{1e3 * seconds:g} ms" if seconds < 1 else f"{seconds:g} s"
    )


def error_text(row: Row) -> str:
    return "" if row["error"] is None else f"{100 * row['error']:.3g}%"


def shown(rows: list[Row]) -> list[Row]:
    """tomolith's default, its first. Then each peer's fastest route, and any with half that one's error."""
    fastest: dict[str, Row] = {}
    chosen = [next(row for row in rows if row["package"] == "tomolith")]
    for row in sorted(rows, key=lambda row: row["seconds"]):
        best = fastest.setdefault(row["package"], row)
        if row["package"] != "tomolith" and (
            row is best or (row["error"] and row["error"] < best["error"] / 2)
        ):
            chosen.append(row)
    return chosen


def draw(axes: Any, rows: list[Row]) -> None:
    packages = [row["package"] for row in rows]
    names = [
        row["package"] + (f"\n{row['route']}" if packages.count(row["package"]) > 1 else "") for row in rows
    ]
    least = min(row["seconds"] for row in rows)
    for place, row in enumerate(rows):
        ours, length = place == 0, least / row["seconds"]
        axes.barh(place, length, height=0.72, color=OURS if ours else THEIRS)
        text = ", error ".join(filter(None, (time_text(row), error_text(row))))
        inside = length > 0.5
        colour = "white" if inside and ours else INK
        axes.text(0.02 + (0 if inside else length), place, text, va="center_baseline", color=colour)
    threads = rows[0]["threads"]
    device = "GPU" if rows[0]["device"] == "cuda" else f"{threads} thread{'s' * (threads > 1)}"
    axes.set_title(
        f"{task_name(rows[0])}, {rows[0]['workload']}, {device}", loc="left", size=9.5, weight="bold"
    )
    axes.set(xlim=(0, 1), ylim=(MOST_BARS - 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_yticks(range(len(rows)), names)
    axes.tick_params(length=0)


def print_table(rows: list[Row]) -> None:
    ours = next(row["seconds"] for row in rows if row["package"] == "tomolith")
    for place, row in enumerate(rows):
        heading = (f"`{row['workload']}`", task_name(row)) if place == 0 else ("", "")
        ratio = f"{float(format(row['seconds'] / ours, '.2g')):g}"
        cells = *heading, row["package"], row["route"], time_text(row), ratio, error_text(row)
        print(f"| {' | '.join(cells)} |".replace("  ", " "))


def draw_jobs(results: list[Row]) -> Any:
    for row in results:
        if row["device"] == "cpu" and row["threads"] == 1:  # which leaves out a busy machine's other work
            row["seconds"] = row["processor_seconds"]
    latest = {(row["workload"], row["task"], row["package"], row["route"]): row for row in results}
    figure, panels = plt.subplots(3, 3, figsize=(11, 5.4))
    figure.suptitle(
        "Speed from host array to host array: longer is faster. Errors are against an exact phantom."
    )
    print("| Workload | Task | Package | Route | Time | Over tomolith's | Error |\n" + "|---" * 7 + "|")
    jobs = [[row for identity, row in latest.items() if identity[:2] == key] for key in PANELS]
    for axes, rows in zip_longest(panels.flat, filter(None, jobs)):
        if rows:
            draw(axes, shown(rows))
            print_table(rows)
        else:
            axes.set_axis_off()
    return figure


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    plt.rcParams.update({"font.size": 9, "text.color": INK, "svg.hashsalt": "fixed"})
    texts = [Path(path).read_text() for path in sys.argv[2:]]
    if sys.argv[2].endswith(".json"):
        run = json.loads(texts[0])
        map_table.print_table(run["scans"])
        figure = draw_map(run)
    else:
        figure = draw_jobs([json.loads(line) for text in texts for line in text.splitlines()])
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.1)
    figure.savefig(sys.argv[1], facecolor="white", metadata={"Date": None})  # opaque, for dark pages


if __name__ == "__main__":
    main()

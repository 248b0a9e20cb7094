"""Draws each scan's leads over ASTRA, as bars from 1 on a logarithmic scale."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt

from .map_table import Row, fbp_lead, pair_lead

PANELS = {
    "Forward plus back projection": pair_lead,
    "FBP with its filter, against ASTRA's back projection alone": fbp_lead,
}
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
AHEAD, BEHIND, MEAN, RULE = "#1769c2", "#cf5c1b", "#0b3563", "#d8dee4"


def draw(axes: Any, title: str, leads: Sequence[float]) -> None:
    """The geometric mean stands apart, below the scans."""
    bars = [(place, lead, AHEAD if lead >= 1 else BEHIND) for place, lead in enumerate(leads)]
    for place, lead, colour in [*bars, (len(leads) + 0.5, geometric_mean(leads), MEAN)]:
        axes.barh(place, lead - 1, left=1, height=0.7, color=colour)
        text = f"{lead:.{2 if lead < 1 else 1}f}"
        axes.annotate(text, (max(lead, 1), place), (3, 0), textcoords="offset points", va="center_baseline")
    axes.axvline(1, color=plt.rcParams["text.color"], linewidth=1)
    axes.set_title(title, loc="left", size=9.5, weight="bold")
    axes.set(xscale="log", frame_on=False, axisbelow=True)
    axes.set_xticks(TICKS, [f"{tick:g}\N{MULTIPLICATION SIGN}" for tick in TICKS])
    axes.grid(axis="x", color=RULE)
    axes.tick_params(which="both", length=0)
    axes.minorticks_off()


def draw_map(run: Row) -> Any:
    """The pair's worst scan comes last."""
    rows = dict(sorted(run["scans"].items(), key=lambda item: -pair_lead(item[1])))
    figure, panels = plt.subplots(1, 2, figsize=(10, 1.2 + 0.23 * len(rows)), sharex=True, sharey=True)
    figure.suptitle(f"Times as fast as ASTRA {run['astra']}, between arrays on one {run['device']}")
    for axes, (title, lead) in zip(panels, PANELS.items(), strict=True):
        draw(axes, title, [lead(row) for row in rows.values()])
    every = [lead(row) for lead in PANELS.values() for row in rows.values()]
    panels[0].set(xlim=(0.85 * min(1, *every), 1.4 * max(1, *every)), ylim=(len(rows) + 1.2, -0.7))
    panels[0].set_yticks([*range(len(rows)), len(rows) + 0.5], [*rows, "Geometric mean"])
    return figure

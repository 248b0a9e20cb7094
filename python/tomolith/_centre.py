"""Finds where the axis lands on the detector."""

from dataclasses import dataclass
from typing import Any, Literal

from ._call import Call
from ._library import c
from ._scan import Scan, checked
from ._spelling import suggests_keywords
from .choices import Values

Setting = float | Literal["auto"] | None


@dataclass(frozen=True)
class Centre:
    """A scan's `axis_column` and `roll`, with their standard errors. `confidence` is from 0 to 1.

    It falls with `motion`, the pixels by which views surely lie apart. `range` is set where a Dataset's scan
    turns against the sense that was assumed.
    """

    axis_column: float
    roll: float
    axis_column_error: float
    roll_error: float
    confidence: float
    motion: float = 0.0
    range: float | None = None


def is_auto(setting: Setting) -> bool:
    if isinstance(setting, bool) or (isinstance(setting, str) and setting.lower() != "auto"):
        raise ValueError(f'{setting!r} is neither a number nor "auto"')
    return isinstance(setting, str)


def from_c(report: c.tl_centre_report) -> Centre:
    return Centre(
        report.axis_column,
        report.roll_degrees,
        report.axis_column_error,
        report.roll_degrees_error,
        report.confidence,
        report.motion,
        report.range_degrees or None,
    )


@suggests_keywords
def find_centre(
    projections: Any,
    scan: Scan,
    *,
    roll: Setting = None,
    flats: Any = None,
    darks: Any = None,
    values: Values = "auto",
    device: Any = None,
    threads: int = 0,
) -> Centre:
    """From rays that were measured from both sides. `roll` replaces the scan's, and "auto" finds it too."""
    if not is_auto(roll) and roll is not None:
        scan = checked(scan).replace(roll=roll)
    call, report = Call(projections, flats, darks, device=device, threads=threads), c.tl_centre_report()
    source = call.input(projections)
    options = c.tl_centre_options(
        values=values,
        find_roll=is_auto(roll),
        flats=call.optional(flats),
        darks=call.optional(darks),
    )
    with call as context:
        c.tl_find_centre(context, checked(scan), source, options, report)
    return from_c(report)

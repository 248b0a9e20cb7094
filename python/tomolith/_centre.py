"""Finds where the axis lands on the detector."""

from ctypes import POINTER, c_bool, c_double, c_int, c_void_p
from dataclasses import dataclass
from typing import Any, Literal

from ._call import Call
from ._corrections import VALUES
from ._library import Sized, declare
from ._scan import Scan, checked
from ._view import CArray, View

Setting = float | Literal["auto"] | None


class _Options(Sized):
    c_name = "tl_centre_options"
    _fields_ = (
        ("values", c_int),
        ("find_roll", c_bool),
        ("flats", POINTER(CArray)),
        ("darks", POINTER(CArray)),
    )


class CReport(Sized):
    c_name = "tl_centre_report"
    _fields_ = (
        *(
            (name, c_double)
            for name in ("axis_column", "roll_degrees", "axis_column_error", "roll_degrees_error")
        ),
        ("confidence", c_double),
        *((name, c_bool) for name in ("found_column", "found_roll")),
        ("seconds", c_double),
    )


_find = declare("tl_find_centre", c_void_p, c_void_p, View, POINTER(_Options), POINTER(CReport))


@dataclass(frozen=True)
class Centre:
    """A scan's `axis_column` and `roll`, with their standard errors. `confidence` is from 0 to 1."""

    axis_column: float
    roll: float
    axis_column_error: float
    roll_error: float
    confidence: float


def is_auto(setting: Setting) -> bool:
    if isinstance(setting, bool) or (isinstance(setting, str) and setting.lower() != "auto"):
        raise ValueError(f'{setting!r} is neither a number nor "auto"')
    return isinstance(setting, str)


def from_c(report: CReport) -> Centre:
    return Centre(*list(report.as_dict().values())[:5])


def find_centre(
    projections: Any,
    scan: Scan,
    *,
    roll: Setting = None,
    flats: Any = None,
    darks: Any = None,
    values: str = "auto",
    device: Any = None,
    threads: int = 0,
) -> Centre:
    """From rays that were measured from both sides. `roll` replaces the scan's, and "auto" finds it too."""
    if not is_auto(roll) and roll is not None:
        scan = checked(scan).replace(roll=roll)
    call, report = Call(projections, flats, darks, device=device, threads=threads), CReport()
    source = call.input(projections)
    options = _Options(
        values=VALUES.number(values),
        find_roll=is_auto(roll),
        flats=call.pointer(flats),
        darks=call.pointer(darks),
    )
    with call as context:
        _find(context, checked(scan), source, options, report)
    return from_c(report)

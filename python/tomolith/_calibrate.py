"""Fits a scan's geometry to its projections."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _job
from ._library import PathLike
from ._progress import Progress
from ._reconstruct import DataKeywords, _run_job
from ._scan import Scan
from ._spelling import suggests_keywords
from .choices import Quantity

if TYPE_CHECKING:
    from typing_extensions import Unpack


@suggests_keywords
def calibrate(
    projections: Any,
    scan: Scan | PathLike | None = None,
    *,
    find: Quantity | Sequence[Quantity] | None = None,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **keywords: "Unpack[DataKeywords]",
) -> Scan:
    """Another scan, in which the views agree with each other.

    `find` picks among axis, roll, sense, slant, tilt, range, distance, drift and views. By default it is all
    of them. What the data cannot decide, or show to be right, stays as it was.

    The projections, and the keywords that describe them or correct them, are as for `reconstruct`.
    `report`, a dictionary, receives a Calibration as "calibration", and the "assumptions".
    """
    if unknown := [name for name in keywords if _job.GROUPS.get(name) not in ("scan", "corrections")]:
        raise TypeError(f"there is no keyword {', '.join(sorted(unknown))}")
    given = {"device": device, "threads": threads, "memory": memory, "progress": progress, **keywords}
    planned = _run_job(
        projections, scan=scan, grid=None, report=None, only_plans=True, calibrate=True, find=find, **given
    )
    if report is not None:
        report.update({name: planned[name] for name in ("calibration", "assumptions")})
    return planned["scan"]  # type: ignore[no-any-return]

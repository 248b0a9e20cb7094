"""Trial slices that differ in one number."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ._families import doubles
from ._grid import Grid
from ._library import PathLike, c, c_path
from ._progress import Progress
from ._reconstruct import Keywords, _run_job
from ._scan import Scan
from ._spelling import suggests_keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack


@suggests_keywords
def sweep(
    projections: Any,
    path: PathLike,
    key: str,
    trials: ArrayLike,
    *,
    scan: Scan | PathLike | None = None,
    grid: Grid | None = None,
    slice: int | None = None,
    overwrite: bool = False,
    device: Any = None,
    threads: int = 0,
    memory: int = 0,
    progress: Progress = None,
    **keywords: "Unpack[Keywords]",
) -> None:
    """Writes a PNG of one slice, by default the middle one, for each of the `trials` as the value of `key`.

    `key` is a keyword of `reconstruct` that takes a number, or a number of the scan such as "slant".
    "hardening[1]" is the second number of that keyword. The rest is as in `reconstruct`.
    """
    if unused := {"out", "report", "callback"} & keywords.keys():
        raise TypeError(f"a sweep takes no {', '.join(sorted(unused))}")
    values, name = doubles(trials), key.encode()

    def draw(job: Any, context: Any, data: c.tl_job_data) -> None:
        options = c.tl_sweep_options(
            slice=slice, overwrite=overwrite, progress=data.progress, progress_user=data.progress_user
        )
        listed = c.tl_trials(name, values.ctypes.data, values.size)
        c.tl_job_sweep(job, context, data, listed, c_path(path), options)

    _run_job(
        projections,
        scan=scan,
        grid=grid,
        device=device,
        threads=threads,
        memory=memory,
        progress=progress,
        report=None,
        instead=draw,
        **keywords,
    )

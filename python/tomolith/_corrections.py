"""What turns a detector's counts into line integrals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _job
from ._call import Array, Call
from ._library import c
from ._progress import Progress, Watch
from ._scan import Scan, checked, made_by
from ._spelling import suggests_keywords
from .choices import Values

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Corrections(TypedDict, total=False):
    """Type hints for keywords of reconstruct and prepare. docs/corrections.md describes each step."""

    crop_columns: Sequence[int]
    crop_rows: Sequence[int]
    flats_at: Sequence[int]
    zingers: float
    dead_pixels: float
    air_columns: int | Sequence[int]
    bin: int
    rings: bool
    ring_width: int
    large_ring_width: int
    ring_widths: Sequence[int]
    ring_snr: float
    paganin: float
    energy: float
    delta_over_beta: float
    energy_kev: float
    propagation: float
    metal: float | Literal["auto"] | None
    hardening: Sequence[float] | Literal["auto", "none"] | None


@suggests_keywords
def prepare(
    projections: Array,
    scan: Scan,
    *,
    flats: Any = None,
    darks: Any = None,
    air: float | None = None,
    values: Values = "auto",
    out: Any = None,
    device: Any = None,
    threads: int = 0,
    progress: Progress = None,
    report: dict[str, Any] | None = None,
    **corrections: "Unpack[Corrections]",
) -> tuple[Array, Scan]:
    """The corrected line integrals, and their scan after cropping and binning. Keywords are reconstruct's."""
    job = _job.create(corrections, "corrections")
    steps = c.tl_job_corrections(job)
    prepared = (
        made_by(lambda made: c.tl_prepare_scan(checked(scan), steps, made, None))
        if corrections
        else checked(scan)
    )
    call = Call(projections, flats, darks, out, device=device, threads=threads)
    source = call.input(projections)
    target = call.output(out, prepared.shape[::2] if len(source.shape) == 2 else prepared.shape)
    fields = {"flats": call.optional(flats), "darks": call.optional(darks), "air": air, "corrections": steps}
    found = c.tl_prepare_report()
    with call as context, Watch(progress, "Correcting") as watch:
        if steps.contents.auto_hardening or steps.contents.auto_metal or steps.contents.metal:
            _job.set_options(job, {"air": air, "values": values})
            levels = {name: fields[name] for name in ("flats", "darks")}
            c.tl_job_plan(
                job, context, c.tl_job_data(scan=scan, projections=source, **levels, **watch.fields)
            )
        options = c.tl_prepare_options(values=values, **fields, **watch.fields)
        c.tl_prepare(context, scan, source, target, options, found)
    if report is not None:
        report.update(found.as_dict(), **_job.fitted(job))
    return call.result(), prepared

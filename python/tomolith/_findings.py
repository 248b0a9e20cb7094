"""What a calibration reports."""

from dataclasses import dataclass

from ._library import c


@dataclass(frozen=True)
class Finding:
    """`verdict` is corrected, confirmed, undecided or unasked. `error` is a standard error, or None."""

    verdict: str
    stated: float
    value: float
    error: float | None


@dataclass(frozen=True)
class Calibration:
    """`findings` has each word that `find` takes. `misfit` is the share of the detail that is unexplained."""

    findings: dict[str, Finding]
    misfit: float
    binning: float
    seconds: float


def from_c(report: c.tl_calibration) -> Calibration:
    findings = {
        name: Finding(c.tl_fit_verdict.words[found.verdict], found.stated, found.value, found.error or None)
        for name, found in zip(c.tl_quantity.words, report.findings, strict=True)
    }
    return Calibration(findings, report.misfit, report.binning, report.seconds)

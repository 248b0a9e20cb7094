"""The leads over ASTRA on the map's scans, and their table."""

from statistics import geometric_mean
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]

TIMES = {
    "forward": "Forward",
    "adjoint": "Adjoint",
    "fbp": "FBP",
    "astra_forward": "ASTRA forward",
    "astra_back": "ASTRA back",
}


def pair_lead(row: Row) -> float:
    return float((row["astra_forward"] + row["astra_back"]) / (row["forward"] + row["adjoint"]))


def fbp_lead(row: Row) -> float:
    """Of the whole of FBP, with its filter, over ASTRA's back projection alone."""
    return float(row["astra_back"] / row["fbp"])


def print_table(rows: dict[str, Row]) -> None:
    """In milliseconds, as Markdown."""
    titles = "Scan", *TIMES.values(), "The pair's lead", "FBP's lead", "Difference"
    print(f"| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|")
    for name, row in rows.items():
        times = (
            f"{1e3 * row[key]:.{0 if row[key] >= 0.1 else 1 if row[key] >= 0.01 else 2}f}" for key in TIMES
        )
        cells = (
            f"`{name}`",
            *times,
            f"{pair_lead(row):.2f}",
            f"{fbp_lead(row):.2f}",
            f"{row['difference']:.2%}",
        )
        print(f"| {' | '.join(cells)} |")
    print()
    for title, lead in ("The pair's", pair_lead), ("FBP's", fbp_lead):
        leads = {name: lead(row) for name, row in rows.items()}
        worst = min(leads, key=leads.__getitem__)
        print(
            f"{title} least lead is {leads[worst]:.2f}, on `{worst}`, "
            f"and its geometric mean {geometric_mean(leads.values()):.2f}."
        )

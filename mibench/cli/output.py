"""Estimates on the terminal, as JSON or as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from mibench.core.results import Covered, Estimate, Quantity


def as_json(
    estimate: Estimate, quantity: Quantity, lower_bound: bool, covers: Covered, seconds: float
) -> dict[str, Any]:
    return {
        "estimate_bits": estimate.bits,
        "interval_bits": estimate.interval_bits,
        "interval_covers": covers,
        "quantity": quantity,
        "lower_bound": lower_bound,
        "status": estimate.status,
        "reason": estimate.reason,
        "warnings": estimate.warnings,
        "seconds": round(seconds, 3),
    }


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    cells = [[key.replace("_bits", " (bits)").replace("_", " ") for key in columns]]
    cells += [[_cell(row[key]) for key in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)))


def print_notes(row: Mapping[str, Any], prefix: str = "") -> None:
    if row["reason"]:
        print(f"{prefix}{row['status']}: {row['reason']}")
    for warning in row["warnings"]:
        print(f"{prefix}warning: {warning}")


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_cell, value))
    return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

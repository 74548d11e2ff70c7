"""Rankings, tables of pairs, lag curves and networks as plain text."""

import math
from typing import Any

import pandas as pd

from mibench.analysis.survey import INTERVAL
from mibench.core.types import Array

MOST_RANKED_ROWS = 50


def ranking_text(table: pd.DataFrame) -> str:
    more = len(table) - MOST_RANKED_ROWS
    text = _rows_text(table[:MOST_RANKED_ROWS], table.index[:MOST_RANKED_ROWS].to_series())
    return f"{text}\n… and {more:,} more columns, which --json gives" if more > 0 else text


def strongest_text(table: pd.DataFrame) -> str:
    names = table["a"].astype(str) + " with " + table["b"].astype(str)
    title = f"The best {len(table):,} of {table.attrs['pairs']:,} pairs"
    return f"{title}\n{_rows_text(table, names, with_index=False)}"


def pairs_text(table: pd.DataFrame) -> str:
    unit = "in bits" if table.attrs["scale"] == "bits" else "as a correlation, from 0 to 1"
    parts = [f"MI {unit}\n{table.to_string(float_format='{:z.3f}'.format, na_rep='–')}"]
    for name in ("p_value", "q_value") if "p_value" in table.attrs else ():
        values = pd.DataFrame(table.attrs[name]).to_string(float_format="{:.2g}".format, na_rep="–")
        parts.append(f"{name[0]}-values\n{values}")
    return "\n\n".join(parts)


def lags_text(table: pd.DataFrame) -> str:
    rows = table.reset_index()
    text = _rows_text(rows, "lag " + rows["lag"].astype(str), with_index=False)
    return f"{table.attrs['title']}\n{text}"


def network_text(table: pd.DataFrame) -> str:
    about = table.attrs
    title = f"Edges among {len(about['nodes'])} columns: {len(table) or 'none'}"
    title += f", with lags in steps of {about['step']}" if "step" in about and len(table) else ""
    if table.empty:
        return f"{title} at a level of {about['level']:g}."
    rows = _rows_text(table.replace({"given": {"": "–"}}), table["source"], with_index=False)
    return f"{title}. The chance of any false one is at most {100 * about['level']:g}%.\n{rows}"


def _rows_text(table: pd.DataFrame, names: "pd.Series[Any]", with_index: bool = True) -> str:
    """Empty columns are left out. Each distinct note follows once, with the rows that have it."""
    numbers = table.drop(columns="note", errors="ignore").dropna(axis=1, how="all")
    if "missing" in numbers and not numbers["missing"].any():
        numbers = numbers.drop(columns="missing")
    if INTERVAL[0] in numbers:
        values, ends = zip(*map(_rounded, numbers[["bits", *INTERVAL]].to_numpy()), strict=True)
        numbers = numbers.drop(columns=[*INTERVAL, "null_high_bits"], errors="ignore")
        numbers = numbers.assign(bits=list(values))
        numbers.insert(list(numbers).index("bits") + 1, "95% interval", list(ends))
    small = dict.fromkeys(("p_value", "q_value"), "{:.2g}".format)
    small |= {"entropy_share": "{:.0%}".format, "correlation": "{:.2f}".format}
    lines = [
        numbers.to_string(
            index=with_index, float_format="{:z.3f}".format, formatters=dict(small), na_rep="–"
        )
    ]
    for note, own in names.groupby(table["note"], sort=False) if "note" in table else ():
        lines += [f"{', '.join(map(str, own))}: {note}"] if note else []
    return "\n".join(lines)


def _rounded(row: Array) -> tuple[str, str]:
    """A value and its interval, to the first digit of a quarter of that interval's width."""
    bits, low, high = row
    if not high > low:
        return "–" if math.isnan(bits) else f"{bits:z.3f}", "–"
    digits = min(6, max(1, -math.floor(math.log10((high - low) / 4))))
    return f"{bits:z.{digits}f}", f"{low:z.{digits}f} to {high:z.{digits}f}"

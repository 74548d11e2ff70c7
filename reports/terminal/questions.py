"""Rankings, tables of pairs and lag curves as plain text."""

import pandas as pd

MOST_RANKED_ROWS = 50


def ranking_text(table: pd.DataFrame) -> str:
    more = len(table) - MOST_RANKED_ROWS
    lines = [_rows_text(table[:MOST_RANKED_ROWS])]
    return "\n".join(lines + [f"… and {more:,} more columns, which --json gives"] * (more > 0))


def pairs_text(table: pd.DataFrame) -> str:
    unit = "in bits" if table.attrs["scale"] == "bits" else "as a correlation, from 0 to 1"
    return f"MI {unit}\n{table.to_string(float_format='{:z.3f}'.format, na_rep='–')}"


def lags_text(table: pd.DataFrame) -> str:
    return f"{table.attrs['title']}\n{_rows_text(table.reset_index(), with_index=False)}"


def _rows_text(table: pd.DataFrame, with_index: bool = True) -> str:
    """Empty columns are left out. Each distinct note follows once, with the rows that have it."""
    numbers = table.drop(columns="note", errors="ignore").dropna(axis=1, how="all")
    if "missing" in numbers and not numbers["missing"].any():
        numbers = numbers.drop(columns="missing")
    small = dict.fromkeys(("p_value", "q_value"), "{:.3g}".format)
    lines = [
        numbers.to_string(
            index=with_index, float_format="{:z.3f}".format, formatters=dict(small), na_rep="–"
        )
    ]
    names = table.index.to_series() if with_index else "lag " + table["lag"].astype(str)
    for note, own in names.groupby(table["note"], sort=False) if "note" in table else ():
        lines += [f"{', '.join(map(str, own))}: {note}"] if note else []
    return "\n".join(lines)

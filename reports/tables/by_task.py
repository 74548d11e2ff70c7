"""The table of estimators by tasks: each cell is a mean with its interval, and the best is bold."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import pandas as pd

from mibench.reports.labels import is_oracle, truth_heading
from mibench.reports.tables.errors import signed_error
from mibench.reports.tables.formats import MISSING
from mibench.reports.tables.intervals import t_margin

_ROW = ["task", "size", "level"]
SOME_FAILED = "†"


class TaskTable(NamedTuple):
    """The table as text, with the positions of its bold cells and its number of key columns."""

    text: pd.DataFrame
    bold: set[tuple[int, int]]
    key_columns: int


def cell_statistics(rows: pd.DataFrame, measure: Literal["estimate", "error"]) -> pd.DataFrame:
    """A row for each level and estimator, for results of one protocol and one quantity.

    `mean_bits` and `margin_bits` (half a 95% t interval) are over the seeds that gave a value.
    `is_best` marks the estimate of Shannon MI nearest the truth, or the least absolute error. An
    oracle, or an estimator with a failed seed on that level, cannot be the best.
    """
    errors = signed_error(rows).abs()
    marked = rows.assign(
        value=errors if measure == "error" else rows["estimate_bits"],
        is_rival=(rows["quantity"] == "shannon_mi") & ~is_oracle(rows),
        **{status: rows["status"] == status for status in ("diverged", "error", "skipped")},
    )
    cells = marked.groupby([*_ROW, "estimator"], sort=False).agg(
        truth_bits=("truth_bits", "first"),
        truth_kind=("truth_kind", "first"),
        floor_bits=("floor_bits", "first"),
        mean_bits=("value", "mean"),
        margin_bits=("value", "std"),
        ok=("value", "count"),
        diverged=("diverged", "sum"),
        error=("error", "sum"),
        skipped=("skipped", "sum"),
        is_rival=("is_rival", "first"),
    )
    cells["margin_bits"] = t_margin(cells["margin_bits"], cells["ok"])
    distance = signed_error(cells, "mean_bits") if measure == "estimate" else cells["mean_bits"]
    distance = distance.abs().round(5)
    is_whole = cells[["diverged", "error", "skipped"]].sum(axis=1) == 0
    distance = distance.where(cells.pop("is_rival") & is_whole)
    by_row = distance.groupby(_ROW)
    has_rivals = by_row.transform("size") > 1
    return cells.assign(is_best=(distance == by_row.transform("min")) & has_rivals).reset_index()


def task_table(cells: pd.DataFrame, estimators: Sequence[str], with_truth: bool) -> TaskTable:
    """A row for each level of each task, and a column for each of `estimators`."""
    levels = cells.drop_duplicates(_ROW).reset_index(drop=True)
    keys = pd.DataFrame({"Task": levels["task"]})
    if levels["size"].nunique() > 1:
        keys["Size"] = levels["size"].map("{:,}".format)
    if with_truth:
        bounds = levels["truth_kind"].map({"exact": "", "ceiling": "≤ "})
        keys[f"{truth_heading(levels)} (bits)"] = bounds + levels["truth_bits"].map(_mean_text)
    elif levels["level"].any():
        keys["Level"] = levels["level"] + 1
    places = {tuple(level): place for place, level in enumerate(levels[_ROW].to_numpy())}
    columns = {name: place for place, name in enumerate(estimators)}
    texts, bold = [[MISSING] * len(columns) for _ in places], set()
    for cell in cells[cells["estimator"].isin(estimators)].to_dict("records"):
        row, column = places[tuple(cell[key] for key in _ROW)], columns[cell["estimator"]]
        failures = [status for status in ("diverged", "error", "skipped") if cell[status]]
        if cell["ok"]:
            text = _mean_text(cell["mean_bits"], cell["margin_bits"])
            texts[row][column] = text + SOME_FAILED if failures else text
        else:
            texts[row][column] = failures[0]
        if cell["is_best"]:
            bold.add((row, keys.shape[1] + column))
    table = pd.concat([keys, pd.DataFrame(texts, columns=list(columns))], axis=1)
    return TaskTable(table, bold, keys.shape[1])


def _mean_text(mean: float, margin: float | None = None) -> str:
    """
    >>> _mean_text(-0.5, 0.123), _mean_text(12.345, 0.5), _mean_text(3e5, 1e5)
    ('−0.50 ± 0.12', '12.3 ± 0.5', '3e+05 ± 1e+05')
    """
    style = "z.2f" if abs(mean) < 10 else ".1f" if abs(mean) < 1000 else ".0e"
    numbers = [mean] if margin is None or pd.isna(margin) else [mean, margin]
    return " ± ".join(format(number, style) for number in numbers).replace("-", "−")

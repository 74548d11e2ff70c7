"""The numbers behind a study's figure: a point for each panel, line and value of x."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.specs import format_value
from mibench.evaluations.planning.plots import Series
from mibench.evaluations.storage.naming import Naming
from mibench.reports.labels import (
    QUANTITY_NAMES,
    protocol_text,
    shorten_estimators,
    truth_axis_name,
    without,
)
from mibench.reports.names import DisplayNames

_AXIS_NAMES = {
    "task": "",
    "task.nuisance": "Nuisance η",
    "task.size": "Image side (pixels)",
    "task.dim": "Dimensions",
}


def curve_points(
    results: pd.DataFrame, series: Series, names: DisplayNames | None = None
) -> pd.DataFrame:
    """Means and ranges over the seeds that are `ok`, in the order of the study's file.

    A staircase gives its last level's estimate, or its mean error over all levels.
    """
    names = names or DisplayNames([results], Naming())
    order = {key: place for place, key in enumerate(series.job_keys)}
    rows = results[results["job_key"].isin(order) & (results["status"] != "skipped")]
    if series.y == "error":
        rows = rows[rows["quantity"] == "shannon_mi"]
    if series.y == "pair_error":
        rows = rows[rows["pair_rmse_bits"].notna().groupby(rows["estimator"]).transform("any")]
    if rows.empty:
        return pd.DataFrame()
    rows = rows.iloc[np.argsort(rows["job_key"].map(order).to_numpy(), kind="stable")]
    jobs = _by_job(rows, series)
    for column, default in series.unstored.items():
        jobs[column] = [
            default if pd.isna(v) else v for v in jobs.reindex(columns=[column])[column]
        ]
    jobs["x"] = _x_values(jobs, series.x, names)
    jobs["panel"] = _panel_titles(jobs, series, names)
    lines = _line_labels(jobs, _keys("estimator", [*series.x, *series.panels]))
    shortened, shared = shorten_estimators(jobs.assign(estimator=lines))
    jobs["line"] = names.of("estimator", jobs["estimator"], shortened["estimator"])
    points = jobs.groupby(["panel", "quantity", "line", "x"], sort=False).agg(
        mean_bits=("value", "mean"),
        lowest_bits=("value", "min"),
        highest_bits=("value", "max"),
        truth_bits=("truth_bits", "first"),
        truth_kind=("truth_kind", "first"),
        floor_bits=("floor_bits", "first"),
        ok=("value", "count"),
        failed=("failed", "sum"),
    )
    points = points.reset_index()
    x_names = {title: _x_name(series.x, own) for title, own in jobs.groupby("panel")}
    return points.assign(
        x_name=points["panel"].map(x_names),
        y=series.y,
        shared=shared,
        is_staircase=series.x != ("truth",) and rows["level"].max() > 0,
        y_name=[_y_name(series.y, QUANTITY_NAMES[each]) for each in points["quantity"]],
    )


def _by_job(rows: pd.DataFrame, series: Series) -> pd.DataFrame:
    values = {
        "estimate": rows["estimate_bits"],
        "error": (rows["estimate_bits"] - rows["truth_bits"]).abs(),
        "pair_error": rows["pair_rmse_bits"],
    }
    rows = rows.assign(value=values[series.y], failed=rows["status"] != "ok")
    if series.x == ("truth",):
        return rows
    if series.y != "estimate":
        by_job = rows.groupby("job_key")
        failed = by_job["failed"].transform("any")
        rows = rows.assign(value=by_job["value"].transform("mean").mask(failed), failed=failed)
    return rows.drop_duplicates("job_key", keep="last").copy()


def _x_values(jobs: pd.DataFrame, x: tuple[str, ...], names: DisplayNames) -> "pd.Series[Any]":
    """Numbers if every value is one, and else text."""
    if x == ("task",):
        return names.of("task", jobs["task"], _task_labels(jobs, [], jobs["task_name"]))
    if x in (("truth",), ("size",)):
        return jobs["truth_bits" if x == ("truth",) else "size"]
    settings = jobs.reindex(columns=list(x)).itertuples(index=False)
    texts = [" ".join(filter(None, map(_shown, each))) or "default" for each in settings]
    numbers = pd.to_numeric(pd.Series(texts, jobs.index), errors="coerce")
    return numbers if np.isfinite(numbers).all() else pd.Series(texts, jobs.index)


def _line_labels(jobs: pd.DataFrame, hidden: list[str]) -> "pd.Series[str]":
    """Also without a setting that only follows x, such as the width of a critic that has none."""
    labels = without(jobs["estimator"], hidden)
    for key in _keys("estimator", jobs.columns) if hidden else ():
        short = without(labels, [key])
        if short.nunique() < labels.nunique():
            places = [short, jobs["x"], jobs["panel"]]
            labels = short if labels.groupby(places).nunique().max() == 1 else labels
    return labels


def _panel_titles(jobs: pd.DataFrame, series: Series, names: DisplayNames) -> list[str]:
    parts = []
    if series.x != ("task",):
        tasks = _task_labels(jobs, _keys("task", series.x), jobs["x"])
        parts.append(names.of("task", jobs["task"], tasks))
    for column in series.panels:
        name = column.partition(".")[2]
        parts.append(
            jobs[column].map(lambda value, name=name: f"{name} = {_shown(value) or 'default'}")
        )
    if series.x == ("size",):
        parts.append(jobs["protocol"].map({"stream": "stream", "sample": "fixed sample"}))
    else:
        parts.append(jobs["protocol"].combine(jobs["size"], protocol_text))
    return ["\n".join(each) for each in zip(*parts, strict=True)]


def _task_labels(jobs: pd.DataFrame, hidden: list[str], x: "pd.Series[Any]") -> "pd.Series[str]":
    """Without `bits`, which the figure shows, unless that alone tells two tasks apart."""
    short = without(jobs["task"], [*hidden, "bits"])
    if jobs["task"].groupby([short, x]).nunique().max() > 1:
        return without(jobs["task"], hidden)
    return short


def _keys(kind: str, columns: Iterable[str]) -> list[str]:
    return [each.removeprefix(f"{kind}.") for each in columns if each.startswith(f"{kind}.")]


def _shown(value: Any) -> str:
    return "" if pd.isna(value) is True else format_value(value)


def _x_name(x: tuple[str, ...], jobs: pd.DataFrame) -> str:
    if x == ("truth",):
        return truth_axis_name(jobs)
    if x == ("size",):
        return "Steps" if jobs["protocol"].iloc[0] == "stream" else "Samples"
    x = tuple(each for each in x if each in jobs and jobs[each].notna().any()) or x
    names = (_AXIS_NAMES.get(each, each.partition(".")[2].replace("_", " ")) for each in x)
    text = " and ".join(names)
    return text[:1].upper() + text[1:] if len(text) > 1 else text


def _y_name(measure: str, quantity: str) -> str:
    if measure == "pair_error":
        return "RMSE by pair (bits)" if quantity == "MI" else f"{quantity}: RMSE (bits)"
    return "Mean |error| (bits)" if measure == "error" else f"{quantity} (bits)"

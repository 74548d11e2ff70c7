"""The section of a report on one of the figures that a study asks for."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mibench.evaluations.planning.plots import Plot
from mibench.reports.figures.by_task import task_figure
from mibench.reports.figures.style import Look, assign_looks
from mibench.reports.figures.trends import PANEL, trend_figure
from mibench.reports.pages.assets import Assets, file_stem

MOST_PANELS = 24
MOST_LINES = 24
MOST_TASKS = 100

_SHIPPED = (
    " Estimators that were not run here are drawn from the results that ship with mibench, whose "
    "copy of a data set may differ from yours."
)
_COLUMNS = ["panel", "line", "x", "y_name", "mean_bits", "lowest_bits", "highest_bits"]
_COLUMNS += ["truth_bits", "truth_kind", "floor_bits", "ok", "failed"]


def study_section(
    plot: Plot, points: pd.DataFrame, assets: Assets, looks: Mapping[str, Look], has_shipped: bool
) -> dict[str, Any]:
    stem = f"study-{file_stem(f'{plot.title} {plot.preset}')}-{plot.key[:4]}"
    by_task, figures = points["x_name"] == "", []
    for suffix, draw, own in (
        ("", trend_figure, points[~by_task]),
        ("-tasks", task_figure, points[by_task]),
    ):
        if len(own):
            drawn = _drawable(own)
            figure = draw(drawn, _looks_of(set(drawn["line"]), looks))
            caption = _caption(own, drawn) + (_SHIPPED if has_shipped else "")
            figures.append(assets.figure(stem + suffix, figure, caption))
    return {
        "title": plot.title + (f" ({plot.preset})" if plot.preset else ""),
        "figures": figures,
        "table": assets.table(stem, _table(points), "OK and Failed count seeds."),
    }


def _table(points: pd.DataFrame) -> pd.DataFrame:
    """Headed as the figure's axes are."""
    table = points[_COLUMNS].assign(panel=points["panel"].str.replace("\n", "; "))
    x_names = points["x_name"].replace("", "Task").unique()
    table = table.rename(columns={"x": " or ".join(x_names), "y_name": "Measure"})
    if len(measures := points["y_name"].unique()) == 1:
        table = table.drop(columns="Measure").rename(columns={"mean_bits": measures[0]})
    return table if points["floor_bits"].notna().any() else table.drop(columns="floor_bits")


def _looks_of(lines: set[str], of_page: Mapping[str, Look]) -> Mapping[str, Look]:
    """Those of the page's other figures, if they give each line a colour of its own."""
    known = {line: look for line, look in of_page.items() if line in lines}
    is_enough = len({look.colour for look in known.values()}) == len(lines)
    return known if is_enough else assign_looks(lines)


def _drawable(points: pd.DataFrame) -> pd.DataFrame:
    """The first panels, lines and tasks: as many as a reader can tell apart."""
    fits = points.groupby(PANEL, sort=False).ngroup() < MOST_PANELS
    fits &= pd.factorize(points["line"])[0] < MOST_LINES
    return points[fits & ((points["x_name"] != "") | (pd.factorize(points["x"])[0] < MOST_TASKS))]


def _caption(points: pd.DataFrame, drawn: pd.DataFrame) -> str:
    caption = (
        "Means over seeds. Bars span the lowest to the highest seed."
        if points["ok"].max() > 1
        else "One seed."
    )
    if points["is_staircase"].any():
        caption += " A staircase shows its last level's estimate, or its mean error over all."
    if ((points["y"] == "error") & (points["truth_kind"] == "ceiling")).any():
        caption += " As in Lee & Rhee's paper, this error is the distance from the ceiling."
    caption += "".join(f" {each}" for each in points["shared"].unique() if each)
    return caption + " The table has more than is drawn here." * (len(drawn) < len(points))

"""The headline score, and fair errors where only a floor and a ceiling are known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mibench.reports.figures.comparisons import error_figure
from mibench.reports.figures.style import assign_looks, figure_style
from mibench.reports.tables import leaderboard
from mibench.reports.tables.accuracy import accuracy
from mibench.reports.tables.by_task import cell_statistics

USUAL = {"protocol": "sample", "size": 100, "task": "a", "task_name": "a", "seed": 0, "level": 0}
USUAL |= {"quantity": "shannon_mi", "status": "ok", "seconds": 1.0, "batch_sd_bits": np.nan}
USUAL |= {"processor_seconds": 2.0, "truth_kind": "exact", "floor_bits": np.nan}
CEILING = {"truth_kind": "ceiling", "floor_bits": 6.0, "truth_bits": 10.0}


def results(**columns):
    return pd.DataFrame(USUAL | columns)


def test_the_score_is_a_mean_over_tasks_with_a_t_interval():
    rows = results(
        estimator="e",
        task=list("aabcd"),
        seed=[0, 1, 0, 0, 0],
        size=[100, 100, 100, 1000, 1000],
        truth_bits=[2, 2, 4, 1, 8],
        estimate_bits=[1, 2, 3, 1.2, np.nan],
    )
    (ranked,), by_task = leaderboard.ranking(rows).to_dict("records"), [75, 75, 80, 0]
    assert ranked["score"] == pytest.approx(np.mean(by_task))
    margin = stats.t.ppf(0.975, 3) * stats.sem(by_task)
    assert (ranked["score_low"], ranked["score_high"]) == (max(0, 57.5 - margin), 100)
    assert ranked["seconds"] == 2
    parts = leaderboard.breakdowns(rows, {"a": "Text", "b": "Text", "c": "Text", "d": "Images"})
    scores = {name: table.iloc[0, 1:].to_dict() for name, table in parts.items()}
    assert scores["kind of data"] == pytest.approx({"Text": 230 / 3, "Images": 0})
    assert scores["size"] == pytest.approx({"Up to 500": 75, "501 to 2,000": 40})
    assert list(scores["true MI"].values()) == pytest.approx([77.5, 75, 0])


def test_an_estimate_between_floor_and_ceiling_has_no_error():
    rows = results(estimator=list("abcd"), estimate_bits=[5, 7, 9.5, 11], **CEILING)
    assert accuracy(rows)["bias_bits"].tolist() == [-1, 0, 0, 1]
    assert leaderboard.ranking(rows).set_index("estimator")["error"].to_dict() == {
        "a": 1,
        "b": 0,
        "c": 0,
        "d": 1,
    }
    seeds = results(estimator="a", seed=[0, 1], estimate_bits=[6.5, 9.5], **CEILING)
    assert accuracy(seeds)["mse_bits2"].tolist() == [0]
    for measure in ("estimate", "error"):
        assert cell_statistics(rows, measure)["is_best"].tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("covers", "holding"), [("truth", [0, 1, 1, 0]), ("lower_bound", [1, 1, 1, 0])]
)
def test_an_interval_holds_if_what_it_claims_may_be_true(covers, holding):
    ends = {"interval_low_bits": [4, 5, 7, 10.5], "interval_high_bits": [5, 6.5, 8, 11]}
    rows = results(estimator=list("abcd"), interval_covers=covers, **ends, **CEILING)
    assert leaderboard.coverage(rows)["covering"].tolist() == holding


@pytest.mark.parametrize("errors", [(0.2, 1), (0.031, 0.16), (0.001, 30)])
def test_the_ticks_of_a_logarithmic_axis_do_not_overlap(errors):
    estimates = [2 + error * factor for error in errors for factor in (0.9, 1.1)]
    rows = results(estimator=list("aabb"), seed=[0, 1] * 2, truth_bits=2, estimate_bits=estimates)
    with figure_style(None):
        figure = error_figure(accuracy(rows), assign_looks("ab"))
        figure.draw_without_rendering()
    axes = figure.axes[-1]
    boxes = [x.get_window_extent() for x in axes.get_xticklabels(which="both") if x.get_text()]
    assert axes.get_xscale() == "log"
    assert len(boxes) >= 2
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))

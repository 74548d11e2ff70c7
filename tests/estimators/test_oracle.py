import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.reports.figures.shortfall import shortfall_figure
from mibench.reports.figures.style import assign_looks


@pytest.mark.parametrize("size", [{"steps": 400}, {"samples": 50_000}])
@pytest.mark.parametrize("task", ["gaussian:dim=2,bits=0.5/1", "digits:sources=1,bits=0.5/1"])
def test_with_the_true_ratio_every_bound_is_tight_at_low_mi(tmp_path, task, size):
    names = ["infonce", "nwj", "dv", "mine", "js", "smile"]
    grid = {**size, "tasks": task, "estimators": {"name": names, "critic": "oracle"}}
    results = mibench.sweep(grid, tmp_path, jobs=1)
    np.testing.assert_allclose(results["estimate_bits"], results["truth_bits"], atol=0.06)


def test_the_report_splits_an_error_and_scores_pairs(tmp_path):
    estimators = [
        {"name": "infonce", "critic": ["oracle", "inner"], "batch_size": 8},
        {"name": "infonce", "critic": "oracle", "batch_size": 16},
        *("psi", "pvi", "kde"),
    ]
    tasks = ["gaussian:dim=2,bits=20", "mixture:dim=1"]
    grid = {"samples": 1600, "tasks": tasks, "estimators": estimators}
    mibench.sweep(grid, tmp_path, jobs=1)
    tables = mibench.report(tmp_path).path.parent / "tables"

    (row,) = pd.read_csv(next(tables.glob("gaussian*shortfall.csv"))).to_dict("records")
    assert row["Lost by bound (bits)"] == pytest.approx(20 - 3, abs=0.01)
    assert row["Lost by critic (bits)"] == pytest.approx(3 - row["Estimate (bits)"], abs=0.01)
    assert "oracle" not in (tables / "leaders.csv").read_text()

    by_pair = pd.read_csv(next(tables.glob("mixture*by-pair.csv")))
    assert sorted(by_pair["Estimator"]) == ["KDE", "PSI", "PVI"]
    assert (by_pair["RMSE by pair (bits)"] < 0.15).all()
    assert (by_pair["Rank correlation"] > 0.95).all()
    levels = pd.read_csv(next(tables.glob("mixture*levels.csv"))).set_index("Estimator")
    assert levels.loc[["PSI", "PVI"], "Bias (bits)"].isna().all()


@pytest.mark.parametrize(
    ("task", "estimator", "size", "reason"),
    [
        ("gaussian", "ksg", "steps", "needs a fixed sample"),
        ("gaussian", "pvi", "samples", "needs labels"),
        ("gaussian", "discrete", "samples", "does not repeat"),
        ("gaussian", "pmi:critic=oracle", "samples", "serves only a bound"),
        ("gaussian", "club:critic=joint", "steps", "needs a density"),
        ("mixture", "club", "steps", "holds labels"),
        ("mixture", "cca", "samples", "not labels"),
    ],
)
def test_what_makes_no_sense_is_skipped_with_its_reason(tmp_path, task, estimator, size, reason):
    results = mibench.sweep({size: 50, "tasks": task, "estimators": estimator}, tmp_path)
    assert results["status"].item() == "skipped"
    assert reason in results["reason"].item()


def test_a_runaway_flattens_no_other_shortfall():
    losses = pd.DataFrame({"estimator": ["nwj", "dv"], "truth_bits": 4.0, "bound_loss_bits": 0.5})
    losses["truth_kind"] = "exact"
    losses["critic_loss_bits"] = [1e6, 1]
    runaway, sound = shortfall_figure(losses, assign_looks(losses["estimator"])).axes
    assert sound.get_ylim()[1] < 10
    assert (runaway.get_title(), sound.get_title()) == ("nwj\n(cut at 8 bits)", "dv")

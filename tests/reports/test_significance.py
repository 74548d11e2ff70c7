"""Rankings, paired tests and the table of estimators by tasks, on results made by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mibench.reports.figures.standings import critical_difference_figure
from mibench.reports.tables import leaderboard, significance
from mibench.reports.tables.by_task import cell_statistics, task_table
from mibench.reports.tables.contests import contests
from mibench.reports.tables.intervals import wilson

TRUTH = 10.0


def frame(estimates, **columns):
    """`estimates` has, for each estimator, a list of tasks with a value or status for each seed."""
    rows = [
        {
            "task": f"task {task:02}",
            "estimator": name,
            "seed": seed,
            "estimate_bits": np.nan if isinstance(value, str) else value,
            "status": value if isinstance(value, str) else "ok",
        }
        for name, tasks in estimates.items()
        for task, seeds in enumerate(tasks)
        for seed, value in enumerate(seeds)
    ]
    common = {"protocol": "sample", "size": 100, "level": 0, "quantity": "shannon_mi"}
    common |= {"truth_bits": TRUTH, "truth_kind": "exact", "seconds": 1.0}
    common |= {"floor_bits": np.nan, "processor_seconds": np.nan, "task_design_key": "key"}
    common |= {"device": "cpu", "processor": "x86_64 znver3", "mibench_version": "1.0"}
    return pd.DataFrame(rows).assign(**common | columns)


def paired(estimates):
    tests = significance.paired_tests(significance.relative_errors(frame(estimates)))
    return tests.set_index(["estimator", "rival"])


def test_p_values_are_those_of_flipping_each_tasks_sign():
    rng = np.random.default_rng(0)
    a, b = TRUTH + rng.normal(0, 1, (9, 3)), TRUTH + rng.normal(0, 2, (9, 3))
    differences = (abs(a - TRUTH) - abs(b - TRUTH)).mean(1)
    ranks = stats.rankdata(abs(differences))
    flipped = abs(np.array(list(itertools.product([-1, 1], repeat=9))) @ ranks)
    test = paired({"a": a, "b": b}).loc["a", "b"]
    assert test["p_value"] == pytest.approx((flipped >= abs(np.sign(differences) @ ranks)).mean())
    assert test["mean_difference"] == pytest.approx(differences.mean() / TRUTH, abs=1e-5)


@pytest.mark.parametrize("seeds", [1, 50])
def test_more_seeds_do_not_count_as_more_tasks(seeds):
    offsets = np.arange(1, 5)[:, None] * np.ones(seeds)
    test = paired({"good": TRUTH + offsets / 9, "bad": TRUTH + offsets}).loc["good", "bad"]
    assert (test["wins"], test["p_value"], test["is_significant"]) == (4, 2 / 2**4, False)
    assert significance.tasks_needed(1) == 6


def test_equal_estimators_seldom_differ_even_with_unequal_seeds():
    rng, false_alarms = np.random.default_rng(0), 0
    for _ in range(40):
        # Each estimator has its own bias on each task, which all its seeds share.
        estimates = {
            name: TRUTH + rng.normal(0, 2, (12, 1)) + rng.normal(0, 0.5, (12, seeds))
            for name, seeds in zip("abcde", (1, 1, 3, 5, 5), strict=True)
        }
        false_alarms += paired(estimates)["is_significant"].any()
    assert false_alarms <= stats.binom.ppf(0.99, 40, 0.05)


def test_a_pair_is_compared_on_the_seeds_that_both_ran():
    test = paired({"slow": [[9]] * 3, "quick": [[9, 2, 2]] * 3}).iloc[0]
    assert (test["ties"], test["p_value"]) == (3, 1)
    rows = frame({"a": [[9]] * 3, "b": [[5]] * 3}, seed=[0, 0, 0, 1, 1, 1])
    assert significance.paired_tests(significance.relative_errors(rows))["wins"].item() == 3


def test_a_failure_or_a_skip_loses_its_task():
    estimates = {"picky": [[10], ["skipped"], ["diverged"], ["error"]], "steady": [[6]] * 4}
    test = paired(estimates).loc["steady", "picky"]
    assert (test["wins"], test["losses"]) == (3, 1)
    errors = significance.relative_errors(frame(estimates))
    assert significance.mean_ranks(errors).to_dict() == {"steady": 1.25, "picky": 1.75}
    kinds = {"task 00": "easy", "task 01": "odd", "task 02": "odd"}
    assert significance.kinds_table(significance.best_by_kind(errors, kinds)).values.tolist() == [
        ["easy", 1, "picky (0.0%)", "steady (40.0%)"],
        ["odd", 2, "steady (40.0%)", "none"],
    ]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.5))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values, alpha):
    ordered = enumerate(sorted(p_values))
    passed = itertools.takewhile(lambda each: each[1] * (len(p_values) - each[0]) < alpha, ordered)
    rejected = np.array(p_values)[significance.holm(np.array(p_values)) < alpha]
    assert sorted(rejected) == [p for _, p in passed]


def test_the_diagram_joins_only_estimators_that_do_not_differ():
    wobble = np.resize([1, -1], (12, 1)) * np.linspace(0.1, 0.4, 12)[:, None]
    estimates = {
        "a": 9 + wobble,
        "b": 9 - wobble,
        "c": 5 + wobble,
        "d": 5 - wobble,
        "e": 1 + wobble,
    }
    errors = significance.relative_errors(frame(estimates))
    ranks = significance.mean_ranks(errors)
    groups = significance.similar_groups(list(ranks.index), significance.paired_tests(errors))
    assert groups == [(0, 1), (2, 3)]
    (axes,) = critical_difference_figure(ranks, groups).axes
    bars = [list(line.get_xdata()) for line in axes.lines if line.get_linewidth() > 2]
    assert bars == [[1.5, 1.5], [3.5, 3.5]]
    assert [text.get_text() for text in axes.texts][-1] == "e (5.0)"


@given(st.integers(1, 200), st.floats(0, 1))
def test_wilsons_interval_is_scipys(count, share):
    hits = round(share * count)
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits / count, count) == pytest.approx(expected, abs=1e-9)


def test_a_ranking_counts_each_task_once_whatever_its_seeds():
    estimates = {"uneven": [[10] * 9, [0], ["diverged"]], "once": [[10], [10], [0]]}
    ranked = leaderboard.ranking(frame(estimates | {"twin": estimates["once"]}))
    assert ranked["within"].tolist() == pytest.approx([2 / 3, 2 / 3, 1 / 3])
    assert ranked["rank"].tolist() == [1, 1, 3]
    shown = leaderboard.ranking_table(ranked).iloc[2]
    assert list(shown[["Within (%)", "Failed (%)", "Seeds"]]) == ["33 (6–79)", "33", 1]


def test_skipping_a_hard_task_wins_no_tie():
    ranked = leaderboard.ranking(frame({"picky": [[10], ["skipped"]], "brave": [[10], [5]]}))
    assert ranked["estimator"].tolist() == ["brave", "picky"]


def test_a_contest_names_who_is_left_out_and_pools_no_protocols_or_quantities():
    whole = frame({"a": [[9]] * 4, "b": [[8]] * 4, "partial": [[10]] * 3})
    sliced = frame({"sliced": [[10]] * 4}, quantity="sliced_mi")
    results = pd.concat([whole, sliced, whole.assign(protocol="stream")], ignore_index=True)
    sample, stream = contests(results)
    assert set(sample.rows["estimator"]) == {"a", "b"}
    assert (set(sample.rows["protocol"]), set(stream.rows["protocol"])) == ({"sample"}, {"stream"})
    assert leaderboard.notes(sample) == [
        "Not ranked, because they were not run on every task: partial.",
        "These results are from mibench 1.0 on x86_64 znver3.",
    ]


def test_tasks_with_sizes_of_their_own_are_ranked_together():
    rows = frame({"a": [[9]] * 4, "b": [[8]] * 4})
    (own_sizes,) = contests(rows.assign(size=[200, 5000, 5000, 5000] * 2))
    assert own_sizes.title == "4 tasks, samples of 200 to 5,000 pairs"
    (largest,) = contests(pd.concat([rows, rows.assign(size=900)], ignore_index=True))
    assert largest.title == "4 tasks, sample of 900 pairs"


def test_the_table_by_task_shows_intervals_failures_and_the_best():
    estimates = {
        "many": [[7, 8, 9], [6, 6, 6]],
        "once": [[9], ["skipped"]],
        "shaky": [[10, "diverged"], ["error", "error"]],
        "partial": [[0]],
    }
    cells = cell_statistics(frame(estimates), "estimate")
    table = task_table(cells, list(estimates), with_truth=True)
    margin = 8 - stats.ttest_1samp([7, 8, 9], 0).confidence_interval().low
    assert table.text.values.tolist() == [
        ["task 00", "10.0", f"8.00 ± {margin:.2f}", "9.00", "10.0†", "0.00"],
        ["task 01", "10.0", "6.00 ± 0.00", "skipped", "error", "–"],
    ]
    assert table.bold == {(0, 3), (1, 2)}


def test_the_least_error_is_not_the_nearest_mean_and_other_quantities_have_no_best():
    rows = frame({"erratic": [[5, 15]], "steady": [[9, 9]]})
    for measure, best in (("estimate", "erratic"), ("error", "steady")):
        assert cell_statistics(rows, measure).query("is_best")["estimator"].item() == best
    assert not cell_statistics(rows.assign(quantity="sliced_mi"), "estimate")["is_best"].any()

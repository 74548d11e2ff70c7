import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mibench
from mibench.core.results import Estimate, Truth
from mibench.core.units import to_nats
from mibench.evaluations.storage.jobs import Component, Job, Level, Record
from mibench.evaluations.storage.store import Store
from mibench.reports.figures.comparisons import error_figure
from mibench.reports.figures.staircase import staircase_figure
from mibench.reports.figures.style import assign_looks
from mibench.reports.pages.conclusion import caveats, verdicts
from mibench.reports.tables.accuracy import accuracy, leaders
from mibench.reports.tables.contests import contests
from mibench.reports.tables.formats import to_cells, to_csv
from mibench.reports.tables.latex import to_latex

HOSTILE = "=<b>1+1_%$\\x$"


def store_stream(store, name, seed, bits):
    """A one-level job at a truth of 2 bits, whose window of per-batch values is `bits`."""
    task, estimator = (Component(each, each, {}, "1") for each in ("toy", name))
    trace = to_nats(np.array(bits, float))
    estimate = Estimate(trace.mean(), batch_sd_nats=trace.std())
    if np.isnan(trace).any():
        estimate = Estimate.failed("diverged", f"{HOSTILE} at step 2")
    level = Level(Truth(to_nats(2), "exact"), estimate, 1.0, len(trace))
    job = Job(task, estimator, "stream", len(trace), seed)
    store.write(Record(job, (level,), "shannon_mi", False, 1, len(trace), "cpu", {}), trace)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store_stream(store, HOSTILE, 0, [1, 2, 3])
    store_stream(store, HOSTILE, 1, [4, 4, 7])
    store_stream(store, "lucky", 0, [2, 2, 2])
    store_stream(store, "lucky", 1, [2, np.nan, np.nan])
    store_stream(store, "wild", 0, [1e6, 1e6, 1e6])
    return store


def test_variance_and_mse_are_across_seeds_with_or_without_batches(store):
    results = mibench.load_results(store.folder)
    with_batches = results[results["estimator"] == HOSTILE]  # Its two seeds report 2 and 5 bits.
    read_once = with_batches.assign(estimator="once", batch_sd_bits=np.nan)
    levels = accuracy(pd.concat([results, read_once], ignore_index=True))
    rows = levels.set_index("estimator")
    for name in (HOSTILE, "once"):
        measures = rows.loc[name, ["bias_bits", "variance_bits2", "mse_bits2"]]
        assert list(measures) == pytest.approx([1.5, np.var([2, 5]), (0**2 + 3**2) / 2])
    within_runs = (np.var([1, 2, 3]) + np.var([4, 4, 7])) / 2
    assert rows.loc[HOSTILE, "batch_variance_bits2"] == pytest.approx(within_runs)
    assert np.isnan(
        [rows.loc["once", "batch_variance_bits2"], rows.loc["wild", "variance_bits2"]]
    ).all()
    assert leaders(levels)["Lowest MSE"].tolist() == [HOSTILE]  # Not the one that failed once.


def test_the_bias_has_error_bars(store):
    levels = accuracy(mibench.load_results(store.folder))
    figure = error_figure(levels, assign_looks(levels["estimator"]))
    ((bar,),) = (lines.get_segments() for lines in figure.axes[0].collections)
    assert bar[:, 0] == pytest.approx(stats.ttest_1samp([0, 3], 0).confidence_interval())


def test_a_wild_run_does_not_stretch_the_axes(store):
    results = mibench.load_results(store.folder)
    figure = staircase_figure(results, store.trace_nats, assign_looks(results["estimator"]))
    assert all(axes.get_ylim()[1] < 4 for axes in figure.axes)
    notes = [axes.texts[0].get_text() for axes in figure.axes]
    assert notes == ["off scale, to 5 bits", "diverged in 1 of 2 seeds", "off scale, to 1e+06 bits"]


def test_the_conclusion_names_the_least_biased_and_counts_the_failures(store):
    results = mibench.load_results(store.folder)
    assert verdicts(contests(results), accuracy(results)) == [
        f"On toy, stream of 3 steps, {HOSTILE} is the least biased, off by 1.50 bits on average."
    ]
    assert list(caveats(results)) == ["1 of 5 levels diverged or met an error."]
    many = pd.concat([results.assign(task=name) for name in "abcd"], ignore_index=True)
    for estimators, claim in (
        ([HOSTILE, "lucky"], "On 4 tasks, stream of 3 steps, lucky leads, with a score of 50.0"),
        ([HOSTILE], f"On 4 tasks, stream of 3 steps, {HOSTILE} is off by 1.50 bits on average."),
        (["lucky"], "No estimator of Shannon MI has a value at every level"),
    ):
        own = many[many["estimator"].isin(estimators)]
        (verdict,) = verdicts(contests(own), accuracy(own))
        assert verdict.startswith(claim)


def test_a_name_stays_text(store):
    page = mibench.report(store.folder).path
    html = page.read_text(encoding="utf-8")
    assert "=&lt;b&gt;1+1_%" in html
    assert HOSTILE not in html
    assert f"'{HOSTILE}" in pd.read_csv(page.parent / "tables/statuses.csv")["Estimator"].tolist()
    latex = (page.parent / "tables/statuses.tex").read_text()
    assert r"=\textless{}b\textgreater{}1+1\_\%\$\textbackslash{}x\$ & 2 & 0" in latex


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1))
def test_any_text_is_one_inert_cell(text):
    table = pd.DataFrame({"name": [text], "value": [-1.5]})
    _, (name, value) = csv.reader(io.StringIO(to_csv(table)))
    assert (name, value) == ("'" * (text[0] in "=+-@") + text, "-1.5")
    row = to_latex(to_cells(table), "Two\nlines").split("\n")[6]
    assert len(re.findall(r"(?<!\\)[&%#_]", row)) == 1


def test_looks_are_distinct_and_the_published_estimators_keep_theirs():
    many = assign_looks(["infonce", "dv", *map(str, range(40))])
    assert len(set(many.values())) == 42
    assert many["dv"] == assign_looks(["dv"])["dv"]


def test_the_page_is_self_contained_and_keeps_protocols_apart(tmp_path):
    grid = {
        "steps": 20,
        "samples": 100,
        "seeds": 2,
        "tasks": ["gaussian:bits=1/2", "digits:layout=vector"],
        "estimators": [{"name": ["dv", "js"], "width": 8, "max_steps": 10}],
    }
    mibench.sweep(grid, tmp_path, jobs=1)
    page = mibench.report(tmp_path).path
    html = page.read_text(encoding="utf-8")
    assert "Shared settings: width=8, max_steps=10." in html
    assert set(re.findall(r'src="(.{14})', html)) == {"data:image/png"}
    linked = {page.parent / link for link in re.findall(r'href="([^#].*?)"', html)}
    assert linked == set(page.parent.glob("*/*"))
    for kind, count in (("staircase", 2), ("errors", 4), ("pairs", 4), ("run-time", 1)):
        assert len(list(page.parent.glob(f"figures/*{kind}.pdf"))) == count
    assert len(pd.read_csv(page.parent / "tables/leaders.csv")) == 4

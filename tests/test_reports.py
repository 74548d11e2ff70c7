import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mibench
from mibench.core.results import Estimate, Truth
from mibench.core.units import to_nats
from mibench.evaluations.storage.jobs import Component, Job, Level, Record
from mibench.evaluations.storage.store import Store
from mibench.reports.figures.staircase import staircase_figure
from mibench.reports.figures.style import assign_looks
from mibench.reports.pages.conclusion import caveats, verdicts
from mibench.reports.pages.page import write_report
from mibench.reports.tables.accuracy import accuracy, leaders
from mibench.reports.tables.formats import to_csv, to_latex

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


def test_errors_are_those_of_the_pooled_batches(store):
    levels = accuracy(mibench.load_results(store.folder))
    values = np.array([1, 2, 3, 4, 4, 7])
    row = levels.set_index("estimator").loc[HOSTILE]
    expected = [values.mean() - 2, values.var(), ((values - 2) ** 2).mean()]
    assert list(row[["bias_bits", "variance_bits2", "mse_bits2"]]) == pytest.approx(expected)
    assert leaders(levels)["Lowest MSE"].tolist() == [HOSTILE]  # Not the one that failed once.


def test_a_wild_run_does_not_stretch_the_axes(store):
    results = mibench.load_results(store.folder)
    figure = staircase_figure(results, store.trace_nats, assign_looks(results["estimator"]))
    assert all(axes.get_ylim()[1] < 4 for axes in figure.axes)
    notes = [axes.texts[0].get_text() for axes in figure.axes]
    assert notes == ["off scale, to 5 bits", "diverged in 1 of 2 seeds", "off scale, to 1e+06 bits"]


def test_the_conclusion_names_the_least_biased_and_counts_the_failures(store):
    results = mibench.load_results(store.folder)
    assert verdicts(results, accuracy(results)) == [
        f"On toy, stream of 3 steps, {HOSTILE} is the least biased, off by 1.50 bits on average."
    ]
    assert list(caveats(results)) == ["1 of 5 levels diverged or met an error."]
    many = pd.concat([results.assign(task=name) for name in "abcd"], ignore_index=True)
    for estimators, claim in (
        ([HOSTILE, "lucky"], "On 4 tasks, stream of 3 steps, lucky leads, with 50% of its levels"),
        ([HOSTILE], f"On 4 tasks, stream of 3 steps, {HOSTILE} is off by 1.50 bits on average."),
        (["lucky"], "No estimator of Shannon MI has a value at every level"),
    ):
        own = many[many["estimator"].isin(estimators)]
        (verdict,) = verdicts(own, accuracy(own))
        assert verdict.startswith(claim)


def test_a_name_stays_text(store):
    page = write_report(store.folder)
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
    row = to_latex(table, "Two\nlines").split("\n")[5]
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
    page = write_report(tmp_path)
    html = page.read_text(encoding="utf-8")
    assert "Shared settings: width=8, max_steps=10." in html
    assert set(re.findall(r'src="(.{14})', html)) == {"data:image/png"}
    linked = {page.parent / link for link in re.findall(r'href="([^#].*?)"', html)}
    assert linked == set(page.parent.glob("*/*"))
    for kind, count in (("staircase", 2), ("errors", 4), ("pairs", 4), ("run-time", 1)):
        assert len(list(page.parent.glob(f"figures/*{kind}.pdf"))) == count
    assert len(pd.read_csv(page.parent / "tables/leaders.csv")) == 4

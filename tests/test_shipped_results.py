"""A user's estimator is ranked among the results that ship with a study."""

import contextlib
import io
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import mibench
from mibench.evaluations.planning.study import load_study
from mibench.evaluations.storage.store import Store
from mibench.evaluations.studies import results as shipped
from mibench.reports.tables import leaderboard
from mibench.reports.tables.contests import contests, shipped_contests

SCRIPT = Path(__file__).parents[1] / "benchmarks/ship_results.py"
STUDY = """
estimators = ["cca", "ksg"]
seeds = 2
[[grid]]
kind = "Linear"
tasks = [{ name = "gaussian", dim = [1, 4], bits = 2 }]
samples = 300
[[grid]]
kind = "Bent"
title = "A wiggle"
tasks = "bivariate_normal:maps=wiggly"
samples = 100
[[grid]]
kind = "Labels"
tasks = "mixture:dim=1"
samples = 200
"""
MINE = "ksg:k=20"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with a study, its store and its table, in which kde has one seed."""
    folder = tmp_path_factory.mktemp("release")
    (folder / "once.toml").write_text(STUDY.replace("seeds = 2", "seeds = 1"))
    (folder / "tiny.toml").write_text(STUDY.replace('"ksg"]', '"ksg", "kde", "discrete"]'))
    mibench.sweep(folder / "tiny.toml", folder / "store", jobs=1, only=["cca", "ksg"])
    mibench.sweep(folder / "once.toml", folder / "store", jobs=1, only="kde")
    arguments = [folder / "tiny.toml", folder / "store", "--out", folder / "tiny.csv"]
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(printed):
        runpy.run_path(str(SCRIPT))["main"](list(map(str, arguments)))
    (folder / "printed.md").write_text(printed.getvalue(), encoding="utf-8")
    return folder


@pytest.fixture
def study(release, monkeypatch):
    monkeypatch.setattr(shipped, "FOLDER", release)
    return release / "tiny.toml"


def test_the_script_writes_versions_seeds_and_skips_and_prints_markdown(release):
    table = pd.read_csv(release / "tiny.csv")
    assert table.groupby("estimator")["seed"].nunique().to_dict() == {"cca": 2, "kde": 1, "ksg": 2}
    assert set(table["mibench_version"]) == {mibench.__version__}
    assert table[["task_version", "estimator_version"]].notna().all(axis=None)
    assert table.query("status == 'skipped'")["estimator"].tolist() == ["cca", "cca"]
    printed = (release / "printed.md").read_text(encoding="utf-8")
    assert "Left out, for lack of some tasks: discrete" in printed
    assert "| Estimator | Rank | Within (%) | Mean rank |" in printed
    assert "| Linear | 2 | CCA (" in printed


def test_the_rank_is_that_of_running_everything(study, release, cli, tmp_path, monkeypatch):
    printed = cli("sweep", study, "--only", MINE, "--out", tmp_path / "mine", "--jobs=1").out
    assert {record.job.estimator.label for record in Store(tmp_path / "mine").records()} == {MINE}
    everything = shutil.copytree(release / "store", tmp_path / "everything")
    cli("merge", tmp_path / "mine", "--out", everything)
    (contest,) = contests(results := mibench.load_results(everything))
    assert not list(shipped_contests(results))  # They would add nothing.
    expected = leaderboard.ranking(contest.rows)
    rank = expected.set_index("estimator")["rank"][MINE]
    assert f"the study tiny, samples of 100 to 300 pairs, {MINE} has rank {rank} of 4" in printed

    monkeypatch.setattr("mibench.reports.pages.page.MOST_PANELS", 0)
    report = mibench.report(tmp_path / "mine", names={MINE: "Ours", "kde": "Kernels"})
    page, ranked = report.path.read_text(encoding="utf-8"), report.tables["leaderboard-sample-tiny"]
    assert f"Ours has rank {rank} of 4" in page
    assert f"measured with mibench {mibench.__version__}" in page
    assert set(ranked["estimator"]) == {"Ours", "Kernels", "CCA", "KSG"}
    assert ranked["error_bits"].tolist() == pytest.approx(expected["error"].tolist(), abs=1e-5)
    assert report.tables["kinds-sample-tiny"]["kind"].tolist() == ["Linear", "Bent", "Labels"]
    assert "A wiggle" in report.latex["estimates-sample-tiny"]
    assert set(report.tables["results"]["estimator"]) == {MINE}


def test_shipped_rows_need_the_same_task_size_and_protocol(study, tmp_path):
    results = mibench.sweep(study, tmp_path, jobs=1, only=MINE)
    is_changed = results["task_name"] == "mixture"
    for column, other in (("task_key", "another version"), ("size", 201), ("protocol", "stream")):
        changed = results.assign(**{column: results[column].mask(is_changed, other)})
        (contest,) = shipped_contests(changed)
        assert contest.title.startswith("3 of the 4 tasks of the study tiny")
        assert not contest.rows["task"].str.startswith("mixture").any()
    assert not list(shipped_contests(results.assign(size=results["size"] + 1)))
    assert not list(shipped_contests(results.assign(quantity="sliced_mi")))


def test_a_rerun_replaces_shipped_rows_only_if_it_is_whole(study, tmp_path):
    results = mibench.sweep(study, tmp_path, jobs=1, only=[MINE, "ksg"])
    partial = results.query("estimator != 'ksg' or size != 100")
    for local, is_shipped in ((results, False), (partial, True)):
        (contest,) = shipped_contests(local)
        assert contest.rows.query("estimator == 'ksg'")["is_shipped"].tolist() == [is_shipped] * 8


@pytest.mark.parametrize("name", shipped.shipped_results())
def test_a_shipped_table_is_for_its_studys_current_tasks(name):
    table = shipped.shipped_results()[name]
    tasks = {(job.task.key, job.protocol, job.size) for job in load_study(name).jobs}
    for _, rows in table.groupby("estimator"):
        assert set(rows[["task_key", "protocol", "size"]].itertuples(index=False)) == tasks


def test_only_leaves_out_a_plot_of_the_replaced_estimators():
    study = {"tasks": "gaussian", "samples": 9, "estimators": [{"name": "ksg", "k": [1, 2]}]}
    study["grid"] = [{"plot": {"x": x, "title": x}} for x in ("estimator.k", "size")]
    assert [plot.title for plot in load_study(study, only=["cca"]).plots] == ["size"]

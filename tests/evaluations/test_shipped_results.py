"""A user's estimator is ranked among the results that ship with a study."""

import contextlib
import io
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mibench
from mibench.core.settings import shown_settings
from mibench.core.specs import format_spec, parse_spec
from mibench.evaluations.planning.study import load_study, read_file
from mibench.evaluations.storage.snapshots import Snapshot
from mibench.evaluations.storage.store import Store
from mibench.evaluations.studies import results as shipped
from mibench.reports.tables import leaderboard
from mibench.reports.tables.contests import contests, shipped_contests
from mibench.reports.tables.shipped_lines import with_shipped_lines

SCRIPT = Path(__file__).parents[2] / "benchmarks/ship_results.py"
STUDY = """
estimators = ["cca", "ksg"]
seeds = 2
[[grid]]
kind = "Linear"
tasks = [{ name = "gaussian", dim = [1, 4], bits = 2 }]
samples = 300
plot = { x = "task.dim", title = "Dimensions" }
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
    arguments = [folder / "tiny.toml", folder / "store", "--out", folder / "tiny.jsonl"]
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(printed):
        runpy.run_path(str(SCRIPT))["main"](list(map(str, arguments)))
    (folder / "printed.md").write_text(printed.getvalue(), encoding="utf-8")
    return folder


@pytest.fixture
def study(release, monkeypatch):
    monkeypatch.setattr(shipped, "FOLDER", release)
    return release / "tiny.toml"


def test_the_script_writes_versions_seeds_and_skips_and_prints_markdown(release, study):
    table = shipped.shipped_results()["tiny"].results
    assert table.groupby("estimator")["seed"].nunique().to_dict() == {"cca": 2, "kde": 1, "ksg": 2}
    assert set(table["mibench_version"]) == {mibench.__version__}
    assert table.query("status == 'skipped'")["estimator"].tolist() == ["cca", "cca"]
    printed = (release / "printed.md").read_text(encoding="utf-8")
    assert "Left out, for lack of some tasks: discrete" in printed
    assert "| Estimator | Rank | Score | Within (%) | Mean rank |" in printed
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
    assert f"and are from mibench {mibench.__version__}" in page
    assert set(ranked["estimator"]) == {"Ours", "Kernels", "CCA", "KSG"}
    assert ranked["error_bits"].tolist() == pytest.approx(expected["error"].tolist(), abs=1e-5)
    assert report.tables["kinds-sample-tiny"]["kind"].tolist() == ["Linear", "Bent", "Labels"]
    assert "A wiggle" in report.latex["estimates-sample-tiny"]
    assert set(report.tables["results"]["estimator"]) == {MINE}

    (points,) = (table for name, table in report.tables.items() if name.startswith("study-"))
    assert set(points["Estimator"]) == {"Ours", "Kernels", "CCA", "KSG"}
    means = results.query("task_name == 'gaussian' and estimator == 'cca'").groupby("task.dim")
    drawn = points.query("Estimator == 'CCA'")["MI (bits)"]
    assert drawn.tolist() == pytest.approx(means["estimate_bits"].mean().tolist())
    assert "drawn from the results that ship with mibench" in page


def test_a_figure_gets_shipped_lines_only_for_its_own_tasks_and_missing_estimators(study, tmp_path):
    results = mibench.sweep(study, tmp_path, jobs=1, only=[MINE, "ksg"])
    (plot,) = Store(tmp_path).plots()
    rows = with_shipped_lines(plot, results[results["task.dim"] != 4]).shipped
    assert set(zip(rows["estimator"], rows["task.dim"], strict=True)) == {("cca", 1), ("kde", 1)}
    assert with_shipped_lines(replace(plot, preset="paper"), results).shipped.empty
    assert with_shipped_lines(plot, results.assign(task_design_key="another version")).shipped.empty


def test_a_studys_name_gives_its_results_without_a_run(study, release, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mibench.reports.pages.page.MOST_PANELS", 0)
    stored = mibench.load_results(release / "store")
    assert mibench.load_results("tiny").equals(stored)
    assert not list(tmp_path.iterdir())

    assert "the results that ship with mibench" in cli("report", "tiny").err
    assert list(tmp_path.glob("tiny/report/figures/study-dimensions*.png"))
    assert mibench.load_results("tiny").equals(stored)
    resumed = cli("sweep", study, "--only=cca", "--out", "tiny", "--dry-run")
    assert "8 stored, 0 to do" in resumed.out


def test_a_store_takes_precedence_over_a_study_of_its_name(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny/records").mkdir(parents=True)
    for read in (mibench.load_results, mibench.report):
        with pytest.raises(mibench.MibenchError, match="holds no results"):
            read("tiny")


def test_another_folder_of_a_studys_name_is_left_alone(study, release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/notes.txt").touch()
    assert mibench.load_results("tiny").equals(mibench.load_results(release / "store"))
    with pytest.raises(mibench.MibenchError, match="tiny exists and is not a store"):
        mibench.report("tiny")
    assert [path.name for path in (tmp_path / "tiny").iterdir()] == ["notes.txt"]


def test_a_snapshot_of_a_stream_keeps_its_floors_and_needs_no_trace(tmp_path):
    grid = {"tasks": "digits:sources=1,bits=0.5/1", "steps": 8, "estimators": "dv:width=4"}
    results, store = mibench.sweep(grid, tmp_path / "run", jobs=1), Store(tmp_path / "run")
    content = Snapshot.of(load_study(grid), store.records(), store).to_bytes()
    Snapshot.from_bytes(content).copy_to(Store(tmp_path / "copy"))
    copied = mibench.load_results(tmp_path / "copy")
    assert copied["floor_bits"].notna().all()
    assert copied.drop(columns="steps").equals(results.drop(columns="steps"))
    assert copied["steps"].isna().all()  # So that a report draws no curve of training.


def test_shipped_rows_need_the_same_task_size_and_protocol(study, tmp_path):
    results = mibench.sweep(study, tmp_path, jobs=1, only=MINE)
    is_changed = results["task_name"] == "mixture"
    for column, other in (
        ("task_design_key", "another version"),
        ("size", 201),
        ("protocol", "stream"),
    ):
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


def test_the_shipped_results_of_hard_are_for_its_current_tasks():
    table = shipped.shipped_results()["hard"].results
    tasks = {(job.task.key, job.protocol, job.size) for job in load_study("hard").jobs}
    for _, rows in table.groupby("estimator"):
        assert set(rows[["task_key", "protocol", "size"]].itertuples(index=False)) == tasks


@pytest.mark.real_data
@pytest.mark.parametrize("name", sorted(set(shipped.shipped_results()) - {"hard", "real_v1"}))
def test_a_full_length_study_ships_all_its_jobs_floors_and_figures(name):
    def outline(job):  # Not the key, whose checksum of a network may depend on the processor.
        return job.task.label, job.estimator.label, job.protocol, job.size, job.seed

    snapshot, results = shipped.shipped_results()[name]
    study = load_study(name, snapshot.header.preset or None)
    assert {outline(each.job) for each in snapshot.records} >= set(map(outline, study.jobs))
    assert len(snapshot.header.floors) == len(study.floored)
    assert "error" not in set(results["status"])
    assert results.query("protocol == 'stream'")["size"].max() == 20_000
    drawn = [series.job_keys for plot in snapshot.header.plots for series in plot.series]
    assert set().union(*drawn) <= set(results["job_key"])
    assert len(snapshot.header.plots) == len(study.plots)


def test_another_copy_of_a_data_set_is_ranked_with_a_word_about_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    file, rows = tmp_path / "rows.npz", np.random.default_rng(0).normal(size=(400, 2))
    tasks = [{"name": "gains", "dataset": str(file), "bits": [1, 2, 3]}]
    grid = {"tasks": tasks, "samples": 100, "estimators": ["cca", "ksg"]}
    np.savez(file, features=rows)
    mibench.sweep(grid, tmp_path / "theirs", jobs=1)
    store = Store(tmp_path / "theirs")
    snapshot = Snapshot.of(load_study(grid), store.records(), store)
    (tmp_path / "copies.jsonl").write_bytes(snapshot.to_bytes())
    for name, features, is_other in (("same", rows, False), ("other", rows.round(2), True)):
        np.savez(file, features=features)
        results = mibench.sweep(grid, tmp_path / name, jobs=1, only=MINE)
        (contest,) = shipped_contests(results)
        assert set(contest.rows["estimator"]) == {"cca", "ksg", MINE}
        assert ("another copy of the data" in " ".join(leaderboard.notes(contest))) == is_other


def test_of_two_studies_with_shared_tasks_only_the_nearer_ranks(release, tmp_path, monkeypatch):
    results = mibench.sweep(release / "tiny.toml", tmp_path / "mine", jobs=1, only=MINE)
    lines = (release / "tiny.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "whole.jsonl").write_text("".join(lines))
    (tmp_path / "part.jsonl").write_text("".join(x for x in lines if '"size":200' not in x))
    monkeypatch.setattr(shipped, "FOLDER", tmp_path)
    assert [each.study for each in shipped_contests(results)] == ["whole"]
    assert [each.study for each in shipped_contests(results.query("size != 200"))] == ["part"]
    assert not list(shipped_contests(results.assign(status="skipped")))


def test_a_study_of_streams_refuses_an_estimator_for_samples_alone(cli, tmp_path):
    (file := tmp_path / "a.toml").write_text("steps=9\ntasks='gaussian'\nestimators='dv'")
    result = cli("sweep", file, "--only=ksg", "--out", tmp_path / "out")
    assert result.status == 2
    assert "ksg does not run on streams" in result.err


def test_real_v1_ships_every_job_of_its_frozen_design():
    study, table = read_file("real_v1"), shipped.shipped_results()["real_v1"].results
    assert len(study["estimators"]) >= 12
    assert {"mine", "js", "nwj", "infonce", "kde", "auto"} <= set(study["estimators"])
    specs = {(parse_spec(grid["tasks"])[0], grid["samples"]) for grid in study["grid"]}
    assert set(table["truth_kind"]) == {"exact"}
    assert "error" not in set(table["status"])
    assert set(table["estimator_name"]) == set(study["estimators"])
    for _, rows in table.groupby("estimator"):
        assert rows.groupby("task")["seed"].nunique().tolist() == [3] * 24
        assert set(zip(rows["task_name"], rows["size"], strict=True)) == specs
    for grid in study["grid"]:
        task = mibench.task(grid["tasks"])
        assert format_spec(parse_spec(grid["tasks"])[0], shown_settings(task)) in set(table["task"])


def test_only_leaves_out_a_plot_of_the_replaced_estimators():
    study = {"tasks": "gaussian", "samples": 9, "estimators": [{"name": "ksg", "k": [1, 2]}]}
    study["grid"] = [{"plot": {"x": x, "title": x}} for x in ("estimator.k", "size")]
    assert [plot.title for plot in load_study(study, only=["cca"]).plots] == ["size"]

import json
import re
import signal
import time

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.core.units import to_nats
from mibench.datasets_gen.encoders.encoded import Encoded
from mibench.estimators import shannon_estimators
from mibench.evaluations.planning import forecast
from mibench.evaluations.planning.study import load_study
from mibench.evaluations.storage.jobs import Component
from mibench.evaluations.storage.store import Store
from mibench.reports.tables.curves import curve_points

STUDY = """
samples = 50
tasks = ["gaussian:dim=1"]
[[grid]]
estimators = ["cca"]
[quick]
estimators = ["ksg"]
[[paper]]
estimators = ["kde"]
seeds = 3
[[paper]]
estimators = ["kde", "cca"]
samples = [50, 60]
"""
RUNS = {  # Jobs of the paper preset, from its grid.
    "architecture": 3 * 3 * 4 * 8,
    "capacity": 3 * 3 * 8 * (2 * 5 + 8) + 5 * 3 * (5 + 6 + 8 + 5),
    "estimators": 3 * 3 * 8 + 5 * 3 * 8,
    "sources": 3 * 8 * (30 + 29 + 9) + 5 * 15 * 4,
    "dimension": 3 * 8 * 8 + 5 * 4 * 4,
    "nuisance": 3 * 11 * 8 * 2 + 5 * 6 * 4,
    "layers": 3 * 8 * (8 + 12) + 5 * 6 * 4,
    "analytic": 10 * 40 * (len(shannon_estimators()) + 1),
    "convergence": 50 * 7 * (5 + 4),
}


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


@pytest.mark.real_data
@pytest.mark.parametrize("name", RUNS)
def test_a_shipped_study_has_both_presets_and_its_figures(name, monkeypatch):
    if name == "layers":  # Its full-size networks take a minute to build.
        monkeypatch.setattr(Encoded, "checksum", lambda self: "")
    quick, paper = (load_study(name, preset) for preset in ("quick", "paper"))
    assert quick.plots
    assert paper.plots
    assert len(quick.jobs) < len(paper.jobs)
    assert len(paper.jobs) == RUNS[name]


@pytest.mark.real_data
def test_the_study_of_auto_has_the_published_staircases():
    protocols = [job.protocol for job in load_study("auto", "paper").jobs]
    assert (protocols.count("stream"), protocols.count("sample")) == (3 * 4, 2 * 25 * 4)


def test_grids_inherit_the_files_keys_and_a_preset_chooses_among_them(study):
    def jobs(preset):
        return [(j.estimator.name, j.size, j.seed) for j in load_study(study, preset).jobs]

    assert jobs(None) == jobs("quick") == [("cca", 50, 0), ("ksg", 50, 0)]
    kde = [("kde", 50, seed) for seed in range(3)]
    assert jobs("paper") == [("cca", 50, 0), *kde, ("kde", 60, 0), ("cca", 60, 0)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"plot": {"x": "task.dims"}}, "did you mean 'task.dim'"),
        ({"plot": {"x": "size", "y": "bias"}}, "choose from estimate, error, pair_error"),
        ({"plot": "size"}, "plot is a table"),
        ({"grid": [{"seed": 1}]}, "did you mean 'seeds'"),
        ({"quick": 3}, "holds grids"),
        ({"floors": "no"}, "true or false"),
    ],
)
def test_a_bad_study_is_refused(changes, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        load_study({"samples": 9, "tasks": "gaussian", "estimators": "ksg", **changes})


def test_a_missing_preset_is_refused(cli, tmp_path):
    assert "unknown preset 'paper'" in cli("sweep", "demo", "--preset=paper", "--out", tmp_path).err


def test_a_dry_run_counts_what_is_left_and_writes_nothing(study, cli, tmp_path):
    result = cli("sweep", study, "--preset", "paper", "--dry-run", "--out", tmp_path / "out")
    assert "6 jobs: 0 stored, 6 to do in 6 runs" in result.out
    assert re.search(r"about \d+ (seconds|minutes)", result.out)
    assert not (tmp_path / "out").exists()
    mibench.sweep(study, tmp_path / "out", jobs=1)
    result = cli("sweep", study, "--preset", "paper", "--dry-run", "--out", tmp_path / "out")
    assert "1 stored, 5 to do" in result.out


@pytest.mark.parametrize(
    ("key", "cost"), [("steps", lambda n: 2 + n / 100), ("samples", lambda n: n**2 / 1e7)]
)
def test_a_forecast_extrapolates_its_trials(monkeypatch, cli, tmp_path, key, cost):
    monkeypatch.setattr(forecast, "_trial", lambda jobs, size, device: cost(size))
    (tmp_path / "a.toml").write_text(f"{key}=60000\nseeds=8\ntasks='gaussian'\nestimators='dv'")
    result = cli("sweep", tmp_path / "a.toml", "--dry-run", "--jobs", 2)
    assert f"about {8 * cost(60000) / 2 / 60:.0f} minutes" in result.out


def test_a_forecast_stops_slow_trials_and_says_what_it_rests_on(monkeypatch, cli, tmp_path):
    def trial(jobs, size, device):
        while jobs[0].estimator.name == "dv" and size > 5:  # It never ends by itself.
            time.sleep(0.01)
        return 1.0

    monkeypatch.setattr(forecast, "_trial", trial)
    monkeypatch.setattr(forecast, "LEAST_SHARE_SECONDS", 0)
    study = "samples=900\ntasks=['gaussian','student']\nestimators=['dv','ksg']"
    (tmp_path / "a.toml").write_text(study)
    monkeypatch.setattr(forecast, "TRIAL_SECONDS", 2.0)
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As in a job in the background.
    printed = cli("sweep", tmp_path / "a.toml", "--dry-run").out
    assert signal.signal(signal.SIGINT, usual) == signal.SIG_IGN
    assert "of the 4 kinds of run, with" in printed
    assert "stopped early" in printed


def test_a_figure_shows_the_means_and_keeps_quantities_apart(tmp_path, cli):
    grid = {
        "samples": 200,
        "seeds": 2,
        "tasks": [{"name": "mixture", "bits": "0.2/0.6", "dim": [1, 2, 10]}],
        "estimators": ["ksg", "psi:projections=5", "cca"],
    }
    plots = [{"x": "task.dim", "title": "<b>$\\x$"}, {"x": "task", "y": "error", "title": "Each"}]
    results = mibench.sweep({**grid, "grid": [{"plot": plot} for plot in plots]}, tmp_path, jobs=1)
    by_dim, by_task = (curve_points(results, plot.series[0]) for plot in Store(tmp_path).plots())
    ksg = results.query("estimator == 'ksg'")
    expected = ksg.query("level == 1").groupby("task.dim")["estimate_bits"].mean()
    assert by_dim.query("line == 'KSG'").set_index("x")["mean_bits"].to_dict() == expected.to_dict()
    assert set(by_dim["y_name"]) == {"MI (bits)", "Sliced MI (bits)"}
    errors = (ksg["estimate_bits"] - ksg["truth_bits"]).abs().groupby(ksg["task.dim"]).mean()
    assert by_task["mean_bits"].tolist() == pytest.approx(errors.tolist())
    assert by_task["x"].tolist() == [
        f"Gaussian mixture{dim}" for dim in (", 1 dimension", "", ", 10 dimensions")
    ]
    assert cli("report", tmp_path).status == 0
    assert "<h2>&lt;b&gt;$\\x$</h2>" in (tmp_path / "report/index.html").read_text()
    assert len(list(tmp_path.glob("report/figures/study-*.png"))) == 2
    table = pd.read_csv(next(tmp_path.glob("report/tables/study-each-*.csv")))
    shown = table.set_index("Task")["Mean |error| (bits)"]
    assert shown.to_dict() == pytest.approx(by_task.set_index("x")["mean_bits"].to_dict())


def test_runs_are_set_beside_their_published_twins(tmp_path, cli):
    estimators = [{"name": ["js", "js:offset=0", "js:batch_size=8"], "critic": "separable"}]
    tasks = [{"name": "gaussian", "bits": "2/4/6/8/10", "cubic": [False, True]}]
    mibench.sweep({"steps": 5, "tasks": tasks, "estimators": estimators}, tmp_path, jobs=1)
    table = pd.DataFrame(json.loads(cli("compare", tmp_path, "--json").out))
    ours, theirs = (own["published_bits"].to_numpy() for _, own in table.groupby("estimator"))
    assert theirs == pytest.approx([1.27, 3.12, 4.76, 5.07, -0.65], abs=0.006)
    assert np.allclose(ours - theirs, 0.531, atol=1e-3)
    assert table["agrees"].isna().all()

    for path in tmp_path.glob("records/*"):
        record = json.loads(path.read_text())
        record["job"]["size"], record["trace_steps"] = 20000, 0
        for level, bits in zip(record["levels"], theirs, strict=True):
            level["estimate"] = {"nats": to_nats(bits + 0.2)}
        path.write_text(json.dumps(record))
    assert "4 of 8 full-length levels" in cli("compare", tmp_path).out


def test_the_keys_of_stores_without_encoders_are_unchanged():
    assert Component.describe("digits", mibench.task("digits")).key == "1abd9b479633cb2ea5a11f82"


def test_a_figure_gathers_the_jobs_of_several_stores_and_names_defaults(tmp_path, cli):
    estimators = [{"name": "js:width=4", "offset": [0, 1, 2]}]
    grid = {"steps": 2, "tasks": "gaussian", "estimators": estimators}
    for seed in (0, 1):
        own = {**grid, "seeds": [seed], "plot": {"x": "estimator.offset"}}
        mibench.sweep(own, tmp_path / str(seed), jobs=1)
    cli("merge", tmp_path / "0", tmp_path / "1", "--out", tmp_path / "both")
    (plot,) = Store(tmp_path / "both").plots()
    points = curve_points(mibench.load_results(tmp_path / "both"), *plot.series)
    assert points.set_index("x")["ok"].to_dict() == {0: 2, 1: 2, 2: 2}

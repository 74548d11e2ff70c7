import json

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.neural.variants import Dv
from mibench.evaluations.execution.runner import share_trainings
from mibench.evaluations.planning.grid import expand_grid
from mibench.evaluations.planning.study import load_study, read_file

SMALL = "critic=separable,width=8,hidden_layers=1"
GRID = {
    "steps": 20,
    "samples": 100,
    "tasks": ["gaussian:dim=2,bits=1/2"],
    "estimators": [f"{name}:{SMALL},max_steps=20" for name in ("js", "smile", "dv")],
}


def sweep(folder, jobs=1, **changes):
    return mibench.sweep({**GRID, **changes}, folder, jobs=jobs, device="cpu")


@pytest.fixture
def batches(monkeypatch):
    """Every batch of X that any trainer steps on."""
    seen, step = [], CriticTrainer.step
    monkeypatch.setattr(
        CriticTrainer, "step", lambda self, x, y: seen.append(x) or step(self, x, y)
    )
    return seen


def test_lists_are_axes_and_equal_jobs_are_one():
    jobs = expand_grid(
        {
            "steps": [10, 20],
            "seeds": 3,
            "tasks": [{"name": "gaussian", "bits": ["1/2", 3], "dim": 2}],
            "estimators": [{"name": ["dv", "js"], "critic": ["joint", "inner"], "width": [8, 9]}],
        }
    )
    assert {job.task.label for job in jobs} == {"gaussian:bits=1/2,dim=2", "gaussian:bits=3,dim=2"}
    assert len(jobs) == 2 * 3 * 2 * (2 * 3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"step": 3}, "did you mean 'steps'"),
        ({"steps": 0}, "whole numbers"),
        ({"steps": True}, "whole numbers"),
        ({"steps": 1}, "fewer than the 2 levels"),
        ({"seeds": []}, "whole numbers"),
        ({"tasks": []}, "tasks is missing"),
        ({"tasks": ["gaussian", "digits:classes=0/11"]}, "unknown class '11'"),
        ({"tasks": [{"bits": 2}]}, "table with a name"),
        ({"estimators": ["dv", {"name": "js", "widht": 3}]}, "did you mean 'width'"),
        ({"estimators": [{"name": "js", "width": True}]}, "width=true"),
        ({"estimators": [{"name": "js", "width": []}]}, "leaves no estimator"),
        ({"estimators": ["js:width=2,width=3"]}, "twice"),
        ({"estimators": ["js:critic=jiont"]}, "did you mean 'joint'"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(tmp_path, changes, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        sweep(tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfsteps = 5\r\ntasks = ["gaussian"]\r\n')
    assert read_file(tmp_path / "a.toml") == {"steps": 5, "tasks": ["gaussian"]}


@pytest.mark.parametrize(
    ("study", "trainings"), [("demo", 10), pytest.param("domains", 20, marks=pytest.mark.real_data)]
)
def test_shipped_studies_are_valid(study, trainings):
    assert len(share_trainings(load_study(study).jobs)) == trainings


def test_js_and_smile_share_a_training_and_give_what_they_give_alone(tmp_path, batches):
    together = sweep(tmp_path / "together")
    assert len(batches) == 2 * (20 + 2 * 20)
    assert set(together.query("estimator_name != 'dv'")["shared_by"]) == {2}
    for name in GRID["estimators"]:
        sweep(tmp_path / "apart", estimators=[name])
    apart = mibench.load_results(tmp_path / "apart")
    assert together["estimate_bits"].tolist() == apart["estimate_bits"].tolist()
    assert together["estimate_bits"].nunique() == 12


def test_estimators_see_the_same_data_and_seeds_do_not(tmp_path, batches):
    estimators = [f"dv:{SMALL}", "nwj:width=4,standardize=true"]
    grid = {"steps": 4, "seeds": 2, "tasks": "digits", "estimators": estimators}
    mibench.sweep(grid, tmp_path, jobs=1, device="cpu")
    dv, nwj, dv_again, _ = np.array(batches).reshape(4, -1)
    assert np.array_equal(dv, nwj)
    assert not np.array_equal(dv, dv_again)


def test_workers_give_the_same_records(tmp_path):
    columns = ["job_key", "status", "estimate_bits"]
    parallel, serial = sweep(tmp_path / "a", jobs=2), sweep(tmp_path / "b")
    pd.testing.assert_frame_equal(parallel[columns], serial[columns], atol=1e-5)


def test_resuming_runs_only_what_is_missing(tmp_path, batches):
    first = sweep(tmp_path)
    batches.clear()
    pd.testing.assert_frame_equal(sweep(tmp_path), first)
    pd.testing.assert_frame_equal(mibench.load_results(tmp_path), first)
    assert not batches
    assert len(sweep(tmp_path, seeds=2)) == 24
    assert len(batches) == 120


@pytest.mark.parametrize("pattern", ["records/{}.json", "traces/{}.npy"])
def test_a_damaged_job_is_named_and_redone(tmp_path, pattern, caplog, batches):
    first = sweep(tmp_path)
    key = first["job_key"].iloc[-1]
    path = tmp_path / pattern.format(key)
    path.write_bytes(path.read_bytes()[:-9])
    batches.clear()
    assert sweep(tmp_path)["estimate_bits"].tolist() == first["estimate_bits"].tolist()
    assert key in caplog.text
    assert len(batches) == 20


def test_an_error_stops_no_other_job_and_is_retried(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Dv, "value", lambda self, scores: 1 / 0)
        results = sweep(tmp_path)
    failed = results[results["status"] != "ok"]
    assert set(failed["estimator_name"]) == {"dv"}
    assert set(failed["reason"]) == {"ZeroDivisionError: division by zero"}
    assert set(sweep(tmp_path)["status"]) == {"ok"}


def test_a_combination_that_makes_no_sense_is_skipped(tmp_path):
    np.savez(tmp_path / "text.npz", features=np.eye(2), labels=[0, 1])
    task = {"name": "mixed", "dataset": "digits", "text": str(tmp_path / "text.npz")}
    results = sweep(tmp_path, tasks=[task], estimators=["dv:critic=inner"])
    assert set(results["status"]) == {"skipped"}
    assert results["reason"].str.contains("4096 and 20").all()


def test_a_new_version_is_rerun_and_never_pooled_with_the_old(tmp_path, monkeypatch):
    sweep(tmp_path)
    monkeypatch.setattr(Dv, "version", Dv.version + 1)
    monkeypatch.setattr(Dv, "stream_version", None)
    sweep(tmp_path)
    estimators = mibench.load_results(tmp_path).groupby("protocol")["estimator"]
    assert list(estimators.nunique()) == [4, 4]


def test_a_newer_format_is_refused(tmp_path):
    sweep(tmp_path)
    path = next(tmp_path.glob("records/*"))
    path.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(mibench.MibenchError, match="upgrade mibench"):
        mibench.load_results(tmp_path)


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    first = sweep(tmp_path)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(mibench.MibenchError, match="No space left"):
        sweep(tmp_path, seeds=2)
    pd.testing.assert_frame_equal(mibench.load_results(tmp_path), first)
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.real_data
def test_a_sweep_on_real_data_finds_the_truth(tmp_path):
    tasks = [
        "mnist:sources=1,size=16",
        "mnist:sources=1,size=16,nuisance=0.4",
        "imdb_bert:sources=1",
    ]
    grid = {"steps": 400, "tasks": tasks, "estimators": "infonce:width=32"}
    assert mibench.sweep(grid, tmp_path, jobs=1)["estimate_bits"].between(0.82, 1).all()

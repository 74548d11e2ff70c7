"""Stores and reports hold a user's own rows only if asked, and only the user can read the cache."""

import os
import stat

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.sources.locations import Source
from mibench.estimators import ESTIMATORS
from mibench.evaluations.planning.grid import expand_grid
from mibench.evaluations.storage.own_rows import is_public

SECRET = "4711"
DATA = {"features": 4711 + np.random.default_rng(0).random((40, 2)), "labels": np.arange(40) % 2}
GRID = {
    "tasks": {"name": "pairing:sources=1", "dataset": DATA},
    "estimators": ["quotes", "returns_rows"],
    "samples": 20,
    "floors": False,
}


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    monkeypatch.setattr(TASKS, "registered", {})
    monkeypatch.setattr(ESTIMATORS, "registered", {})

    @mibench.register_task(truth_nats=0)
    def resampled(n, rng):
        return rng.choice(DATA["features"], n), rng.random(n)

    @mibench.register_estimator
    def quotes(x, y):
        raise KeyError(f"cannot use {x[0, 0]}")

    @mibench.register_estimator
    def returns_rows(x, y):
        return {"first": x[0, 0].item()}


def leaks(folder):
    """The kinds of file that hold a row."""
    texts = (path for path in folder.rglob("*") if path.suffix in (".json", ".csv", ".html"))
    found = {path.suffix for path in texts if f" {SECRET}." in path.read_text()}
    pictures = [*folder.glob("previews/*"), *folder.glob("report/figures/*-pairs.png")]
    return found | {path.suffix for path in pictures}


def test_a_store_and_its_report_hold_no_own_rows(tmp_path):
    results = mibench.sweep(GRID | {"tasks": [GRID["tasks"], "resampled"]}, tmp_path, jobs=1)
    assert all(SECRET in reason for reason in results["reason"])  # The caller sees all.
    assert set(mibench.load_results(tmp_path)["reason"]) == {
        "KeyError …",
        "an estimator returns nats, as one number or one for each row, not …",
    }
    mibench.report(tmp_path)
    assert leaks(tmp_path) == set()


def test_own_rows_in_a_store_are_merged_and_shown_only_if_asked(tmp_path, cli):
    """Earlier releases wrote such a store without being asked."""
    mibench.sweep(GRID, store := tmp_path / "store", jobs=1, own_rows=True)
    cli("merge", store, "--out", tmp_path / "plain")
    cli("merge", store, "--out", tmp_path / "whole", "--own-rows")
    assert leaks(tmp_path / "plain") == set()
    assert leaks(tmp_path / "whole") == leaks(store) == {".json", ".npz"}
    cli("report", store, "--own-rows")
    assert leaks(store) == {".json", ".npz", ".png", ".csv", ".html"}
    cli("report", store)
    assert leaks(store) == {".json", ".npz"}
    assert "Sample pairs" not in (store / "report/index.html").read_text()


def test_an_empty_shard_on_own_data_can_be_merged(tmp_path, cli):
    assert mibench.sweep(GRID, tmp_path / "empty", jobs=1, shard="7/8").empty
    assert cli("merge", tmp_path / "empty", "--out", tmp_path / "all").status == 0


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("gaussian", True),
        ("digits", True),
        ("pairing:dataset=digits", True),
        ("digits:dataset=own.npz", False),
        ("mixed:dataset=digits,text=own.npz", False),
        ("resampled", False),
    ],
)
def test_a_task_is_public_if_all_its_data_is_built_in(task, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("own.npz", **DATA)
    (job,) = expand_grid({"tasks": task, "estimators": "cca", "samples": 9})
    assert is_public(job.task) is expected


def test_only_the_owner_can_read_the_cache(tmp_path, monkeypatch):
    def modes():
        return {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in [cache, *cache.rglob("*")]}

    monkeypatch.setenv("MIBENCH_CACHE", str(cache := tmp_path / "cache"))
    (tmp_path / "own").mkdir()
    rows = pd.DataFrame({"features": list(DATA["features"]), "label": DATA["labels"]})
    rows.to_parquet(tmp_path / "own/train.parquet")
    before = os.umask(0o022)
    try:
        Source(str(tmp_path / "own")).load()
        mibench.task("pairing:sources=1,encoder=realnvp", dataset=DATA).sample(99)
    finally:
        os.umask(before)
    assert {".arrow", ".npz", ".pool"} <= {path.suffix for path in cache.rglob("*")}
    assert len(list(cache.glob("features/*.npz"))) == 1
    assert modes() == {(True, 0o700), (False, 0o600)}

    next(cache.glob("own/*.pool")).chmod(0o644)  # As an earlier release left them.
    (cache / "own").chmod(0o755)
    mibench.task("pairing", dataset=DATA)
    assert modes() == {(True, 0o700), (False, 0o600)}

import math
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import mibench
from mibench.datasets_gen import TASKS

EXAMPLE = Path(__file__).parents[2] / "examples/my_task.py"
SMALL = "infonce:critic=separable,width=16,learning_rate=0.01,max_steps=150"


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    monkeypatch.setattr(TASKS, "registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_task", raising=False)


def signs(n, rng, gap: float = 10.0, unused=0):
    y = rng.choice([-1, 1], n)
    return gap * y + rng.normal(size=n), y


def test_a_function_becomes_a_seeded_task_with_settings_and_transforms():
    assert mibench.register_task("own", truth_nats=lambda gap: gap / 100)(signs) is signs
    task = mibench.task("own:gap=20,pad=2")
    x, y, pointwise = task.sample(50, rng=1)
    assert (x.shape, y.shape, y.dtype, pointwise) == ((50, 3), (50, 1), np.int64, None)
    assert (task.truth.nats, task.truth.kind) == (0.2, "exact")
    assert np.abs(x).min() > 15
    assert np.array_equal(x, task.sample(50, rng=1).x)
    assert not np.array_equal(x, task.sample(50, rng=2).x)
    with pytest.raises(mibench.MibenchError, match="gap=wide"):
        mibench.task("own:gap=wide")


def test_it_runs_under_both_protocols(tmp_path):
    mibench.register_task(truth_nats=math.log(2))(signs)
    estimators = [SMALL, "nwj:critic=oracle"]
    grid = {"tasks": "signs", "estimators": estimators, "samples": 1000, "steps": 150}
    results = mibench.sweep(grid, tmp_path, jobs=1).set_index("estimator_name")
    assert results.loc["infonce", "estimate_bits"].tolist() == pytest.approx([1, 1], abs=0.15)
    assert set(results.loc["nwj", "status"]) == {"skipped"}


def test_the_example_runs_in_workers_and_an_edit_makes_new_jobs(python, tmp_path):
    text = EXAMPLE.read_text()
    assert len(text.splitlines()) < 20
    (tmp_path / "script.py").write_text(text.replace('"results/channel"', '"out", jobs=2'))
    assert (result := python("script.py")).status == 0, result.err
    results = mibench.load_results(tmp_path / "out")
    assert sorted(results["estimate_bits"]) == pytest.approx([0.5, 3.33], abs=0.1)

    edited = text.replace("results/channel", "out").replace("x +", "x -")
    (tmp_path / "script.py").write_text(edited)
    assert python("script.py").status == 0
    assert mibench.load_results(tmp_path / "out")["job_key"].nunique() == 4


def test_a_corrected_truth_makes_new_jobs(tmp_path):
    for bits in (2, 1):
        mibench.register_task(truth_nats=bits * math.log(2))(signs)
        results = mibench.sweep({"tasks": "signs", "estimators": "ksg", "samples": 50}, tmp_path)
        assert results["truth_bits"].item() == bits


def test_it_is_found_by_import_path_and_by_entry_point(cli, tmp_path, monkeypatch):
    (tmp_path / "my_task.py").write_text(EXAMPLE.read_text())
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text(
        "[mibench.tasks]\nawgn = my_task:channel\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "my_task:channel" in cli("list").out
    assert "my_task" not in sys.modules
    assert "noise=1" in cli("list", "my_task:channel").out
    assert mibench.task("awgn").truth.bits == pytest.approx(0.5)
    grid = {"tasks": ["awgn", "my_task:channel:noise=0.1"], "estimators": "cca", "samples": 2000}
    results = mibench.sweep(grid, tmp_path / "out", jobs=2)
    assert sorted(results["estimate_bits"]) == pytest.approx([0.5, 3.33], abs=0.1)
    with pytest.raises(mibench.MibenchError, match="decorate it with"):
        mibench.task("math:sqrt")


def test_tensors_lists_and_booleans_are_accepted():
    mibench.register_task("own", truth_nats=0)(lambda n, rng: (torch.ones(n, 2), [True] * n))
    x, y, _ = mibench.task("own").sample(3)
    assert (x.dtype, y.dtype, y.tolist()) == (np.float32, np.int64, [[1]] * 3)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda n, rng: None, r"the pair \(x, y\), not None"),
        (lambda n, rng: np.zeros((2, n)), "not one ndarray"),
        (lambda n, rng: (np.zeros(n),) * 3, "not 3 values"),
        (lambda n, rng: (np.zeros(n), np.zeros(7)), r"y of .* shape \(7,\), but 5 rows"),
        (lambda n, rng: (1.0, np.zeros(n)), r"x of .* shape \(\)"),
        (lambda n, rng: (np.zeros(n), ["a"] * n), "integers for labels"),
        (lambda n, rng: ([[1], [1, 2]], np.zeros(n)), "rows of one length"),
        (lambda n, rng: (np.full(n, np.nan), np.zeros(n)), "NaN"),
        (lambda n, rng: 1 / 0, "failed: ZeroDivisionError"),
        (lambda n: None, "2 positional arguments"),
        (lambda n, rng, pad=1: None, "cannot call a setting 'pad'"),
    ],
)
def test_a_bad_function_is_explained(function, cause):
    def register_and_draw():
        mibench.register_task("own", truth_nats=1)(function)
        mibench.task("own").sample(5)

    with pytest.raises(mibench.MibenchError, match=cause):
        register_and_draw()


@pytest.mark.parametrize("truth", [-1, np.nan, np.inf, "1", lambda gap: None, lambda typo: 1])
def test_a_bad_truth_is_refused(truth):
    mibench.register_task(truth_nats=truth)(signs)
    with pytest.raises(mibench.MibenchError, match="truth_nats"):
        mibench.task("signs")

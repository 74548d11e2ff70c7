"""A user's bound that trains on one loss and reports another value."""

import shutil
from pathlib import Path

import pytest
import torch

import mibench
from mibench.estimators import ESTIMATORS
from mibench.estimators.neural.scores import PairScores

EXAMPLE = Path(__file__).parents[2] / "examples/my_loss.py"


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    monkeypatch.setattr(ESTIMATORS, "registered", {})


def registered(loss):
    @mibench.register_bound("own", loss=loss)
    def own(scores, times: float = 1.0):
        return times * scores.diagonal().mean()

    return ESTIMATORS.get("own")


def test_each_function_gets_the_settings_that_it_names():
    kind = registered(lambda scores, times=1.0, shift=0: times * scores.sum() + shift)
    estimator, scores = kind(times=2, shift=5), PairScores(torch.ones(3, 3))
    assert estimator.value(scores) == 2
    assert estimator.objective().loss(scores, torch.tensor(torch.nan)) == 2 * 9 + 5


def test_the_version_follows_the_code_of_the_loss():
    def total(scores):
        return scores.sum()

    def mean(scores):
        return scores.mean()

    versions = [registered(loss).version for loss in (None, total, mean, total)]
    assert len(set(versions)) == 3
    assert versions[1] == versions[3]


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("js", "loss must be a function"),
        (lambda scores, times=2.0: scores.sum(), "'times' different defaults"),
        (lambda scores: scores, "a loss returns a tensor that holds one number"),
    ],
)
def test_a_bad_loss_is_explained(loss, cause):
    x, y, _ = mibench.task("gaussian").sample(50)
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.estimate(x, y, registered(loss))


def test_the_example_runs_in_workers_by_name_and_by_import_path(python, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    script = """
import mibench, my_loss
names = ["log_ratio", "my_loss:log_ratio"]
small = {"name": names, "width": 16, "hidden_layers": 1, "learning_rate": 0.02, "max_steps": 200}
protocols = [{"steps": 300}, {"samples": 3000}]
study = {"tasks": "gaussian:dim=1,bits=1", "estimators": [small], "grid": protocols}
mibench.sweep(study, "out", jobs=2)
"""
    result = python("-c", script)
    assert result.status == 0, result.err
    bits = mibench.load_results(tmp_path / "out")["estimate_bits"]
    assert bits.tolist() == pytest.approx([1] * 4, abs=0.2)

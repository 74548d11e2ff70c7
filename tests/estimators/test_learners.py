"""Users' learners, under both protocols."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import mibench
from mibench.estimators import ESTIMATORS

TASK = mibench.task("gaussian:dim=1,bits=1")
X, Y, _ = TASK.sample(2000)


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    monkeypatch.setattr(ESTIMATORS, "registered", {})


class Correlation:
    """No torch module and no loss: a running correlation, read out for each row."""

    def __init__(self, x_dim, y_dim, rate: float = 0.05):
        self.rho, self.rate = 0.0, rate

    def update(self, x, y):
        self.rho += self.rate * (torch.corrcoef(torch.cat([x, y], dim=1).T)[0, 1].item() - self.rho)

    def nats(self, x, y):
        variance = 1 - self.rho**2
        return (y**2 - (y - self.rho * x) ** 2 / variance - np.log(variance)) / 2


class Dropping(torch.nn.Module):
    def __init__(self, x_dim, y_dim, max_steps=40):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(x_dim, y_dim))

    def loss(self, x, y):
        assert self.training == torch.is_grad_enabled()
        return (y - self.net(x)).square().mean()

    def nats(self, x, y):
        assert not self.training
        return -self.loss(x, y).log() / 2


def on_stream(estimator, folder, task="gaussian:dim=1,bits=1/2", steps=300):
    return mibench.sweep({"tasks": task, "estimators": estimator, "steps": steps}, folder, jobs=1)


def test_a_plain_class_follows_a_staircase_by_import_path(tmp_path):
    results = on_stream(f"{__name__}:Correlation:rate=0.1", tmp_path)
    assert list(results["estimate_bits"]) == pytest.approx([1, 2], abs=0.1)


def test_the_same_class_runs_on_a_sample():
    mibench.register_learner("running", lower_bound=True)(Correlation)
    result = mibench.estimate(1000 * X, Y, "running:max_steps=150")
    assert result.interval_bits[0] < 1 < result.interval_bits[1] < 1.3
    assert (result.interval_covers, result.warnings) == ("lower_bound", ())


def test_no_row_is_read_out_after_it_was_learnt(tmp_path):
    @mibench.register_learner
    class Memory:
        def __init__(self, x_dim, y_dim):
            self.seen = set()

        def update(self, x, y):
            self.seen.update(map(tuple, x.tolist()))

        def nats(self, x, y):
            return 1 + len(self.seen & set(map(tuple, x.tolist())))

    results = on_stream("memory", tmp_path, "gaussian:dim=3", steps=20)
    assert results["estimate_bits"].item() == pytest.approx(1 / np.log(2))
    subjects = np.arange(200) // 5
    x, y = np.repeat(X[:40], 5, axis=0), Y[:200]
    assert mibench.estimate(x, y, "memory:max_steps=9").nats > 1
    assert mibench.estimate(x, y, "memory:max_steps=9", groups=subjects).nats == 1


def test_a_module_is_seeded_and_gets_the_shared_settings_that_it_names():
    before = torch.get_rng_state()
    first, again, other = (mibench.estimate(X, Y, Dropping, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    assert "raise max_steps" in first.warnings[-1]
    assert first.interval_nats[0] < first.nats < first.interval_nats[1]
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(mibench.MibenchError, match="max_steps=0"):
        mibench.estimate(X, Y, f"{__name__}:Dropping:max_steps=0")


def test_a_loss_that_is_not_finite_is_a_divergence(tmp_path):
    @mibench.register_learner
    class Broken(Correlation):
        def update(self, x, y):
            return np.nan

    assert "finite at step 1" in mibench.estimate(X, Y, "broken").reason
    assert set(on_stream("broken", tmp_path, steps=4)["status"]) == {"diverged"}


@pytest.mark.parametrize(
    ("base", "members", "cause"),
    [
        (object, {}, "must be a class with nats"),
        (object, {"nats": min, "loss": min}, "needs update"),
        (Correlation, {"__init__": lambda self: None}, "built from (x_dim, y_dim)"),
        (Correlation, {"nats": lambda self, x, y: None}, "one for each row, not None"),
        (Correlation, {"nats": lambda self, x, y: x[:3]}, "not shape (3, 1)"),
        (Dropping, {"loss": lambda self, x, y: 1.0}, "with its gradient"),
    ],
)
def test_a_faulty_learner_is_told_why(base, members, cause):
    def run():
        mibench.register_learner(type("Faulty", (base,), members))
        mibench.estimate(X, Y, "faulty:max_steps=1")

    with pytest.raises(mibench.MibenchError, match=re.escape(cause)):
        run()


def test_the_example_runs_in_parallel_workers(python):
    result = python(Path(__file__).parents[2] / "examples/my_learner.py")
    assert result.status == 0, result.err
    rows = [line.split(",") for line in result.out.splitlines() if line.startswith("s")]
    assert sorted(row[0] for row in rows) == ["sample"] * 4 + ["stream"] * 4
    assert all(float(row[2]) == pytest.approx(float(row[1]), abs=0.2) for row in rows)

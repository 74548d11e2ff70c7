"""Fewer negatives, shorter number formats, and the flushing of Adam's moments."""

import math

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import mibench
from mibench.core.networks import adam
from mibench.estimators.building import build_estimator
from mibench.estimators.neural import trainer as trainers
from mibench.estimators.neural.fast import probe
from mibench.estimators.neural.fast.tensor_cores import as_tf32
from mibench.estimators.neural.precision import products_in
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.neural.variants import Club, Dv, InfoNce, Js, Nwj, Smile

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
SMALL = "width=32,hidden_layers=2,learning_rate=0.003"


def new_trainer(estimator, x):
    return trainers.CriticTrainer(estimator.critic_config(), x, x, False, np.random.default_rng(0))


def test_bounds_on_few_negatives_equal_their_formulas():
    f = np.random.default_rng(0).normal(size=(6, 6))
    own, others = f.diagonal(), np.array([[f[i, (i + k) % 6] for k in (1, 2)] for i in range(6)])
    expected = {
        InfoNce(): np.mean(own - logsumexp(np.c_[own, others], axis=1)) + math.log(3),
        Dv(): own.mean() - np.log(np.exp(others).mean()),
        Nwj(): own.mean() - np.exp(others - 1).mean(),
        Js(): 1 + own.mean() - np.exp(others).mean(),
        Smile(clip=0.5): own.mean() - np.log(np.exp(others.clip(-0.5, 0.5)).mean()),
        Club(): own.mean() - others.mean(),
    }
    for estimator, nats in expected.items():
        assert estimator.value(
            PairScores.with_negatives(torch.tensor(f), 2)
        ).item() == pytest.approx(nats)


@pytest.mark.parametrize("size", [{"steps": 500}, {"samples": 2000}])
def test_few_negatives_find_a_small_truth_and_cap_infonce(size, tmp_path):
    def run(task, estimator):
        grid = {"tasks": task, "estimators": f"{estimator},negatives=3,max_steps=500", **size}
        return mibench.sweep(grid, tmp_path, jobs=1).iloc[0]

    assert run("digits:sources=1", f"dv:{SMALL}")["estimate_bits"] == pytest.approx(1, abs=0.15)
    for critic in ("joint", "separable", "oracle"):
        capped = run("gaussian:dim=2,bits=12", f"infonce:critic={critic},{SMALL}")
        assert 1.8 < capped["estimate_bits"] <= 2 + 1e-6
        assert "ceiling of 2.00 bits" in str(capped["warnings"])


def test_a_joint_critic_trains_on_half_of_the_negatives_and_is_tested_on_all(monkeypatch):
    seen, scores = {True: set(), False: set()}, CriticTrainer.score_prepared

    def recorded(self, x, y, weights=None):
        found = scores(self, x, y, weights)
        seen[torch.is_grad_enabled()].add(found.values.shape[1])
        return found

    monkeypatch.setattr(CriticTrainer, "score_prepared", recorded)
    x, y, _ = mibench.task("gaussian:dim=1,bits=8").sample(2000)
    spec = "infonce:width=32,hidden_layers=2,batch_size=8,learning_rate=0.01,max_steps=400"
    assert np.log2(4) < mibench.estimate(x, y, spec).bits <= np.log2(8)
    assert seen[True] == {4}
    mibench.estimate(x, y, f"{spec},training_negatives=7")
    assert seen[True] == {4, 8}


def test_all_negatives_are_the_default_and_more_are_refused():
    assert build_estimator("nwj:negatives=63") == build_estimator("nwj")
    with pytest.raises(mibench.MibenchError, match="negatives=64 needs a batch_size above it"):
        build_estimator("nwj:negatives=64")


def test_a_users_bound_keeps_those_names_for_itself():
    from mibench.estimators.neural.plugins import adapt_bound

    def bound(scores, negatives=2, precision="high"):
        return scores.trace()

    training = adapt_bound(bound, lower_bound=False)().critic_config()
    assert (training.negatives, training.precision) == (None, "float32")


def test_tf32_has_the_digits_of_float16():
    values = torch.rand(1000, generator=torch.Generator().manual_seed(0)) * 2 - 3
    assert (as_tf32(values) != values.half().float()).sum() <= 1  # A tie may go either way.


@pytest.mark.parametrize("device", DEVICES)
def test_tf32_products_lose_digits_only_while_asked_for(device):
    left, right = torch.randn(2, 256, 256, generator=torch.Generator().manual_seed(0)).to(device)
    with products_in("tf32", left.device):
        short = left @ right
    exact = left.double() @ right.double()
    assert 1e-3 < (short - exact).std() < 2e-2
    assert (left @ right - exact).std() < 1e-4


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("critic", ["joint", "separable"])
def test_shorter_formats_stay_within_their_rounding_error(critic, device):
    x, y = torch.randn(2, 64, 32, generator=torch.Generator().manual_seed(0)).to(device)
    exact, tf32, bf16 = (
        new_trainer(Dv(critic=critic, width=64, precision=each), x).step(x, y)[0].values
        for each in ("float32", "tf32", "bf16")
    )
    assert bf16.dtype == torch.float32
    assert 0 < (tf32 - exact).norm() < (bf16 - exact).norm() < 0.03 * exact.norm()


def test_flushing_clears_denormal_moments_and_moves_no_weight(monkeypatch):
    x = torch.randn(8, 3, generator=torch.Generator().manual_seed(0))
    blank = x * torch.tensor([1, 1, 0])

    def trained():
        trainer = new_trainer(Js(width=8), x)
        for batch in [x] + [blank] * 899:
            trainer.step(batch, batch)
        moments = trainer.optimizer.means[0][:, 2]
        return trainer.critic.state_dict(), moments.abs().max()

    weights, moment = trained()
    monkeypatch.setattr(adam, "STEPS_PER_FLUSH", math.inf)
    plain_weights, plain_moment = trained()
    assert moment == 0 < plain_moment < torch.finfo().tiny
    torch.testing.assert_close(weights, plain_weights, rtol=0, atol=0)


@pytest.mark.parametrize("critic", ["joint", "separable"])
def test_bf16_by_torch_and_its_imitation_agree(critic, monkeypatch):
    x, y = torch.randn(2, 64, 32, generator=torch.Generator().manual_seed(0))
    scores = []
    for is_native in (True, False):
        monkeypatch.setattr(probe, "has_native_bf16", lambda answer=is_native: answer)
        trainer = new_trainer(Dv(critic=critic, width=64, precision="bf16"), x)
        trainer.step(x, y)
        scores.append(trainer.step(x, y)[0].values)
    assert (scores[0] - scores[1]).norm() < 0.01 * scores[0].norm()

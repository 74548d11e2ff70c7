import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mibench
from mibench.estimators.neural import bounds
from mibench.estimators.neural.objectives import jensen_shannon
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.variants import Dv, InfoNce, Js, Mine, Nwj, Smile

matrices = st.integers(2, 7).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(-8, 8)))


@given(matrices)
def test_each_bound_equals_its_textbook_formula(f):
    paired, others = np.diag(f), f[~np.eye(len(f), dtype=bool)]
    expected = {
        InfoNce(): np.log(np.exp(paired) / np.exp(f).mean(axis=1)).mean(),
        Dv(): paired.mean() - np.log(np.exp(others).mean()),
        Mine(): paired.mean() - np.log(np.exp(others).mean()),
        Nwj(): paired.mean() - np.exp(others - 1).mean(),
        Js(): 1 + paired.mean() - np.exp(others).mean(),
        Smile(clip=1): paired.mean() - np.log(np.exp(others).clip(1 / math.e, math.e).mean()),
        Smile(clip=math.inf): paired.mean() - np.log(np.exp(others).mean()),
    }
    for estimator, value in expected.items():
        assert estimator.value(PairScores(torch.tensor(f))).item() == pytest.approx(value, abs=1e-9)
    gan = -np.log1p(np.exp(-paired)).mean() - np.log1p(np.exp(others)).mean()
    assert jensen_shannon(PairScores(torch.tensor(f))).item() == pytest.approx(gan)
    assert expected[InfoNce()] <= math.log(len(f)) + 1e-12


def test_the_true_density_ratio_gives_the_truth():
    task = mibench.task("gaussian:dim=2,bits=1")
    batch = task.sampler(torch.device("cpu"))(2000, torch.Generator().manual_seed(0))
    log_ratio = task.pointwise_nats(batch.x_latent[:, None], batch.y_latent[None])
    values = [
        bounds.nwj(PairScores(log_ratio + 1)),
        *(f(PairScores(log_ratio)) for f in (bounds.js, bounds.dv, bounds.infonce)),
    ]
    assert [value.item() for value in values] == pytest.approx([task.truth.nats] * 4, abs=0.05)


@pytest.mark.parametrize("estimator", [InfoNce(), Dv(), Mine(), Nwj(), Js(), Smile()])
def test_scores_near_100_stay_finite_in_float32(estimator):
    scores = PairScores(100 + torch.randn(8, 8, generator=torch.Generator().manual_seed(0)))
    assert estimator.value(scores).isfinite()
    assert estimator.objective().loss(scores, torch.tensor(np.nan)).isfinite()


def test_mine_reports_zero_for_a_constant_critic_whatever_its_loss():
    scores = PairScores(torch.full((8, 8), 7.0))
    assert Mine().value(scores).item() == pytest.approx(0, abs=1e-6)
    assert Mine().objective().loss(scores, torch.tensor(np.nan)).item() == pytest.approx(-6)


def test_mines_gradient_divides_by_a_moving_average_of_all_batches():
    objective, memory = Mine(decay=0.75).objective(), torch.tensor(np.nan, dtype=torch.float64)
    others = ~np.eye(4, dtype=bool)
    average = None
    for f in np.random.default_rng(0).normal(size=(5, 4, 4)) * 2:
        partition = np.exp(f[others]).mean()
        average = partition if average is None else 0.75 * average + 0.25 * partition
        scores = torch.tensor(f, requires_grad=True)
        objective.loss(PairScores(scores), memory).backward()
        np.testing.assert_allclose(scores.grad, np.where(others, np.exp(f) / 12 / average, -1 / 4))


def test_the_layout_and_not_the_shape_says_where_the_positives_are():
    values = torch.arange(9.0).view(3, 3)
    assert bounds.club(PairScores(values, "all_pairs")) == 0
    assert bounds.club(PairScores(values, "positive_first")) == -1.5

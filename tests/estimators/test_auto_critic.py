"""The contrastive critic of `auto`: its parts, and how it learns on streams."""

import json
import math

import numpy as np
import pytest
import threadpoolctl
import torch
from hypothesis import given
from hypothesis import strategies as st

import mibench
from mibench.estimators.auto.critic import sample
from mibench.estimators.auto.critic.blocks import Blocks
from mibench.estimators.auto.critic.bound import Bound, Embedded, RowScores
from mibench.estimators.auto.critic.linear import Variates
from mibench.estimators.auto.critic.network import infonce_slopes
from mibench.estimators.auto.critic.patches import Patches
from mibench.estimators.neural.bounds import infonce
from mibench.estimators.neural.scores import PairScores

QUICK = "auto:max_steps=5"


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def best_critic(task, rows, seed):
    """A Gaussian task's true log ratio, on a sample, and its value for each pair."""
    x, y, pointwise = task.sample(rows, seed)
    rho = math.sqrt(1 - math.exp(-2 * task.truth.nats / x.shape[1]))
    variates = Variates(torch.tensor(x), torch.tensor(y), torch.full((x.shape[1],), rho).double())
    return RowScores.of(variates.embedded(torch.arange(rows))), pointwise


@given(st.integers(2, 40), st.floats(0.1, 10))
def test_the_chunked_reading_and_the_gradient_are_infonces(rows, scale):
    g, h = torch.tensor(scale * normals(2, rows, 3))
    scores = (g @ h.T).requires_grad_()
    assert Bound().values(RowScores.of(Embedded(g, h))).mean() == pytest.approx(
        infonce(PairScores(scores)).item()
    )
    (-(infonce(PairScores(scores)) + infonce(PairScores(scores.T))) / 2).backward()
    torch.testing.assert_close(infonce_slopes(scores.detach()), scores.grad)


def test_the_interpolated_bound_passes_log_k_and_stays_below_the_truth():
    task = mibench.task("gaussian:dim=10,bits=9")
    bound = Bound.best_for(best_critic(task, 256, 0)[0])
    samples = [best_critic(task, 256, seed) for seed in range(1, 61)]
    assert samples[0][0].paired == pytest.approx(samples[0][1], abs=1e-3)
    mean = np.mean([bound.values(terms) for terms, _ in samples])
    assert math.log(256) < mean < task.truth.nats


def test_patches_are_two_convolutions():
    torch.manual_seed(0)
    layer, images = Patches((3, 60, 64), 3 * 60 * 64, 5), torch.randn(2, 3, 60, 64)
    convolve, padded = (
        torch.nn.functional.conv2d,
        torch.nn.functional.pad(images, (0, 0, 0, 4), "replicate"),
    )
    first = convolve(padded, layer.patch.weight.view(16, 3, 4, 4), layer.patch.bias, 4).relu()
    kernel = layer.block.weight.view(32, 2, 2, 16).permute(0, 3, 1, 2)
    second = convolve(first, kernel, layer.block.bias, 2).relu()
    expected = layer.whole(second.permute(0, 2, 3, 1).flatten(1))
    torch.testing.assert_close(layer(images.flatten(1)), expected, atol=1e-4, rtol=1e-4)


def test_blocks_bring_weak_directions_within_reach():
    turn = np.linalg.qr(normals(128, 128))[0]
    rows = torch.tensor(normals(2000, 128) * np.logspace(0, -2.5, 128) @ turn).float()
    before, after = (torch.linalg.svdvals(each) for each in (rows, Blocks(rows)(rows)))
    assert before[0] / before[-1] > 300 > 5 > after[0] / after[-1]


def test_a_stream_keeps_to_its_budget_and_counts_the_rest(cli, tmp_path):
    task = "gaussian:dim=3,bits=1/9"
    result = cli("run", "--task", task, "--estimator", "auto", "--steps", 1001, "--json")
    low, high = json.loads(result.out)
    assert (low["training_pairs"], high["training_pairs"]) == (500 * 64, 501 * 64)
    assert low["evaluation_pairs"] == 7936
    assert low["estimate_bits"] == pytest.approx(1, abs=0.08)
    assert 8 < high["estimate_bits"] < 9.05  # Above the ceiling of its batches.


@pytest.mark.parametrize(
    ("task", "bits"), [("digits:sources=1,size=32", 1), ("digits:sources=5,layout=vector", 5)]
)
def test_images_and_long_vectors_learn_on_a_stream(task, bits, tmp_path):
    study = {"tasks": task, "estimators": "auto", "steps": 400 if bits > 1 else 150}
    found = mibench.sweep(study | {"floors": False}, tmp_path, jobs=1)["estimate_bits"].item()
    assert 0.8 * bits < found < bits + 0.02


def test_a_stream_without_a_trace_is_reported(tmp_path, cli):
    mibench.sweep({"tasks": "gaussian", "estimators": "auto", "steps": 8}, tmp_path, jobs=1)
    assert cli("report", tmp_path).status == 0
    assert list(tmp_path.glob("report/figures/*staircase.png"))


def test_few_columns_take_one_thread_and_give_what_several_would(monkeypatch):
    x, y, _ = mibench.task("student:dim=3,dof=2").sample(200)
    threads, fit_fold = [], sample.fit_fold

    def watched(*arguments):
        threads.append(torch.get_num_threads())
        return fit_fold(*arguments)

    monkeypatch.setattr(sample, "fit_fold", watched)
    torch.get_num_threads()  # Torch sets its number at the first use.
    with threadpoolctl.threadpool_limits(2):
        single = mibench.estimate(x, y, QUICK)
        assert (set(threads), torch.get_num_threads()) == ({1}, 2)
        monkeypatch.setattr(sample, "MOST_COLUMNS_ON_ONE_THREAD", 0)
        several = mibench.estimate(x, y, QUICK)
    assert threads[-1] == 2
    assert single.nats > 0.05
    assert single.nats == pytest.approx(several.nats, abs=1e-4)

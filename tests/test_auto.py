import json
import math

import numpy as np
import pytest
import threadpoolctl
import torch
from hypothesis import given
from hypothesis import strategies as st

import mibench
from mibench.estimators.auto import sample
from mibench.estimators.auto.blocks import Blocks
from mibench.estimators.auto.bound import Bound, Embedded, RowScores
from mibench.estimators.auto.linear import Variates
from mibench.estimators.auto.network import infonce_slopes
from mibench.estimators.auto.patches import Patches
from mibench.estimators.neural.bounds import infonce
from mibench.estimators.neural.scores import PairScores

QUICK = "auto:max_steps=50"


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


@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        ("additive_noise:epsilon=0.1", 2000),  # KSG's case.
        ("sparse_normal:dim=25,maps=half_cube", 4000),  # The Gaussian critic's.
        ("student:dim=2,dof=1", 3000),  # A network's.
    ],
)
def test_auto_is_the_default_and_finds_known_mi(spec, rows):
    task = mibench.task(spec)
    x, y, pointwise = task.sample(rows)
    result = mibench.estimate(x, y)
    assert (result.estimator, result.interval_covers) == ("auto", "truth")
    assert result.nats == pytest.approx(pointwise.mean(), rel=0.15)
    assert result.interval_nats[0] <= pointwise.mean()


def test_one_telling_column_among_many_is_found():
    x = normals(1000, 400)
    result = mibench.estimate(x, x[:, 7] + normals(1000, seed=1), QUICK)
    assert result.nats == pytest.approx(math.log(2) / 2, abs=0.06)


def test_independent_data_shows_no_dependence():
    labels = np.random.default_rng(0).integers(5, size=(2, 600))
    subjects = np.arange(300) // 15
    grouped = normals(2, 20, 2)[:, subjects] + 0.05 * normals(2, 300, 2, seed=1)
    results = [
        mibench.estimate(normals(200, 500), normals(200, seed=1) > 0, QUICK),
        mibench.estimate(*labels),
        mibench.estimate(*grouped, QUICK, groups=subjects),
        mibench.estimate(*np.exp(5 * normals(2, 100)), QUICK),
    ]
    assert [result.interval_nats[0] <= 0 for result in results] == [True] * 4
    assert min(result.nats for result in results) == 0


def test_labels_and_tiny_samples_get_their_classical_values():
    coin = np.arange(1000) % 2
    assert mibench.estimate(coin, coin).nats == pytest.approx(math.log(2))
    tiny = mibench.estimate([0, 0, 1], [0, 1, 1])
    assert (round(tiny.nats, 5), "unchecked" in tiny.warnings[-1]) == (0.17442, True)
    with pytest.raises(mibench.MibenchError, match="sizes from 1 to 1"):
        mibench.estimate(normals(50), np.arange(50), labels="y")


def test_it_warns_at_its_ceiling_and_when_rows_are_short():
    x = normals(600, 8)
    assert "ceiling" in mibench.estimate(x, x + 0.01 * normals(600, 8, seed=1), QUICK).warnings[0]
    x = normals(1200, 10)
    warnings = " ".join(mibench.estimate(x, x[:, 0] * x[:, 1] > 0, "auto:max_steps=200").warnings)
    assert "overfitted" in warnings
    assert "still rising" in warnings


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


def test_rare_independent_labels_seldom_show_dependence():
    draws = np.random.default_rng(0).random((60, 2, 1000)) < 0.01
    assert sum(mibench.estimate(*pair).interval_nats[0] > 0 for pair in draws) <= 4


@pytest.mark.parametrize("seed", [0, 1])
def test_one_wild_row_costs_little_even_in_inference_mode(seed):
    x = normals(1000, 4)
    y = x + normals(1000, 4, seed=1)
    x[5, 0] = -9999
    with torch.inference_mode():
        result = mibench.estimate(x, y, "auto:max_steps=5", seed=seed)
    assert result.nats == pytest.approx(2 * math.log(2), abs=0.15)


@pytest.mark.parametrize(("count", "warning"), [(3, "ksg's, unchecked"), (12, "only 12 groups")])
def test_few_groups_get_a_warning(count, warning):
    result = mibench.estimate(*normals(2, 120), "auto:max_steps=5", groups=np.arange(120) % count)
    assert warning in " ".join(result.warnings)


def test_few_columns_take_one_thread_and_give_what_several_would(monkeypatch):
    x, y, _ = mibench.task("gaussian:dim=4,bits=1,cubic=true").sample(400)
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
    assert single.nats > 0.1
    assert single.nats == pytest.approx(several.nats, abs=1e-4)

from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import linear

import mibench
from mibench.core.networks import adam
from mibench.estimators import CRITICS
from mibench.estimators.neural.fast import all_pairs, probe, products, relu, sparse_pairs
from mibench.estimators.neural.fast.joint import joint_scores
from mibench.estimators.neural.joint import Joint
from mibench.estimators.neural.scores import PairScores, partners
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.neural.variants import Dv, InfoNce, Js, Mine, Nwj, Smile


def plain_joint(critic, x, y):
    """The same weights, applied to all concatenated pairs."""
    pairs = torch.stack([torch.cat([a, b]) for a in x for b in y])
    hidden = linear(pairs, torch.cat([critic.x_weight, critic.y_weight], dim=1), critic.bias)
    for layer in critic.later:
        hidden = layer(hidden.relu())
    return hidden.view(len(x), len(y))


@given(
    sizes=st.tuples(*[st.integers(1, 9)] * 4),
    width=st.integers(1, 70),
    depth=st.integers(1, 4),
    silenced=st.sampled_from([0, 0.05, 0.5, 1]),
    negatives=st.none() | st.integers(1, 4),
    tile=st.sampled_from([1, 300, 2**20]),
    kept_bytes=st.sampled_from([0, 3000, 2**31]),
    score=st.sampled_from([joint_scores] * 3 + [Joint.forward]),
)
@settings(max_examples=150)
def test_joint_critic_equals_the_plain_one_in_values_and_gradients(
    sizes, width, depth, silenced, negatives, tile, kept_bytes, score
):
    torch.manual_seed(0)
    x_rows, y_rows, x_dim, y_dim = sizes
    y_rows = x_rows if negatives else y_rows
    critic = Joint(x_dim, y_dim, width, depth).double()
    for bias in (critic.bias, *(layer.bias for layer in critic.later[:-1])):
        bias.data += torch.where(torch.rand(width) < silenced, -1e3, 0.5)
    x = torch.randn(x_rows, x_dim, dtype=torch.float64, requires_grad=True)
    y = torch.randn(y_rows, y_dim, dtype=torch.float64, requires_grad=True)
    expected = PairScores.with_negatives(plain_joint(critic, x, y), negatives).values
    upstream = torch.randn_like(expected)
    with patch.multiple(all_pairs, TILE_NUMBERS={"cpu": tile}, KEPT_BYTES=kept_bytes):
        fast, plain = (
            (scores, torch.autograd.grad(scores, [x, y, *critic.parameters()], upstream))
            for scores in (score(critic, x, y, partners(x_rows, negatives, x.device)), expected)
        )
    torch.testing.assert_close(fast, plain, rtol=1e-10, atol=1e-12)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")
@given(sizes=st.tuples(*[st.integers(1, 40)] * 3), layouts=st.tuples(*[st.integers(0, 2)] * 2))
def test_a_product_by_onednn_is_the_plain_one(sizes, layouts):
    torch.manual_seed(0)
    factors = [
        (torch.randn(m, n), torch.randn(n, m).T, torch.randn(m, n, 2)[..., 0])[layout]
        for (m, n), layout in zip((sizes[:2], sizes[1:]), layouts, strict=True)
    ]
    left, right = (each.requires_grad_() for each in factors)
    upstream = torch.randn(sizes[::2])
    with patch.multiple(products, PREFERS_ONEDNN=True, FEWEST_MULTIPLICATIONS=0):
        results = products.product(left, right), left @ right
        fast, plain = ((own, torch.autograd.grad(own, factors, upstream)) for own in results)
    assert "OneDnn" in fast[0].grad_fn.name()
    torch.testing.assert_close(fast, plain)


def test_the_joint_critic_has_second_derivatives_and_follows_autocast():
    torch.manual_seed(0)
    critic, (x, y) = Joint(2, 2, 5, 2).double(), torch.randn(2, 3, 2).double().requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x, y: critic(x, y).exp(), (x, y))
    with torch.autocast("cpu", torch.bfloat16):
        assert critic.float()(x.float(), y.float()).dtype == torch.bfloat16


@pytest.mark.parametrize("negatives", [None, 3])
@pytest.mark.parametrize("kept_bytes", [0, 2**31])
def test_tiles_in_bf16_give_the_exact_gradients_up_to_rounding(negatives, kept_bytes):
    """With 128 tiles, sums of gradients that were kept in bf16 would drift by more than this."""
    torch.manual_seed(0)
    critic, (x, y) = Joint(6, 6, 48, 3), torch.rand(2, 128, 6)
    for bias in (critic.bias, *(layer.bias for layer in critic.later[:-1])):
        bias.data += torch.tensor([-1e3] * 20 + [5] * 28)  # No unit is near its kink.
    chosen, weights = partners(len(x), negatives, x.device), list(critic.parameters())
    exact = critic(x, y, chosen)
    with patch.multiple(all_pairs, TILE_NUMBERS={"cpu": 1}, KEPT_BYTES=kept_bytes):
        with torch.autocast("cpu", torch.bfloat16):
            short = joint_scores(critic, x, y, chosen)
        grads = torch.autograd.grad(short.mean(), weights)
    assert short.dtype == torch.float32
    assert 0 < (short / exact - 1).abs().max() < 2 * torch.finfo(torch.bfloat16).eps
    for grad, expected in zip(grads, torch.autograd.grad(exact.mean(), weights), strict=True):
        assert grad.dtype == torch.float32
        assert (grad - expected).norm() <= 0.015 * expected.norm()


@given(
    rows=st.sampled_from([1, 7, 30, 64]),
    depth=st.integers(1, 4),
    silenced=st.sampled_from([0, 0.6, 1]),
    negatives=st.none() | st.integers(1, 4),
    kept_bytes=st.sampled_from([0, 2**20, 2**28]),
    threads=st.sampled_from([1, 3]),
)
@settings(max_examples=40, deadline=None)
def test_the_compiled_joint_critic_equals_the_plain_one(
    rows, depth, silenced, negatives, kept_bytes, threads
):
    torch.manual_seed(0)
    critic = Joint(128, 3, 192, depth)
    for bias in (critic.bias, *(layer.bias for layer in critic.later[:-1])):
        bias.data -= 1e3 * (torch.rand(192) < silenced)
    x, y = torch.randn(rows, 128) * (torch.rand(rows, 128) < 0.2), torch.randn(rows, 3)
    expected = PairScores.with_negatives(plain_joint(critic, x, y), negatives).values
    upstream = torch.randn_like(expected) * (torch.rand_like(expected) < 0.8)
    with (
        patch.object(sparse_pairs, "KEPT_BYTES", kept_bytes),
        patch.object(torch, "get_num_threads", lambda: threads),
    ):
        scores = joint_scores(critic, x, y, partners(rows, negatives, x.device))
        grads = torch.autograd.grad(scores, critic.parameters(), upstream)
    assert "SparsePairs" in scores.grad_fn.name()
    torch.testing.assert_close(scores, expected)
    for fast, plain in zip(
        grads, torch.autograd.grad(expected, critic.parameters(), upstream), strict=True
    ):
        assert (fast - plain).norm() <= 2e-3 * plain.norm()  # Rounding can switch a ReLU.


def test_without_the_private_operators_the_plain_code_runs(monkeypatch):
    def missing(*operands):
        raise AttributeError("no such operator")

    def gradients():
        scores = joint_scores(critic, x, y)
        return scores.grad_fn.name(), torch.autograd.grad(scores.sum(), critic.parameters())

    torch.manual_seed(0)
    critic, (x, y) = Joint(2, 2, 8, 2), torch.randn(2, 5, 2)
    fast = gradients()
    for operator, check in [
        ("relu_gradient", "has_relu_gradient"),
        ("onednn_product", "has_onednn_product"),
    ]:
        monkeypatch.setattr(probe, operator, missing)
        monkeypatch.setattr(probe, check, getattr(probe, check).__wrapped__)
    with patch.multiple(products, PREFERS_ONEDNN=True, FEWEST_MULTIPLICATIONS=0):
        plain = gradients()
        torch.testing.assert_close(products.product(x, y.T), x @ y.T)
    assert "AllPairs" in fast[0] != plain[0]
    torch.testing.assert_close(fast[1], plain[1])


def test_relu_on_bits_agrees_with_torch_for_every_bf16_number():
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    expected = every.float().relu()
    activations = relu.relu(every.clone())
    torch.testing.assert_close(activations.float(), expected, rtol=0, atol=0, equal_nan=True)

    is_negative = every.signbit() & ~every.isnan()
    beside_a_negative = torch.stack([every, -torch.ones_like(every)], 1)
    assert torch.equal(relu.is_silent(beside_a_negative), is_negative)

    grads = relu.through_relu(torch.full_like(every, -1.5), activations)
    assert torch.equal(grads[~every.isnan()].float(), -1.5 * (expected > 0)[~every.isnan()])


@pytest.mark.parametrize("width", [33, 128])
def test_a_nan_is_not_taken_for_a_silent_unit(width):
    torch.manual_seed(0)
    critic = Joint(2, 2, width, 2)
    critic.bias.data[:] = torch.tensor([*[-99] * (width - 2), torch.nan, 1])
    assert joint_scores(critic, torch.ones(3, 2), torch.ones(3, 2)).isnan().all()


@pytest.mark.parametrize("name", sorted(CRITICS.builtins.keys() - {"oracle"}))
def test_an_entry_scores_its_own_pair_alone(name):
    x, y = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    trainer = CriticTrainer(
        Dv(critic=name, width=8).critic_config(), x, y, False, np.random.default_rng(0)
    )
    trainer.step(x, y)
    alone = [[trainer.scores(a[None], b[None]).values.item() for b in y] for a in x]
    np.testing.assert_allclose(trainer.scores(x, y).values.detach(), alone, atol=1e-6)
    assert np.std(alone) > 0


def test_the_default_joint_critic_has_the_published_size():
    x = torch.zeros(2, 10)
    critic = CriticTrainer(Dv().critic_config(), x, x, False, np.random.default_rng(0)).critic
    assert sum(p.numel() for p in critic.parameters()) == 21 * 256 + 2 * 257 * 256 + 257


@pytest.mark.parametrize("critic", ["joint", "separable", "bilinear", "inner"])
@pytest.mark.parametrize("kind", [InfoNce, Nwj, Dv, Mine, Js, Smile])
def test_drawing_scoring_and_gradients_never_read_a_value_back(kind, critic, monkeypatch):
    """Meta tensors hold no values, so anything that would make a GPU wait raises here."""
    draw = mibench.task("digits:bits=3,size=12").sampler(torch.device("meta"))
    x, y, *_ = draw(8, None)
    estimator = kind(critic=critic, width=8)
    trainer = CriticTrainer(estimator.critic_config(), x, y, True, np.random.default_rng(0))
    monkeypatch.setattr(adam, "adam", lambda *a, **k: None)  # It has no kernel for meta tensors.
    scores, loss = trainer.step(x, y)
    assert estimator.value(scores).is_meta
    assert loss.is_meta
    assert all(p.grad.shape == p.shape for p in trainer.critic.parameters())

from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import linear

import mibench
from mibench.estimators import CRITICS
from mibench.estimators.neural.fast import all_pairs, products
from mibench.estimators.neural.joint import Joint
from mibench.estimators.neural.negatives import partners, thinned
from mibench.estimators.neural.trainer import Trainer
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
    uses_autograd=st.sampled_from([False, False, False, True]),
)
@settings(max_examples=150)
def test_joint_critic_equals_the_plain_one_in_values_and_gradients(
    sizes, width, depth, silenced, negatives, tile, kept_bytes, uses_autograd
):
    torch.manual_seed(0)
    x_rows, y_rows, x_dim, y_dim = sizes
    y_rows = x_rows if negatives else y_rows
    critic = Joint(x_dim, y_dim, width, depth).double()
    for bias in (critic.bias, *(layer.bias for layer in critic.later[:-1])):
        bias.data += torch.where(torch.rand(width) < silenced, -1e3, 0.5)
    x = torch.randn(x_rows, x_dim, dtype=torch.float64, requires_grad=True)
    y = torch.randn(y_rows, y_dim, dtype=torch.float64, requires_grad=True)
    critic.uses_autograd = uses_autograd
    expected = thinned(plain_joint(critic, x, y), negatives)
    upstream = torch.randn_like(expected)
    with patch.multiple(all_pairs, TILE_NUMBERS={"cpu": tile}, KEPT_BYTES=kept_bytes):
        fast, plain = (
            (scores, torch.autograd.grad(scores, [x, y, *critic.parameters()], upstream))
            for scores in (critic(x, y, partners(x_rows, negatives, x.device)), expected)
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


def test_a_nan_is_not_taken_for_a_silent_unit():
    torch.manual_seed(0)
    critic = Joint(2, 2, 33, 2)
    critic.bias.data[:] = torch.tensor([*[-99] * 31, torch.nan, 1])
    assert critic(torch.ones(3, 2), torch.ones(3, 2)).isnan().all()


@pytest.mark.parametrize("name", sorted(CRITICS.builtins.keys() - {"oracle"}))
def test_an_entry_scores_its_own_pair_alone(name):
    x, y = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    trainer = Trainer(Dv(critic=name, width=8).training(), x, y, False, np.random.default_rng(0))
    trainer.step(x, y)
    alone = [[trainer.scores(a[None], b[None]).item() for b in y] for a in x]
    np.testing.assert_allclose(trainer.scores(x, y).detach(), alone, atol=1e-6)
    assert np.std(alone) > 0


def test_the_default_joint_critic_has_the_published_size():
    x = torch.zeros(2, 10)
    critic = Trainer(Dv().training(), x, x, False, np.random.default_rng(0)).critic
    assert sum(p.numel() for p in critic.parameters()) == 21 * 256 + 2 * 257 * 256 + 257


@pytest.mark.parametrize("critic", ["joint", "separable", "bilinear", "inner"])
@pytest.mark.parametrize("kind", [InfoNce, Nwj, Dv, Mine, Js, Smile])
def test_drawing_scoring_and_gradients_never_read_a_value_back(kind, critic):
    """Meta tensors hold no values, so anything that would make a GPU wait raises here."""
    draw = mibench.task("digits:bits=3,size=12").sampler(torch.device("meta"))
    x, y, *_ = draw(8, None)
    estimator = kind(critic=critic, width=8)
    trainer = Trainer(estimator.training(), x, y, True, np.random.default_rng(0))
    if trainer.optimizer:
        trainer.optimizer.step = lambda: None  # Fused Adam has no kernel for the meta device.
    scores, loss = trainer.step(x, y)
    assert estimator.value(scores).is_meta
    assert loss.is_meta
    assert all(p.grad.shape == p.shape for p in trainer.critic.parameters())

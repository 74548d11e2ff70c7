import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mibench
from mibench.core.seeds import derive_rng
from mibench.core.variables import PairedData
from mibench.estimators.neural.log_ratio import FDime, InfoNceAnchor
from mibench.estimators.neural.scores import PairScores

SPECS = [*(f"fdime:divergence={name}" for name in ("gan", "hellinger", "kl")), "infonce_anchor"]
matrices = st.integers(3, 6).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(-8, 8)))


def gain(estimator, scores):
    return estimator.objective().gain(scores).item()


@given(matrices)
def test_fdime_has_the_papers_objectives(f):
    """The paper writes each in terms of a discriminator D, a function of the ratio r."""
    scores = PairScores.with_negatives(torch.tensor(f), 1)
    paired, deranged = np.exp([np.diag(f), np.diag(np.roll(f, -1, axis=1))])
    expected = {
        "gan": np.log(1 - 1 / (1 + paired)).mean() + np.log(1 / (1 + deranged)).mean(),
        "hellinger": 2 - (paired**-0.5).mean() - (1 / deranged**-0.5).mean(),
        "kl": np.log(paired).mean() - deranged.mean() + 1,
    }
    for name, value in expected.items():
        assert gain(FDime(divergence=name), scores) == pytest.approx(value, abs=1e-9)
    assert FDime().value(scores).item() == pytest.approx(np.diag(f).mean())


@given(matrices, st.floats(0.1, 10))
def test_the_anchored_objective_equals_a_loop_over_rows(f, anchor):
    k, terms = len(f) - 1, []
    for i, ratios in enumerate(np.exp(f)):
        others = np.delete(ratios, i)
        with_positive = np.log(ratios[i] / (anchor + ratios[i] + others[1:].sum()))
        without_positive = np.log(anchor / (anchor + others.sum()))
        terms.append((k * with_positive + anchor * without_positive) / (k + anchor))
    value = gain(InfoNceAnchor(anchor=anchor), PairScores(torch.tensor(f)))
    assert value == pytest.approx(np.mean(terms), abs=1e-9)


def test_the_anchor_fixes_the_offset_that_infonce_leaves_free():
    task = mibench.task("gaussian:dim=2,bits=1")
    batch = task.sampler(torch.device("cpu"))(1500, torch.Generator().manual_seed(0))
    log_ratio = task.pointwise_nats(batch.x_latent[:, None], batch.y_latent[None])
    scores = PairScores.with_negatives(log_ratio, 15)
    gains = [gain(InfoNceAnchor(), scores.with_values(scores.values + c)) for c in (-0.2, 0, 0.2)]
    assert np.argmax(gains) == 1


@pytest.mark.parametrize("spec", SPECS)
def test_a_stream_passes_the_ceiling_of_infonce(spec, tmp_path):
    """With two negatives, InfoNCE could give at most 1.58 bits."""
    small = {"width": 32, "hidden_layers": 1, "learning_rate": 0.01, "negatives": 2}
    grid = {"tasks": "gaussian:dim=2,bits=2", "estimators": [{"name": spec, **small}], "steps": 400}
    results = mibench.sweep(grid, tmp_path, jobs=1, device="cpu")
    assert results["estimate_bits"].item() == pytest.approx(2, abs=0.25)


def test_the_anchored_critic_gives_zero_unless_it_beats_a_constant():
    """At its defaults, on the rows and the seed of `mibench check`. Its raw value is −0.12 bits."""

    def estimate(bits):
        x, y, _ = mibench.task("gaussian:dim=2", bits=bits).sample(2000)
        return InfoNceAnchor().estimate(PairedData.of(x, y), derive_rng("check"))

    independent = estimate(bits=0)
    assert (independent.bits, independent.interval_bits) == (0, None)
    assert "no dependence" in independent.warnings[0]
    assert estimate(bits=0.1).bits == pytest.approx(0.1, abs=0.08)

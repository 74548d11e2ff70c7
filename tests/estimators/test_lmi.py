import numpy as np
import pytest

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.neural.lmi import Lmi

SMALL = "lmi:width=32,hidden_layers=1,learning_rate=0.01,max_steps=150"


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def lifted(latent, seed):
    """60 columns, of which 10 follow the latent and the others are noise."""
    columns = normals(len(latent), 60, seed=seed)
    columns[:, :10] = latent[:, None] + 0.1 * columns[:, :10]
    return columns


def test_it_finds_a_latent_pair_that_ksg_misses():
    a, noise = normals(2, 2000)
    x, y = lifted(a, 1), lifted(0.9 * a + 0.19**0.5 * noise, 2)
    truth = -np.log(0.19) / 2
    assert mibench.estimate(x, y, f"{SMALL},embedding=1").nats == pytest.approx(truth, rel=0.12)
    assert mibench.estimate(x, y, "ksg").nats < 0.7 * truth


def test_labels_are_their_own_code_on_either_side():
    labels = np.arange(600) % 2
    x = lifted(2.0 * labels, 1)
    for pair in ((x, labels), (labels, x)):
        assert mibench.estimate(*pair, SMALL).bits == pytest.approx(1, abs=0.05)


def test_narrow_variables_go_to_ksg():
    x, y = normals(2, 200, 3).cumsum(axis=0)
    result = mibench.estimate(x, y, "lmi")
    assert (result.nats, result.method) == (mibench.estimate(x, y, "ksg").nats, "ksg")


def test_memorised_noise_does_not_count():
    assert mibench.estimate(*normals(2, 400, 100), SMALL).nats == pytest.approx(0, abs=0.08)


def test_a_seed_fixes_the_value_with_or_without_an_interval():
    data, lmi = PairedData.of(*normals(2, 200, 12).cumsum(axis=0)), Lmi(width=8, max_steps=10)
    full, bare = (lmi.estimate(data, np.random.default_rng(0), interval=i) for i in (True, False))
    assert (bare.nats, bare.interval_nats) == (full.nats, None)
    assert full.interval_nats[0] < full.nats < full.interval_nats[1]
    assert "raise max_steps" in full.warnings[-1]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.classical.gcmi import Gcmi


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def gcmi(x, y):
    return Gcmi().estimate(PairedData.of(x, y), np.random.default_rng(0), interval=False)


def test_it_is_the_gaussian_mi_of_mid_ranks_less_the_bias():
    x, y = normals(2, 5000).cumsum(axis=0).round()
    rho = np.corrcoef([norm.ppf(rankdata(v, method="average") / 5001) for v in (x, y)])[0, 1]
    assert gcmi(x, y).nats == pytest.approx(-np.log(1 - rho**2) / 2 - 1 / (2 * 5000), abs=1e-6)


@given(st.integers(0, 1000), st.sampled_from([np.exp, np.cbrt, np.negative, np.arctan]))
def test_a_monotonic_map_or_a_swap_changes_nothing(seed, function):
    x, y = normals(2, 60, 3, seed=seed).cumsum(axis=0)
    assert gcmi(function(y), x).nats == pytest.approx(gcmi(x, y).nats, abs=1e-9)


@pytest.mark.parametrize("against_labels", [False, True])
def test_the_bias_correction_removes_what_chance_gives(against_labels):
    """Uncorrected, either mean would be above 0.3 nats."""
    samples = (normals(2, 100, 8, seed=seed) for seed in range(50))
    values = [gcmi(x, np.arange(100) % 3 if against_labels else y).nats for x, y in samples]
    assert np.mean(values) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("spec", ["gaussian:dim=10,bits=8,cubic=true", "mixture:dim=5,bits=0.3"])
def test_known_values(spec):
    task = mibench.task(spec)
    x, y, _ = task.sample(5000)
    result = mibench.estimate(x, y, "gcmi")
    assert result.nats == pytest.approx(task.truth.nats, rel=0.08)
    assert result.interval_nats[0] < result.nats < result.interval_nats[1]
    assert mibench.estimate(y, x, "gcmi").nats == pytest.approx(result.nats)


def test_a_redundant_column_adds_nothing_and_a_shared_one_is_infinite():
    x, y = normals(2, 300, 2).cumsum(axis=0)
    assert gcmi(np.hstack([x, np.exp(x)]), y).nats == pytest.approx(gcmi(x, y).nats)
    assert "infinite" in gcmi(x, np.exp(x[:, 0])).warnings[0]


def test_small_classes_are_merged_or_refused():
    labels = np.repeat([0, 1, 2, 3], [100, 100, 3, 3])
    x = normals(206, 3) + labels[:, None]
    result = gcmi(x, labels)
    assert result.nats == pytest.approx(gcmi(x, labels.clip(max=2)).nats)
    assert "2 classes were merged" in result.warnings[0]
    with pytest.raises(mibench.UnsupportedError, match="5 rows in a class"):
        gcmi(x, np.arange(206) // 2)
    with pytest.raises(mibench.UnsupportedError, match="a column is constant"):
        gcmi(np.where(labels == 0, 0, x[:, 0]), labels)


def test_it_never_exceeds_the_entropy_of_the_labels():
    labels = np.arange(400) % 2
    result = gcmi(normals(400, 30) + 5 * labels[:, None], labels)
    assert result.nats == pytest.approx(np.log(2))
    assert "entropy of the labels" in result.warnings[0]


def test_groups_widen_the_interval_and_bring_a_warning():
    x, y = np.repeat(normals(2, 120, 2), 25, axis=1) + 0.1 * normals(2, 3000, 2, seed=1)
    plain, blocked = (mibench.estimate(x, y, "gcmi", block=size) for size in (None, 25))
    assert np.ptp(blocked.interval_bits) > 2.5 * np.ptp(plain.interval_bits)
    assert any("only 120 groups" in warning for warning in blocked.warnings)

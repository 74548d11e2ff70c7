import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import mutual_info_score

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.classical.discrete import Discrete


def sample(spec, n):
    x, y, _ = mibench.task(spec).sample(n)
    return x.astype(float), y if y.dtype.kind == "i" else y.astype(float)


@pytest.mark.parametrize("k", [1, 3, 10])
def test_ksg_equals_scikit_learn(k):
    x, y = sample("bivariate_normal:maps=wiggly", 3000)
    (expected,) = mutual_info_regression(x, y[:, 0], n_neighbors=k, random_state=0)
    assert mibench.estimate(x, y, f"ksg:k={k}").nats == pytest.approx(expected, abs=1e-4)
    x, y = sample("mixture:dim=1,classes=3,prior=1/5/9", 3000)
    (expected,) = mutual_info_classif(x, y[:, 0], n_neighbors=k, random_state=0)
    assert mibench.estimate(x, y, f"ksg:k={k}").nats == pytest.approx(expected, abs=1e-4)
    assert mibench.estimate(y, x, f"ksg:k={k}").nats == pytest.approx(expected, abs=1e-4)


@given(st.integers(5, 80), st.integers(1, 12), st.integers(1, 12), st.integers(1, 4))
def test_ksg_equals_its_definition_in_any_dimension(n, x_dim, y_dim, k):
    rng = np.random.default_rng(n)
    x, y = (stats.zscore(rng.normal(size=(n, dim))) for dim in (x_dim, y_dim))
    in_x, in_y = cdist(x, x, "chebyshev"), cdist(y, y, "chebyshev")
    radii = np.sort(np.maximum(in_x, in_y))[:, [k]]
    crowding = special.digamma((in_x < radii).sum(1)) + special.digamma((in_y < radii).sum(1))
    expected = special.digamma(k) + special.digamma(n) - crowding.mean()
    assert mibench.estimate(x, y, f"ksg:k={k}").nats == pytest.approx(expected, abs=1e-9)


def test_ksg_on_rounded_and_partly_discrete_values():
    x, y = sample("bivariate_normal", 10_000)
    assert mibench.estimate(x.round(1), y.round(1), "ksg").nats == pytest.approx(0.413, abs=0.03)
    assert mibench.estimate(x.round(1), y.round(1)[::-1], "ksg").nats == pytest.approx(0, abs=0.02)
    is_zero = np.arange(10_000)[:, None] % 2  # An atom at (0, 0) holds half the mass.
    mixed = mibench.estimate(x * is_zero, y * is_zero, "ksg")
    assert mixed.nats == pytest.approx(np.log(2) + 0.413 / 2, abs=0.03)


def left_out_log_density(points, row, bandwidth, among=True):
    others = points[(np.arange(len(points)) != row) & among]
    kernel = stats.multivariate_normal(points[row], bandwidth**2)
    return special.logsumexp(kernel.logpdf(others)) - np.log(len(others))


@pytest.mark.parametrize("bandwidth", [0.02, 0.5, "scott"])
def test_kde_equals_brute_force(bandwidth, monkeypatch):
    monkeypatch.setattr("mibench.estimators.classical.kde.BLOCK_ENTRIES", 1000)
    x, y = map(stats.zscore, sample("student:dim=2,dof=3", 90))
    h = 90 ** (-1 / 8) if bandwidth == "scott" else bandwidth
    joint, in_x, in_y = (
        np.array([left_out_log_density(points, row, h) for row in range(90)])
        for points in (np.hstack([x, y]), x, y)
    )
    result = mibench.estimate(x, y, f"kde:bandwidth={bandwidth}")
    np.testing.assert_allclose(result.pointwise_nats, joint - in_x - in_y, atol=1e-8)

    labels = np.arange(90) % 4 // 3
    h = 90 ** (-1 / 6) if bandwidth == "scott" else bandwidth
    expected = [
        left_out_log_density(x, row, h, labels == labels[row]) - left_out_log_density(x, row, h)
        for row in range(90)
    ]
    result = mibench.estimate(x, labels, f"kde:bandwidth={bandwidth}")
    np.testing.assert_allclose(result.pointwise_nats, expected, atol=1e-8)


@pytest.mark.parametrize("spec", ["bivariate_normal", "mixture", "independent:dim=5"])
def test_kde_finds_its_bandwidth(spec):
    truth = mibench.task(spec).truth.nats
    assert mibench.estimate(*sample(spec, 4000), "kde").nats == pytest.approx(truth, abs=0.04)


def test_cca_equals_the_determinant_formula_and_ignores_a_repeated_column():
    x, y = sample("dense_normal:dim=3", 500)
    in_x, in_y, joint = (np.linalg.slogdet(np.cov(v.T))[1] for v in (x, y, np.hstack([x, y])))
    for columns in (x, np.hstack([x, 2 * x[:, :1]])):
        assert mibench.estimate(columns, y, "cca").nats == pytest.approx((in_x + in_y - joint) / 2)


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4)), min_size=16))
def test_the_plug_in_equals_scikit_learn(pairs):
    x, y = np.array(pairs).T
    estimate = Discrete().estimate(PairedData.of(x, y), np.random.default_rng(0))
    assert estimate.nats == pytest.approx(mutual_info_score(x, y), abs=1e-12)


def test_the_plug_in_says_how_much_is_chance():
    x, y = np.random.default_rng(0).integers(10, size=(2, 200))
    result = mibench.estimate(x, y, "discrete")
    assert "independent data would give about 0.3" in result.warnings[0]
    assert result.bits == pytest.approx(0.29, abs=0.1)


@pytest.mark.parametrize(
    ("estimator", "shape"), [("ksg", (60_000, 100)), ("kde", (200_001, 1)), ("cca", (4, 5001))]
)
def test_input_past_a_limit_is_refused_with_advice(estimator, shape):
    x, y = np.random.default_rng(0).random((2, *shape), np.float32)
    with pytest.raises(mibench.UnsupportedError, match=r"takes up to .*; .*try "):
        mibench.estimate(x, y, estimator)


def test_kde_finds_a_bandwidth_for_thousands_of_columns():
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(200, 8)).repeat(500, axis=1) for _ in range(2))
    assert abs(mibench.estimate(x, y, "kde").bits) < 0.05

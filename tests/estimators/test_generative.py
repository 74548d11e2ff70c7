"""`gmm`, `flow` and `minde`, and the parts that they share."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, poisson

import mibench
from mibench.estimators.generative.canonical import fit_canonical
from mibench.estimators.generative.flow import Flow
from mibench.estimators.generative.normal_scores import NormalScores
from mibench.estimators.mixtures import JointDensity

QUICK = ["gmm:max_components=2", "flow:width=16,max_steps=5", "minde:width=16,max_steps=5"]
each_estimator = pytest.mark.parametrize("estimator", QUICK)


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("estimator", [*QUICK, f"{QUICK[2]},form=orthogonal"])
def test_twenty_nats_in_forty_columns(estimator):
    x, y, _ = mibench.task("gaussian:dim=40", bits=20 / np.log(2)).sample(3000)
    result = mibench.estimate(x, y, estimator)
    assert result.nats == pytest.approx(20, rel=0.06)
    assert (result.interval_covers, result.lower_bound) == ("own_mean", False)


@pytest.mark.parametrize(
    "estimator",
    [
        "gmm:max_components=4",
        "flow:width=32,transforms=1,learning_rate=0.01,max_steps=150",
        "minde:width=32,learning_rate=0.01,max_steps=400",
    ],
)
def test_a_dependence_with_no_correlation(estimator):
    """Equal parts of correlation ±0.9. Both marginals are standard normal."""
    x, noise, side = normals(3, 3000)
    y = 0.9 * np.sign(side) * x + np.sqrt(0.19) * noise
    pairs = np.column_stack([x, y])
    joint = sum(multivariate_normal(cov=[[1, r], [r, 1]]).pdf(pairs) for r in (0.9, -0.9)) / 2
    truth = np.mean(np.log(joint) - multivariate_normal(cov=np.eye(2)).logpdf(pairs))
    assert mibench.estimate(x, y, estimator).nats == pytest.approx(truth, abs=0.1)


@each_estimator
def test_ranks_undo_heavy_tails(estimator):
    x, y, _ = mibench.task("gaussian:dim=2,bits=2").sample(3000)
    result = mibench.estimate(np.sinh(3 * x), np.exp(2 * y), estimator)
    assert result.bits == pytest.approx(2, abs=0.25)


@each_estimator
def test_labels_on_either_side(estimator):
    task = mibench.task("mixture:dim=2,bits=0.5")
    x, y, _ = task.sample(2000)
    result = mibench.estimate(x, y, estimator)
    assert result.bits == pytest.approx(0.5, abs=0.15)
    assert mibench.estimate(y, x, estimator).bits == result.bits
    with pytest.raises(mibench.UnsupportedError, match="try discrete"):
        mibench.estimate(y, y, estimator)


@each_estimator
def test_a_class_that_training_never_saw(estimator):
    labels = np.append(np.arange(180) % 2, 2 + np.arange(20))
    result = mibench.estimate(normals(200) + 3 * (labels == 1), labels, estimator, labels="y")
    assert 0.2 < result.bits < 1.2


def test_an_estimate_above_the_labels_entropy_is_pointed_out():
    labels = np.arange(400) % 2
    result = mibench.estimate(normals(400) + 30 * labels, labels, f"{QUICK[1]},ranks=false")
    assert result.bits > 1
    assert "exceeds the 1.00 bits that y holds" in result.warnings[-1]


def test_counts_are_given_a_density():
    x, extra = np.random.default_rng(0).poisson([[20], [5]], (2, 3000))
    result = mibench.estimate(x, x + extra, QUICK[0], labels="none")
    assert result.nats == pytest.approx(poisson(25).entropy() - poisson(5).entropy(), abs=0.08)


@each_estimator
def test_wide_data_is_reduced_with_a_warning(estimator):
    x, y, _ = mibench.task("gaussian:dim=2,bits=2").sample(1000)
    result = mibench.estimate(x @ normals(2, 300), y, estimator)
    assert result.bits == pytest.approx(2, abs=0.35)
    noise = mibench.estimate(normals(200, 500), normals(200, seed=1), estimator)
    assert -0.5 < noise.bits < 0.05
    assert any("500 columns to 30 principal components" in each for each in noise.warnings)


def test_a_model_with_no_dependence_gives_no_interval():
    result = mibench.estimate(*normals(2, 500, 3), "gmm:max_components=1")
    assert (result.nats, result.interval_nats) == (0, None)
    assert "no dependence" in result.warnings[-1]


@each_estimator
def test_groups_widen_the_interval(estimator):
    x, y = np.repeat(normals(2, 100).cumsum(axis=0), 20, axis=1) + 0.01 * normals(2, 2000)
    plain, blocked = (mibench.estimate(x, y, estimator, block=size) for size in (None, 20))
    assert np.ptp(blocked.interval_bits) > 2.5 * np.ptp(plain.interval_bits)


@each_estimator
def test_the_fewest_rows_and_a_repeated_column(estimator):
    x, y = normals(2, 20).cumsum(axis=0)
    assert mibench.estimate(np.column_stack([x, -x]), y, estimator).status == "ok"
    with pytest.raises(mibench.UnsupportedError, match="at least 20 rows"):
        mibench.estimate(x[:19], y[:19], estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        "gmm:max_components=1,refit_steps=5,batch_size=640",
        "flow:width=8,transforms=1,batch_size=256",
        "minde:width=8,batch_size=256",
    ],
)
def test_a_staircase_on_a_stream(estimator, tmp_path):
    grid = {"tasks": "gaussian:dim=17,bits=2/6", "estimators": estimator, "steps": 100}
    results = mibench.sweep(grid, tmp_path, jobs=1)
    assert list(results["estimate_bits"]) == pytest.approx([2, 6], abs=0.3)


@each_estimator
def test_labels_on_a_stream(estimator, tmp_path):
    grid = {"tasks": "mixture:bits=0.5", "estimators": estimator, "steps": 40}
    results = mibench.sweep(grid, tmp_path, jobs=1)
    assert results["estimate_bits"].item() == pytest.approx(0.5, abs=0.12)


def test_gmm_imports_no_torch(python):
    code = (
        "import sys, mibench, numpy as np; x = np.random.default_rng(0).normal(size=(2, 99));"
        "print(mibench.estimate(*x, 'gmm').status, 'torch' in sys.modules)"
    )
    assert python("-c", code).out == "ok False\n"


@given(st.integers(0, 1000), st.integers(12, 300), st.sampled_from([1, 3, 30]))
def test_normal_scores_increase_by_their_jacobian(seed, n, freedom):
    reference, new = np.random.default_rng(seed).standard_t(freedom, (2, n, 1))
    scores, step = NormalScores(reference), 1e-7
    mapped, log_jacobian = scores.with_log_jacobian(2 * new)
    slopes = (scores(2 * new + step) - mapped)[:, 0] / step
    assert slopes == pytest.approx(np.exp(log_jacobian), rel=1e-2)


def test_a_mixtures_marginal_agrees_with_scipy():
    factors, rows = normals(2, 3, 3), normals(5, 2, seed=1)
    parts = np.array([1, 3]), normals(2, 3, seed=2), factors @ factors.swapaxes(1, 2)
    mixture = JointDensity(*parts)
    expected = sum(
        count / 4 * multivariate_normal(mean[1:], covariance[1:, 1:]).pdf(rows)
        for count, mean, covariance in zip(*parts, strict=True)
    )
    assert mixture.marginal(slice(1, None)).log_density(rows) == pytest.approx(np.log(expected))


def test_the_canonical_gaussian_keeps_only_real_correlations():
    x, y = normals(5000, 3) @ normals(3, 3, seed=1), normals(5000, 2, seed=2)
    y[:, 0] += x[:, 1]
    fitted = fit_canonical((x[:4000], y[:4000]), (x[4000:], y[4000:]))
    assert len(fitted.correlations) == 1
    assert fitted.covariance() == pytest.approx(np.cov(np.hstack([x, y]).T), abs=0.06)


def test_both_of_a_flows_densities_integrate_to_one():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        learner = Flow(width=8).learner(1, 2, on_stream=False)
        for weights in learner.trained.parameters():
            weights.normal_(0, 0.15)
        x, y = normals(400, 1), normals(400, 2, seed=1)
        learner.start(1e-3, fitted := fit_canonical((x, x + y), (x, x + y)))
        axis = torch.linspace(-12, 12, 121)
        grid = torch.cartesian_prod(axis, axis)
        densities = learner._log_densities(torch.ones(len(grid), 1), grid).exp().view(2, -1)
    cell = 0.2**2 * abs(np.linalg.det(fitted.y_axes)) / (2 * np.pi)
    assert (cell * densities.sum(dim=1)).tolist() == pytest.approx([1, 1], abs=0.01)

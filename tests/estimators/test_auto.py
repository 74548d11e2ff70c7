"""`auto` on fixed samples: each kind of model, and the choice among them."""

import math
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.stats import multivariate_normal, multivariate_t

import mibench
from mibench.core import stages
from mibench.core.variables import PairedData
from mibench.estimators.auto import estimator
from mibench.estimators.auto.models.gaussian import gaussian_candidate
from mibench.estimators.auto.projections import dependent_projections
from mibench.estimators.auto.structure import relevant_columns
from mibench.estimators.mixtures import JointDensity
from mibench.estimators.regression.bases import splines
from mibench.estimators.regression.problem import Problem
from tests.estimators.conftest import QUICK, assert_right, normals


@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        ("additive_noise:epsilon=0.1", 2000),
        ("regression:bits=2,signal=sine,cycles=30", 1200),
        ("gaussian:dim=30,bits=30,rotate=true,maps=exp", 2000),
        ("gaussian:dim=2,bits=16,rotate=true", 200),
        ("correlated_student:dim=3,bits=4", 500),
        ("log_gamma:dim=6,bits=9", 500),
        ("regression:pad=99/0,bits=1,signal=square", 1500),
        ("regression:bits=6,signal=square,inputs=2", 1000),
        ("regression:pad=7,bits=1,signal=product,inputs=3,response=label", 2000),
        ("gaussian:dim=4,bits=4,lift=100", 1500),
        ("clusters:dim=4,classes=60,separation=8", 1500),
        ("noisy_labels:bits=4,classes=300", 3000),
        ("counts:bits=3,dim=5,shape=1", 1000),
    ],
)
def test_each_kind_of_data_is_estimated_within_the_tolerance(spec, rows):
    task = mibench.task(spec)
    x, y, _ = task.sample(rows)
    result = mibench.estimate(x, y, QUICK, labels="both" if "noisy_labels" in spec else "auto")
    assert_right(result, task.truth.nats)
    assert f"Method: {result.method}." in str(result)


def test_products_of_columns_that_no_simple_model_fits_are_found():
    x = normals(1500, 4)
    result = mibench.estimate(
        x, x[:, :3] * x[:, 1:] + 0.4 * normals(1500, 3, seed=1), "auto:max_steps=500"
    )
    assert 2 < result.nats < 2.8  # The truth is about 2.6, by nested Monte Carlo.


def blocks_of(x, y):
    problem = Problem.of(PairedData.of(x, y), np.random.default_rng(0))
    return [(a.tolist(), b.tolist()) for a, b in relevant_columns(problem)[1]]


def test_screening_finds_independent_blocks_and_a_four_way_interaction():
    x, noise = normals(1500, 10), 0.3 * normals(1500, 3, seed=1)
    y = np.c_[x[:, 0] ** 2, np.sign(x[:, 2:6].prod(axis=1)), 0 * x[:, 0]] + noise
    assert blocks_of(x, y) == [([0], [0]), ([2, 3, 4, 5], [1])]


def test_residuals_reveal_a_weak_input_beside_a_strong_one():
    x = normals(1000, 30)
    y = np.sin(x[:, :1]) + 0.05 * np.cos(3 * x[:, 5:6]) + 0.01 * normals(1000, 1, seed=1)
    assert blocks_of(x, y) == [([0, 5], [0])]


@pytest.mark.parametrize("shared", ["noise", "sign"])
def test_pairs_that_share_something_hidden_are_one_block(shared):
    x, common = normals(1000, 3), normals(1000, 1, seed=2)
    y = x + 0.1 * normals(1000, 3, seed=1)
    y = y + 0.1 * common if shared == "noise" else y * np.sign(common)
    assert blocks_of(x, y) == [([0, 1, 2], [0, 1, 2])]


@given(st.integers(1, 12), st.integers(0, 100))
def test_splines_are_scipys(pieces, seed):
    column = normals(60, seed=seed)
    inner = np.quantile(column, np.linspace(0, 1, pieces + 1))
    expected = BSpline.design_matrix(column, np.r_[[inner[0]] * 3, inner, [inner[-1]] * 3], 3)
    assert splines(column, pieces) == pytest.approx(expected.toarray(), abs=1e-9)


@pytest.mark.parametrize("dof", [3, math.inf])
def test_mixture_densities_are_scipys(dof):
    means, roots, rows = normals(2, 3), normals(2, 3, 3, seed=1), normals(7, 3, seed=2)
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(3)
    mixture = JointDensity(np.array([0.3, 0.7]), means, covariances, dof)
    parts = [
        multivariate_normal(*each) if dof == math.inf else multivariate_t(*each, df=dof)
        for each in zip(means, covariances, strict=True)
    ]
    expected = np.log(0.3 * parts[0].pdf(rows) + 0.7 * parts[1].pdf(rows))
    assert mixture.log_density(rows) == pytest.approx(expected, abs=1e-5)
    pairs = mixture.log_density_of_all_pairs(rows[:, :1], rows[:, 1:])
    assert pairs.diagonal() == pytest.approx(expected, abs=1e-5)


def test_labels_and_tiny_samples_get_their_classical_values():
    coin = np.arange(1000) % 2
    assert mibench.estimate(coin, coin).nats == pytest.approx(math.log(2))
    tiny = mibench.estimate([0, 0, 1], [0, 1, 1])
    assert (round(tiny.nats, 5), "unchecked" in tiny.warnings[-1]) == (0.17442, True)
    assert (tiny.method, tiny.interval_covers) == ("ksg", "own_mean")
    with pytest.raises(mibench.MibenchError, match="sizes from 1 to 1"):
        mibench.estimate(normals(50), np.arange(50), labels="y")


@pytest.mark.parametrize("seed", [0, 1])
def test_one_wild_row_costs_little_even_in_inference_mode(seed):
    x = normals(1000, 4)
    y = (x + normals(1000, 4, seed=1)) @ np.linalg.qr(normals(4, 4))[0]
    x[5, 0] = -9999
    with torch.inference_mode():
        assert_right(mibench.estimate(x, y, QUICK, seed=seed), 2 * math.log(2))


@pytest.mark.parametrize(("count", "warning"), [(3, "ksg's, unchecked"), (12, "only 12 groups")])
def test_few_groups_get_a_warning_and_no_upper_end(count, warning):
    result = mibench.estimate(*normals(2, 120), QUICK, groups=np.arange(120) % count)
    assert warning in " ".join(result.warnings)
    assert result.interval_covers != "truth"


def test_very_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(estimator, "MOST_ROWS", 1000)
    x = np.sort(normals(5000))
    result = mibench.estimate(np.c_[x, normals(5000, seed=2)], x + normals(5000, seed=1))
    assert_right(result, math.log(2) / 2)
    assert "with 1,000 of the rows" in result.method


def test_two_columns_need_no_heavy_library(python):
    code = (
        "import sys, numpy as np, mibench; x, e = np.random.default_rng(0).normal(size=(2, 1000));"
        "print(mibench.estimate(x, x**2 + 0.1 * e).bits > 2,"
        " {'torch', 'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert python("-c", code).out == "True set()\n"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_its_stage_on_a_terminal_only(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(stages, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    mibench.estimate(normals(200, 3), normals(200, seed=1), QUICK)
    assert ("Estimating" in capsys.readouterr().err) == is_terminal


@pytest.mark.parametrize(
    "spec",
    [
        "coupled:dataset=digits,attribute=texture,attributes=1,bits=1.5",
        "gains:dataset=digits,attributes=1,bits=2",
    ],
)
def test_real_images_give_most_of_an_exact_mi_and_no_more(spec):
    task = mibench.task(spec)
    results = [mibench.estimate(*task.sample(400, s)[:2], "auto:max_steps=1") for s in (0, 1)]
    assert 0.7 <= np.mean([each.bits for each in results]) / task.truth.bits <= 1.2
    assert all(each.interval_bits[0] <= task.truth.bits for each in results)
    assert all(each.interval_covers == "lower_bound" for each in results)


def test_learnt_projections_ignore_units_and_survive_odd_columns():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 200, 1)) * 0.1 + rng.uniform(1, 4, size=(200, 1))
    x, y = x * rng.normal(size=(200, 40)), y * rng.normal(size=(200, 40))
    x[:, 0], x[:, 1], x[:, 2] = 1, x[:, 3], x[:, 2] > 0

    def projections(x, y):
        rng = np.random.default_rng(0)
        return dependent_projections(Problem.of(PairedData.of(x, y), rng), rng)

    found, other = projections(x, y), projections(x * 10.0 ** rng.integers(-9, 9, 40), y + 273)
    assert found.held_out[0] > 0.5
    assert other.held_out == pytest.approx(found.held_out, rel=1e-3)
    assert projections(x, np.ones((200, 1))) is None
    assert projections(x[:40].reshape(40, 1, 1, 40), rng.normal(size=(40, 1))) is None


def test_weak_pairs_add_up_over_the_width_of_an_embedding():
    x, y, _ = mibench.task("gaussian:dim=384,bits=20").sample(3000)
    problem = Problem.of(PairedData.of(x, y), np.random.default_rng(0))
    assert gaussian_candidate(problem).nats / np.log(2) == pytest.approx(20, rel=0.05)


def test_an_easy_dependence_does_not_hide_a_fine_one_beside_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    y = np.c_[x[:, 0] + 0.5 * rng.normal(size=2000), np.sin(8 * x[:, 1:].sum(axis=1) / 2**0.5)]
    y[:, 1] += 0.2 * rng.normal(size=2000)
    parts = np.log2(5) / 2 + mibench.estimate(x[:, 1] + x[:, 2], y[:, 1]).bits
    result = mibench.estimate(x, y)
    assert result.bits > 0.8 * parts
    assert result.interval_covers == "lower_bound" or result.interval_bits[1] > parts


def test_its_own_test_finds_one_folded_column_among_many():
    x = normals(600, 80)
    result = mibench.estimate(x, np.abs(x[:, 9]) + 0.3 * normals(600, seed=1), permutations=99)
    assert (result.p_value, result.null) == (0.01, "held-out scores")
    unrelated = mibench.estimate(x[:100, :3], normals(100, seed=2), QUICK, permutations=19)
    assert unrelated.p_value > 0.05
    assert unrelated.null == "19 permutations of the rows"


def test_a_linear_model_that_fits_closes_the_interval():
    task = mibench.task("gaussian:dim=30,bits=6,rotate=true")
    result = mibench.estimate(*task.sample(1000)[:2], QUICK)
    assert_right(result, task.truth.nats)
    assert result.interval_covers == "truth"


@pytest.mark.parametrize("seed", range(3))
def test_projections_end_when_one_side_has_no_features_left(seed):
    x, y, _ = mibench.task("random:seed=13").sample(2000, 13)  # 84 columns against one.
    rng = np.random.default_rng(seed)
    found = dependent_projections(Problem.of(PairedData.of(x, y), rng), rng)
    assert np.isfinite([found.u, found.v]).all()
    assert found.held_out[0] > 1

"""`auto` is right, or says what it does not know. Dependent rows are in test_dependent_rows.py."""

import math

import numpy as np
import pytest

import mibench
from tests import row_cases
from tests.estimators.conftest import QUICK, assert_right, normals

LN_2 = math.log(2)


def claims_dependence(result):
    return result.interval_nats[0] > 0


def test_two_columns_that_nearly_agree():
    x = normals(1000)
    result = mibench.estimate(x, x + 0.001 * normals(1000, seed=1))
    assert_right(result, math.log(1 + 1e6) / 2)
    assert (result.interval_covers, result.lower_bound) == ("truth", False)
    assert "at least" not in str(result)


def test_forty_gaussian_columns_a_side():
    x, y, _ = mibench.task("gaussian:dim=40,bits=28.9").sample(10_000)
    assert_right(mibench.estimate(x, y, QUICK), 28.9 * LN_2)


def test_the_sign_of_a_product_among_twenty_columns():
    x = normals(1000, 20)
    assert_right(mibench.estimate(x, x[:, 0] * x[:, 1] > 0, QUICK), LN_2)


def test_integer_codes_of_which_half_mean_yes():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=1000)
    assert_right(mibench.estimate(codes, rng.permutation(200)[codes] % 2 == 0), LN_2)


def test_the_same_text_column_on_both_sides_is_finite():
    names = [f"class {code}" for code in np.random.default_rng(0).integers(200, size=1000)]
    result = mibench.estimate(names, names)
    assert_right(result, math.log(200))
    assert "infinite" not in str(result)


def test_the_same_codes_as_numbers_stay_below_their_entropy():
    codes = np.random.default_rng(0).integers(200, size=1000)
    assert_right(mibench.estimate(1.5 * codes, 2.5 * codes), math.log(200))


@pytest.mark.parametrize("function", [np.exp, np.sin])
def test_an_exact_function_has_no_upper_end(function):
    x = normals(500)
    assert mibench.estimate(x, function(3 * x)).interval_covers == "lower_bound"


def test_a_latent_pair_in_many_columns():
    x, y, _ = mibench.task("gaussian:dim=10,bits=4,lift=200").sample(2000)
    assert_right(mibench.estimate(x, y, QUICK), 4 * LN_2)


def test_labels_read_no_lower_than_by_pvi():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 20)) @ rng.normal(size=(20, 300)) + 2 * rng.normal(size=(600, 300))
    y = x[:, :10].sum(axis=1) + 15 * rng.normal(size=600) > 0
    by_pvi = mibench.estimate(x, y, "pvi").nats
    assert mibench.estimate(x, y, QUICK).nats > by_pvi - 0.02 > 0.05


@pytest.mark.real_data
def test_text_embeddings_read_no_lower_than_by_pvi():
    x, y, _ = mibench.task("imdb_bert:sources=1,y=label").sample(600)
    by_pvi = mibench.estimate(x, y, "pvi").nats
    assert mibench.estimate(x, y, QUICK).nats > by_pvi - 0.02 > 0.1


def test_detail_that_the_rows_cannot_resolve_gives_at_least():
    x = normals(500)
    result = mibench.estimate(x, x + 0.3 * np.sin(60 * x) + 0.05 * normals(500, seed=1))
    assert (result.interval_covers, result.lower_bound) == ("lower_bound", True)
    assert str(result).startswith(f"at least {result.interval_bits[0]:.4f} bits")
    assert "at least" in repr(result)
    assert "finer detail" in result.warnings[0]
    assert 1.5 < result.interval_nats[0] < 3  # The truth is 3.0.
    assert np.isfinite(result.interval_nats).all()


def test_no_dependence_says_what_could_be_missed():
    result = mibench.estimate(normals(200, 500), normals(200, seed=1) > 0, QUICK)
    assert (result.nats, result.interval_nats[0], result.interval_covers) == (0, 0, "lower_bound")
    assert "no dependence was found" in result.warnings[-1]
    assert "combination of many columns" in result.warnings[-1]


def test_independent_columns_seldom_show_dependence():
    results = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        pairs = rng.normal(size=(2, 300)), np.exp(5 * rng.normal(size=(2, 100)))
        pairs += rng.random((2, 1000)) < 0.01, rng.integers(30, size=(2, 400))
        results += [mibench.estimate(*pair) for pair in pairs]
    assert sum(map(claims_dependence, results)) <= 2


def test_unrelated_series_in_blocks_seldom_show_dependence():
    generators = map(np.random.default_rng, range(20))
    pairs = [(row_cases.ar(rng, 1000), row_cases.ar(rng, 1000)) for rng in generators]
    assert sum(claims_dependence(mibench.estimate(*pair, block=100)) for pair in pairs) <= 1


def test_unrelated_subjects_show_no_dependence():
    subjects = np.arange(300) // 15
    x, y = normals(2, 20, 2)[:, subjects] + 0.05 * normals(2, 300, 2, seed=1)
    assert not claims_dependence(mibench.estimate(x, y, QUICK, groups=subjects))


def test_related_series_in_blocks_keep_their_dependence():
    rng = np.random.default_rng(0)
    x, noise = row_cases.ar(rng, 4000, 0.9), row_cases.ar(rng, 4000, 0.9)
    assert_right(mibench.estimate(x, x + 0.5 * noise, block=80), math.log(5) / 2)


def test_sorted_and_discrete_rows_get_the_right_answer():
    x = np.sort(np.random.default_rng(0).integers(4, size=1000))
    result = mibench.estimate(x * 1.5, x + np.random.default_rng(1).random(1000))
    assert_right(result, math.log(4))
    assert not result.warnings

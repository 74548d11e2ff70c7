"""Small inputs that break other tools. Those about bounds and training are in their own files."""

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.estimators import ESTIMATORS


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(
    "estimator",
    [
        *(f"{name}:width=64" for name in ("infonce", "nwj", "dv", "mine", "js", "smile")),
        *(f"pmi:method={name},width=64" for name in ("js", "classifier", "density_ratio")),
        *("psi", "psi:method=binned", "psi:method=kde", "pvi", "pvi:family=mlp", "kde", "club"),
    ],
)
def test_noise_against_random_labels_is_not_significant(estimator):
    result = mibench.estimate(normals(200, 500), (normals(200, seed=1) > 0) * 1, estimator)
    assert result.status == "ok"
    assert result.bits < 0.05
    assert result.interval_bits[0] <= 0


def test_ksg_is_not_clipped_at_zero():
    results = [mibench.estimate(*normals(2, 500, seed=seed), "ksg") for seed in range(20)]
    lowest = min(results, key=lambda result: result.nats)
    assert -0.1 < lowest.nats < 0
    assert "raw value" in lowest.warnings[0]


@pytest.mark.parametrize("estimator", ["ksg", "kde", "infonce:width=32,learning_rate=0.005"])
@pytest.mark.parametrize("scale", [1, 1e3, 1e6])
def test_units_do_not_matter(estimator, scale):
    x, u = np.random.default_rng(0).random((2, 4000))
    assert mibench.estimate(scale * x, (x + u) / 2, estimator).nats == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("estimator", ["ksg", "kde", "cca", "psi"])
@pytest.mark.parametrize("function", [lambda x: x, lambda x: -np.exp(x)])
def test_a_function_of_x_is_infinite_and_saturated(estimator, function):
    warning = mibench.estimate(normals(300), function(normals(300)), estimator).warnings[0]
    assert "infinite" in warning
    assert "saturated" in warning


def test_ksg_notices_saturation_without_a_monotonic_column():
    x = normals(2000)
    assert "saturated" in mibench.estimate(x, np.abs(x), "ksg").warnings[0]


@pytest.mark.parametrize("estimator", ESTIMATORS.builtins)
def test_a_constant_against_a_rare_label_is_exactly_zero(estimator):
    assert mibench.estimate(np.full(100, 0.1), np.arange(100) < 2, estimator).nats == 0


@pytest.mark.parametrize("steps", [(1, 1), (30, 30), (1, 1e6), (1e6, 1e6)])
def test_ksg_ignores_the_dtype_and_the_order(steps):
    x, noise = normals(2, 800)
    x, y = (steps[0] * x).astype(np.int64), (steps[1] * (x + noise)).astype(np.int64)
    values = {mibench.estimate(a, b, "ksg").nats for a, b in ((x, y), (x * 1.0, y * 1.0), (y, x))}
    assert max(values) - min(values) < 1e-12


def test_a_fair_coin_against_itself():
    coin = np.random.default_rng(0).permutation(np.arange(1000) % 2)
    result = mibench.estimate(coin * 1.0, coin, "ksg")
    assert (result.nats, result.warnings) == (pytest.approx(np.log(2)), ())
    assert mibench.estimate(coin - 0.5, coin - 0.5, "ksg").nats == pytest.approx(np.log(2))
    untied = [
        mibench.estimate(coin, coin, "ksg", labels="none", seed=seed).nats for seed in range(20)
    ]
    assert np.mean(untied) == pytest.approx(np.log(2), abs=0.02)


def test_three_labels():
    result = mibench.estimate([0, 0, 1], [0, 1, 1], "ksg")
    assert (result.nats, result.bits) == pytest.approx((0.17442, 0.25163), abs=5e-6)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([f"id{i}" for i in range(50)], {}),
        (range(50), {"labels": "y"}),
        (range(50), {"estimator": "pvi"}),
        (range(50), {"estimator": "discrete"}),
    ],
)
def test_every_label_unique(labels, options):
    with pytest.raises(mibench.MibenchError, match="50 classes have sizes from 1 to 1"):
        mibench.estimate(normals(50), labels, **options)


@pytest.mark.parametrize("estimator", ["ksg", "kde", "cca", "psi", "dv:width=8", "pmi:width=8"])
def test_a_read_only_array_twice(estimator):
    x, y = normals(2, 100, 2).cumsum(axis=0)
    x.flags.writeable = y.flags.writeable = False
    assert mibench.estimate(x, y, estimator, seed=3) == mibench.estimate(x, y, estimator, seed=3)
    assert np.array_equal([x, y], normals(2, 100, 2).cumsum(axis=0))


def test_ksgs_interval_covers_a_small_truth():
    task = mibench.task("gaussian:dim=1", bits=0.05 / np.log(2))
    results = [
        mibench.estimate(*task.sample(1000, seed)[:2], "ksg", seed=seed) for seed in range(60)
    ]
    low, high = np.array([result.interval_nats for result in results]).T
    assert np.mean((low < 0.05) & (high > 0.05)) >= 0.85
    assert high.max() < 0.2


@pytest.mark.parametrize("estimator", ["pvi", "pvi:family=mlp", "infonce:width=32"])
def test_groups_stop_a_model_from_recognising_its_subjects(estimator):
    subjects = np.arange(600) // 15
    x = normals(40, 60)[subjects] + 0.1 * normals(600, 60, seed=1)
    y = subjects % 2
    assert mibench.estimate(x, y, estimator).bits > 0.5
    assert mibench.estimate(x, y, estimator, groups=subjects.astype(str)).interval_bits[0] <= 0
    assert mibench.estimate(x, y, estimator, block=15).interval_bits[0] <= 0


@pytest.mark.parametrize("estimator", ["cca", "psi"])
def test_blocks_widen_the_interval_of_a_time_series(estimator):
    x, y = np.repeat(normals(2, 400).cumsum(axis=0), 25, axis=1) + 0.1 * normals(2, 10_000)
    plain, blocked = (mibench.estimate(x, y, estimator, block=size) for size in (None, 25))
    assert np.ptp(blocked.interval_bits) > 2.5 * np.ptp(plain.interval_bits)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": [np.nan, 1, np.nan]}), "x column 'b' has 2 missing"),
        (np.array([[1, 2], [3, np.inf], [5, 6]]), "x column 1 has 1 infinite value"),
        ([1, np.nan, 2], "x has 1 NaN value"),
        (["a", None, "a"], "has 1 missing"),
        (np.ma.masked_equal([1, 9, 2], 9), "1 NaN"),
        ([1, 2], "x has 2 rows and y has 3"),
        ([], "x has 0 rows"),
        ([[1], [1, 2], [3]], "differ in length"),
        ([1, "two", 3], "numbers or text alone"),
        ([1j, 2j, 3j], "complex"),
        ("age", "a row for each sample"),
    ],
)
def test_bad_data_names_the_column_and_the_count(x, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.estimate(x, [1, 2, 3], "ksg")


def test_data_that_was_simulated_with_the_estimators_seed():
    x, y = normals(2, 5000, seed=0).round(1)
    assert mibench.estimate(x, y, "ksg", seed=0).bits == pytest.approx(0, abs=0.04)


def test_an_outlier_or_a_heavy_tail_is_pointed_out():
    x, y = normals(2, 2000).cumsum(axis=0)
    assert mibench.estimate(x, y, "ksg").warnings == ()
    assert "scale of x and of y" in mibench.estimate(np.exp(2 * x), np.exp(y), "ksg").warnings[0]
    x[0] = 999
    heavy, misfit = mibench.estimate(x, y, "psi").warnings
    assert "extreme rows" in heavy
    assert "does not fit" in misfit


def test_cca_notices_an_exact_linear_relation():
    x = normals(100, 2)
    assert "infinite" in mibench.estimate(x, x.sum(axis=1), "cca").warnings[0]


@pytest.mark.parametrize(
    ("estimator", "scale", "dtype"),
    [
        ("ksg", 1e160, float),
        ("kde", 1e-170, float),
        ("infonce:width=8,max_steps=50", 1e25, np.float32),
    ],
)
def test_extreme_scales(estimator, scale, dtype):
    x, y = normals(2, 500).cumsum(axis=0)
    plain, scaled = (mibench.estimate(v.astype(dtype), y, estimator) for v in (x, scale * x))
    assert scaled.nats == pytest.approx(plain.nats, abs=1e-4)


def test_long_integers_stay_distinct():
    ids = np.arange(100) % 2 + 10**18
    assert mibench.estimate(ids, pd.Series(ids), "ksg").bits == pytest.approx(1)

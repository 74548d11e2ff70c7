"""p-values: each kind of data gets a null distribution that suits it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import mibench
from mibench import MibenchError
from mibench.estimators.permutation import arrangements

ROWS = 200


def plain(rng):
    return {"x": rng.normal(size=ROWS), "y": rng.exponential(size=ROWS)}


def confounded(rng):
    z, a, b = rng.normal(size=(3, ROWS))
    return {"x": z**2 + 0.3 * a, "y": np.abs(z) + 0.3 * b, "given": z}


def in_classes(rng):
    z, (a, b) = rng.integers(4, size=ROWS), rng.normal(size=(2, ROWS))
    return {"x": 2 * z + a, "y": z * (1 + b) + b, "given": z}


def in_groups(rng):
    groups = np.arange(ROWS) % 20
    x, y = rng.normal(size=(2, 20))[:, groups] + 0.2 * rng.normal(size=(2, ROWS))
    return {"x": x, "y": y, "groups": groups}


def series(rng):
    x, y = lfilter([1], [1, -0.75], rng.normal(size=(2, ROWS)))
    return {"x": x, "y": y}


@pytest.mark.parametrize(
    ("draw", "null"),
    [
        (plain, "permutations of the rows"),
        (confounded, "among neighbours"),
        (in_classes, "within the classes of the condition"),
        (in_groups, "whole groups"),
        (series, "circular shifts"),
    ],
)
def test_p_values_are_spread_evenly_without_a_dependence(draw, null):
    results = [
        mibench.estimate(
            **draw(np.random.default_rng(seed)), estimator="ksg", permutations=19, interval=False
        )
        for seed in range(30)
    ]
    p_values = np.array([result.p_value for result in results])
    assert np.count_nonzero(p_values <= 0.05) <= 4
    assert 0.35 < p_values.mean() < 0.7
    assert null in results[0].null


@pytest.mark.parametrize("estimator", ["ksg", "auto", "cca"])
@pytest.mark.parametrize("draw", [plain, confounded, in_classes, series])
def test_a_dependence_gets_the_least_p_value(draw, estimator):
    data = draw(np.random.default_rng(0))
    data["y"] = data["y"] + 2 * data["x"]
    result = mibench.estimate(**data, estimator=estimator, permutations=19)
    assert result.p_value == 1 / 20
    assert "p-value: 0.05, from 19 " in str(result)


def test_a_test_changes_no_estimate_and_repeats():
    data = confounded(np.random.default_rng(0))
    first, second, untested = (
        mibench.estimate(**data, estimator="ksg", permutations=count) for count in (19, 19, 0)
    )
    assert first == second
    assert (untested.nats, untested.p_value) == (first.nats, None)


def test_labels_are_tested_as_by_fishers_exact_test():
    x, y = [0] * 10 + [1] * 10, [0] * 8 + [1] * 2 + [0] * 3 + [1] * 7
    result = mibench.estimate(x, y, "ksg", permutations=1999)
    assert result.p_value == pytest.approx(0.0698, abs=0.02)


def test_too_few_groups_for_a_small_p_value_are_named():
    data = plain(np.random.default_rng(0))
    result = mibench.estimate(**data, estimator="cca", groups=np.arange(ROWS) % 3, permutations=99)
    assert "reordered in only 6 ways" in str(result)


@pytest.mark.parametrize("count", [-1, 1.5, True, 10**9])
def test_a_bad_count_is_refused(count):
    with pytest.raises(MibenchError, match="permutations"):
        mibench.estimate([1, 2, 3], [1, 2, 3], permutations=count)


@given(st.lists(st.integers(0, 7), min_size=2, max_size=60), st.integers(0, 99))
def test_each_arrangement_is_a_reordering(labels, seed):
    codes, rng = np.unique(labels, return_inverse=True)[1], np.random.default_rng(seed)
    within, shifted = arrangements.within_classes(codes, ""), arrangements.circular_shifts(codes)
    for each in (within, shifted, arrangements.whole_groups(codes, "")):
        assert sorted(each.draw(rng)) == list(range(len(each.rows)))
    for each in (within, shifted):
        assert (codes[each.rows][each.draw(rng)] == codes[each.rows]).all()

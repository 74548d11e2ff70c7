"""Rows that are copies of each other, form a series, or come in groups."""

import re

import numpy as np
import pandas as pd
import pytest
import row_cases as cases
from hypothesis import given
from hypothesis import strategies as st
from row_cases import ar, correlated, normal
from scipy import sparse
from scipy.special import digamma

import mibench
from mibench.analysis.preparation import choose_labels, pair_up
from mibench.analysis.rows.checking import check_rows
from mibench.core.variables import PairedData
from mibench.estimators.classical import neighbours
from mibench.estimators.classical.ksg_terms import kraskov_terms, ross_terms

ROWS = 1000
QUICK_AUTO = "auto:max_steps=10"


def generator(seed=0):
    return np.random.default_rng(seed)


def checked(x, y, groups=None, block=None):
    data, _ = pair_up(x, y, groups, block)
    as_labels = choose_labels(data, "auto", True)
    x, y = (s.as_labels() if yes else s for s, yes in zip(data.sides, as_labels, strict=True))
    return check_rows(PairedData(x, y, data.groups), block)


def warns(result, words):
    return any(words in warning for warning in result.warnings)


def two_series(seed=0):
    rng = generator(seed)
    return ar(rng, ROWS), ar(rng, ROWS)


def each_row_twice(seed=0):
    return normal(generator(seed), 2, ROWS // 2).repeat(2, axis=1)


def test_independent_rows_of_many_kinds_raise_few_false_alarms():
    sizes = [100, 100, 300, 300, ROWS, ROWS, ROWS, 3000]
    alarms = [
        (kind, n)
        for kind, sample in cases.INDEPENDENT.items()
        for seed, n in enumerate(sizes, start=100)
        if checked(*sample(generator(seed), n)).warnings
    ]
    total = len(sizes) * len(cases.INDEPENDENT)
    print(f"{len(alarms)} false alarms in {total} samples: {alarms}")
    assert len(alarms) <= 0.01 * total


@pytest.mark.parametrize("copying", cases.COPYING)
@pytest.mark.parametrize("kind", cases.ORIGINALS)
def test_copies_are_kept_in_one_group(kind, copying):
    rng = generator()
    rows = cases.COPYING[copying](rng, ROWS)
    x, y = cases.take(cases.ORIGINALS[kind](rng, ROWS), rows)
    check = checked(x, y)
    assert len(check.warnings) == 1
    assert warns(check, "exact copies")
    assert check.is_contained
    measured = x.reshape(ROWS, -1).any(axis=1)  # Rows of zeros are no copies.
    groups_of_a_row = pd.Series(check.groups[measured]).groupby(rows[measured]).nunique()
    assert (groups_of_a_row == 1).mean() > 0.97
    assert len(set(check.groups)) > 0.85 * len(set(rows))


@pytest.mark.parametrize("width", [1, 20])
@pytest.mark.parametrize("y_kind", ["labels", "noisy labels", "repeated measurements"])
def test_copies_of_x_alone_are_noticed(y_kind, width):
    rng = generator()
    rows = rng.integers(300, size=ROWS)
    x, y = normal(rng, 300, width)[rows], normal(rng, 300)[rows]
    noise = 0.3 * normal(rng, ROWS)
    y = {"labels": y > 0, "noisy labels": y > noise, "repeated measurements": y + noise}[y_kind]
    for result in (mibench.estimate(x, y, "ksg"), mibench.estimate(y, x, "ksg")):
        assert warns(result, "exact copies")
        assert abs(result.bits) < 0.12


@pytest.mark.parametrize("estimator", [QUICK_AUTO, "ksg", "kde", "cca", "psi"])
def test_copied_rows_show_no_dependence(estimator):
    result = mibench.estimate(*each_row_twice(), estimator)
    assert warns(result, "500 of the 1,000 rows are exact copies")
    assert abs(result.bits) < 0.1
    assert result.interval_bits[0] < 0.02


def test_a_classifier_cannot_learn_copied_rows_by_heart():
    rng = generator()
    rows = rng.integers(100, size=400)
    x, y = normal(rng, 100, 60)[rows], rng.integers(2, size=100)[rows]
    assert mibench.estimate(x, y, "pvi").interval_bits[0] <= 0
    apart = mibench.estimate(x, y, "pvi", block=1)
    assert apart.bits > 0.3
    assert not warns(apart, "copies")


def test_a_bootstrap_resample_keeps_its_dependence():
    rng = generator()
    resample = cases.take(correlated(rng, 2000), rng.integers(2000, size=2000))
    assert mibench.estimate(*resample, "ksg").bits == pytest.approx(0.5, abs=0.1)


def test_copies_join_the_groups_of_the_user():
    x, y = normal(generator(), 2, ROWS)
    subjects = np.arange(ROWS) // 10
    x[20:40], y[20:40] = x[980:], y[980:]
    groups = checked(x, y, subjects).groups
    assert len(set(groups)) == 98
    assert len({*groups[30:40], *groups[990:]}) == 1


def test_copies_that_link_all_groups_void_the_interval():
    x, y = generator().permutation(each_row_twice(), axis=1)
    result = mibench.estimate(x, y, "ksg", block=50)
    assert warns(result, "link too many rows")
    assert not checked(x, y, block=50).is_contained
    assert abs(result.bits) < 0.1


def test_a_function_of_a_discrete_x_is_real_dependence():
    rng = generator()
    codes = rng.integers(50, size=2000)
    result = mibench.estimate(codes, rng.permutation(50)[codes] % 2, "ksg")
    assert result.bits == pytest.approx(1, abs=0.05)
    assert not result.warnings


@pytest.mark.parametrize("kind", cases.SERIES)
def test_a_series_gets_a_warning_and_a_block(kind):
    for seed in range(3):
        x, y = cases.SERIES[kind](generator(seed), ROWS)
        check = checked(x, y)
        assert not check.is_contained
        assert re.search(r"depend on earlier rows.*block=\d+", check.warnings[0])


@pytest.mark.parametrize("coefficient", [0.6, 0.9, 0.97])
def test_the_suggested_block_follows_the_memory_and_ends_the_warning(coefficient):
    rng = generator()
    x, y = ar(rng, 5000, coefficient), ar(rng, 5000, coefficient)
    block = int(re.search(r"set block=(\d+)", checked(x, y).warnings[0])[1])
    assert 2 < block * (1 - coefficient) < 8
    assert not checked(x, y, block=block).warnings


def test_slow_and_fast_series_are_noticed_among_many_rows():
    rng = generator()
    noise = normal(rng, 2, 200_001)
    fast, slow = noise[:, 1:] + noise[:, :-1], noise[:, 1:] + np.linspace(0, 2, 200_000)
    assert warns(checked(*fast), "set block=10,")
    assert warns(checked(*slow), "earlier rows")


@pytest.mark.parametrize("estimator", [QUICK_AUTO, "ksg", "infonce:width=16,max_steps=50"])
def test_unrelated_series_get_no_claim_about_the_truth(estimator):
    result = mibench.estimate(*two_series(), estimator)
    assert warns(result, "time series")
    assert (result.interval_covers, result.lower_bound) == ("own_mean", False)
    assert np.isfinite(result.interval_bits).all()


def test_a_block_that_is_much_too_short_is_named():
    assert warns(mibench.estimate(*two_series(), "cca", block=5), "block=5 is too short")
    assert not warns(mibench.estimate(*two_series(), "cca", block=100), "earlier rows")


def test_groups_that_take_turns_are_no_season():
    for seed in range(10):
        rng, subjects = generator(seed), np.arange(ROWS) % 7
        x, y = normal(rng, 2, ROWS) + normal(rng, 2, 7)[:, subjects]
        assert not checked(x, y, subjects).warnings


def test_sorted_rows_give_the_answer_of_shuffled_rows():
    pair = correlated(generator(), ROWS)
    result = mibench.estimate(*cases.sort(pair, lambda x, y: x), "ksg")
    assert result.bits == pytest.approx(mibench.estimate(*pair, "ksg").bits, abs=1e-3)
    assert not result.warnings


@pytest.mark.parametrize("estimator", ["ksg", "kde"])
def test_blocks_stop_neighbours_from_showing_a_false_dependence(estimator):
    series = [two_series(seed) for seed in range(3)]
    blocked = [mibench.estimate(*pair, estimator, block=100) for pair in series]
    assert np.mean([mibench.estimate(*pair, estimator).bits for pair in series]) > 0.3
    assert abs(np.mean([result.bits for result in blocked])) < 0.12
    assert all(result.interval_bits[0] <= 0 for result in blocked)


@pytest.mark.parametrize("estimator", ["ksg", "kde"])
@pytest.mark.parametrize("size", [2, 250])
@pytest.mark.parametrize("has_labels", [False, True])
def test_groups_without_meaning_change_little(estimator, size, has_labels):
    x, y = correlated(generator(), ROWS)
    y = y > 0 if has_labels else y
    plain, grouped = (mibench.estimate(x, y, estimator, block=each).bits for each in (None, size))
    assert grouped == pytest.approx(plain, abs=0.06)


@pytest.mark.parametrize("estimator", ["ksg", "kde"])
def test_a_group_for_each_row_changes_nothing(estimator):
    pair = correlated(generator(), 200)
    assert mibench.estimate(*pair, estimator, block=1) == mibench.estimate(*pair, estimator)


def test_a_single_group_gets_a_warning():
    assert warns(mibench.estimate(*correlated(generator(), 200), "ksg", block=200), "one group")


@pytest.mark.parametrize("spread", [0, 1])
def test_the_interval_of_seven_groups_seldom_excludes_zero(spread):
    groups, misses = np.arange(280) // 40, 0
    for seed in range(40):
        rng = generator(seed)
        x, y = normal(rng, 2, 280) + spread * normal(rng, 2, 7)[:, groups]
        low, high = mibench.estimate(x, y, "ksg", groups=groups).interval_bits
        misses += not low <= 0 <= high
    assert misses <= 2


@given(
    widths=st.sampled_from([(1, 1), (2, 3), (7, 7)]),
    count=st.sampled_from([2, 5, 40]),
    spread=st.sampled_from([0, 30]),
    k=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_ksg_between_groups_matches_its_formula(widths, count, spread, k, seed):
    def weighted(own, rest, weight):
        total = own + weight * rest
        return digamma(total) - weight * (1 - weight) * rest / (2 * total**2)

    rng = generator(seed)
    groups = rng.permutation(90) % count
    x, y = (normal(rng, 90, d) + spread * normal(rng, count, d)[groups] for d in widths)
    in_x, in_y = (np.abs(side[:, None] - side).max(axis=2) for side in (x, y))
    codes, kraskov, ross = np.arange(90) % 2, [], []
    for row in range(90):
        others = groups != groups[row]
        a, b, total = in_x[row, others], in_y[row, others], digamma(others.sum() + 1)
        radius = np.sort(np.maximum(a, b))[k - 1]
        kraskov.append(total - digamma((a < radius).sum() + 1) - digamma((b < radius).sum() + 1))
        alike = np.sort(a[codes[others] == codes[row]])
        weight = (len(alike) / 44) / ((len(a) - len(alike)) / 45)  # The shares that remain.
        in_all, nearby = len(a) - len(alike), (a < alike[k - 1]).sum() + 1 - k
        overall = weighted(len(alike) + 1, in_all, weight) - digamma(len(alike) + 1)
        ross.append(overall - weighted(k, nearby, weight))
    assert kraskov_terms(x, y, k, groups).mean() == pytest.approx(digamma(k) + np.mean(kraskov))
    assert ross_terms(x, codes, k, groups).mean() == pytest.approx(digamma(k) + np.mean(ross))


def test_neighbours_that_run_out_are_infinitely_far():
    found = neighbours.distances_to_other_groups(np.c_[[0.0, 1, 5]], 2, np.array([0, 0, 1]))
    assert found.tolist() == [[5, np.inf], [4, np.inf], [4, 5]]


def test_counts_warn_of_the_chance_level_of_their_groups():
    rng = generator()
    x, y = rng.integers(4, size=(2, 20)).repeat(50, axis=1)
    assert warns(mibench.estimate(x, y, "discrete", block=50), "only 20 groups")


def test_one_index_in_two_orders_pairs_by_position_with_a_warning():
    x, y = map(pd.Series, correlated(generator(), 300))
    shuffled = y.sample(frac=1, random_state=0)
    result = mibench.estimate(x, shuffled, "cca")
    assert result.bits == mibench.estimate(x, shuffled.to_numpy(), "cca").bits
    assert warns(result, "y.loc[x.index]")
    assert not mibench.estimate(x, shuffled.loc[x.index], "cca").warnings
    assert not mibench.estimate(x.to_frame(), y.rename(str), "cca").warnings
    assert warns(mibench.estimate(x, y, "cca", groups=shuffled.rank() % 30), "groups.loc[x.index]")


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_the_answer_of_its_dense_form(kind):
    rng = generator()
    x = rng.poisson(0.5, (300, 4))
    y = x[:, 0] + normal(rng, 300)
    assert mibench.estimate(kind(x), y, "ksg") == mibench.estimate(x, y, "ksg")


def test_a_sparse_matrix_too_large_for_memory_is_refused():
    with pytest.raises(mibench.MibenchError, match=r"x is a sparse matrix.*800\.0 GB"):
        mibench.estimate(sparse.csr_array((10**5, 10**6)), np.zeros(10**5))


def test_the_checks_import_nothing_heavy(python):
    script = (
        "import sys, numpy as np, mibench\n"
        "x, y = np.random.default_rng(0).normal(size=(2, 500)).cumsum(axis=1).repeat(2, axis=1)\n"
        "print(*mibench.estimate(x, y, 'cca', block=4).warnings)\n"
        "assert not {'torch', 'scipy.stats'} & set(sys.modules)"
    )
    result = python("-c", script)
    assert result.status == 0, result.err
    assert "exact copies" in result.out
    assert "too short" in result.out


@pytest.mark.parametrize("separation", [0, 2, 50])
@pytest.mark.parametrize("quickly", [False, True])
def test_leaving_out_a_group_of_one_class_does_not_inflate_ksg(separation, quickly):
    groups = np.arange(6).repeat(500)
    y = groups % 2
    x = separation * y + generator().normal(size=len(y))
    expected = mibench.estimate(x, y, "ksg:k=10", block=1).bits
    if quickly:  # Ranking a series uses the compiled search.
        found = mibench.rank({"x": x}, y, "ksg:k=10", block=600)["bits"]["x"]
    else:
        found = mibench.estimate(x, y, "ksg:k=10", groups=groups).bits
    assert found == pytest.approx(expected, abs=0.03)


def test_with_few_groups_a_value_above_the_labels_entropy_is_avoided_or_named():
    groups = np.arange(6).repeat(200)
    y = groups % 2
    x = 50 * y + generator().normal(size=len(y))
    assert mibench.estimate(x, y, "kde", groups=groups).bits == pytest.approx(1, abs=0.01)
    too_high = mibench.estimate(x, y, lambda x, y: 1.0, groups=groups)
    assert "entropy of 1.000 bits" in str(too_high)


def test_the_true_value_for_many_rare_classes_is_not_called_too_high():
    y = generator().integers(300, size=900).astype(str)
    x = np.unique(y, return_inverse=True)[1] + 0.01 * generator().normal(size=len(y))
    assert "too high" not in str(mibench.estimate(x, y, lambda x, y: np.log(300)))
    assert "too high" in str(mibench.estimate(x, y, lambda x, y: np.log(600)))

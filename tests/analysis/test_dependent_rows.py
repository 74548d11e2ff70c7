"""Rows that are copies of each other, form a series, or come in groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mibench
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.notes import Cause
from mibench.analysis.prepare import prepare
from tests import row_cases as cases
from tests.row_cases import ar, correlated, normal

ROWS = 1000
QUICK_AUTO = "auto:max_steps=10"


def generator(seed=0):
    return np.random.default_rng(seed)


def checked(x, y, groups=None, block=None):
    context = AlignedInputs(RowOptions(groups=groups, block=block), x=x, y=y).context(len(x))
    return prepare(to_variable(x, "x"), to_variable(y, "y"), context, "auto", numbers_too=True)


def causes(prepared):
    return [note.cause for note in prepared.notes]


def warns(result, words):
    return any(words in warning for warning in result.warnings)


def each_row_twice(seed=0):
    return normal(generator(seed), 2, ROWS // 2).repeat(2, axis=1)


def test_independent_rows_of_many_kinds_raise_few_false_alarms():
    sizes = [100, 100, 300, 300, ROWS, ROWS, ROWS, 3000]
    alarms = [
        (kind, n)
        for kind, sample in cases.INDEPENDENT.items()
        for seed, n in enumerate(sizes, start=100)
        if checked(*sample(generator(seed), n)).notes
    ]
    total = len(sizes) * len(cases.INDEPENDENT)
    print(f"{len(alarms)} false alarms in {total} samples: {alarms}")
    assert len(alarms) <= 0.01 * total


@pytest.mark.parametrize("kind", cases.CODES)
def test_numbers_that_are_well_filled_codes_are_no_copies(kind):
    assert not checked(*cases.CODES[kind](generator(), ROWS)).notes


@pytest.mark.parametrize("copying", cases.COPYING)
@pytest.mark.parametrize("kind", cases.ORIGINALS)
def test_copies_are_kept_in_one_group(kind, copying):
    if copying == "a few rows often" and kind in ("bits", "zero-inflated"):
        pytest.skip("a few frequent rows of zeros and ones pass for natural piles")
    rng = generator()
    rows = cases.COPYING[copying](rng, ROWS)
    x, y = cases.take(cases.ORIGINALS[kind](rng, ROWS), rows)
    check = checked(x, y)
    assert causes(check) == [Cause.COPIES]
    assert check.is_contained
    measured = x.reshape(ROWS, -1).any(axis=1)  # Rows of zeros are no copies.
    groups_of_a_row = pd.Series(check.data.groups[measured]).groupby(rows[measured]).nunique()
    assert (groups_of_a_row == 1).mean() > 0.97
    assert len(set(check.data.groups)) > 0.85 * len(set(rows))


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
    groups = checked(x, y, subjects).data.groups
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
def test_a_series_without_times_is_tested_by_shifts_and_claims_no_interval(kind):
    for seed in range(3):
        check = checked(*cases.SERIES[kind](generator(seed), ROWS))
        assert causes(check) == [Cause.ALIKE_ROWS]
        assert not check.is_contained
        assert check.data.dependence.times is not None


@pytest.mark.parametrize("estimator", [QUICK_AUTO, "infonce:width=16,max_steps=50"])
def test_series_with_a_short_memory_keep_their_value_and_lose_their_claim(estimator):
    rng = generator()
    x, y = ar(rng, ROWS, 0.7), ar(rng, ROWS, 0.7)
    result = mibench.estimate(x, x + y, estimator)
    assert result.bits == mibench.estimate(x, x + y, estimator, block=1).bits
    assert warns(result, "adjacent rows are alike")
    assert (result.interval_covers, result.lower_bound) == ("own_mean", False)


def test_groups_that_take_turns_are_no_season():
    for seed in range(10):
        rng, subjects = generator(seed), np.arange(ROWS) % 7
        x, y = normal(rng, 2, ROWS) + normal(rng, 2, 7)[:, subjects]
        assert not checked(x, y, subjects).notes


def test_sorted_rows_give_the_answer_of_shuffled_rows():
    pair = correlated(generator(), ROWS)
    result = mibench.estimate(*cases.sort(pair, lambda x, y: x), "ksg")
    assert result.bits == pytest.approx(mibench.estimate(*pair, "ksg").bits, abs=1e-3)
    assert not result.warnings


@pytest.mark.parametrize("estimator", ["ksg", "kde"])
def test_blocks_stop_neighbours_from_showing_a_false_dependence(estimator):
    series = [
        [cases.subjects(generator([seed, i]), ROWS, 20, 9) for i in (0, 1)] for seed in range(3)
    ]
    blocked = [mibench.estimate(*pair, estimator, block=20) for pair in series]
    assert np.mean([mibench.estimate(*pair, estimator, block=1).bits for pair in series]) > 0.3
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


def test_counts_warn_of_the_chance_level_of_their_groups():
    rng = generator()
    x, y = rng.integers(4, size=(2, 20)).repeat(50, axis=1)
    assert warns(mibench.estimate(x, y, "discrete", block=50), "only 20 groups")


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
        "print(*mibench.estimate(x, y, 'cca').warnings)\n"
        "assert not {'torch', 'scipy.stats'} & set(sys.modules)"
    )
    result = python("-c", script)
    assert result.status == 0, result.err
    assert "exact copies" in result.out
    assert "drift" in result.out


@pytest.mark.parametrize("separation", [0, 2, 50])
def test_leaving_out_a_group_of_one_class_does_not_inflate_ksg(separation):
    groups = np.arange(6).repeat(500)
    y = groups % 2
    x = separation * y + generator().normal(size=len(y))
    expected = mibench.estimate(x, y, "ksg:k=10", block=1).bits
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

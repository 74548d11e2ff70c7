"""Wild cells, heavy tails, indexes, ids and extreme settings, under the default estimators."""

import json

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench import MibenchError
from mibench.feature_selection import MISelector, mutual_info
from mibench.questions_api import FAST_ESTIMATOR

ROWS = 1000


def normals(count, seed=0, rows=ROWS):
    return np.random.default_rng(seed).normal(size=(count, rows))


def with_wild_cell(column):
    return np.where(np.arange(len(column)) == 7, 999_999, column)


def with_fill_value(column):
    return np.where(np.arange(len(column)) == 7, 9.97e36, column)


SPOILERS = [with_wild_cell, with_fill_value, lambda column: np.exp(5 * column)]


@pytest.mark.parametrize("spoil", SPOILERS)
def test_a_wild_cell_or_a_heavy_tail_hides_nothing(spoil):
    a, b, e = normals(3)
    features, y = pd.DataFrame({"b": b, "a": spoil(a)}), a + b / 2 + e / 2
    selector = MISelector(1).fit(features, y)
    values = [
        mibench.rank(features, y)["bits"]["a"],
        mibench.pairwise(features.assign(y=y))["a"]["y"],
        mutual_info(features, y)[1] / np.log(2),
        selector.gains_bits_[0],
        mibench.lags(features["a"], y, 0)["bits"][0],
        mibench.transfer_entropy(features["a"], np.roll(y, 1)).bits,
        mibench.estimate(features["a"], y).bits,
    ]
    assert values == pytest.approx([np.log2(3) / 2] * len(values), abs=0.08)
    assert selector.order_.tolist() == [1]
    assert mibench.estimate(spoil(a[:30]), y[:30]).bits > 0.3


def test_a_named_estimator_stays_the_published_method_and_says_what_misleads_it():
    a, e = normals(2)
    ranked = mibench.rank({"a": with_wild_cell(a)}, a + e, "ksg")
    assert ranked["bits"]["a"] < 0.1
    assert "extreme rows set the scale of column 'a'" in ranked["note"]["a"]


@pytest.mark.parametrize("spoil", SPOILERS)
def test_a_spoilt_confounder_is_still_removed(spoil):
    z, a, b = normals(3)
    ranked = mibench.rank({"x": z + a / 2}, z + b / 2, given=spoil(z), permutations=39)
    assert abs(ranked["bits"]["x"]) < 0.06
    assert ranked["p_value"]["x"] > 0.05


@pytest.mark.parametrize("estimator", [FAST_ESTIMATOR, "ksg", "auto"])
def test_offsets_that_depend_on_a_given_label_change_nothing(estimator):
    (a, e), site = normals(2), np.arange(ROWS) % 4
    x, y = a.round(1) + 10 * site, (a + e).round(1) - 30 * site
    result = mibench.estimate(x, y, estimator, given=site)
    assert result.bits == pytest.approx(0.5, abs=0.1)
    assert "copies" not in str(result)


def test_many_small_classes_of_a_condition_show_no_false_dependence():
    (a, b), subject = normals(2, rows=900), np.arange(900) // 3
    x, y = a + 5 * np.sin(subject), b + 5 * np.cos(subject)
    assert abs(mibench.rank({"x": x}, y, given=subject.astype(str))["bits"]["x"]) < 0.06


def test_the_robust_estimate_keeps_a_condition_that_matters_only_jointly():
    x, a, b, c, e = normals(5, rows=2000)
    y = np.sign(a * b) * x + e / 2
    assert mibench.estimate(x, y, FAST_ESTIMATOR, given=np.c_[a, b, c]).bits > 0.3


def test_series_with_one_index_in_two_orders_are_aligned():
    a, e, z = map(pd.Series, normals(3))
    y, groups = 0.8 * a + 0.6 * e, pd.Series(np.arange(ROWS) % 50)
    mixed = [each.sample(frac=1, random_state=n) for n, each in enumerate([y, z, groups])]
    result = mibench.estimate(a, mixed[0], "cca", given=mixed[1], groups=mixed[2])
    assert result == mibench.estimate(a, y, "cca", given=z, groups=groups)
    assert result.bits == pytest.approx(0.737, abs=0.06)
    assert mibench.rank(a, mixed[0]).equals(mibench.rank(a, y))
    assert MISelector(1).fit(a.to_frame(), mixed[0]).gains_bits_[0] > 0.6


def test_an_array_beside_inputs_in_two_orders_is_ambiguous():
    a, e = map(pd.Series, normals(2))
    with pytest.raises(MibenchError, match="given has none, so its order is ambiguous"):
        mibench.estimate(a, e[::-1], given=e.to_numpy())


def test_a_condition_that_determines_both_variables_leaves_nothing():
    (z,) = normals(1)
    for x, y in ((np.exp(z), z**3), (0.3 * z, 0.7 * z)):
        assert abs(mibench.rank(x, y, given=z)["bits"][0]) < 0.08


def test_whole_numbers_that_do_not_sort_the_target_are_selected_beside_dates():
    year, (a, e) = np.arange(ROWS), normals(2)
    features = pd.DataFrame({"a": a, "year": year, "day": pd.to_datetime(e * 1e18)})
    assert MISelector(1).fit(features, year + 50 * a).order_.tolist() == [1]


def test_indexes_with_different_gaps_are_refused():
    a = pd.Series(normals(1)[0])
    with pytest.raises(MibenchError, match="overlap but differ"):
        mibench.estimate(a.drop(5), a.drop(500), "cca")


def test_shifted_slices_pair_by_position_and_say_so():
    a = pd.Series(normals(1)[0])
    result = mibench.estimate(a[1:], a[:-1], "cca")
    assert result.bits < 0.02
    assert "paired by position" in result.warnings[0]


def test_a_running_number_is_ranked_only_if_it_is_named(cli, tmp_path):
    y = np.arange(ROWS) // 500
    table = pd.DataFrame({"case": np.arange(1, ROWS + 1), "a": y + normals(1)[0], "y": y})
    table.to_csv(file := tmp_path / "sorted.csv", index=False)

    def best(*arguments):
        return json.loads(cli("rank", file, "--y=y", "--json", *arguments).out)["results"][0]

    assert best()["column"] == best("--select=1")["column"] == "a"
    assert best("--x=a,case")["bits"] > 0.9
    assert "running number" in mibench.rank(table[["case", "a"]], y)["note"]["case"]
    assert mibench.rank(table["case"], y)["bits"]["case"] > 0.9


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_an_unreadable_column_spoils_no_other(cli, tmp_path, suffix):
    a, e = normals(2, rows=200)
    table = pd.DataFrame({"a": a, "code": ["A/5", *map(str, range(199))], "y": a + e})
    file = tmp_path / f"table.{suffix}"
    table.to_csv(file, index=False) if suffix == "csv" else table.to_json(
        file, orient="records", lines=True
    )
    for more in ([], ["--drop-missing"]):
        first, second = json.loads(cli("rank", file, "--y=y", "--json", *more).out)["results"]
        assert first["bits"] == pytest.approx(mibench.rank(a, a + e)["bits"][0])
        assert (second["bits"], "'A/5' is not a number" in second["note"]) == (None, True)
    assert cli("rank", file, "--y=code").status == 2


@pytest.mark.parametrize("side", ["x", "y"])
def test_labels_are_honoured_in_series(side):
    source = np.random.default_rng(0).integers(40, size=2000)
    target = np.roll(source, 1) * 7 % 40
    assert mibench.transfer_entropy(source, target, labels=side).labels == side
    found = mibench.lags(source, target, 1, labels="both")["bits"][1]
    assert found == pytest.approx(np.log2(40), abs=0.03)


@pytest.mark.parametrize("estimator", [FAST_ESTIMATOR, "ksg"])
@pytest.mark.parametrize("history", [0, 1])
def test_tiny_units_change_no_lag(estimator, history):
    a, e = normals(2)
    plain, tiny = (
        mibench.lags(s * a, np.roll(a, 1) + e, 1, estimator, history=history) for s in (1, 1e-200)
    )
    assert tiny["bits"][1] == pytest.approx(plain["bits"][1], abs=1e-3)


@pytest.mark.parametrize(
    ("function", "setting"),
    [
        (mibench.estimate, "block"),
        (mibench.rank, "block"),
        (mibench.lags, "theiler"),
        (mibench.lags, "lags"),
        (mibench.transfer_entropy, "theiler"),
        (mibench.transfer_entropy, "lag"),
        (mibench.transfer_entropy, "history"),
    ],
)
@pytest.mark.parametrize("value", [10**30, 10**400], ids=["30", "400"])
def test_an_enormous_setting_is_refused(function, setting, value):
    with pytest.raises(MibenchError, match=setting.rstrip("s")):
        function(*normals(2, rows=50), **{setting: value})

"""A value depends on its two variables alone, and not on the question or the rest of the table."""

import itertools
import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

import mibench
from mibench.feature_selection import MISelector, mutual_info
from mibench.questions_api import FAST_ESTIMATOR

REAL = ["mpg", "penguins", "tips", "titanic", "titanic_raw", "seattle-weather", "sachs"]
BUNDLED = ["iris", "wine", "diabetes", "linnerud", "breast_cancer"]


@pytest.fixture(autouse=True, scope="module")
def _quiet():
    logging.disable(logging.WARNING)
    yield
    logging.disable(logging.NOTSET)


def random_table(rng):
    """Related columns with ties, labels and gaps, sorted by up to two of them."""
    n = int(rng.integers(60, 400))
    a, b, c, d, e, f = rng.normal(size=n) * rng.uniform(0, 2, (6, 1)) + rng.normal(size=(6, n))
    table = pd.DataFrame(
        {
            "plain": a,
            "rounded": b.round(1),
            "counts": rng.poisson(np.exp(c.clip(max=4))),
            "zeros": np.where(d > 0, np.exp(d), 0),
            "grade": np.digitize(e, [-1, 0, 1]),
            "text": np.array(["low", "mid", "high"])[np.digitize(f, [-0.5, 0.5])],
        }
    )
    table = table.mask(rng.random(table.shape) < rng.choice([0, 0.1], table.shape[1]))
    return table.sort_values(list(rng.choice(table.columns, rng.integers(3), replace=False)))


def alone(table, a, b, estimator=FAST_ESTIMATOR, **options):
    options |= {"drop_missing": True, "interval": False}
    return mibench.estimate(table[a], table[b], estimator, **options).bits


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([FAST_ESTIMATOR, "ksg", "ksg:k=8"]))
def test_every_question_gives_one_value_for_one_estimator(seed, estimator):
    table = random_table(rng := np.random.default_rng(seed))
    target = rng.choice(table.columns)
    rows = table.dropna(subset=target)  # The selector refuses a target with gaps.
    features = rows.drop(columns=target)
    expected = pd.Series({name: alone(table, name, target, estimator) for name in features})
    for found in (
        mibench.rank(features, rows[target], estimator)["bits"],
        mibench.pairwise(table, estimator)[target].drop(target),
        pd.Series({name: alone(table, target, name, estimator) for name in features}),
    ):
        assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-12)
    selector = MISelector(1, mi_estimator=estimator).fit(features, rows[target])
    assert selector.gains_bits_[0] == pytest.approx(expected.max(), abs=1e-12)
    nats = mutual_info(features, rows[target], estimator=estimator)
    assert nats == pytest.approx(expected.clip(lower=0).to_numpy() * np.log(2), abs=1e-12)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_order_other_columns_and_units_move_no_value(seed):
    table = random_table(rng := np.random.default_rng(seed))
    expected, numbers = mibench.pairwise(table), table.drop(columns="text")
    more = {"walk": rng.normal(size=len(table)).cumsum(), "twice": np.arange(len(table)) // 2 * 0.7}
    for changed in (
        table.sample(frac=1, random_state=seed),
        table.assign(**more).iloc[:, ::-1],
        table.assign(**numbers * rng.choice([1e-200, 2.54, 1e200], numbers.shape[1])),
    ):
        found = mibench.pairwise(changed).loc[table.columns, table.columns]
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("estimator", [FAST_ESTIMATOR, "auto", "gcmi"])
def test_a_condition_or_groups_keep_the_questions_in_agreement(estimator):
    table = random_table(rng := np.random.default_rng(1)).dropna()
    pair, shuffled = table[["rounded", "zeros"]], table.sample(frac=1, random_state=0)
    groups = pd.Series(rng.integers(30, size=len(table)), table.index)
    for options in ({"given": table[["plain", "text"]]}, {"groups": groups}):
        values = [
            alone(shuffled, "zeros", "rounded", estimator, **options),
            mibench.rank(pair[["rounded"]], pair["zeros"], estimator, **options)["bits"].item(),
            mibench.pairwise(pair, estimator, **options).iloc[0, 1],
        ]
        assert np.ptp(values) < 1e-9


def test_lag_0_is_the_value_of_the_other_questions():
    table = random_table(np.random.default_rng(2))
    found = mibench.lags(table["rounded"], table["counts"], 0)["bits"][0]
    assert found == pytest.approx(alone(table, "counts", "rounded"), abs=1e-12)


def load(name):
    if name in BUNDLED:
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    if name == "digits":
        return datasets.load_digits(as_frame=True).frame.iloc[:, ::4]
    return pd.read_csv(Path(os.environ["MIBENCH_DATA"]) / "tables" / f"{name}.csv")


@pytest.mark.parametrize(
    "name", [*BUNDLED, "digits", *(pytest.param(n, marks=pytest.mark.real_data) for n in REAL)]
)
def test_every_pair_of_a_real_table_has_one_value(name):
    table = load(name)
    table = table.iloc[:, : 5 if len(table) > 5000 else 16]  # The others would take a minute.
    pairs = mibench.pairwise(table)
    np.testing.assert_allclose(mibench.pairwise(table.sample(frac=1, random_state=0)), pairs)
    assert pairs.min().min() > -2.5 / np.sqrt(len(table))
    for place, target in enumerate(table.columns[:-1]):
        if not len(others := pairs[target][place + 1 :].dropna()):
            continue
        ranked = mibench.rank(table[others.index], table[target])
        assert ranked["bits"].to_dict() == pytest.approx(others.to_dict(), abs=1e-12)
        assert alone(table, target, others.index[0]) == pytest.approx(others.iloc[0], abs=1e-12)
        assert not ranked["note"].str.contains("series|drift").any()
        # Two of Sachs's experiments share these values, and a ticket's holders a fare and a deck.
        copied = {(target, other) for other in ranked.index[ranked["note"].str.contains("copies")]}
        assert copied <= {("praf", "pmek"), ("fare", "deck")}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "target", "column", "bits"),
    [
        ("sachs", "P38", "pmek", 0.3),
        ("mpg", "mpg", "model_year", 0.5),
        ("penguins", "body_mass_g", "flipper_length_mm", 0.97),
        ("seattle-weather", "temp_max", "date", 1.2),
    ],
)
def test_sorted_and_batched_tables_get_the_values_of_shuffled_ones(name, target, column, bits):
    table = load(name)
    ranked = mibench.rank(table.drop(columns=target), table[target])
    assert ranked["bits"][column] == pytest.approx(bits, rel=0.2 if column == "date" else 0.12)
    assert ranked["note"][column] == ""


@pytest.mark.real_data
def test_the_ticket_class_tells_most_about_the_fare():
    table = load("titanic")
    assert mibench.rank(table.drop(columns="fare"), table["fare"]).index[0] == "pclass"


@pytest.mark.real_data
def test_a_sorted_label_can_be_selected_and_tested_beside_a_condition():
    cars = load("mpg")
    chosen = MISelector(2).fit(cars.drop(columns="mpg"), cars["mpg"]).get_feature_names_out()
    assert chosen[0] in ("weight", "displacement")  # Two measures of a car's size, nearly equal.
    assert chosen[1] == "model_year"
    result = mibench.estimate(cars.model_year, cars.mpg, given=cars.weight, permutations=19)
    assert result.bits > 0.3
    assert result.p_value == 1 / 20


@pytest.mark.real_data
def test_a_column_that_cannot_be_read_gets_a_note_in_a_command(cli):
    file = Path(os.environ["MIBENCH_DATA"]) / "tables/titanic_raw.csv"
    ranked = cli("rank", file, "--y=survived").out
    assert "ticket: column 'ticket', line" in ranked
    assert {"sex", "fare"} <= {line.split()[0] for line in ranked.splitlines()[1:4]}
    assert "ticket was left out" in cli("pairwise", file, "--json").out


def test_a_table_that_is_sorted_by_class_keeps_its_significant_pairs():
    wine = load("wine")
    for a, b in itertools.combinations(["ash", "alcalinity_of_ash", "target"], 2):
        assert mibench.estimate(wine[a], wine[b], "ksg", permutations=99).p_value < 0.05


@pytest.mark.real_data
@pytest.mark.parametrize("copying", ["twice", "bootstrap", "join"])
def test_copied_rows_of_a_real_table_show_no_dependence(copying):
    table, rng = load("penguins").dropna(), np.random.default_rng(0)
    n, features = len(table), table[["bill_length_mm", "bill_depth_mm"]].to_numpy()
    rows = (
        np.arange(2 * n) // 2
        if copying == "twice"
        else rng.integers(n, size=n * (4 if copying == "join" else 1))
    )
    unrelated = rng.permutation(table["body_mass_g"].to_numpy())
    ranked = mibench.rank(features[rows], unrelated[rows])
    assert ranked["bits"].max() < 0.1
    assert ranked["note"].str.contains("exact copies").all()

"""`rank`, `pairwise`, their commands, and feature selection."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.signal import lfilter
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mibench
from mibench import MibenchError
from mibench.feature_selection import MISelector, mutual_info
from mibench.questions_api import FAST_ESTIMATOR

ROWS = 600


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b, noise, error, jitter = rng.normal(size=(5, ROWS))
    return pd.DataFrame(
        {
            "noise": noise,
            "a": a,
            "twin": a + 0.05 * jitter,
            "b": b,
            "sign": np.where(a > 0, "up", "down"),
            "town": rng.integers(60, size=ROWS).astype(str),
            "target": 2 * a + b**2 + 0.3 * error,
        }
    )


def test_values_are_those_of_estimate_and_of_scikit_learn(table):
    features, target = table[["a", "b", "noise"]], table["target"]
    ranked = mibench.rank(features, target, "ksg")
    assert list(ranked.index) == ["a", "b", "noise"]
    for name, bits in ranked["bits"].items():
        assert bits == pytest.approx(mibench.estimate(table[name], target, "ksg").bits, abs=1e-6)
    theirs = mutual_info_regression(features, target, random_state=0)
    assert mutual_info(features, target, estimator="ksg") == pytest.approx(theirs, abs=1e-6)
    assert ranked[["p_value", "q_value"]].isna().all(axis=None)


def test_q_values_separate_signal_from_noise(table):
    ranked = mibench.rank(table.drop(columns="target"), table["target"], permutations=99)
    assert set(ranked.index[ranked["q_value"] <= 0.05]) == {"a", "twin", "b", "sign"}
    by_p = ranked.sort_values("p_value")
    steps = by_p["p_value"] * len(by_p) / np.arange(1, len(by_p) + 1)
    assert by_p["q_value"].tolist() == pytest.approx(steps[::-1].cummin()[::-1].tolist())


def test_too_few_permutations_for_a_discovery_are_named(table):
    ranked = mibench.rank(table[["a", "noise", "town"]], table["target"], "ksg", permutations=19)
    assert "19 permutations are too few" in ranked.attrs["warnings"][0]


def test_a_condition_removes_what_a_twin_repeats(table):
    ranked = mibench.rank(table[["twin", "b"]], table["target"], given=table["a"])
    assert ranked["bits"]["b"] > 0.8
    assert abs(ranked["bits"]["twin"]) < 0.06


def test_many_categories_gain_nothing_by_chance(table):
    bits = mibench.rank(table[["town", "sign"]], table["sign"])["bits"]
    assert bits.to_dict() == pytest.approx({"sign": 1, "town": 0}, abs=0.04)


def test_missing_values_are_dropped_pair_by_pair(table):
    table.loc[:99, "a"], table.loc[50:149, "sign"], table.loc[590:, "target"] = np.nan, None, np.nan
    ranked = mibench.rank(table[["a", "sign", "b"]], table["target"])
    assert ranked["missing"].to_dict() == {"a": 110, "sign": 110, "b": 10}
    kept = table[100:590]
    assert ranked["bits"]["a"] == mibench.rank(kept.a, kept.target)["bits"]["a"]
    assert mibench.pairwise(table[["a", "sign", "b"]]).attrs["rows"]["a"]["sign"] == ROWS - 150


def test_a_bad_column_gets_a_note_and_spoils_no_other(table):
    bad = {"id": [f"p{i}" for i in range(ROWS)], "empty": np.nan, "same": 1, "huge": np.inf}
    ranked = mibench.rank(table[["a"]].assign(**bad), table["target"])
    alone = mibench.estimate(table["a"], table["target"], FAST_ESTIMATOR).bits
    assert ranked["bits"].dropna().to_dict() == pytest.approx({"a": alone, "same": 0})
    assert "infinite" in ranked["note"]["huge"]
    assert (ranked["note"].drop("a") != "").all()


def test_unrelated_series_are_not_discoveries():
    series = lfilter([1], [1, -0.97], np.random.default_rng(0).normal(size=(11, 400))).T
    ranked = mibench.rank(series[:, 1:], series[:, 0], permutations=199)
    assert ranked["q_value"].min() > 0.05
    assert "smooth series" in ranked.attrs["warnings"][0]


def test_copied_rows_are_no_information():
    rows = np.repeat(np.random.default_rng(0).normal(size=(300, 4)), 3, axis=0)
    ranked = mibench.rank(rows[:, 1:], rows[:, 0])
    assert ranked["bits"].max() < 0.1
    assert "copies" in ranked.attrs["warnings"][0]


def test_pairwise_is_symmetric_and_has_a_correlation_scale():
    covariance = np.array([[1, 0.8, 0], [0.8, 1, -0.5], [0, -0.5, 1]])
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 20_000)
    bits = mibench.pairwise(rows)
    pd.testing.assert_frame_equal(bits, bits.T)
    assert np.isnan(np.diag(bits)).all()
    assert bits[0][1] == pytest.approx(-math.log2(0.36) / 2, abs=0.05)
    scaled = mibench.pairwise(rows, "cca", scale="correlation")
    assert scaled[1][2] == pytest.approx(abs(np.corrcoef(rows.T)[1, 2]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: mibench.rank(t, t["a"][:5]), "600 rows and target has 5"),
        (lambda t: mibench.rank(t[["a", "a"]], t["b"]), "several columns named 'a'"),
        (lambda t: mibench.rank(t, t["a"], "kde", given=t["b"]), "takes no condition"),
        (lambda t: mibench.pairwise(t[["a"]]), "2 to 2,000 columns"),
        (lambda t: mibench.pairwise(t, scale="nats"), "unknown scale"),
        (lambda t: MISelector(9).fit(t, t["a"]), "9 features from 7"),
    ],
)
def test_bad_input_is_named(table, call, message):
    with pytest.raises(MibenchError, match=message):
        call(table)


def test_the_selector_skips_a_twin_and_stops_by_itself(table):
    features, target = table.drop(columns="target"), table["target"]
    best_two = SelectKBest(mutual_info, k=2).fit(features[["a", "twin", "b"]], target)
    assert list(best_two.get_feature_names_out()) == ["a", "twin"]
    chosen = MISelector().fit(features, target)
    assert set(chosen.get_feature_names_out()) in ({"a", "b"}, {"twin", "b"})
    assert chosen.order_[1] == 3


def test_the_selector_goes_beyond_four_features_in_a_pipeline():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(1500, 6))
    features, labels = (
        np.hstack([causes, causes + 0.01 * rng.normal(size=(1500, 6))]),
        causes.sum(1) > 0,
    )
    pipeline = make_pipeline(MISelector(6), LogisticRegression()).fit(features, labels)
    assert sorted(pipeline[0].order_ % 6) == list(range(6))
    assert pipeline.score(features, labels) > 0.97


def test_the_selector_passes_scikit_learns_checks():
    assert "passed" in {check["status"] for check in check_estimator(MISelector(), on_skip=None)}


def test_the_commands_print_json_and_draw(table, cli, tmp_path):
    table.loc[:9, "a"] = np.nan
    table.rename(columns={"b": "$b^$"}).to_csv(file := tmp_path / "table.csv", index=False)
    picture = tmp_path / "picture.png"
    ranked = json.loads(cli("rank", file, "--y=target", "--json", "--plot", picture).out)["results"]
    by_name = {row["column"]: row for row in ranked}
    assert len(ranked) == 6
    assert (by_name["a"]["missing"], by_name["a"]["p_value"]) == (10, None)
    bars = Image.open(picture).size
    pairs = json.loads(cli("pairwise", file, "--given=noise", "--json", "--plot", picture).out)
    assert pairs["bits"]["a"]["a"] is None
    assert pairs["bits"]["a"]["twin"] > 2
    assert "noise" not in pairs["bits"]
    assert Image.open(picture).size != bars
    assert "$b^$" in cli("rank", file, "--target=target", "--select=2").out
    assert ".png" in cli("rank", file, "--y=target", "--plot=bars.doc").err
    arguments = ["--x=twin", "--y=target", "--given=a", "--permutations=19", "--drop-missing"]
    assert json.loads(cli("estimate", file, *arguments, "--json").out)["p_value"] > 0.05


def test_a_selection_says_what_it_left_out(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"s{n}" for n in range(100)], "a": rng.normal(size=100)})
    frame["y"] = frame["a"] + rng.normal(size=100)
    frame.loc[3, "a"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    result = cli("rank", tmp_path / "table.csv", "--y=y", "--select=1")
    assert "id was left out" in result.err
    assert "1 of the columns lack some values" in result.err

"""The default estimator for two columns, its tests, and the screen of all pairs."""

import json
import math
import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import BSpline
from sklearn.metrics import mutual_info_score

import mibench
from mibench.analysis.questions import ranking
from mibench.core.columns import class_codes
from mibench.core.variables import Variable
from mibench.estimators.pairs import screen
from mibench.estimators.permutation.significance import q_values
from mibench.feature_selection import MISelector

LAWS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/pair_laws.py"))["REPORTED"]


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def real_table(name):
    return Path(os.environ["MIBENCH_DATA"]) / "tables" / name


@pytest.mark.parametrize(
    ("law", "nats"),
    [
        ("Independent", 0),
        ("Gaussian, ρ = 0.9", -math.log(1 - 0.81) / 2),
        ("Uniform noise", 0.2 - math.log(0.4)),
        ("Checkerboard", math.log(4) - stats.entropy([0.45, 0.45, 0.05, 0.05])),
    ],
)
def test_the_quadrature_of_a_law_gives_its_closed_form(law, nats):
    assert LAWS[law].nats == pytest.approx(nats, abs=0.003)


@pytest.mark.parametrize("law", ["Gaussian, ρ = 0.6", "Folded", "Rounded Gaussian"])
@pytest.mark.parametrize("rows", [200, 600])
def test_auto_is_no_worse_than_ksg_and_its_intervals_hold(law, rows):
    law, rng = LAWS[law], np.random.default_rng(rows)
    samples = [law.sample(rows, rng) for _ in range(40)]
    auto, ksg = ([mibench.estimate(*each, name) for each in samples] for name in ("auto", "ksg"))
    ours, theirs = (np.mean([(each.nats - law.nats) ** 2 for each in own]) for own in (auto, ksg))
    assert math.sqrt(ours / theirs) < 1.1
    assert sum(each.interval_nats[0] < law.nats < each.interval_nats[1] for each in auto) >= 35


def test_weak_dependence_has_a_far_smaller_error_than_by_ksg():
    features, target = normals(1000, 60), normals(1000, seed=1)
    features, bits = 0.2 * target[:, None] + features, math.log2(1.04) / 2
    ours, theirs = (
        (mibench.rank(features, target, name)["bits"] - bits).pow(2).mean()
        for name in ("adaptive", "ksg")
    )
    assert math.sqrt(ours / theirs) < 0.4


def test_fine_dependence_is_found():
    x, y = (law := LAWS["Sine, eight periods"]).sample(2000, np.random.default_rng(0))
    assert mibench.estimate(x, y, "adaptive").nats == pytest.approx(law.nats, rel=0.1)


@pytest.mark.real_data
def test_tips_have_one_value_for_every_seed():
    tips = pd.read_csv(real_table("tips.csv"))
    results = [mibench.estimate(tips["total_bill"], tips["tip"], seed=seed) for seed in range(10)]
    bits = [each.bits for each in results]
    assert bits == pytest.approx([0.48] * 10, abs=0.1)
    assert np.ptp(bits) < 0.05
    assert bits[0] == mibench.rank(tips[["total_bill"]], tips["tip"])["bits"].item()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_numbers_with_zipf_frequencies_are_read_as_labels_are(is_shuffled):
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 301)
    x, other = rng.choice(300, (2, 3000), p=(shares := shares / shares.sum()))
    y = np.where(rng.random(3000) < 0.5, x, other)
    cells = shares[:, None] * (np.eye(300) + shares) / 2
    truth = np.sum(cells * np.log(cells / np.outer(shares, shares)))
    z = rng.normal(size=300)[x] + rng.normal(size=3000) / 2
    x = rng.permutation(300)[x] if is_shuffled else x
    assert mibench.estimate(x, y).nats == pytest.approx(truth, rel=0.1)
    as_labels = mibench.estimate(x, z, labels="x").nats
    assert mibench.estimate(x, z).nats == pytest.approx(as_labels, rel=0.05)


@pytest.mark.parametrize("effect", [np.positive, np.square, lambda x: np.sin(3 * x)])
def test_ten_weak_signals_lead_200_columns_and_need_few_permutations(effect):
    features = normals(1000, 200)
    effects = effect(features[:, :10])
    target = (effects / effects.std(axis=0)).sum(axis=1) + 3 * normals(1000, seed=1)
    ranked = mibench.rank(features, target, permutations=99)
    assert np.sum(ranked.index[:10] < 10) >= 9
    found = ranked.index[ranked["q_value"] <= 0.05]
    assert np.sum(found < 10) >= 7
    assert np.sum(found >= 10) <= 2
    assert (ranked["bits"] > ranked["null_high_bits"])[ranked["p_value"] <= 0.05].all()


@pytest.mark.real_data
def test_madelons_relevant_columns_come_first():
    madelon = np.load(real_table("madelon.npz"))
    best = mibench.rank(madelon["features"], madelon["labels"]).index[:20]
    assert np.isin(best, madelon["relevant"]).sum() >= 14


def test_independent_columns_get_uniform_p_values():
    ranked = mibench.rank(normals(600, 2000), normals(600, seed=1), permutations=999)
    for level, most in ((0.2, 0.25), (0.05, 0.07), (0.001, 0.003)):
        assert np.mean(ranked["p_value"] <= level) <= most
    assert np.mean(ranked["p_value"] <= 0.05) > 0.03
    assert np.mean(ranked["interval_low_bits"] > 0) < 0.025


def test_rare_values_that_coincide_get_no_smaller_a_p_value_than_fishers():
    x, y = np.zeros((2, 2000))
    x[:6], y[3:9] = 1, 1
    exact = stats.fisher_exact(pd.crosstab(x, y), "greater").pvalue
    row = mibench.strongest_pairs({"x": x, "y": y}).iloc[0]
    assert exact <= row["p_value"] < 0.01
    assert row["bits"] == pytest.approx(mutual_info_score(x, y) / math.log(2), rel=0.3)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([np.positive, np.sign, np.round, np.signbit]))
def test_a_batch_of_plain_columns_gets_the_usual_answers(seed, recorded):
    features = normals(1200, 9, seed=seed)
    target = recorded(features @ np.geomspace(0.001, 1, 9) + normals(1200, seed=seed + 1))
    features[:, 0], features[:5, 1], features[:, 2] = features[:, 0].round(1), np.nan, 7
    quick = mibench.rank(features, target, permutations=19)
    with pytest.MonkeyPatch.context() as patch:
        batched, plain_answers = [], ranking.plain_answers
        patch.setattr(ranking, "plain_answers", lambda *a: batched.extend(plain_answers(*a)))
        usual = mibench.rank(features, target, permutations=19)
    assert batched
    pd.testing.assert_frame_equal(quick, usual, rtol=1e-9)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 1e-300, 1, 1e15]), st.integers(0, 16))
def test_codes_are_those_of_numpy(seed, offset, decimals):
    column = normals(1500, seed=seed).round(decimals) + offset
    assert np.array_equal(class_codes(column), np.unique(column, return_inverse=True)[1])


def test_a_ranking_gives_shares_of_entropy_and_only_the_digits_that_it_knows(cli, tmp_path):
    x = normals(400, 2)
    table = pd.DataFrame({"a": x[:, 0], "noise": x[:, 1], "y": np.where(x[:, 0] > 0, "p", "q")})
    ranked = mibench.rank(table[["a", "noise"]], table["y"])
    assert ranked["entropy_share"].tolist() == pytest.approx([1, 0], abs=0.03)
    assert mibench.rank(table[["noise"]], table["a"])["entropy_share"].isna().all()
    table.to_csv(path := tmp_path / "table.csv", index=False)
    line = cli("rank", path, "--y=a").out.splitlines()[1].split()
    assert [len(cell.partition(".")[2]) for cell in line[1:5]] == [2, 2, 0, 2]


def test_pairs_get_the_p_values_of_a_ranking():
    table = pd.DataFrame(normals(300, 4), columns=list("abcd"))
    table["b"] += table["a"] ** 2 / 2
    pairs = mibench.pairwise(table, permutations=99)
    p, q = (pd.DataFrame(pairs.attrs[name]) for name in ("p_value", "q_value"))
    ranked = mibench.rank(table[["b", "c", "d"]], table["a"], permutations=99)
    assert p["a"].dropna().to_dict() == pytest.approx(ranked["p_value"].to_dict())
    upper = np.triu_indices(4, 1)
    assert q.to_numpy()[upper] == pytest.approx(stats.false_discovery_control(p.to_numpy()[upper]))
    assert (q <= 0.05).sum().to_dict() == {"a": 1, "b": 1, "c": 0, "d": 0}


def test_q_values_of_some_tests_count_the_others_as_1():
    p_values = np.array([1e-4, 0.02, 3e-4])
    expected = stats.false_discovery_control([*p_values, *[1] * 97])[:3]
    assert q_values(p_values, 100) == pytest.approx(expected)


@pytest.fixture(scope="module")
def wide():
    """Five related pairs among 300 columns, with gaps, labels and zeros."""
    rng, table = np.random.default_rng(1), pd.DataFrame(normals(500, 300)).add_prefix("g")
    table["g7"] += table["g250"]
    table["g140"] += table["g3"] ** 2
    table["g20"] = (table["g20"] + table["g21"] - 1).clip(lower=0)
    table["g30"] = (table["g30"] + table["g299"]).mask(rng.random(500) < 0.4)
    table["kind"] = [f"k{code}" for code in rng.integers(20, size=500)]
    table["g50"] += 2 * (table["kind"].str[1:].astype(int) % 2)
    return table.assign(same=1.0, empty=np.nan, name=[f"n{row}" for row in range(500)])


PLANTED = {("g7", "g250"), ("g3", "g140"), ("g20", "g21"), ("g30", "g299"), ("g50", "kind")}


def test_the_strongest_pairs_are_found_and_get_the_values_of_pairwise(wide):
    best = mibench.strongest_pairs(wide, top=20)
    assert len(best) == 20
    assert best["bits"].is_monotonic_decreasing
    assert set(zip(best["a"][:5], best["b"][:5], strict=True)) == PLANTED
    assert (best["q_value"] <= 0.05).tolist() == [True] * 5 + [False] * 15
    for row in best[:7].itertuples():
        assert row.bits == mibench.pairwise(wide[[row.a, row.b]]).iloc[0, 1]
    assert best.attrs["pairs"] == math.comb(301, 2)
    assert "name was left out" in best.attrs["warnings"][0]


def test_the_screen_gives_the_mi_of_each_spline_table_in_numpy_and_torch(monkeypatch):
    monkeypatch.setattr(screen, "ROWS_AT_ONCE", 100)
    values = normals(256, 3) + normals(256, 1, seed=1)
    values[:128, 2] = np.nan
    columns = [screen.coded(Variable.of(column[:, None], "x")) for column in values.T]
    steps = (stats.rankdata(values, axis=0, nan_policy="omit") - 0.5) // [2, 2, 1]
    knots = np.r_[0, 0, np.linspace(0, 1, 7), 1, 1]
    a, b = (BSpline.design_matrix((steps[128:, i] + 0.5) / 128, knots, 2) for i in (0, 2))
    table = (a.T @ b).toarray()
    nats = sum(stats.entropy(table.sum(axis)) for axis in (0, 1)) - stats.entropy(table.ravel())
    nats -= math.log1p(columns[0].freedom * columns[2].freedom / (2 * 128))
    for device in (None, torch.device("cpu")):
        tile = screen._Tile(columns, np.arange(3), device)
        assert screen._nats(tile, tile, 1)[0, 2] == pytest.approx(nats, abs=1e-4)


def test_the_command_lists_the_top_pairs(wide, cli, tmp_path):
    wide.drop(columns=["name", "empty"]).to_csv(path := tmp_path / "wide.csv", index=False)
    found = json.loads(cli("pairwise", path, "--top=5", "--json", "--plot", tmp_path / "a.png").out)
    assert {(row["a"], row["b"]) for row in found["results"]} == PLANTED
    assert (tmp_path / "a.png").stat().st_size
    assert "without a condition" in cli("pairwise", path, "--top=5", "--given=g1").err


@pytest.mark.parametrize(
    ("table", "top", "message"),
    [
        (np.zeros((5, 1)), 1, "2 to 100,000 columns, not 1"),
        (np.zeros((2, 100_001)), 1, "not 100,001"),
        (np.zeros((9, 3)), 1, "no two columns vary"),
        (normals(9, 3), 0, "top"),
    ],
)
def test_a_table_that_cannot_be_screened_is_refused(table, top, message):
    with pytest.raises(mibench.MibenchError, match=message):
        mibench.strongest_pairs(table, top)


def test_series_get_no_p_value_from_the_screen_without_a_test():
    table = pd.DataFrame(normals(200, 3), pd.date_range("2024", periods=200))
    assert mibench.strongest_pairs(table)["p_value"].isna().all()
    assert mibench.strongest_pairs(table, permutations=19)["p_value"].notna().all()


def texts(figure):
    axes = figure.axes[0]
    ticks = [each.get_text() for each in (*axes.get_xticklabels(), *axes.get_yticklabels())]
    return " ".join([axes.get_title(), axes.get_xlabel(), axes.get_ylabel(), *ticks])


def test_every_picture_names_its_variables(tmp_path):
    table = pd.DataFrame(normals(200, 2), columns=["wind", "rain"])
    target = (table["wind"] + normals(200, seed=1)).rename("waves")
    selector = MISelector(1).fit(table, target)
    for answer in (mibench.rank(table, target), mibench.lags(table["wind"], target, 1), selector):
        assert {"wind", "waves"} <= set(texts(mibench.plot(answer)).split())
    for answer in (mibench.pairwise(table), mibench.strongest_pairs(table)):
        assert {"wind", "rain"} <= set(texts(mibench.plot(answer)).split())
    sky = pd.Series(np.where(table["rain"] > 0, "wet", "dry"), name="sky")
    figure = mibench.plot(sky, target, file=tmp_path / "pair.svg")
    assert {"sky", "wet", "dry", "waves"} <= set(texts(figure).split())
    assert (tmp_path / "pair.svg").stat().st_size
    with pytest.raises(mibench.MibenchError, match="two variables"):
        mibench.plot(table)


def test_the_picture_of_a_pair_shows_where_its_rows_crowd():
    x = normals(3000)
    mesh = mibench.plot(x, np.abs(x) + normals(3000, seed=1) / 2).axes[0].collections[0].get_array()
    assert min(mesh[-4, 3], mesh[-4, -4], mesh[3, 31]) > 1.3 > 0.5 > max(mesh[3, 3], mesh[-4, 31])


@pytest.mark.parametrize("estimator", ["adaptive", "ksg"])
def test_a_bar_that_is_marked_significant_lies_outside_the_null_band(estimator):
    target = normals(300, seed=1)
    features = normals(300, 30) + 0.25 * target[:, None]
    ranked = mibench.rank(features, target, estimator, permutations=99)
    bars = mibench.plot(ranked).axes[0].patches
    is_marked = [bar.get_facecolor()[0] < 0.1 for bar in bars]
    assert any(is_marked)
    assert (ranked["bits"] > ranked["null_high_bits"])[is_marked].all()


def test_a_sweep_stores_its_estimates(tmp_path):
    grid = {"tasks": "gaussian:dim=1,bits=1", "samples": 900, "estimators": ["adaptive", "auto"]}
    bits = mibench.sweep(grid, tmp_path, jobs=1)["estimate_bits"].tolist()
    assert bits == pytest.approx([1, 1], abs=0.15)


def test_independent_genotypes_and_rare_variants_give_no_discovery():
    rng = np.random.default_rng(3)
    genotypes = rng.binomial(2, rng.uniform(0.01, 0.5, 600), (400, 600))
    assert mibench.strongest_pairs(genotypes, 30)["q_value"].min() > 0.05
    variants = np.zeros((2000, 60))
    variants[[0, 0, *range(2, 60)], range(60)] = 1
    assert mibench.strongest_pairs(variants, 1, permutations=19)["p_value"].item() >= 1 / 2000


def test_the_screen_finds_many_classes_and_is_not_misled_by_pairs_with_few_rows():
    rng, table = np.random.default_rng(0), pd.DataFrame(normals(600, 200))
    table.iloc[:, 100:] = table.iloc[:, 100:].mask(rng.random((600, 100)) < 0.9)
    table[1] += table[0] / 2
    a, other = rng.integers(100, size=(2, 600))
    table["a"], table["b"] = ([f"c{i}" for i in each] for each in (a, np.where(a % 2, a, other)))
    assert mibench.strongest_pairs(table, 2)[["a", "b"]].to_numpy().tolist() == [["a", "b"], [0, 1]]


def test_a_part_of_a_table_of_pairs_keeps_its_names():
    pairs = mibench.pairwise(pd.DataFrame(normals(50, 3), columns=list("abc")))
    axes = mibench.plot(pairs.loc[["a", "b"], ["c"]]).axes[0]
    assert [each.get_text() for each in axes.get_xticklabels()] == ["c"]

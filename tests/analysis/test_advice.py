import json
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import mibench
from mibench.analysis.advice.deadlines import TimedWorker
from mibench.analysis.advice.designs import by_components
from mibench.analysis.answer import Request
from mibench.analysis.context import RowOptions
from mibench.analysis.questions.estimating import growth_curve
from mibench.datasets_gen.pairing.planting import Planting
from mibench.estimators import ESTIMATORS
from mibench.evaluations.planning.study import load_study
from mibench.reports.tables import leaderboard
from mibench.reports.tables.contests import contests


def overlapping(rows):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    return rng.normal(size=(rows, 2)) + 2 * np.eye(3, 2)[labels], labels


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_planted_mi_is_exact_although_the_classes_overlap(share):
    planting = Planting.of(*overlapping(6000), rng := np.random.default_rng(1))
    partners, truth = planting.partners(share, rng), share * planting.nats()
    assert planting.agreement < 0.85
    assert sorted(partners) == list(range(6000))
    codes, rows = planting.codes, planting.rows
    assert mutual_info_score(codes, codes[partners]) == pytest.approx(truth, abs=0.015)
    seen = mibench.estimate(rows, rows[partners], "ksg").nats  # It blurs the classes' edges.
    assert 0.8 * truth - 0.03 < seen < truth + 0.03


def test_advice_ranks_and_stops_what_is_too_slow(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ESTIMATORS, "registered", {})
    mibench.register_estimator("rash")(lambda x, y: 0.5)
    mibench.register_estimator("broken")(lambda x, y: 1 / 0)
    mibench.register_estimator("slow")(lambda x, y: time.sleep(999))
    monkeypatch.setattr("mibench.analysis.advice.trials.MOST_ROUNDS", 1)
    features, labels = overlapping(1000)
    table = pd.DataFrame(features, columns=["a", "b"]).assign(kind=np.array(list("xyz"))[labels])
    table.to_csv("data.csv", index=False)
    estimate = TimedWorker.estimate  # Only `slow` is hurried, so that no timing decides the test.
    monkeypatch.setattr(
        TimedWorker,
        "estimate",
        lambda *given: estimate(*given[:-1], 0.1 if given[1] == "slow" else given[-1]),
    )
    specs = [f"--estimator={spec}" for spec in ("rash", "cca", "ksg", "broken", "slow")]
    advice = json.loads(cli("advise", "data.csv", "--label", "kind", *specs, "--json").out)
    rows = {row["estimator"]: row for row in advice["estimators"]}
    assert (advice["rows"], advice["columns"], advice["best"]) == (1000, 2, "ksg")
    assert "Beware of rash" in advice["verdict"]
    assert "ZeroDivisionError" in rows["broken"]["reason"]
    assert "out of time" in rows["slow"]["reason"]


def test_coupling_a_users_rows_gives_the_stated_mi_with_few_repeats():
    x, y = np.random.default_rng(0).normal(size=(2, 3000, 2)) @ [[1, 0.8], [0, 0.6]]
    design = by_components(x, y + 1e6, 0.6, rng := np.random.default_rng(1))
    assert design.truths_nats == pytest.approx([0, 0.3, 0.6, 0.9])
    for nats in design.truths_nats:
        a, b = design.pair(nats, rng)
        rho = np.corrcoef(design.x[a].sum(axis=1), design.y[b].sum(axis=1))[0, 1]
        assert -np.log(1 - rho**2) / 2 == pytest.approx(nats, abs=0.07)
        assert len(set(a)) > 0.97 * len(a)
    assert "can carry only" in by_components(x[:300], y, 9, rng).facts["carrier"]
    with pytest.raises(mibench.MibenchError, match="needs 80 distinct rows"):
        by_components(x, y[:, :1].round(), 1, rng)


def test_advice_on_two_files_needs_no_labels_and_reaches_beyond_the_estimate(cli, tmp_path):
    x, y, _ = mibench.task("gaussian:dim=2,bits=1").sample(1000)
    order = np.random.default_rng(0).permutation(1000)[:900]
    np.savez(tmp_path / "a.npz", features=x, ids=np.arange(1000))
    np.savez(tmp_path / "b.npz", features=y[order], ids=order)
    files = tmp_path / "a.npz", "--y-file", tmp_path / "b.npz", "--x=features", "--y=features"
    result = cli("advise", *files, "--estimator=cca", "--json", "--plot", tmp_path / "a.png")
    advice = json.loads(result.out)
    assert advice["estimate_bits"] == pytest.approx(mibench.estimate(x, y, "cca").bits, abs=0.1)
    assert advice["truth_bits"][-1] == pytest.approx(1.5 * advice["estimate_bits"])
    assert advice["estimators"][0]["estimate_bits"] == pytest.approx(advice["truth_bits"], abs=0.2)
    assert "share 900" in advice["warnings"][0]
    assert (tmp_path / "a.png").exists()


def test_two_tables_are_matched_by_their_ids_or_refused(cli, tmp_path):
    x, y, _ = mibench.task("gaussian:dim=1,bits=1").sample(300)
    table = pd.DataFrame({"who": [f"p{i}" for i in range(300)], "a": x[:, 0], "b": y[:, 0]})
    table.loc[5, "b"] = np.nan
    table[["who", "a"]].to_csv(first := tmp_path / "a.csv", index=False)
    table[["who", "b"]][:0:-1].to_csv(second := tmp_path / "b.csv", index=False)
    command = "estimate", first, "--y-file", second, "--x=a", "--y=b", "--drop-missing", "--json"
    both = table[1:].dropna()
    assert json.loads(cli(*command, "--id=who").out)["estimate_bits"] == pytest.approx(
        mibench.estimate(both["a"], both["b"]).bits
    )
    assert "300 and 299 rows on different lines" in cli(*command).err
    table[["a"]].assign(c=1).mask(table["who"] == "p2", axis=0).to_csv(first, index=False)
    table[["b"]].assign(c=1).fillna(0).mask(table["who"] == "p9", axis=0).to_csv(
        second, index=False
    )
    assert "perhaps since some are empty" in cli(*command).err
    table.rename(columns={"who": "ID"}).to_csv(first, index=False)
    table.rename(columns={"who": "id"})[::-1].to_csv(second, index=False)
    assert json.loads(cli(*command).out)["estimate_bits"] > 0.8
    table.to_csv(first, index=False)
    table.assign(who="p1").to_csv(second, index=False)
    assert "needs a value of who of its own" in cli(*command, "--id=who").err


def test_the_curve_of_an_estimate_ends_at_it_and_shows_its_bias(cli, tmp_path):
    x, y, _ = mibench.task("gaussian:dim=4,bits=4").sample(1600)
    curve = growth_curve(x, y, RowOptions(), Request.of("ksg", "auto", 0, 0, True))
    assert list(curve.index) == [200, 400, 800, 1600]
    assert curve["bits"].is_monotonic_increasing
    assert curve["bits"][1600] == mibench.estimate(x, y, "ksg").bits
    np.savez(tmp_path / "a.npz", x=x, y=y, who=np.arange(1600) // 4)
    options = "--x=x", "--y=y", "--groups=who", "--estimator=cca", "--plot", tmp_path / "a.svg"
    assert cli("estimate", tmp_path / "a.npz", *options).status == 0
    assert "Rows used" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--label", "knd"], "did you mean 'kind'"),
        (["--label", "a"], "does not repeat as labels do"),
        (["--label", "kind", "--estimator", "psi"], "has no planted truth"),
        (["--label", "kind", "--budget", "0"], "positive number of seconds"),
        (["--label", "same"], "only one class"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, options, cause):
    table = pd.DataFrame({"a": np.arange(40) / 7, "kind": np.arange(40) // 20, "same": 1})
    table.to_csv(tmp_path / "data.csv", index=False)
    result = cli("advise", tmp_path / "data.csv", *options)
    assert (result.status, cause in result.err) == (2, True), result.err


def test_a_plug_in_joins_the_leaderboard(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(ESTIMATORS, "registered", {})
    mibench.register_estimator("one_bit")(lambda x, y: float(np.log(2) + x.mean() / 10))
    names = {job.estimator.name for job in load_study("leaderboard").jobs}
    assert len(load_study("leaderboard", "paper").jobs) == 10 * 22 * len(names)
    assert names == {*ESTIMATORS.builtins, "one_bit"} - {"psi", "pvi"}

    tasks = [{"name": "gaussian", "dim": 1, "bits": [0, 1, 2]}]
    study = {"tasks": tasks, "estimators": ["cca", "discrete", "psi"], "samples": 2000, "seeds": 3}
    results = mibench.sweep(study, tmp_path, jobs=1, estimators="one_bit:interval=true")
    (rows,) = (contest.rows for contest in contests(results))
    ranked = leaderboard.ranking(rows).set_index("estimator")
    assert list(ranked.index) == ["cca", "one_bit:interval=true", "discrete"]
    assert ranked["within"].tolist() == pytest.approx([1, 1 / 3, 0])
    assert ranked["skipped"].tolist() == [0, 0, 1]
    own = results[results["estimator"] == "cca"]
    errors = (own["estimate_bits"] - own["truth_bits"]).abs().groupby(own["seed"]).mean()
    assert ranked["error_margin"]["cca"] == pytest.approx(4.3027 * errors.std() / 3**0.5, rel=1e-4)
    counts = leaderboard.coverage(rows).set_index(["estimator", "family"])
    assert counts["above"]["one_bit:interval=true"].to_dict() == {"gaussian": 0, "independent": 3}
    assert counts["covering"]["one_bit:interval=true", "gaussian"] == 3

    monkeypatch.setattr("mibench.reports.pages.page.MOST_PANELS", 0)
    assert cli("report", tmp_path).status == 0
    assert "CCA leads, with a score of 9" in (tmp_path / "report/index.html").read_text()

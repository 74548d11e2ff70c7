import json
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import mibench
from mibench.analysis.advice.deadlines import TimedWorker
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
    assert "CCA leads, with 100%" in (tmp_path / "report/index.html").read_text()

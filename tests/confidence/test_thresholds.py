import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import mibench
from mibench import MibenchError
from tests.confidence.conftest import model

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/threshold_risk.py"))
ARRAYS = model(rows=1500)
TRAIN, VAL, TEST = (
    {key.partition("_")[2]: values for key, values in ARRAYS.items() if key.startswith(split)}
    for split in ("train", "val", "test")
)


def faultless(rows):
    return {"logits": np.linspace(2, 3, rows), "labels": np.ones(rows)}


@pytest.mark.parametrize(
    ("case", "share_of_best"), [*zip(SIMULATION["CASES"], (0.85, 0.15, 0.7, 0), strict=True)]
)
def test_thresholds_break_their_risk_at_most_5_percent_of_the_time(case, share_of_best):
    result = SIMULATION["simulate"](case, rows=2000, sets=500)
    assert result["broken"] <= 0.05
    assert result["coverage"] >= share_of_best * result["best"]


def test_too_few_rows_certify_nothing_even_without_an_error():
    scorer = mibench.fit_scorer("msp", val=faultless(5), calibrate="none")
    none = scorer.threshold(faultless(58))  # 0.95⁵⁸ is above 0.05.
    assert (none.value, none.coverage, none.accepts([1e9])[0]) == (None, 0, False)
    assert "certify none" in repr(none)
    assert scorer.threshold(faultless(70)).coverage == 1


@pytest.mark.parametrize(("risk", "coverages"), [(0.001, (0, 0)), (0.1, (0.2, 0.9)), (0.9, (1, 1))])
def test_a_saved_scorer_keeps_its_threshold(tmp_path, risk, coverages):
    scorer = mibench.fit_scorer("msp", val=TRAIN)
    with pytest.raises(MibenchError, match="no threshold yet"):
        scorer.threshold()
    threshold = scorer.threshold(VAL, risk=risk)
    assert coverages[0] <= threshold.coverage <= coverages[1]
    assert scorer.threshold({key: rows[::-1] for key, rows in VAL.items()}, risk) == threshold
    scorer.save(tmp_path / "scorer.npz")
    loaded = mibench.load_scorer(tmp_path / "scorer.npz")
    assert loaded.threshold() == threshold
    assert loaded.threshold().accepts(loaded.score(VAL).confidence).mean() == threshold.coverage


@pytest.mark.parametrize("options", [{"risk": 5}, {"risk": "low"}, {"confidence": 1.0}])
def test_a_bad_target_is_named(options):
    with pytest.raises(MibenchError, match=f"{next(iter(options))} is a fraction"):
        mibench.fit_scorer("msp", val=TRAIN).threshold(VAL, **options)


def test_the_command_certifies_what_the_scorer_does(run):
    options = ["--score=delta_knn", "--calibrate=none", "--json"]
    found = json.loads(run(ARRAYS, "--risk=0.1", *options).out)["risk"]
    for spec in ("msp", "delta_knn"):
        scorer = mibench.fit_scorer(spec, train=TRAIN)
        threshold, scored = scorer.threshold(VAL, risk=0.1), scorer.score(TEST)
        errors = (scored.predicted != TEST["labels"])[threshold.accepts(scored.confidence)]
        expected = [threshold.value, threshold.coverage, len(errors) / 1500, errors.mean()]
        assert list(found[spec].values()) == pytest.approx(expected)
    everything = json.loads(run(ARRAYS, "--risk=0.9", "--score=pnorm", "--json").out)
    assert everything["risk"]["pnorm"]["threshold"] == "-inf"
    text = run(ARRAYS, "--risk=0.001", "--score=msp").out
    assert "msp: the validation rows certify no threshold for a risk of 0.1%" in text
    assert "Certified thresholds" in Path("model-confidence/report/index.html").read_text("utf-8")

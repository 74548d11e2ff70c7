import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import entropy, rankdata

from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.assessment import assess
from mibench.io.classifier_outputs import as_splits
from tests.confidence.conftest import QUICK, findings, model


def test_the_baselines_rank_as_their_formulas_do():
    arrays = model(splits=["test"], sharpness=0.5)
    z, found = arrays["test_logits"], findings(arrays)
    p, top = softmax(z, axis=1), np.sort(z, axis=1)
    second = softmax(arrays["test_second_logits"], axis=1)[range(len(z)), z.argmax(1)]
    centred = z - z.mean(1, keepdims=True)
    formulas = {
        "msp": p.max(1),
        "softmax_margin": np.diff(np.sort(p, axis=1))[:, -1],
        "max_logit": top[:, -1],
        "logit_margin": top[:, -1] - top[:, -2],
        "negative_entropy": -entropy(p, axis=1),
        "negative_gini": (p**2).sum(1) - 1,
        "ensemble": (p.max(1) + second) / 2,
        "pvi": second,
        "pnorm": centred.max(1) / (np.abs(centred) ** 5).sum(1) ** 0.2,
    }
    assert found.keys() == formulas.keys()
    for name, values in formulas.items():
        assert np.array_equal(rankdata(found[name].confidence), rankdata(values)), name


@pytest.mark.parametrize("method", ["none", "nll", "aurc", "ets"])
@pytest.mark.parametrize("factor", [30, 3000])
def test_saturation_changes_no_ranking(method, factor):
    arrays, specs = model((0.5, 0.5), ["val", "test"], rows=100), list(SCORES.builtins)[:6]
    scaled = {key: values * factor if "logits" in key else values for key, values in arrays.items()}
    before = findings(arrays, specs, "none")
    for name, finding in findings(scaled, specs, method).items():
        assert finding.ranking.metrics() == pytest.approx(before[name].ranking.metrics()), name


def test_pointwise_scores_recover_the_posterior_of_unbalanced_classes():
    prior = (0.85, 0.1, 0.05)
    arrays = model(prior, rows=1500)
    specs = ["pmi:input=features,max_steps=150", "psi:input=features", "pvi:network=features"]
    found, labels = findings(arrays, specs), arrays["test_labels"]
    best = softmax(2 * arrays["test_features"] + np.log(prior), axis=1)
    least = -np.log(best[range(1500), labels]).mean()
    # PSI averages over projections, and so is no posterior even with unlimited rows.
    for spec, slack in zip(specs, (0.03, 0.12, 0.03), strict=True):
        assert least - 0.02 < found[spec].metrics["nll"] < least + slack, spec
        assert found[spec].metrics["auroc"] > 0.85


def test_shuffled_test_labels_change_no_score():
    arrays, specs = model(rows=200), [*QUICK, "psi:method=binned,softmax=false"]
    shuffled = {**arrays, "test_labels": np.roll(arrays["test_labels"], 1)}
    before, after = findings(arrays, specs), findings(shuffled, specs)
    assert list(before) == specs
    assert all(np.array_equal(before[name].confidence, after[name].confidence) for name in specs)


def test_logits_and_probabilities_give_the_same():
    arrays = model(rows=200)
    as_probs = {
        key.replace("logits", "probs"): softmax(values, axis=1) if "logits" in key else values
        for key, values in arrays.items()
    }
    expected, done = findings(arrays), assess(as_splits(as_probs), QUICK)
    assert done.unavailable == {"max_logit": "needs test_logits"}
    for name, finding in done.findings.items():
        assert finding.metrics == pytest.approx(expected[name].metrics, abs=1e-3), name


def test_a_class_that_training_lacks_gets_no_confidence():
    arrays = model(rows=200)
    arrays["train_labels"][arrays["train_labels"] == 1] = 0
    confidence = findings(arrays, ["psi"], "none")["psi"].confidence
    assert confidence[arrays["test_logits"].argmax(1) == 1].max() < -29


def test_equal_logits_give_an_auroc_of_a_half_and_a_warning(run):
    arrays = {"test_logits": np.tile([2.0, 0, 1], (6, 1)), "test_labels": [0, 0, 1, 2, 0, 1]}
    record = json.loads(run(arrays, "--json").out)
    assert {each["auroc"] for each in record["scores"].values()} == {0.5}
    assert "every row has the same score" in record["warnings"][-1]
    assert run(arrays).status == 0


def test_without_errors_metrics_are_undefined_and_zeros_are_accepted(run):
    probs = [[1, 0], [0, 1.00002], [0.7, 0.3]]
    arrays = {"test_probs": probs, "test_labels": [0, 1, 0]}
    record = json.loads(run(arrays, "--json").out)
    msp = record["scores"]["msp"]
    assert [msp[key] for key in ("auroc", "aupr_error", "fpr95", "aurc")] == [None, None, None, 0]
    assert "hold no error" in record["warnings"][0]
    assert "undefined" in run(arrays).out


def test_the_command_says_what_is_missing_and_writes_a_report(run, tmp_path):
    arrays = {key: values for key, values in model(splits=["test"]).items() if "second" not in key}
    result = run(arrays)
    assert "psi needs train_logits, train_labels" in result.out
    assert "pvi needs test_second_logits; or train_features, train_labels" in result.out
    report = tmp_path / "model-confidence/report"
    assert (report / "index.html").read_text().count("data:image/png") == 3
    assert len(pd.read_csv(report / "tables/failure.csv")) == 7


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"test_labels": [0, 2]}, [], "1 of test_labels are not class numbers from 0 to 1"),
        ({"test_labels": [0]}, [], "2 rows of outputs, and 1 labels"),
        ({"test_labels": ["a", "b"]}, [], "must hold numbers"),
        ({"test_labels": np.array([0, None])}, [], "never unpickled"),
        ({"test_probs": [[3, 1], [0, 1]]}, [], "name them test_logits"),
        ({"test_probs": [[np.nan, 1], [0, 1]]}, [], "1 NaN"),
        ({"test_probs": [0.2, 1.9]}, [], "name them test_logits"),
        ({"test_probs": np.ones((2, 1, 1))}, [], "a column for each class"),
        ({"test_labels": ["a", "c"], "classes": ["a", "b"]}, [], "class in test_labels, 'c'"),
        ({"test_labels": ["a", "a"], "classes": ["a", "a"]}, [], "needs 2 different names"),
        ({}, ["--risk", "0.1"], "needs val_logits"),
        ({}, ["--risk", "5"], "risk is a fraction"),
        ({"valid_labels": [0]}, [], "did you mean 'val_labels'"),
        ({"val_labels": [0]}, [], "no array val_logits or val_probs"),
        ({"val_labels": [0], "val_logits": [[1, 2, 3]]}, [], "val has 3 columns"),
        ({}, ["--calibrate", "nll"], "needs val_logits"),
        ({}, ["--score", "psi:inpt=features"], "did you mean 'input'"),
    ],
)
def test_bad_input_is_named(run, changes, options, cause):
    result = run({"test_probs": np.eye(2), "test_labels": [0, 1], **changes}, *options)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.real_data
def test_real_models_match_the_reference(cli):
    folder = Path(os.environ["MIBENCH_DATA"]).parent / "reference/model_outputs"
    if not folder.exists():
        pytest.skip("the reference outputs do not lie beside MIBENCH_DATA")
    for expected in pd.read_csv(folder / "expected_msp.csv").to_dict("records"):
        record = json.loads(cli("confidence", folder / expected.pop("file"), "--json").out)
        found = {**record["scores"]["msp"], "error": record["error"]}
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_a_damaged_archive_is_named(cli, tmp_path):
    np.savez_compressed(path := tmp_path / "model.npz", **model(splits=["test"], rows=20))
    whole = path.read_bytes()
    for place in range(60, 120, 10):
        path.write_bytes(whole[:place] + b"\xff" * 8 + whole[place + 8 :])
        assert "cannot read" in cli("confidence", path, "--json").err

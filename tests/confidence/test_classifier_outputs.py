"""Outputs that real classifiers give, and mistakes in saving them: as files, arrays and models."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from torch import nn

import mibench
from mibench import MibenchError
from tests.confidence.conftest import findings, model

ARRAYS = model(rows=300)
ROWS = {
    split: {k.partition("_")[2]: v for k, v in ARRAYS.items() if k.startswith(split)}
    for split in ("train", "val", "test")
}
LOGITS, LABELS = ARRAYS["test_logits"], ARRAYS["test_labels"]


@pytest.fixture(params=["file", "arrays", "model"])
def judge(request, run):
    """Gives MSP's metrics and the warnings for test logits and labels, by one of three routes."""

    def by_route(logits, labels, **names):
        if request.param == "file":
            arrays = {"test_logits": logits, "test_labels": labels, **names}
            record = json.loads(run(arrays, "--json", "--score=msp").out)
            return record["scores"]["msp"], " ".join(record["warnings"])
        given = {"test": {"logits": logits, "labels": labels}}
        if request.param == "model":
            given = {"model": nn.Identity(), "test": (logits, labels)}
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = mibench.compare_scores(**given, **names, scores="msp")
        return table.loc["msp"], " ".join(str(each.message) for each in caught)

    return by_route


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("wrong", "right", "spec"),
    [
        ((0.6, 0.4, 0), (0.6, 0.2, 0.2), "msp"),
        ((0.6, 0.1, 0.3), (0.6, 0.4, 0), "msp"),
        ((5 / 7, 2 / 7, 0, 0), (5 / 7, 1 / 21, 2 / 21, 3 / 21), "msp"),
        ((0.6, 0.3, 0.1), (0.6, 0.1, 0.3), "negative_entropy"),
        ((0.6, 0.3, 0.1, 0), (0.5, 0.2, 0.2, 0.1), "softmax_margin"),
    ],
)
def test_equal_probabilities_stay_tied(wrong, right, spec, dtype):
    test = {"probs": np.repeat([wrong, right], 100, axis=0).astype(dtype)}
    test["labels"] = np.repeat([1, 0], 100)
    with pytest.warns(UserWarning, match="every row has the same score"):
        row = mibench.compare_scores(test=test, scores=spec).loc[spec]
    assert (row["auroc"], row["aurc"]) == (0.5, 0.5)


def test_the_votes_of_a_forest_rank_as_their_largest_share_does():
    rng = np.random.default_rng(0)
    probs = rng.multinomial(30, softmax(LOGITS / 4, axis=1)) / 30
    found = findings({"test_probs": probs, "test_labels": LABELS}, ["msp"])["msp"]
    expected = roc_auc_score(probs.argmax(1) == LABELS, probs.max(1))
    assert found.metrics["auroc"] == pytest.approx(expected, abs=1e-12)


def test_class_names_in_a_doubtful_order_get_a_warning(judge):
    assert judge(LOGITS, LABELS)[1] == ""
    assert "another order" in judge(LOGITS, LABELS, classes=np.array([1, 2, 3, 0]))[1]


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_one_logit_stands_for_two_classes(judge, shape):
    z, labels = LOGITS[:, 0] - LOGITS[:, 1:].max(1), (LABELS == 0).astype(int)
    metrics, _ = judge(z.reshape(shape), labels)
    assert metrics["auroc"] == pytest.approx(roc_auc_score((z > 0) == labels, np.abs(z)))
    assert metrics["nll"] == pytest.approx(np.logaddexp(0, np.where(labels, -z, z)).mean())


def test_one_probability_stands_for_two_classes():
    scorer = mibench.fit_scorer("msp", train={"probs": [0.2, 0.9], "labels": [0, 1]})
    scored = scorer.score({"probs": [0.2, 0.9, 1.00001, 0]})
    assert scored.predicted.tolist() == [0, 1, 1, 0]
    assert scored.probability == pytest.approx([0.8, 0.9, 1, 1])


@pytest.mark.parametrize("names", [["owl", "cat", "dog", "ant"], [1, 2, 3, 4]])
def test_labels_are_looked_up_among_the_class_names(judge, names):
    named, _ = judge(LOGITS, np.array(names)[LABELS], classes=names)
    assert named["nll"] == judge(LOGITS, LABELS)[0]["nll"]


def test_a_saved_scorer_keeps_its_class_names(tmp_path):
    names = np.array(["owl", "cat", "dog", "ant"], object)
    named = {"logits": LOGITS, "labels": pd.Series(names[LABELS])}
    train = {"logits": ROWS["val"]["logits"], "labels": names[ROWS["val"]["labels"]]}
    mibench.fit_scorer("msp", train=train | {"classes": names}).save(tmp_path / "scorer.npz")
    threshold = mibench.load_scorer(tmp_path / "scorer.npz").threshold(named, risk=0.2)
    assert threshold == mibench.fit_scorer("msp", train=ROWS["val"]).threshold(ROWS["test"], 0.2)
    assert threshold.coverage > 0


@pytest.mark.parametrize(
    ("spec", "noise"),
    [
        ("pvi:network=features", 0),
        ("pmi:input=features,max_steps=100", 1e-9),
        ("psi:input=features", 0),
    ],
)
def test_a_feature_that_is_almost_dead_in_training_does_no_harm(spec, noise):
    arrays, rng = dict(ARRAYS), np.random.default_rng(0)
    for split, rows, value in (("train", 1, 1e-4), ("val", 8, 0.1), ("test", 8, 0.1)):
        extra = np.where(np.arange(300) < rows, value, noise * rng.normal(size=300))
        arrays[f"{split}_features"] = np.column_stack([arrays[f"{split}_features"], extra])
    without, found = (findings(each, [spec])[spec] for each in (ARRAYS, arrays))
    assert found.calibration.warning is None
    assert found.metrics["nll"] == pytest.approx(without.metrics["nll"], abs=0.05)
    assert found.metrics["auroc"] == pytest.approx(without.metrics["auroc"], abs=0.03)


@pytest.mark.parametrize(
    "inputs",
    [
        "great film",
        ["great film"],
        np.array(["great film"]),
        pd.Series(["great film"]),
        {"text": ["great film"]},
        (["great film", "bad"], [1, 0]),
        torch.utils.data.DataLoader([("great film", 1)]),
    ],
)
def test_text_must_be_tokenised(inputs):
    scorer = mibench.fit_scorer("msp", model=nn.Identity(), val=(LOGITS, LABELS))
    with pytest.raises(MibenchError, match="tokenise"):
        scorer.score(inputs)


def test_a_model_and_loaders_give_the_commands_table(run):
    line, specs = nn.Linear(4, 4).double(), ["pnorm", "delta_knn", "psi"]
    line.load_state_dict(
        {"weight": torch.eye(4) + 0.3 * torch.eye(4)[[1, 0, 3, 2]], "bias": torch.zeros(4)}
    )
    arrays, loaders = {}, {}
    for split, rows in ROWS.items():
        x, labels = torch.tensor(rows["features"]), torch.tensor(rows["labels"])
        loaders[split] = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, labels), 50)
        kinds = {"logits": line(x).detach(), "features": x, "labels": labels}
        arrays |= {f"{split}_{kind}": values.numpy() for kind, values in kinds.items()}
    table = mibench.compare_scores(model=line, **loaders, scores=specs)
    record = json.loads(run(arrays, "--json", *(f"--score={spec}" for spec in specs)).out)
    assert list(table.index) == ["msp", *specs]
    for key in ("auroc", "aurc", "naurc", "temperature"):
        assert table[key].tolist() == pytest.approx([s[key] for s in record["scores"].values()])
    error = table.attrs["error"]
    best = error + (1 - error) * np.log(1 - error)
    assert table["naurc"].tolist() == pytest.approx(list((table["aurc"] - best) / (error - best)))


def test_a_model_without_features_gets_the_other_scores():
    table = mibench.compare_scores(model=nn.Identity(), test=(LOGITS, LABELS))
    assert "pnorm" in table.index
    assert "test_features" in table.attrs["unavailable"]["delta_knn"]


def test_pnorm_removes_a_scale_that_says_nothing_and_else_falls_back_on_msp(tmp_path):
    rng = np.random.default_rng(0)
    scaled = {
        split: rows | {"logits": rows["logits"] * rng.lognormal(sigma=2, size=(300, 1))}
        for split, rows in ROWS.items()
    }
    table = mibench.compare_scores(**scaled, scores="pnorm")
    assert table.loc["pnorm", "aurc_from_msp_high"] < 0
    mibench.fit_scorer("pnorm", val=scaled["val"]).save(tmp_path / "pnorm.npz")
    assert mibench.load_scorer(tmp_path / "pnorm.npz").spec == table.loc["pnorm", "spec"]
    two = findings(model((0.5, 0.5), rows=100), ["pnorm"])
    assert np.array_equal(two["pnorm"].confidence, two["msp"].confidence)


@pytest.mark.parametrize("reference", ["train", "val"])
def test_delta_knn_follows_its_formula(reference, tmp_path):
    def unit(rows):
        return rows["features"] / np.linalg.norm(rows["features"], axis=1, keepdims=True)

    train = ROWS["train"]
    if reference == "val":  # A network that makes no error on its training rows.
        train = train | {"labels": train["logits"].argmax(1)}
        with pytest.raises(MibenchError, match="delta_knn needs at least 5 wrong"):
            mibench.fit_scorer("delta_knn", train=train)
    rows = ROWS[reference]
    is_right, distances = (
        rows["logits"].argmax(1) == rows["labels"],
        cdist(unit(ROWS["test"]), unit(rows)),
    )
    wrong, right = (
        np.log(np.sort(distances[:, kind])[:, :25]).mean(1) for kind in (~is_right, is_right)
    )
    mibench.fit_scorer("delta_knn", train=train, val=ROWS["val"]).save(tmp_path / "knn.npz")
    plain = mibench.load_scorer(tmp_path / "knn.npz").score(ROWS["test"]).confidence
    assert plain == pytest.approx(wrong - right, abs=1e-4)
    blended = mibench.fit_scorer("delta_knn:blend=true", train=train, val=ROWS["val"])
    added = blended.score(ROWS["test"]).confidence - plain
    assert np.corrcoef(added, np.diff(np.sort(LOGITS))[:, -1])[0, 1] == pytest.approx(1)
    assert added.std() == pytest.approx(plain.std(), rel=0.25)

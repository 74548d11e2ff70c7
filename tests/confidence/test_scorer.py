import copy
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import mibench
from mibench import MibenchError
from mibench.core.variables import PairedData
from mibench.estimators.pointwise.pmi import Pmi
from mibench.estimators.pointwise.pvi import Pvi
from mibench.evaluations.confidence import saliency
from mibench.evaluations.confidence.assessment import build_scores
from mibench.evaluations.confidence.models.forward import margins
from mibench.io.classifier_outputs import as_splits
from tests.confidence.conftest import findings, model

ARRAYS = model((0.6, 0.3, 0.1), rows=200)
ROWS = {
    split: {k.partition("_")[2]: v for k, v in ARRAYS.items() if k.startswith(split)}
    for split in ("train", "val", "test")
}


def fitted(spec, **options):
    return mibench.fit_scorer(spec, train=ROWS["train"], val=ROWS["val"], **options)


@pytest.mark.parametrize(
    "spec",
    [
        "msp",
        "negative_gini",
        "ensemble",
        "pmi:max_steps=20",
        "pmi:critic=joint,method=density_ratio,max_steps=20,softmax=false",
        "psi:input=features",
        "psi:method=binned",
        "pvi:softmax=false",
        "pvi:network=features",
    ],
)
def test_a_saved_scorer_gives_what_the_command_ranks_by(spec, tmp_path):
    fitted(spec, calibrate="ets").save(tmp_path / "scorer.npz")
    scored = mibench.load_scorer(tmp_path / "scorer.npz").score(ROWS["test"])
    assert np.array_equal(scored.confidence, findings(ARRAYS, [spec], "ets")[spec].confidence)
    assert np.array_equal(scored.predicted, ARRAYS["test_logits"].argmax(1))
    assert (scored.probability is None) == ("gini" in spec or "softmax=false" in spec)


@pytest.mark.parametrize(
    ("spec", "estimator"),
    [
        ("pmi:input=features,max_steps=20", Pmi(max_steps=20)),
        ("pmi:input=features,max_steps=20,critic=joint", Pmi(max_steps=20, critic="joint")),
        ("pvi:network=features", Pvi(family="mlp")),
    ],
)
def test_stored_networks_equal_their_estimators(spec, estimator):
    splits, (_, score) = as_splits(ARRAYS), build_scores([spec])[spec]
    learnt = score.learn(splits["train"], np.random.default_rng(1))
    x, labels, test = (ARRAYS[key] for key in ("train_features", "train_labels", "test_features"))
    scorer = estimator.fit(PairedData.of(x, labels), np.random.default_rng(1))
    nats = np.column_stack([scorer(test, np.full(200, k)) for k in range(3)])
    evidence = score.evidence(learnt, splits["test"].outputs)
    assert evidence - np.log(np.bincount(labels) / 200) == pytest.approx(nats, abs=1e-4)


def test_raw_pvi_is_the_log_ratio_to_the_label_frequencies():
    scored = fitted("pvi:softmax=false,calibrated=false").score(ROWS["test"])
    q = torch.tensor(ARRAYS["test_second_logits"]).softmax(1).numpy()[range(200), scored.predicted]
    prior = np.bincount(ARRAYS["train_labels"])[scored.predicted] / 200
    assert scored.confidence == pytest.approx(np.log(q / prior))


def test_a_model_and_loaders_give_what_its_outputs_give(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))
    network[1].eval()
    before, frozen = copy.deepcopy(network.state_dict()), copy.deepcopy(network).eval()
    x = {split: torch.tensor(own["features"]).float() for split, own in ROWS.items()}
    labels = {split: torch.tensor(own["labels"]) for split, own in ROWS.items()}
    outputs = {
        split: {"logits": frozen(x[split]), "features": frozen[:3](x[split]), "labels": own}
        for split, own in labels.items()
    }
    spec, loader = "psi:input=features", DataLoader(TensorDataset(x["train"], labels["train"]), 32)
    scorer = mibench.fit_scorer(spec, model=network, train=loader, val=(x["val"], labels["val"]))
    scorer.save(tmp_path / "psi")
    found = mibench.load_scorer(tmp_path / "psi", model=network).score(x["test"])
    plain = mibench.fit_scorer(spec, train=outputs["train"], val=outputs["val"])
    assert found.probability == pytest.approx(plain.score(outputs["test"]).probability, abs=1e-4)
    assert [layer.training for layer in network] == [True, False, True, True]
    assert all(torch.equal(before[key], value) for key, value in network.state_dict().items())


def test_every_container_of_inputs_gives_the_same():
    import datasets

    line, x, labels = nn.Linear(3, 3), ROWS["val"]["features"], ROWS["val"]["labels"]
    line.load_state_dict({"weight": torch.eye(3), "bias": torch.zeros(3)})
    forms = [
        (x, labels.tolist()),
        [torch.tensor(x).float(), labels],
        ({"input": x}, labels),
        {"input": x, "labels": labels},
        datasets.Dataset.from_dict({"input": x, "label": labels}).with_format("torch"),
    ]
    expected = mibench.fit_scorer("msp", val={"logits": x, "labels": labels}).temperature
    found = [mibench.fit_scorer("msp", val=form, model=line).temperature for form in forms]
    assert found == pytest.approx([expected] * 5, rel=1e-5)
    by_token = nn.Sequential(nn.Unflatten(1, (3, 1)), nn.Linear(1, 1), nn.Flatten())
    with pytest.raises(MibenchError, match="name a layer"):
        mibench.fit_scorer("psi:input=features", train=(x, labels), model=by_token)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: mibench.fit_scorer("psi", val=ROWS["val"]), "psi needs train_logits"),
        (lambda: mibench.fit_scorer("msp"), "needs train or val"),
        (lambda: mibench.fit_scorer("msp", val=np.eye(2)), "without a model"),
        (lambda: mibench.fit_scorer("msp", val={"logit": [[0, 1]]}), "did you mean 'logits'"),
        (lambda: mibench.fit_scorer("msp", val=[], model=nn.Identity()), "no inputs"),
        (lambda: fitted("msp", calibrate="platt"), "calibrate is one of"),
        (lambda: fitted("msp").score({"logits": np.eye(2)}), "3 classes, and is given 2"),
        (lambda: fitted("ensemble").score({"logits": np.eye(3)}), "needs second_model or"),
        (lambda: fitted("psi:input=features").score({"logits": np.eye(3)}), "needs features"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(MibenchError, match=cause):
        attempt()


def test_damaged_pickled_and_newer_files_are_refused(tmp_path):
    fitted("psi").save(path := tmp_path / "psi.npz")
    whole = dict(np.load(path))
    newer = json.dumps({"format_version": 99})
    for change, cause in [
        ({"means": whole["means"][:, :3]}, "no whole scorer"),
        ({"means": np.array([None])}, "never unpickled"),
        ({"scorer": newer}, "format version 99"),
    ]:
        np.savez(path, **whole | change)
        with pytest.raises(MibenchError, match=cause):
            mibench.load_scorer(path)


def test_the_margin_of_a_linear_model_is_the_distance_to_its_boundary():
    line = nn.Linear(2, 2, bias=False)
    line.weight.data = torch.tensor([[3.0, 4.0], [0.0, 0.0]])
    points = torch.tensor([[3.0, 4.0], [-0.6, -0.8], [4.0, -3.0]])
    assert margins(line, points).tolist() == pytest.approx([5, 1, 0], abs=1e-6)


def test_saliency_finds_the_cells_that_decide(tmp_path, monkeypatch):
    """Half of 16 cells show the class as a colour. The model averages each colour."""
    quick = [spec.replace("pmi:", "pmi:max_steps=30,") for spec in saliency.SPECS]
    monkeypatch.setattr(saliency, "SPECS", quick)
    rng, rows = np.random.default_rng(0), np.arange(120)
    labels, shows = rng.integers(3, size=120), rng.random((120, 16)).argsort(1) < 8
    maps = 0.05 * rng.random((120, 3, 16))
    maps[rows, labels] += shows
    images = torch.tensor(maps.reshape(120, 3, 4, 4).repeat(2, 2).repeat(2, 3)).float()
    convolution = nn.Conv2d(3, 3, 2, stride=2, bias=False).requires_grad_(False)
    convolution.weight.data = 25 * torch.eye(3)[:, :, None, None].repeat(1, 1, 2, 2)
    network = nn.Sequential(convolution, nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    figure = tmp_path / "maps.png"
    found = mibench.saliency(network, train=images[:100], test=images[100:], figure=figure)
    assert found.maps["grad_cam"].ravel() == pytest.approx(
        100 / 16 * maps[rows, labels][100:].ravel(), rel=1e-4
    )
    for name, values in found.maps.items():
        assert shows[rows[100:], values.reshape(20, 16).argmax(1)].all(), name
        assert found.average_drop[name] < 0.01
    assert found.average_drop["random"] > 0.15  # Half of its picks miss, and leave about ⅓.
    assert (found.kept_cells, figure.read_bytes()[1:4]) == (1, b"PNG")

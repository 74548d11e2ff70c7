"""`mibench.probe`."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import mibench
from mibench import MibenchError
from mibench.analysis.probes.features import default_layers, layer_features
from tests.conftest import WORDS, save_model


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


class Forgetful(nn.Module):
    """Its first layer keeps the column that decides the label, and its second drops it."""

    def __init__(self):
        super().__init__()
        self.keep, self.drop, self.unused = nn.Tanh(), nn.Linear(3, 2), nn.Linear(1, 1)
        self.noise, self.rows_seen = nn.Dropout(0.9), 0
        self.drop.weight.data[:, 0] = 0

    def forward(self, x):
        self.rows_seen += len(x)
        return self.drop(self.keep(self.noise(x)))


def labelled(n=400):
    x = torch.randn(n, 3)
    return x, (x[:, 0] > 0).long()


@pytest.mark.parametrize("estimator", ["pvi", "ksg"])
def test_one_pass_finds_where_the_label_is_lost(estimator, tmp_path):
    model, loader = Forgetful(), DataLoader(TensorDataset(*labelled()), 57, shuffle=True)
    table = mibench.probe(model, loader, estimator=estimator, figure=tmp_path / "curve.svg")
    assert table["bits"].to_dict() == pytest.approx({"keep": 1, "drop": 0}, abs=0.15)
    assert (table["interval_low_bits"] < table["interval_high_bits"]).all()
    assert (model.rows_seen, model.noise.training) == (400, True)
    assert not any(module._forward_hooks for module in model.modules())
    assert "keep" in (tmp_path / "curve.svg").read_text()


@pytest.mark.parametrize(
    "spoil", [lambda x: x.index_fill(0, torch.tensor(5), 1e6), lambda x: (4 * x).exp()]
)
def test_a_wild_value_or_a_heavy_tail_hides_nothing_from_a_probe(spoil):
    x, labels = labelled()
    assert mibench.probe(nn.Identity(), (spoil(x), labels))["bits"].item() > 0.7


def test_a_probe_takes_the_options_of_the_other_questions():
    (x, labels), model = labelled(), Forgetful()
    options = {"given": x[:, 1], "groups": np.arange(400) // 4, "permutations": 19}
    row = mibench.probe(model, (x, labels), "keep", "ksg", **options).loc["keep"]
    alone = mibench.estimate(x.tanh(), labels, "ksg", **options)
    assert (row["bits"], row["p_value"]) == pytest.approx((alone.bits, 1 / 20))


def test_single_rows_reveal_flipped_labels():
    (x, labels), is_flipped = labelled(), np.arange(400) % 20 == 0
    names = np.array(["no", "yes"])[labels.numpy() ^ is_flipped]
    row = mibench.probe(Forgetful(), (x, names), "keep").loc["keep"]
    assert row["pointwise_bits"].mean() == pytest.approx(row["bits"])
    assert roc_auc_score(is_flipped, -row["pointwise_bits"]) > 0.97


def test_feature_maps_keep_a_coarse_layout():
    images, sides = torch.rand(200, 1, 8, 8), torch.arange(200) % 2
    images[torch.arange(200), 0, :, 7 * sides] += 1
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1))
    table = mibench.probe(model, (images, sides), ["0", "2"])
    assert table["features"].tolist() == [32, 2]
    assert table["bits"].tolist() == pytest.approx([1, 0], abs=0.1)


@pytest.mark.parametrize("pooling", ["mean", "last"])
def test_padding_is_never_read(tmp_path, pooling):
    _, model = save_model(tmp_path)
    ids, lengths = torch.randint(2, 8, (6, 5)), torch.tensor([5, 2, 3, 1, 4, 2])
    mask = (torch.arange(5) < lengths[:, None]).long()
    padded = [{"input_ids": ids, "attention_mask": mask, "labels": lengths}]
    alone = [{"input_ids": ids[[i], :n], "labels": [n]} for i, n in enumerate(lengths)]
    first, second = (layer_features(model, each, None, pooling)[0] for each in (padded, alone))
    assert list(first) == ["embeddings", "encoder.layer.0", "encoder.layer.1", "pooler"]
    assert all(np.allclose(first[name], second[name], atol=1e-5) for name in first)


def test_a_resnet_is_read_stage_by_stage():
    from torchvision.models import resnet18

    with torch.device("meta"):
        assert default_layers(resnet18())[-6:-2] == ["layer1", "layer2", "layer3", "layer4"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x, y: (Forgetful(), x), "needs labels"),
        (lambda x, y: (Forgetful(), (x, y), ["kep"]), "unknown layer 'kep'"),
        (lambda x, y: (Forgetful(), (x, y), ["unused"]), "'unused' does not run"),
        (lambda x, y: (torch.tanh, (x, y)), "torch module"),
        (lambda x, y: (Forgetful(), (x, x[:, 0])), "labels"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(MibenchError, match=message):
        mibench.probe(*arguments(*labelled()))


def test_the_manuals_example_runs_on_a_tiny_model(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/torch.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    tokenizer, _ = save_model(tmp_path, "distilbert")
    tokenizer.pad_token = "[END]"
    tokenizer.save_pretrained(tmp_path)
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=100)
    texts = [" ".join([WORDS[label], *rng.choice(WORDS[2:], rng.integers(3))]) for label in labels]
    names = {"texts": texts, "labels": labels}
    monkeypatch.chdir(tmp_path)
    code = re.sub(r'name = ".*"', f"name = {str(tmp_path)!r}", code)
    Path("example.py").write_text(code, encoding="utf-8")
    table = runpy.run_path("example.py", names)["table"]
    assert len([line for line in code.splitlines() if line]) <= 10
    assert table["bits"]["distilbert.embeddings"] > 0.7

import dataclasses
import io
import json
import sys
import types

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from mibench.core.registry import build
from mibench.evaluations.confidence import saliency
from mibench.evaluations.confidence.assessment import build_scores
from mibench.evaluations.confidence.metrics import failure
from mibench.evaluations.confidence.presets import PRESETS, experiments, networks, training
from mibench.evaluations.confidence.presets.stored import train_networks
from mibench.evaluations.storage.store import Store
from mibench.evaluations.sweeps import choose_engine
from tests.conftest import WORDS, save_model


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Writes a data set with the Hub's columns. A class is a brightness."""
    monkeypatch.setattr(failure, "REPLICATES", 20)
    monkeypatch.setenv("MIBENCH_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def write(name, sizes, rows=(10, 4), columns=("image", "label"), test="test", names=(0, 1)):
        import datasets

        rng = np.random.default_rng(0)
        for split, count in zip(("train", test), rows, strict=True):
            images = []
            for row in range(count):
                pixels = rng.integers(200, size=sizes[row % len(sizes)]) + 20 * (row % 2)
                Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
                images.append({"bytes": file.getvalue(), "path": None})
            labels = [names[row % 2] for row in range(count)]
            table = datasets.Dataset(pa.table([images, labels], names=columns))
            (tmp_path / name).mkdir(exist_ok=True)
            table = table.cast_column(columns[0], datasets.Image()).data.table
            pq.write_table(table, tmp_path / name / f"{split}.parquet")

    return write


def trained(store, name="cnn_fashion_mnist", device="cpu", **settings):
    recipe = build(PRESETS, name, {"batch_size": 4, **settings})
    ((own, _),) = train_networks(recipe, range(1), store, choose_engine("local", device, 1))
    return store.arrays("networks", own.key)


@pytest.mark.parametrize(
    ("preset", "dataset", "sizes", "options"),
    [
        ("vgg16_stl10", "stl10", [(96, 96, 3)], {}),
        ("resnet50_cifar10", "cifar10", [(32, 32, 3)], {"columns": ("img", "label")}),
        ("resnet101_cifar100", "cifar100", [(32, 32, 3)], {"columns": ("img", "fine_label")}),
        ("inception_v3_stanford_dogs", "stanford_dogs", [(333, 500, 3), (400, 300, 3)], {}),
        ("densenet121_tiny_imagenet", "tiny_imagenet", [(64, 64, 3), (64, 64)], {"test": "valid"}),
    ],
)
def test_a_large_preset_trains_and_is_scored(cli, data, tmp_path, preset, dataset, sizes, options):
    data(dataset, sizes, **options)
    side = {"stl10": 48, "stanford_dogs": 131}.get(dataset, 64)  # Smaller inputs, for speed.
    spec = f"{preset}:epochs=1,batch_size=4,side={side}"
    result = cli("confidence", spec, "--score", "psi", "--score", "pvi", "--jobs", 1, "--json")
    record = json.loads(result.out)
    assert list(record["scores"]) == ["msp", "psi", "pvi"]
    assert all(np.isfinite(each["nll"]) for each in record["scores"].values())
    stored = list(tmp_path.glob(f"{preset}-confidence/*/*.npz"))
    shapes = [np.load(f)["test_features"].shape for f in stored if f.parent.name == "networks"]
    assert shapes == [(4, 128)] * 2
    for file in stored:
        file.unlink()  # They are large.


def test_training_resumes_to_the_same_network(data, tmp_path, monkeypatch):
    data("fashion_mnist", [(8, 8)])
    whole = trained(Store(tmp_path / "whole"), epochs=3)
    monkeypatch.setattr(training, "STRETCH_SECONDS", 0)
    epochs, train_epoch, store = (
        [],
        training.PresetTraining._train_epoch,
        Store(tmp_path / "broken"),
    )

    def interrupted(work, *arguments):
        epochs.append((work.seed, arguments[3]))
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return train_epoch(work, *arguments)

    monkeypatch.setattr(training.PresetTraining, "_train_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        trained(store, epochs=2)
    trained(store, epochs=2)
    longer = trained(store, epochs=3)
    trained(store, epochs=3)
    assert [epoch for seed, epoch in epochs if seed == 0] == [1, 2, 2, 3]
    assert all(np.array_equal(whole[key], longer[key]) for key in whole)
    assert not np.array_equal(trained(store, epochs=1)["test_logits"], whole["test_logits"])
    trained(store, epochs=4)  # The shorter run has left the checkpoint of the third epoch.
    assert [epoch for seed, epoch in epochs if seed == 0][4:] == [1, 4]


def test_a_data_set_without_splits_is_not_tested_on_its_training_rows(tmp_path):
    images = np.arange(50, dtype=np.uint8)[:, None, None].repeat(8, 1).repeat(8, 2)
    np.savez(tmp_path / "own.npz", features=images, labels=np.arange(50) % 2)
    splits = build(PRESETS, "mlp_mnist", {"dataset": "own.npz"}).splits().values()
    numbers = [each.read(np.arange(len(each)))[:, 0, 0, 0] for each in splits]
    assert [len(own) for own in numbers] == [34, 6, 10]
    assert sorted(np.concatenate(numbers)) == list(range(50))


@pytest.mark.cuda
def test_training_goes_on_from_a_cpu_checkpoint_on_the_gpu(data, tmp_path):
    data("fashion_mnist", [(8, 8)])
    trained(store := Store(tmp_path / "out"), epochs=1)
    stored = trained(store, device="cuda", epochs=2)
    assert json.loads(str(stored["record"]))["device"] == "cuda"
    assert np.isfinite(stored["test_logits"]).all()


def test_seeds_give_a_spread_and_every_experiment_is_reported(cli, data, tmp_path, monkeypatch):
    data("celeba", [(22, 18, 3)], (60, 30), ("image", "Eyeglasses"), names=(False, True))
    monkeypatch.setattr(saliency, "SPECS", saliency.SPECS[1:2])
    monkeypatch.setattr(experiments, "POINTWISE", ("psi", "pvi"))
    umap = types.ModuleType("umap")  # The real one compiles for half a minute.
    umap.UMAP = lambda **_: types.SimpleNamespace(fit_transform=lambda rows: rows[:, :2])
    umap.__spec__ = pytest.__spec__
    monkeypatch.setitem(sys.modules, "umap", umap)
    spec = "vgg16_celeba:network=cnn,side=16,optimizer=adam,epochs=2,batch_size=8"
    command = ["confidence", spec, "--jobs", 1, "--score", "psi", "--json"]
    both = json.loads(cli(*command, "--seeds", 2, "--saliency", "--umap", "--out", "out").out)
    report = tmp_path / "out/report"
    assert (report / "index.html").read_text().count("data:image/png") == 5
    assert "AURC ↓ sd" in pd.read_csv(report / "tables/failure.csv")
    assert list(both["saliency"]) == ["grad_cam", "psi", "random"]
    assert list(both["margins"]) == ["msp", "psi", "psi:softmax=false"]
    assert both["ensemble_scaling"]["msp, nll"]["nll"] == both["scores"]["msp"]["nll"]

    (tmp_path / "out").rename(tmp_path / "vgg16_celeba-confidence")
    alone = [cli(*command, "--seed", seed) for seed in (0, 1)]
    assert not any(word in each.err for each in alone for word in ("Training", "Fitting"))
    values = [json.loads(each.out)["scores"]["psi"]["nll"] for each in alone]
    assert both["scores"]["psi"]["nll"] == pytest.approx(np.mean(values))
    assert both["scores"]["psi"]["sd"]["nll"] == pytest.approx(abs(np.diff(values)[0]) / 2**0.5)


def test_the_variants_are_the_rows_of_the_papers_tables():
    asked = []
    trial = types.SimpleNamespace(
        assess=lambda specs, _: asked.extend(specs) or types.SimpleNamespace(findings={})
    )
    experiments.variants(trial, "nll")
    scores = set(build_scores(asked).values())
    assert [sum(name == own for name, _ in scores) for own in ("pmi", "psi", "pvi")] == [16, 32, 12]
    assert len({score.for_learning() for _, score in scores}) == 8 + 16 + 3


def test_pretrained_weights_give_torchvisions_features(tmp_path):
    from safetensors.torch import save_file
    from torchvision import models, transforms

    original, images = models.densenet121().eval(), torch.rand(2, 3, 32, 32)
    save_file(original.state_dict(), path := str(tmp_path / "weights.safetensors"))
    ours = networks.build_network("densenet121", (3, 32, 32), 2, path).eval()
    scaled = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(images)
    torch.testing.assert_close(ours.body(images), original.features(scaled).relu())
    with pytest.raises(ValueError, match="is not torchvision's vgg16"):
        networks.build_network("vgg16", (3, 32, 32), 2, path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mlp-mnist"], "did you mean 'mlp_mnist'"),
        (["absent.npz"], "there is no file absent.npz"),
        (["mlp_mnist:epoch=2"], "did you mean 'epochs'"),
        (["mlp_mnist:pretrained=true"], "no pretrained weights for the mlp"),
        (["mlp_mnist", "--saliency"], "need a convolutional network"),
        (["mlp_mnist", "--score", "spi"], "unknown score"),
        (["mlp_mnist", "--seeds", 0], "--seeds takes whole numbers"),
        (["mlp_mnist:network=vgg16"], "at least 32 pixels"),
        (["mlp_mnist:optimizer=sgd,learning_rate=1e30"], "stopped being finite"),
    ],
)
def test_mistakes_are_named(cli, data, arguments, cause):
    data("mnist", [(8, 8)])
    result = cli("confidence", *arguments, "--jobs", 1)
    assert (result.status, cause in result.err) == (2, True), result.err


def test_a_frozen_image_backbone_gives_its_own_features(cli, data, tmp_path):
    from transformers import ResNetConfig, ResNetModel

    data("cifar10", [(32, 32, 3)], columns=("img", "label"))
    sizes = {"embedding_size": 4, "hidden_sizes": [4, 6], "depths": [1, 1], "layer_type": "basic"}
    (model := ResNetModel(ResNetConfig(**sizes)).eval()).save_pretrained("tiny")
    processor = {"image_processor_type": "ConvNextImageProcessor", "do_normalize": False}
    (tmp_path / "tiny/preprocessor_config.json").write_text(json.dumps(processor))
    frozen = build(PRESETS, "frozen_resnet50_cifar10", {"backbone": "tiny", "side": 32})
    images, features = (
        recipe.splits()["test"].batch(np.arange(4), torch.device("cpu"))
        for recipe in (dataclasses.replace(frozen, backbone=""), frozen)
    )
    assert torch.allclose(features, model(images).pooler_output, atol=1e-5)
    spec = "frozen_resnet50_cifar10:backbone=tiny,side=32,epochs=1,batch_size=4"
    record = json.loads(cli("confidence", spec, "--score", "pvi", "--jobs", 1, "--json").out)
    assert np.isfinite(record["scores"]["pvi"]["nll"])


def test_a_frozen_language_model_learns_which_word_gives_the_label(cli, tmp_path):
    save_model(tmp_path / "tiny", "distilbert")
    (tmp_path / "reviews").mkdir()
    for split in ("train", "test"):
        table = pd.DataFrame({"text": [*WORDS[-2:]] * 40, "label": [0, 1] * 40})
        table.to_parquet(tmp_path / f"reviews/{split}.parquet")
    spec = "frozen_distilbert_imdb:backbone=tiny,dataset=reviews,pooling=mean,batch_size=8"
    record = json.loads(cli("confidence", spec, "--score", "msp", "--jobs", 1, "--json").out)
    assert record["error"] == 0

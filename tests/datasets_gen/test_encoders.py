import math

import numpy as np
import pytest
import torch
from torch import nn

import mibench
from mibench.datasets_gen.encoders import ENCODERS
from mibench.datasets_gen.encoders.layers import LayerReader


@pytest.fixture(autouse=True)
def private_registry(monkeypatch):
    monkeypatch.setattr(ENCODERS, "registered", {})


class Mine(nn.Module):
    seen = 0

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.ReLU(inplace=True))
        self.drop = nn.Dropout(0.5)
        self.unused = nn.Linear(1, 1)

    def forward(self, x):
        Mine.seen += len(x)
        return self.drop(self.body(x))


@pytest.mark.parametrize("shape", [(1, 16, 40), (3, 5, 7), (11,)])
@pytest.mark.parametrize("name", ["realnvp", "maf", "irevnet"])
def test_an_invertible_encoder_is_inverted(name, shape):
    shape = (1, 8, 9) if name == "maf" and math.prod(shape) > 200 else shape  # A pass a feature.
    torch.manual_seed(0)
    network, x = ENCODERS.get(name)(shape).eval(), torch.rand(6, *shape)
    with torch.no_grad():
        features = network(x)
        assert torch.allclose(network.inverse(features).reshape(x.shape), x, atol=1e-4)
        assert torch.allclose(network(x[:1]), features[:1], atol=1e-5)  # No batch statistics.
    moved = features.flatten(1).sort().values[:, -3:] - x.flatten(1).sort().values[:, -3:]
    assert moved.abs().max() > 0.05  # It is no mere rearrangement.


def test_maf_reads_features_beyond_its_width():
    network, x = ENCODERS.get("maf")((1500,)), torch.zeros(1, 1500, requires_grad=True)
    network.block1(x)[0, -1].backward()
    assert x.grad[0, 1000:].count_nonzero() > 450


def test_a_users_layer_is_read_frozen_and_the_module_is_untouched():
    network = mibench.register_encoder("own")(Mine())
    plain = mibench.task("digits:sources=4").sample(50)
    for layer, reference in (("body.0", network.body[0]), ("", Mine().eval())):
        if not layer:
            reference.load_state_dict(network.state_dict())
        task = mibench.task("digits:sources=4,encoder=own", layer=layer)
        x, y, nats = task.sample(50)
        for side, image in ((x, plain.x), (y, plain.y)):
            assert np.allclose(side, reference(torch.from_numpy(image)).detach(), atol=1e-6)
        assert np.array_equal(nats, plain.pointwise_nats)
    pooled = mibench.task("digits:sources=4,encoder=own,pooling=true").sample(50).x
    assert np.allclose(pooled, x.mean(axis=(2, 3)), atol=1e-6)
    assert network.training
    assert network.body[1].num_batches_tracked == 0


def test_tokens_are_pooled_and_the_first_of_several_outputs_is_read():
    torch.manual_seed(0)
    network, x = nn.GRU(3, 4, batch_first=True), torch.randn(5, 7, 3)
    expected = network(x)[0].mean(1)
    assert torch.allclose(LayerReader(network, "", pooling=True)(x), expected)


def test_examples_that_are_encoded_alone_are_encoded_once():
    network = mibench.register_encoder("own")(Mine().eval())
    spec = "digits:sources=3,layout=vector"
    images = torch.from_numpy(mibench.task(spec).sample(2000).x).reshape(-1, 1, 8, 8)
    expected = network(images).detach().reshape(2000, -1)
    for most in (450, 10):  # The pool has 360 examples, and a second task finds them cached.
        Mine.seen = 0
        assert np.allclose(mibench.task(f"{spec},encoder=own").sample(2000).x, expected, atol=1e-6)
        assert Mine.seen < most


def test_a_small_sample_encodes_only_its_own_rows():
    mibench.register_encoder("own")(Mine().eval())
    task = mibench.task("digits:classes=0/1/2/3/4/5/6/7/8/9,bits=1,encoder=own,variant=1")
    Mine.seen = 0
    small = task.sample(30).x
    assert Mine.seen < 100  # The pool has 1,797 examples.
    task.sample(3000)
    assert np.array_equal(task.sample(30).x, small)


def test_estimators_share_encoded_data_and_give_what_they_give_alone(tmp_path):
    mibench.register_encoder("own")(Mine())
    grid = {"steps": 10, "floors": False, "tasks": "digits:sources=2,bits=1/2,encoder=own"}

    def estimates(folder, *names):
        Mine.seen = 0
        estimators = [f"{name}:width=8" for name in names]
        results = mibench.sweep({**grid, "estimators": estimators}, tmp_path / folder, jobs=1)
        return results.query("estimator_name == 'nwj'")["estimate_bits"].tolist()

    together = estimates("a", "dv", "nwj")
    assert 1280 <= Mine.seen < 1400
    mibench.sweep({**grid, "estimators": "dv:width=8", "seeds": [5]}, tmp_path / "other", jobs=1)
    assert estimates("b", "nwj") == together


def test_new_weights_make_a_new_job(tmp_path):
    network = mibench.register_encoder("own")(Mine())
    grid = {"samples": 50, "floors": False, "tasks": "digits:encoder=own", "estimators": "kde"}
    mibench.sweep(grid, tmp_path, jobs=1)
    nn.init.ones_(network.body[0].bias)
    mibench.sweep(grid, tmp_path, jobs=1)
    assert mibench.load_results(tmp_path)["task"].nunique() == 2


def test_a_resnet_learns_the_classes_once_and_every_stage_can_be_read(caplog):
    caplog.set_level("INFO")
    spec = "digits:sources=2,y=label,encoder=resnet10,encoder_steps=25"
    logits, labels, _ = mibench.task(spec).sample(300)
    assert (logits.reshape(300, 2, 2).argmax(-1) == labels).mean() > 0.95
    stages = {"maxpool": 64, "layer1": 64, "layer2": 128, "layer3": 256, "layer4": 512, "fc": 4}
    for layer, width in stages.items():
        assert mibench.task(spec, layer=layer, pooling=True).sample(2).x.shape == (2, width)
    assert caplog.text.count("Training resnet10") == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("encoder=realnpv", "did you mean 'realnvp'"),
        ("layer=fc", "need an encoder"),
        ("encoder=own,layer=bdy", "did you mean 'body'"),
        ("encoder=own,layer=unused", "never runs"),
        ("encoder=own,layout=channels", "fails on inputs of shape (10, 8, 8)"),
        ("encoder=fractions:Fraction", "not a torch module"),
    ],
)
def test_a_bad_encoder_is_named_before_any_work(cli, settings, cause):
    mibench.register_encoder("own")(Mine)
    result = cli("run", "--task", f"digits:{settings}", "--estimator", "dv", "--steps", 5)
    assert result.status == 2
    assert cause in result.err


def test_the_code_and_attributes_of_inner_modules_identify_an_encoder():
    class Crop(nn.Module):
        def __init__(self, side):
            super().__init__()
            self.side = side

        def forward(self, x):
            return x[..., : self.side]

    widths = []
    for side in (8, 3):
        mibench.register_encoder("own")(nn.Sequential(Crop(side)))
        widths.append(mibench.task("digits:sources=1,encoder=own").sample(2).x.shape[-1])
    assert widths == [8, 3]

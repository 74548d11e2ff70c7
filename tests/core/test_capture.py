import contextlib

import pytest
import torch
from torch import nn

from mibench import MibenchError
from mibench.core.networks.capture import capture

X = torch.linspace(-2, 2, 12).reshape(4, 3)


@pytest.fixture
def model():
    torch.manual_seed(0)
    layers = [nn.Linear(3, 5), nn.ReLU(inplace=True), nn.BatchNorm1d(5), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(5, 2))


def test_outputs_are_recorded_in_evaluation_mode_and_safe_from_in_place_layers(model):
    with capture(model, ["3", "0"]) as recorded:
        logits = model(X)
    model.eval()
    assert list(recorded) == ["0", "3"]
    assert recorded["0"].min() < 0
    assert torch.equal(recorded["0"], model[0](X))
    assert torch.equal(recorded["3"], model[:4](X))
    assert torch.equal(logits, model(X))


def test_gradients_reach_a_recorded_output(model):
    with capture(model, ["3"]) as recorded:
        (slopes,) = torch.autograd.grad(model(X)[:, 0].sum(), recorded["3"])
    assert torch.equal(slopes, model[4].weight[0].expand(4, 5))


@pytest.mark.parametrize("inputs", [X, X.T], ids=["success", "error"])
def test_the_model_is_left_as_it_was(model, inputs):
    model[3].eval()
    users_hook = model[0].register_forward_hook(lambda *arguments: None)
    with contextlib.suppress(RuntimeError), capture(model, ["", "0", "2"]):
        model(inputs)
    assert [layer.training for layer in model.modules()] == [True, True, True, True, False, True]
    assert [key for layer in model.modules() for key in layer._forward_hooks] == [users_hook.id]
    assert model[2].num_batches_tracked == 0


def test_stopping_early_skips_later_layers(model):
    model[4] = nn.Linear(99, 2)  # It would fail if it ran.
    with capture(model, ["0", "1"], stop_early=True) as recorded:
        model(X)
    assert torch.equal(recorded["1"], model[0](X).relu())
    assert model.training


def test_only_the_last_layer_to_run_can_be_kept(model):
    with capture(model, ["4", "0"], last_only=True) as recorded:
        model(X)
    assert list(recorded) == ["4"]


def test_an_input_can_be_recorded_instead(model):
    with capture(model, ["0"], select=lambda layer, inputs, output: inputs[0]) as recorded:
        model(X)
    assert torch.equal(recorded["0"], X)


def test_an_unknown_layer_is_refused(model):
    with pytest.raises(MibenchError, match="unknown layer 'head'"), capture(model, ["0", "head"]):
        model(X)
    assert model.training
    assert not model[0]._forward_hooks

"""Reading logits, penultimate features and margins from a torch classifier."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError
from mibench.core.networks.capture import capture, layer_output
from mibench.evaluations.confidence.models.batches import input_tensor


class NoFeaturesError(MibenchError):
    """The model has no layer that gives a row of features for each input."""


def run_model(model: nn.Module, inputs: Any) -> Any:
    """Run the model on its own device. A mapping of inputs is passed as keyword arguments."""
    like = next(model.parameters(), None)

    def placed(values: Any) -> Tensor:
        tensor = input_tensor(values)
        if like is None:
            return tensor
        are_floats = tensor.is_floating_point() and like.is_floating_point()
        return tensor.to(like.device, like.dtype if are_floats else tensor.dtype)

    if isinstance(inputs, Mapping):
        return model(**{key: placed(each) for key, each in inputs.items()})
    return model(placed(inputs))


def logits_of(model: nn.Module, inputs: Any) -> Tensor:
    """(B, classes); or (B, 1) from a model that gives one logit for two classes."""
    output = run_model(model, inputs)
    logits = output.get("logits") if isinstance(output, Mapping) else output
    logits = getattr(output, "logits", logits)
    if not isinstance(logits, Tensor) or logits.ndim > 2:
        found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(output)
        raise MibenchError(f"the model must give a logit for each row and class, not {found}")
    return logits if logits.ndim == 2 else logits.reshape(-1, 1)


def class_logits(model: nn.Module, inputs: Any) -> Tensor:
    """(B, classes). A single logit z is read as (0, z)."""
    logits = logits_of(model, inputs)
    return nn.functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


@torch.no_grad()
def logits_and_features(model: nn.Module, inputs: Any, layer: str = "") -> tuple[Tensor, Tensor]:
    """Run the model, and return its logits and a row of features for each input.

    The features are the output of `layer`, or by default the input of the last `nn.Linear` to run.
    """
    linear = [name for name, module in model.named_modules() if isinstance(module, nn.Linear)]
    layers, select = ([layer], layer_output) if layer else (linear, _layer_input)
    with capture(model, layers, select=select, last_only=True) as recorded:
        logits = logits_of(model, inputs)
    if not recorded:
        cause = f"its layer {layer!r}" if layer else "a linear layer; name the features' layer"
        raise NoFeaturesError(f"the model never runs {cause}")
    (features,) = recorded.values()
    if len(features) != len(logits) or (features.ndim != 2 and not layer):
        raise NoFeaturesError(
            f"features of shape {tuple(features.shape)} are not one row for each of {len(logits)} "
            "inputs; name a layer that gives such rows"
        )
    return logits, features.reshape(len(logits), -1)


def _layer_input(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
    return inputs[0]


def margins(model: nn.Module, inputs: Tensor) -> Tensor:
    """Each input's distance to the decision boundary between its top two classes, to first order.

    That is the gap between the two largest logits, over the length of its gradient (Elsayed et
    al., 2018, https://arxiv.org/abs/1803.05598). It is infinite or NaN where the gradient is 0.
    """
    inputs = inputs.detach().requires_grad_()
    with capture(model), torch.enable_grad():
        first, second = class_logits(model, inputs).topk(2).values.T
        (slopes,) = torch.autograd.grad((first - second).sum(), inputs)
    gaps: Tensor = (first - second).detach() / slopes.flatten(1).norm(dim=1)
    return gaps

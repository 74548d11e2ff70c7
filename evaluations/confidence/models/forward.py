"""Reading logits, penultimate features and margins from a torch classifier."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError
from mibench.datasets_gen.encoders.layers import first_tensor, named_layer


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and batch statistics, and leave every layer's mode as it was."""
    modes = {layer: layer.training for layer in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def logits_of(model: nn.Module, inputs: Any) -> Tensor:
    """The inputs go to the model's device. A mapping is given as keyword arguments."""
    like = next(model.parameters(), None)

    def placed(values: Any) -> Tensor:
        tensor = torch.as_tensor(values)
        if like is None:
            return tensor
        are_floats = tensor.is_floating_point() and like.is_floating_point()
        return tensor.to(like.device, like.dtype if are_floats else tensor.dtype)

    if isinstance(inputs, Mapping):
        output = model(**{key: placed(each) for key, each in inputs.items()})
    else:
        output = model(placed(inputs))
    logits = getattr(output, "logits", output)
    if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
        found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits)
        raise MibenchError(f"the model must give a logit for each row and class, not {found}")
    return logits


@torch.no_grad()
def logits_and_features(model: nn.Module, inputs: Any, layer: str = "") -> tuple[Tensor, Tensor]:
    """The features are that layer's output, or else the input of the last `nn.Linear` to run."""
    seen: list[Tensor] = []

    def keep(module: nn.Module, arguments: tuple[Tensor, ...], output: Any) -> None:
        # A copy, as a later layer may work in place.
        seen[:] = [(first_tensor(output) if layer else arguments[0]).clone()]

    linear = [each for each in model.modules() if isinstance(each, nn.Linear)]
    with contextlib.ExitStack() as hooks, evaluating(model):
        for module in [named_layer(model, layer)] if layer else linear:
            hooks.enter_context(module.register_forward_hook(keep))
        logits = logits_of(model, inputs)
    if not seen:
        cause = f"its layer {layer!r}" if layer else "a linear layer; name the features' layer"
        raise MibenchError(f"the model never runs {cause}")
    if len(seen[0]) != len(logits) or (seen[0].ndim != 2 and not layer):
        raise MibenchError(
            f"features of shape {tuple(seen[0].shape)} are not one row for each of {len(logits)} "
            "inputs; name a layer that gives such rows"
        )
    return logits, seen[0].reshape(len(logits), -1)


def margins(model: nn.Module, inputs: Tensor) -> Tensor:
    """Each input's distance from the boundary with the runner-up, to first order.

    That is the gap between the two largest logits, over the length of its gradient (Elsayed et
    al., 2018). It is infinite or NaN where the gradient is 0.
    """
    inputs = inputs.detach().requires_grad_()
    with evaluating(model), torch.enable_grad():
        first, second = logits_of(model, inputs).topk(2).values.T
        (slopes,) = torch.autograd.grad((first - second).sum(), inputs)
    gaps: Tensor = (first - second).detach() / slopes.flatten(1).norm(dim=1)
    return gaps

"""Saliency maps from pointwise information and from Grad-CAM, and their average drop.

A fibre is one cell of a layer's feature maps, over all channels. One estimator serves all
cells: it learns from the fibres of training images and the classes that the model predicts.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from mibench.core.errors import MibenchError
from mibench.core.networks.capture import capture
from mibench.core.networks.channels import ChannelTracker, ambiguity, checked_axis
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.evaluations.confidence import KEPT_SHARE
from mibench.evaluations.confidence.assessment import Fitter, build_scores
from mibench.evaluations.confidence.models.batches import batches_of
from mibench.evaluations.confidence.models.forward import class_logits
from mibench.evaluations.confidence.scores.fitted import FittedScore
from mibench.io.classifier_outputs import Outputs, Split

MOST_FIBRES = 50_000
EXAMPLES = 8
SPECS = (
    "pmi:input=features,softmax=false",
    "psi:input=features,softmax=false",
    "pvi:network=features,softmax=false",
)


@dataclass(frozen=True)
class Saliency:
    """Saliency maps of test images, and how well each kind of map explains the predictions.

    Attributes:
        maps: (N, h, w) values of `grad_cam`, `pmi`, `psi` and `pvi`, with negative ones at 0.
        average_drop: The mean share of the predicted class's probability that is lost when only
            the most salient cells are kept. `random` keeps cells by chance. Lower is better.
        kept_cells: How many are kept. All other inputs are set to 0.
        examples: The first few test images, and the name of the class predicted for each.
    """

    maps: dict[str, Array]
    average_drop: dict[str, float]
    predicted: Array
    kept_cells: int
    examples: list[tuple[Array, str]]


class _ChosenLayer(NamedTuple):
    """The user's choice of the maps, where there is one."""

    name: str
    channel_axis: int | None


class _ForwardPass(NamedTuple):
    logits: Tensor
    maps: Tensor
    channel_axis: int

    def fibres(self) -> Outputs:
        """A row for each cell of each image, with that image's logits."""
        features = self.maps.detach().movedim(self.channel_axis, -1).flatten(0, 2).float()
        logits = self.logits.detach().repeat_interleave(len(features) // len(self.logits), dim=0)
        return Outputs(logits.float().cpu().numpy(), features=features.cpu().numpy())


def saliency(
    model: nn.Module,
    train: Any,
    test: Any,
    layer: str = "",
    kept_share: float = KEPT_SHARE,
    seed: int = 0,
    names: Sequence[str] = (),
    channel_axis: int | None = None,
) -> Saliency:
    if not 0 < kept_share <= 1:
        raise MibenchError(f"kept_share lies above 0 and up to 1, unlike {kept_share}")
    rng, chosen = derive_rng("saliency", seed), _ChosenLayer(layer, channel_axis)
    maps: dict[str, list[Array]] = defaultdict(list)
    drops: dict[str, list[Array]] = defaultdict(list)
    predictions: list[Array] = []
    examples: list[tuple[Array, str]] = []
    with capture(model):
        fitter = Fitter(_training_fibres(model, train, chosen, rng), seed)
        scores = [fitter.fitted(*each) for each in build_scores(SPECS).values()]
        for images in _image_batches(test):
            logits, values = _salient_values(model, images, chosen, scores)
            values["random"] = rng.random(values["grad_cam"].shape)
            kept = math.ceil(round(kept_share * values["random"][0].size, 9))
            for name, own in values.items():
                maps[name].append(own.clip(0))
                drops[name].append(_drops(model, images, logits, own, kept))
            predictions.append(predicted := logits.argmax(1).cpu().numpy())
            shown = images.movedim(_colour_axis(images), 1)[: EXAMPLES - len(examples)]
            for image, code in zip(shown, predicted, strict=False):
                name = names[code] if names else f"class {code}"
                examples.append((image.detach().float().cpu().numpy(), name))
    return Saliency(
        {name: np.concatenate(parts) for name, parts in maps.items() if name != "random"},
        {name: float(np.concatenate(parts).mean()) for name, parts in drops.items()},
        np.concatenate(predictions),
        kept,
        examples,
    )


def _image_batches(data: Any) -> Iterator[Tensor]:
    for inputs, _ in batches_of(data):
        if isinstance(inputs, Mapping) and len(inputs) != 1:
            raise MibenchError(f"saliency takes images alone, not {', '.join(inputs)}")
        images = torch.as_tensor(*inputs.values() if isinstance(inputs, Mapping) else [inputs])
        if images.ndim != 4 or not images.is_floating_point():
            raise MibenchError(
                "saliency needs a batch of images as floats, "
                f"not {tuple(images.shape)} of {images.dtype}"
            )
        yield images


def _colour_axis(images: Tensor) -> int:
    return 3 if images.shape[3] in (1, 3) and images.shape[1] > 3 else 1


@torch.no_grad()
def _training_fibres(
    model: nn.Module, train: Any, layer: _ChosenLayer, rng: np.random.Generator
) -> Split:
    """Sample at most `MOST_FIBRES` fibres uniformly, by keeping the smallest random keys."""
    held: list[tuple[Array, ...]] = []

    def thinned() -> tuple[Array, ...]:
        keys, *columns = map(np.concatenate, zip(*held, strict=True))
        kept = np.argsort(keys)[:MOST_FIBRES]
        return tuple(column[kept] for column in (keys, *columns))

    for images in _image_batches(train):
        fibres = _forward(model, images, layer).fibres()
        held.append((rng.random(len(fibres.logits)), fibres.predicted, np.asarray(fibres.features)))
        if sum(len(keys) for keys, *_ in held) > 2 * MOST_FIBRES:
            held = [thinned()]
    _, predicted, features = thinned()
    logits = np.broadcast_to(0.0, (len(features), fibres.logits.shape[1]))  # Only their shape.
    return Split(Outputs(logits, features=features), predicted)


def _salient_values(
    model: nn.Module, images: Tensor, layer: _ChosenLayer, scores: Sequence[FittedScore]
) -> tuple[Tensor, dict[str, Array]]:
    with torch.enable_grad():
        result = _forward(model, images.detach().clone().requires_grad_().clone(), layer)
        (slopes,) = torch.autograd.grad(result.logits.max(1).values.sum(), result.maps)
    slopes, maps = (each.movedim(result.channel_axis, 1) for each in (slopes, result.maps.detach()))
    weighted = slopes.mean((2, 3), keepdim=True) * maps
    values, fibres = {"grad_cam": weighted.sum(1).cpu().double().numpy()}, result.fibres()
    for fitted in scores:
        nats = fitted.confidence(fitted.evidence(fibres), fibres.predicted)
        values[fitted.name] = nats.reshape(values["grad_cam"].shape)
    return result.logits.detach(), values


@torch.no_grad()
def _drops(model: nn.Module, images: Tensor, logits: Tensor, values: Array, kept: int) -> Array:
    ranks = np.argsort(np.argsort(-values.reshape(len(values), -1), axis=1, kind="stable"), axis=1)
    cells = torch.from_numpy(ranks.reshape(values.shape) < kept)[:, None].to(images)
    pixels = images.movedim(axis := _colour_axis(images), 1)
    masked = (pixels * interpolate(cells, pixels.shape[2:], mode="nearest-exact")).movedim(1, axis)
    before, predicted = logits.cpu().double().softmax(1).max(1, keepdim=True)
    after = class_logits(model, masked).cpu().double().softmax(1).gather(1, predicted)
    return (1 - after / before).clamp(min=0)[:, 0].numpy()


def _forward(model: nn.Module, images: Tensor, layer: _ChosenLayer) -> _ForwardPass:
    """Run the model, and return its logits and the feature maps of `layer`.

    By default the maps are the last ones that have the size of the last maps that a convolution or
    a linear layer gave. A linear layer's must have the images' proportions, as windows do not.
    """
    tracker, last_size, last_axis = ChannelTracker(model), None, 1
    height, width = images.movedim(_colour_axis(images), 1).shape[2:]

    def feature_maps(module: nn.Module, inputs: Any, output: Any) -> Tensor | None:
        nonlocal last_size, last_axis
        if not isinstance(output, Tensor) or output.ndim != 4 or len(output) != len(images):
            return None
        axis = tracker.axis(output)
        if layer.channel_axis is not None and (layer.name or axis is None):
            axis = checked_axis(layer.channel_axis, output)
        if axis is None and layer.name:
            raise MibenchError(ambiguity(layer.name, output))
        if axis is None or (size := output.movedim(axis, 1).shape[2:]) == (1, 1):
            return None
        is_grid = abs(size[0] * width - size[1] * height) < max(height, width)
        makes_maps = isinstance(module, nn.Conv2d) or (isinstance(module, nn.Linear) and is_grid)
        if not (layer.name or makes_maps or size == last_size):
            return None
        last_size, last_axis = size, axis
        return output

    names = [layer.name] if layer.name else [name for name, _ in model.named_modules()]
    with (
        capture(model, names, select=feature_maps, copy=bool(layer.name), last_only=True) as found,
        tracker,
    ):
        logits = class_logits(model, images)
    if not found:
        where = f"layer {layer.name!r} gives" if layer.name else "the model's layers give"
        raise MibenchError(f"{where} no (N, C, h, w) or (N, h, w, C) maps with more than one cell")
    (maps,) = found.values()
    return _ForwardPass(logits, maps, last_axis)

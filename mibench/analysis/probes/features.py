"""One pass of a model over its data, which gives a row of features for each input and layer."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, RandomSampler

from mibench.core.errors import MibenchError
from mibench.core.networks.capture import capture, layer_output
from mibench.core.networks.channels import ChannelTracker, ambiguity, checked_axis
from mibench.core.networks.pooling import Pooling, pool_tokens
from mibench.core.stages import with_progress_bar
from mibench.core.types import Array
from mibench.evaluations.confidence.models.batches import batches_of, input_tensor
from mibench.evaluations.confidence.models.forward import run_model

MOST_GRID_SIDE = 4
MOST_GRID_FEATURES = 512
BACKBONE_SHARE = 0.7

_UNCHANGING = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.Identity, nn.Flatten)


def default_layers(model: nn.Module) -> list[str]:
    """The model's main blocks, such as each transformer layer, or each stage of a ResNet."""

    def size(module: nn.Module) -> int:
        return sum(weight.numel() for weight in module.parameters())

    def blocks(parent: nn.Module, prefix: str) -> Iterator[str]:
        for name, child in parent.named_children():
            holds_list = any(
                isinstance(each, nn.ModuleList | nn.ModuleDict) for each in child.modules()
            )
            # The last stage of a ResNet is as large as a backbone, but has siblings of its type.
            is_stage = sum(type(each) is type(child) for each in parent.children()) > 2
            is_large = parent is model and size(child) > BACKBONE_SHARE * size(model)
            is_backbone = is_large and not is_stage
            is_opened = (holds_list or is_backbone) and not isinstance(parent, nn.ModuleList)
            if is_opened and any(child.children()):
                yield from blocks(child, f"{prefix}{name}.")
            elif not isinstance(child, _UNCHANGING):
                yield prefix + name

    return list(blocks(model, "")) or [""]


@torch.no_grad()
def layer_features(
    model: nn.Module,
    data: Any,
    layers: Sequence[str] | None,
    pooling: Pooling,
    channel_axis: int | None = None,
) -> tuple[dict[str, Array], Array]:
    """Each layer's features, and the labels.

    Args:
        layers: If None, those of `default_layers` that give a row for each input, as they run.
        channel_axis: That of the named layers, or of those default ones where it is ambiguous.
    """
    data, features, labels = _unshuffled(data), defaultdict(list), []
    count = len(data) if isinstance(data, DataLoader) and isinstance(data.dataset, Sized) else None
    names = default_layers(model) if layers is None else layers
    pooler = _Pooler(model, pooling, channel_axis, is_named=layers is not None)
    with capture(model, names, select=pooler.pooled, copy=False) as recorded:
        for inputs, own_labels in with_progress_bar(batches_of(data), count, "Batches"):
            if own_labels is None:
                raise MibenchError("a batch needs labels: (inputs, labels), or a key named labels")
            labels.append(
                np.asarray(own_labels.cpu() if isinstance(own_labels, Tensor) else own_labels)
            )
            pooler.start_batch(inputs, len(labels[-1]))
            with pooler.tracker:
                run_model(model, inputs)
            for name, values in recorded.items():
                features[name].append(values.numpy())
            recorded.clear()
    whole = [
        name
        for name, parts in features.items()
        if len(parts) == len(labels) and len({part.shape[1] for part in parts}) == 1
    ]
    if lacking := [name for name in layers or () if name not in whole] or (
        names if not whole else []
    ):
        raise MibenchError(
            f"layer {lacking[0]!r} does not run, or gives no tensor with a row for each label and "
            "one size for all batches; name another layer"
        )
    return {name: np.concatenate(features.pop(name)) for name in layers or whole}, np.concatenate(
        labels
    )


def _unshuffled(data: Any) -> Any:
    """A loader that shuffles would part the rows from their groups and their pointwise values."""
    if type(data) is not DataLoader or type(data.sampler) is not RandomSampler:
        return data
    if len(data.sampler) != len(data.sampler.data_source):
        return data
    keys = ("batch_size", "collate_fn", "num_workers", "worker_init_fn")
    options = {key: getattr(data, key) for key in keys}
    return DataLoader(data.dataset, generator=torch.Generator(), **options)


class _Pooler:
    """Reduces a layer's output to (B, D) as soon as it is computed, which keeps memory small."""

    def __init__(
        self, model: nn.Module, pooling: Pooling, channel_axis: int | None, is_named: bool
    ) -> None:
        self._pooling, self._rows, self.tracker = pooling, 0, ChannelTracker(model)
        self._channel_axis, self._is_named = channel_axis, is_named
        self._mask: Tensor | None = None
        self._names = {layer: name for name, layer in model.named_modules()}

    def start_batch(self, inputs: Any, rows: int) -> None:
        mask = inputs.get("attention_mask") if isinstance(inputs, Mapping) else None
        self._mask, self._rows = None if mask is None else input_tensor(mask), rows

    def pooled(self, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Tensor | None:
        values = layer_output(layer, inputs, output)
        if not isinstance(values, Tensor) or not values.ndim:
            return None
        if values.is_nested:  # torch's own transformer has removed the padding.
            return (
                torch.cat([pool_tokens(row[None], self._pooling) for row in values]).float().cpu()
            )
        is_time_first = len(values) != self._rows or not getattr(layer, "batch_first", True)
        if values.ndim == 3 and is_time_first and values.shape[1] == self._rows:
            values = self._reduced(values.transpose(0, 1).float(), axis=2)
        if len(values) != self._rows:
            return None
        if values.ndim > 2:
            values = self._reduced(values.float(), self._axis(layer, values))
        return values.float().reshape(self._rows, -1).to("cpu", copy=True)

    def _mask_of(self, tokens: Tensor) -> Tensor | None:
        is_fitting = self._mask is not None and self._mask.shape == tokens.shape[:-1]
        return self._mask if is_fitting else None

    def _axis(self, layer: nn.Module, values: Tensor) -> int:
        found = self.tracker.axis(values)
        if self._channel_axis is not None and (self._is_named or found is None):
            return checked_axis(self._channel_axis, values)
        if found is None and self._mask_of(values) is None:
            raise MibenchError(ambiguity(self._names[layer], values))
        return found or 2

    def _reduced(self, values: Tensor, axis: int) -> Tensor:
        tokens = values.movedim(axis, -1)
        if values.ndim == 3 and (axis == 2 or self._mask_of(tokens) is not None):
            return pool_tokens(tokens, self._pooling, self._mask_of(tokens))
        values = values.movedim(axis, 1).contiguous()
        # A coarse grid keeps some of the layout, on which early layers with few channels rely.
        places = values.shape[2:]
        side = math.floor((MOST_GRID_FEATURES / values.shape[1]) ** (1 / len(places)))
        grid = [min(length, max(1, min(side, MOST_GRID_SIDE))) for length in places]
        if len(places) > 3:
            return values.flatten(2).mean(2)
        pooled: Tensor = getattr(nn.functional, f"adaptive_avg_pool{len(places)}d")(values, grid)
        return pooled

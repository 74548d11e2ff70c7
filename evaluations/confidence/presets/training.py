"""Training a preset's network as work for an engine, in stretches that each end in a checkpoint.

A checkpoint travels with the work, so that a cluster's nodes need no shared folder.
"""

import json
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from mibench.core.errors import DivergedError, one_line
from mibench.core.networks.denormals import without_denormals
from mibench.core.seeds import derive_rng, digest, seeded_torch
from mibench.core.settings import resolved_settings
from mibench.core.types import Progress
from mibench.datasets_gen.sources.images import Images
from mibench.evaluations.confidence.models.forward import logits_and_features, margins
from mibench.evaluations.confidence.presets.networks import build_network
from mibench.evaluations.confidence.presets.recipes import Recipe
from mibench.evaluations.execution.work import Work
from mibench.evaluations.storage.store import Store
from mibench.io.archives import Arrays

VERSION = 1
STRETCH_SECONDS = 60
"""A stretch ends with the first epoch that passes this."""

ROWS_AT_ONCE = 64


class Stretch(NamedTuple):
    """Where a stretch ended. Only the last has outputs, and one that failed has only a reason."""

    checkpoint: Arrays | None = None
    finished: Arrays | None = None
    reason: str | None = None


@dataclass(frozen=True)
class PresetTraining(Work[Stretch]):
    """The training of one preset's network with one seed. It resumes from a checkpoint."""

    recipe: Recipe
    checksums: tuple[str, ...]
    seed: int
    checkpoint: Arrays | None = field(default=None, compare=False, repr=False)
    is_overtaken: bool = field(default=False, compare=False)
    """Whether a longer training holds the shared checkpoint, so that this one needs its own."""

    @property
    def key(self) -> str:
        return digest(self._lineage, self.recipe.epochs)

    @property
    def _lineage(self) -> str:
        """The key of its checkpoint, from which a longer training can go on."""
        settings = resolved_settings(self.recipe) | {"epochs": None}
        return digest(settings, self.checksums, self.seed, VERSION)

    def run(self, device: torch.device, progress: Progress) -> list[Stretch]:
        try:
            return [self._stretch(device, progress)]
        except Exception as error:
            return self.failure(device, error)

    def failure(self, device: torch.device, error: BaseException) -> list[Stretch]:
        return [Stretch(reason=one_line(error))]

    def keep(self, products: list[Stretch], store: Store) -> None:
        ((checkpoint, finished, _),) = products
        if checkpoint:
            key = self.key if self.is_overtaken else self._lineage
            store.write_arrays("checkpoints", key, checkpoint)
        if finished:
            store.write_arrays("networks", self.key, finished)

    def goes_on(self, products: list[Stretch]) -> bool:
        return not (products[0].finished or products[0].reason)

    @property
    def done_before(self) -> float:
        return int(self.checkpoint["epoch"]) / self.recipe.epochs if self.checkpoint else 0

    def missing_from(self, store: Store) -> Self | None:
        if store.arrays("networks", self.key):
            return None
        checkpoint = store.arrays("checkpoints", self._lineage)
        if checkpoint and checkpoint["epoch"] > self.recipe.epochs:
            own = store.arrays("checkpoints", self.key)
            return replace(self, checkpoint=own, is_overtaken=True)
        return replace(self, checkpoint=checkpoint)

    def network(self, images: Images, stored: Arrays | None) -> nn.Module:
        """Build the network, with the stored weights if any are given."""
        shape = images.batch(np.arange(1), torch.device("cpu")).shape[1:]
        pretrained = not stored and self.recipe.pretrained
        with seeded_torch(derive_rng("weights", self.seed)):
            network = build_network(self.recipe.architecture, shape, len(images.names), pretrained)
        if stored:
            network.load_state_dict(_tensors(stored, "weights/"))
        return network

    def _stretch(self, device: torch.device, progress: Progress) -> Stretch:
        recipe, splits, began = self.recipe, self.recipe.splits(), time.monotonic()
        network = self.network(splits["train"], self.checkpoint).to(device)
        optimizer = _optimizer(recipe, network, self.checkpoint or {})
        epoch = int(self.checkpoint["epoch"]) if self.checkpoint else 0
        while epoch < recipe.epochs:
            epoch += 1
            if not self._train_epoch(network, optimizer, splits["train"], epoch, progress):
                raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
            if time.monotonic() - began > STRETCH_SECONDS:
                break
        weights = {f"weights/{k}": v.cpu().numpy() for k, v in network.state_dict().items()}
        moments = {
            f"optimizer/{index}/{key}": value.cpu().numpy()
            for index, state in optimizer.state_dict()["state"].items()
            for key, value in state.items()
            if value is not None
        }
        checkpoint = {"epoch": np.array(epoch), **weights, **moments}
        if epoch < recipe.epochs:
            return Stretch(checkpoint)
        record = {"settings": resolved_settings(recipe), "seed": self.seed, "device": device.type}
        outputs = _outputs(network, splits, device)
        return Stretch(checkpoint, {"record": np.array(json.dumps(record)), **outputs, **weights})

    def _train_epoch(
        self,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        train: Images,
        epoch: int,
        progress: Progress,
    ) -> bool:
        """Return whether the loss stayed finite. Only seed and epoch decide the random numbers."""
        rng, size = derive_rng("epoch", self.seed, epoch), self.recipe.batch_size
        # A last batch of one row would break batch normalisation.
        batches = np.split(rng.permutation(len(train)), range(size, len(train) - 1, size))
        device = next(network.parameters()).device
        total = torch.zeros((), device=device)
        with seeded_torch(rng, device), without_denormals(), torch.enable_grad():
            for rows in batches:
                labels = torch.from_numpy(train.labels[rows]).to(device)
                loss = cross_entropy(network(train.batch(rows, device)), labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                total += loss.detach()
                progress(1 / (len(batches) * self.recipe.epochs))
        return bool(total.isfinite())


def _optimizer(recipe: Recipe, network: nn.Module, stored: Arrays) -> torch.optim.Optimizer:
    parameters = list(network.parameters())
    optimizer: torch.optim.Optimizer
    if recipe.optimizer == "adam":
        optimizer = torch.optim.Adam(parameters, recipe.learning_rate)
    else:
        optimizer = torch.optim.SGD(parameters, recipe.learning_rate, recipe.momentum)
    states = {i: _tensors(stored, f"optimizer/{i}/") for i in range(len(parameters))}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
    return optimizer


def _tensors(arrays: Arrays, prefix: str) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): torch.tensor(arrays[k]) for k in arrays if k.startswith(prefix)}


def _outputs(network: nn.Module, splits: dict[str, Images], device: torch.device) -> Arrays:
    """The network's outputs on each split, named as in a confidence file, and `test_margins`."""
    found = {}
    for name, images in splits.items():
        chunks = np.array_split(np.arange(len(images)), 1 + len(images) // ROWS_AT_ONCE)
        read = [logits_and_features(network, images.batch(rows, device)) for rows in chunks]
        for kind, parts in zip(("logits", "features"), zip(*read, strict=True), strict=True):
            found[f"{name}_{kind}"] = torch.cat(parts).cpu().numpy()
        found[f"{name}_labels"] = images.labels
        if name == "test":
            distances = [margins(network, images.batch(rows, device)) for rows in chunks]
            found["test_margins"] = torch.cat(distances).cpu().numpy()
    return found

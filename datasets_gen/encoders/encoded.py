"""One side of a pairing task, seen through a layer of a frozen encoder."""

import contextlib
import copy
import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.definitions import definition_of, source_version
from mibench.core.devices import current_device
from mibench.core.errors import MibenchError, one_line
from mibench.core.seeds import derive_rng, digest, seeded_torch, torch_generator
from mibench.core.types import Array
from mibench.datasets_gen.encoders import ENCODERS
from mibench.datasets_gen.encoders.feature_table import FeatureTable
from mibench.datasets_gen.encoders.layers import LayerReader
from mibench.datasets_gen.pairing.classifying import fit_classifier
from mibench.datasets_gen.pairing.layouts import Examples
from mibench.datasets_gen.pairing.views import Part, Renderer, View, rows_in
from mibench.datasets_gen.sources.cache import cache_folder, cached
from mibench.io.archives import Arrays

logger = logging.getLogger(__name__)

VERSION = 1
"""Raised whenever a built-in encoder, or its training, comes to give other features."""

MOST_CACHED_BYTES = 2**31
CPU = torch.device("cpu")


def is_trained(encoder: str) -> bool:
    return "outputs" in _arguments(ENCODERS.get(encoder))


@dataclass(frozen=True)
class Encoded:
    """The encoder reads a whole input; or, in the `vector` layout, each example by itself."""

    view: View
    encoder: str
    layer: str
    pooling: bool
    steps: int

    def checksum(self) -> str:
        """Check that the layer can be read, and identify the untrained network."""
        self._feature_size()
        return self._network_checksum()

    def renderer(self, device: torch.device, part: Part = "all") -> Renderer:
        if self._is_cacheable():
            table = _feature_table(self, self._cache_path(), device)
            edges = np.cumsum([len(rows) for rows in self._rows()])
            rows = rows_in(part, np.split(np.arange(edges[-1]), edges[:-1]))
            numbers = torch.from_numpy(np.concatenate(rows)).to(device)
            chooser = Examples(np.arange(edges[-1]), rows, device)

            def render(classes: Tensor, generator: torch.Generator) -> Tensor:
                return table.take(numbers[chooser.choose(classes, generator)])

        else:
            draw, read = self._unit.renderer(device, part), self._reader(device)

            def render(classes: Tensor, generator: torch.Generator) -> Tensor:
                inputs = draw(classes.reshape(-1, self._unit.sources), generator)
                return torch.unflatten(read(inputs), 0, (len(classes), -1))

        if self.view.layout == "vector":
            return lambda classes, generator: render(classes, generator).flatten(1)
        return lambda classes, generator: render(classes, generator)[:, 0]

    def all_features(self) -> Array:
        """The features of each example of a view with one source, class by class."""
        if not self._is_cacheable():
            raise MibenchError(f"the features of {self.encoder} take over 2 GB; set pooling=true")
        numbers = torch.arange(sum(map(len, self._rows())))
        return _feature_table(self, self._cache_path(), CPU).take(numbers).flatten(1).numpy()

    def pieces(self, inputs: Tensor) -> Tensor:
        """(B, pieces, D), where a piece is what the encoder read at once."""
        return inputs.reshape(len(inputs), self.view.sources // self._unit.sources, -1)

    @property
    def _unit(self) -> View:
        """The view of one input of the encoder: a single example in the `vector` layout."""
        by_example = self.view.layout == "vector"
        return replace(self.view, sources=1, layout=None) if by_example else self.view

    def _is_cacheable(self) -> bool:
        """Whether the encoder only ever sees the pool's own examples, and their features fit."""
        size = 4 * sum(map(len, self._rows())) * self._feature_size()
        return self._unit.sources == 1 and not self.view.nuisance and size <= MOST_CACHED_BYTES

    def _rows(self) -> list[Any]:
        return self.view.source.load().rows_of(self.view.classes)

    def example_encoder(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        """A function from the numbers of the pool's examples to their features."""
        parts = functools.cache(
            lambda: (self._reader(device), self._unit.composer(device), self._unit.examples(device))
        )

        def encode(numbers: Tensor) -> Tensor:
            read, compose, examples = parts()
            chunk = examples.take(numbers.to(device))
            return read(compose(chunk[:, None], torch.Generator(device)))

        return encode

    def _cache_path(self) -> Path:
        return cache_folder() / "features" / f"{digest(self._key(), self.layer, self.pooling)}.npz"

    def _reader(self, data_device: torch.device) -> Callable[[Tensor], Tensor]:
        """A fixed sample is drawn on the CPU, and its encoder still runs on the chosen device."""
        device = current_device() if data_device == CPU else data_device
        network = self._untrained().to(device)
        if self.steps and is_trained(self.encoder):
            path = cache_folder() / "encoders" / f"{self._key()}.npz"
            weights = cached(path, lambda: self._train(network, device))
            network.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()})
        read = LayerReader(network, self.layer, self.pooling)
        return lambda inputs: read(inputs.to(device)).to(data_device)

    def _train(self, network: nn.Module, device: torch.device) -> Arrays:
        logger.info("Training %s for %d steps; its weights will be kept", self.encoder, self.steps)
        rng, render = derive_rng("encoder training"), self._unit.renderer(device, "training")
        with seeded_torch(rng):
            fit_classifier(network, self._unit, render, self.steps, torch_generator(rng, device))
        return {key: value.cpu().numpy() for key, value in network.state_dict().items()}

    def _key(self) -> str:
        """The cache key of the trained network, which covers its data and its settings."""
        settings = astuple(self._unit)[1:], self.encoder, self.steps
        return digest(self.view.checksum(), self._network_checksum(), settings)

    def _untrained(self) -> nn.Module:
        return copy.deepcopy(self._original())

    def _original(self) -> nn.Module:
        outputs = self._unit.sources * len(self.view.classes)
        return _build(ENCODERS.get(self.encoder), tuple(self._example.shape[1:]), outputs)

    def _network_checksum(self) -> str:
        if self.encoder in ENCODERS.builtins:
            return f"e{VERSION}"
        return _identify(self._original(), ENCODERS.get(self.encoder))

    @functools.cached_property
    def _example(self) -> Tensor:
        examples = next(self._unit.examples(CPU).in_order(1))
        repeated = examples.expand(2, self._unit.sources, *examples.shape[1:])
        return self._unit.composer(CPU)(repeated, torch.Generator())

    def _feature_size(self) -> int:
        try:
            read = LayerReader(self._untrained().cpu(), self.layer, self.pooling)
            return read(self._example)[0].numel()
        except MibenchError as error:
            raise MibenchError(f"encoder {self.encoder}: {error}") from None
        except Exception as error:  # It runs the user's code.
            shape = tuple(self._example.shape[1:])
            raise MibenchError(
                f"encoder {self.encoder} fails on inputs of shape {shape}: {one_line(error)}"
            ) from error


@functools.lru_cache(maxsize=2)
def _feature_table(side: Encoded, path: Path, device: torch.device) -> FeatureTable:
    """X and Y, and all levels of a task, share one table."""
    size = sum(map(len, side.view.source.load().rows_of(side.view.classes)))
    return FeatureTable(path, size, side.example_encoder(device))


def _identify(network: nn.Module, entry: Any) -> str:
    """A hash of the weights, and of the code and plain attributes of every module."""
    modules = list(network.modules())
    kinds = [entry, *dict.fromkeys(map(type, modules))]
    code = [source_version(each) for each in kinds if not _is_from_torch(each)]
    attributes = [
        {
            key: value
            for key, value in vars(module).items()
            if key != "training" and _is_plain(value)
        }
        for module in modules
    ]
    content = hashlib.sha256(digest(repr(network), code, attributes).encode())
    for weight in (*network.parameters(), *network.buffers()):
        content.update(weight.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return content.hexdigest()[:16]


def _is_from_torch(code: Any) -> bool:
    """Whether torch defines it. Such code is not hashed, as it changes with every release."""
    return str(definition_of(code).__module__).startswith("torch.")


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)


def _build(entry: Any, shape: tuple[int, ...], outputs: int) -> nn.Module:
    if isinstance(entry, nn.Module):
        return entry
    given = {"shape": shape, "outputs": outputs}
    return _call(entry, **{key: given[key] for key in _arguments(entry) if key in given})


@functools.lru_cache(maxsize=4)
def _call(builder: Any, **arguments: Any) -> nn.Module:
    with seeded_torch(derive_rng("encoder")):
        network = builder(**arguments)
    if not isinstance(network, nn.Module):
        raise MibenchError(f"it gives a {type(network).__name__}, and not a torch module")
    return network


def _arguments(entry: Any) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):  # Some callables have no signature.
        return [] if isinstance(entry, nn.Module) else list(inspect.signature(entry).parameters)
    return []

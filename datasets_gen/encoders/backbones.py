"""Passing images through a pretrained `transformers` network, a cached chunk at a time."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError, one_line
from mibench.core.networks.pooling import Pooling, pool_tokens
from mibench.core.seeds import digest
from mibench.core.types import Array
from mibench.datasets_gen.sources.cache import cache_folder, cached, chunk_bar
from mibench.datasets_gen.sources.checkpoints import fingerprint, load_checkpoint
from mibench.datasets_gen.sources.images import Images
from mibench.io.archives import Arrays

CHUNK_ROWS = 256
"""An interruption loses the work on at most this many images."""

PIXELS_AT_ONCE = 2**20


@dataclass(frozen=True)
class ImageEmbedder:
    """Turns images into vectors. Feature maps are averaged, and tokens are pooled by `pooling`."""

    model: str
    pooling: Pooling = "mean"

    def checksum(self) -> str:
        processor, network = _load(self.model)
        return digest(fingerprint(network), _normalisation(processor), self.pooling)

    def usual_side(self) -> int:
        """The side of the images that the network was trained on."""
        processor, _ = _load(self.model)
        size = getattr(processor, "crop_size", None) or processor.size
        return int(size.get("height") or size.get("shortest_edge"))

    def embed(self, images: Images, device: torch.device) -> Array:
        """(N, D) float32."""
        recipe = self.checksum(), images.side
        chunks = np.split(np.arange(len(images)), range(CHUNK_ROWS, len(images), CHUNK_ROWS))
        keys = (digest(recipe, _pixel_checksum(images.read(rows))) for rows in chunks)
        paths = [cache_folder() / "embeddings" / f"{key}.npz" for key in keys]
        missing = sum(len(rows) for rows, p in zip(chunks, paths, strict=True) if not p.exists())
        with chunk_bar(missing, "images") as bar:

            def encode(rows: Array) -> Arrays:
                size = max(1, PIXELS_AT_ONCE // images.side**2)
                batches = np.split(rows, range(size, len(rows), size))
                features = [self._batch(images.batch(batch, device)) for batch in batches]
                bar.update(len(rows))
                return {"features": np.concatenate(features)}

            parts = [
                cached(path, functools.partial(encode, rows))["features"]
                for rows, path in zip(chunks, paths, strict=True)
            ]
        return np.concatenate(parts)

    @torch.no_grad()
    def _batch(self, pixels: Tensor) -> Array:
        processor, network = _load(self.model)
        mean, deviation = pixels.new_tensor(_normalisation(processor))[..., None, None]
        try:
            states = network.to(pixels.device)((pixels - mean) / deviation).last_hidden_state
        except (RuntimeError, ValueError, TypeError, AttributeError) as error:
            raise MibenchError(f"{self.model} fails on these images: {one_line(error)}") from error
        pooled = states.mean((2, 3)) if states.ndim == 4 else pool_tokens(states, self.pooling)
        return np.asarray(pooled.float().cpu().numpy())


@functools.lru_cache(maxsize=1)
def _load(model: str) -> tuple[Any, Any]:
    processor, network = load_checkpoint(model, "AutoImageProcessor")
    return processor, network.to(memory_format=torch.channels_last)


def _normalisation(processor: Any) -> list[list[float]]:
    """The mean and the standard deviation of each channel, for pixels from 0 to 1."""
    if not getattr(processor, "do_normalize", False):
        return [[0.0] * 3, [1.0] * 3]
    return [
        np.broadcast_to(each, 3).tolist() for each in (processor.image_mean, processor.image_std)
    ]


def _pixel_checksum(pixels: Array) -> str:
    return digest(pixels.shape, hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest())

"""Passing texts through a language model, a cached chunk at a time."""

import functools
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from mibench.core.errors import MibenchError, one_line
from mibench.core.networks.pooling import Pooling, pool_tokens
from mibench.core.seeds import digest
from mibench.core.settings import Count
from mibench.core.types import Array
from mibench.core.units import duration_text
from mibench.datasets_gen.sources.cache import cache_folder, cached, chunk_bar
from mibench.datasets_gen.sources.checkpoints import fingerprint, load_checkpoint
from mibench.io.archives import Arrays

logger = logging.getLogger(__name__)

CHUNK_ROWS = 256
"""An interruption loses the work on at most this many texts."""


@dataclass(frozen=True, kw_only=True)
class Embedder:
    """Turns texts into vectors with a `transformers` model.

    Settings:
        model: A Hub id or a folder. Code that comes with a checkpoint is never run.
        layer: 0 is the token embeddings, 1 the first block's output, and −1 the last one's.
        pooling: The mean over a text's tokens, or its first or its last token.
        max_length: Longer texts are cut to this many tokens.
    """

    model: str
    layer: int = -1
    pooling: Pooling = "mean"
    max_length: Count = 128
    batch_size: Count = 32

    def checksum(self) -> str:
        tokenizer, network = _load(self.model)
        settings = self.layer, self.pooling, self.max_length
        return digest(fingerprint(network), tokenizer.get_vocab(), settings)

    def embed(self, texts: Sequence[str], device: torch.device) -> Array:
        """(N, D) float32. Before the bulk of the work, it logs how long that will take."""
        tokenizer, network = _load(self.model)
        self._check(tokenizer, network)
        network.to(device)
        recipe = fingerprint(network), self.layer, self.pooling
        chunks = [texts[i : i + CHUNK_ROWS] for i in range(0, len(texts), CHUNK_ROWS)]
        # The cache key is made from the tokens, so that it covers every setting of the tokenizer.
        keys = (digest(recipe, self._tokens(each)["input_ids"].tolist()) for each in chunks)
        paths = [cache_folder() / "embeddings" / f"{key}.npz" for key in keys]
        missing = [t for own, p in zip(chunks, paths, strict=True) if not p.exists() for t in own]
        if missing:
            self._announce(missing, len(texts))
        with chunk_bar(len(missing), "texts") as bar:
            parts = [
                cached(path, functools.partial(self._chunk, chunk, bar))["features"]
                for chunk, path in zip(chunks, paths, strict=True)
            ]
        return np.concatenate(parts)

    def _check(self, tokenizer: Any, network: Any) -> None:
        limits = tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", 0)
        most = min(limit for limit in limits if limit and limit > 0)
        if self.max_length > most:
            raise MibenchError(f"{self.model} reads at most {most} tokens, not {self.max_length}")

    def _announce(self, texts: Sequence[str], total: int) -> None:
        spread = texts[:: max(1, len(texts) // self.batch_size)][: self.batch_size]
        self._batch(spread[:1])  # The first call is slow.
        began = time.perf_counter()
        self._batch(spread)
        seconds = (time.perf_counter() - began) * len(texts) / len(spread)
        logger.warning(
            "Embedding %d of %d texts with %s will take about %s. If stopped, it resumes.",
            *(len(texts), total, self.model, duration_text(seconds)),
        )

    def _chunk(self, texts: Sequence[str], bar: "tqdm[Any]") -> Arrays:
        order = np.argsort([len(text) for text in texts], kind="stable")  # For less padding.
        batches = []
        for start in range(0, len(texts), self.batch_size):
            batches.append(self._batch([texts[i] for i in order[start : start + self.batch_size]]))
            bar.update(len(batches[-1]))
        return {"features": np.concatenate(batches)[np.argsort(order)]}

    def _tokens(self, texts: Sequence[str]) -> Any:
        tokenizer, _ = _load(self.model)
        return tokenizer(
            list(texts),
            padding=True,
            truncation=True,
            max_length=self.max_length,
            return_tensors="pt",
        )

    @torch.no_grad()
    def _batch(self, texts: Sequence[str]) -> Array:
        _, network = _load(self.model)
        tokens = self._tokens(texts).to(network.device)
        mask = tokens["attention_mask"]
        try:
            states = network(
                input_ids=tokens["input_ids"], attention_mask=mask, output_hidden_states=True
            ).hidden_states
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            raise MibenchError(f"{self.model} fails on these texts: {one_line(error)}") from error
        if not -len(states) <= self.layer < len(states):
            raise MibenchError(f"{self.model} has layers 0 to {len(states) - 1}, not {self.layer}")
        return np.asarray(pool_tokens(states[self.layer].float(), self.pooling, mask).cpu().numpy())


@functools.lru_cache(maxsize=1)
def _load(model: str) -> tuple[Any, Any]:
    tokenizer, network = load_checkpoint(model, "AutoTokenizer")
    tokenizer.padding_side = "right"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.convert_ids_to_tokens(0)  # It is masked.
    return tokenizer, (
        network.get_encoder() if network.config.is_encoder_decoder else network
    ).eval()

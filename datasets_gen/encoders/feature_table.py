"""The features of a pool's examples, each computed when it is first drawn."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from mibench.core.stages import QUIET_SECONDS
from mibench.datasets_gen.sources.cache import cached
from mibench.io.archives import Arrays, read_arrays

ROWS_AT_ONCE = 32
"""Every batch is padded to this size, so that rounding does not depend on what else was drawn."""

SHARE_TO_COMPLETE = 0.5


class FeatureTable:
    """Once half of the pool has been needed, the rest is encoded too, and all is kept on disk.

    Args:
        encode: Gives the features of the examples with the given numbers.
    """

    def __init__(self, path: Path, size: int, encode: Callable[[Tensor], Tensor]) -> None:
        self._path, self._encode = path, encode
        stored = read_arrays(path)
        self._features = torch.from_numpy(stored["features"]) if stored else torch.empty(0)
        self._is_known, self._is_complete = torch.full((size,), bool(stored)), bool(stored)

    def take(self, rows: Tensor) -> Tensor:
        """The features of these examples, on the device of `rows`."""
        if not self._is_complete:
            self._fill(rows.cpu().unique())
            if self._is_known.float().mean() >= SHARE_TO_COMPLETE:
                self._features = torch.from_numpy(cached(self._path, self._all)["features"])
                self._is_complete = True
        if self._is_complete:
            self._features = self._features.to(rows.device)
        return self._features[rows.to(self._features.device)].to(rows.device)

    def _all(self) -> Arrays:
        self._fill(torch.arange(len(self._is_known)))
        return {"features": self._features.numpy()}

    def _fill(self, rows: Tensor) -> None:
        if not len(missing := rows[~self._is_known[rows]]):
            return
        batches = missing.split(ROWS_AT_ONCE)
        for batch in tqdm(batches, "Encoding", leave=False, delay=QUIET_SECONDS, disable=None):
            features = self._encode(batch[torch.arange(ROWS_AT_ONCE) % len(batch)]).cpu()
            if not len(self._features):  # The system backs only the pages that are written.
                self._features = features.new_empty(len(self._is_known), *features.shape[1:])
            self._features[batch], self._is_known[batch] = features[: len(batch)], True

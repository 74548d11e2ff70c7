"""Projections of a variable on many directions."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
import torch

from mibench.core.columns import columns
from mibench.core.types import Array

BLOCK_ENTRIES = 2**20


class Slices:
    """Projects on the (d, P) `directions`, after centring on the mean of `reference`."""

    def __init__(self, reference: Array, directions: Array) -> None:
        self.directions = directions
        self._mean = columns(reference).mean(axis=0, dtype=float)

    @classmethod
    def random(cls, reference: Array, count: int, rng: np.random.Generator) -> Self:
        directions = rng.standard_normal((columns(reference).shape[1], count))
        return cls(reference, directions / np.linalg.norm(directions, axis=0))

    def arrays(self) -> dict[str, Array]:
        return {"centre": self._mean, "directions": self.directions}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["centre"][None], arrays["directions"])

    def __len__(self) -> int:
        return int(self.directions.shape[1])

    def centred(self, rows: Array) -> Array:
        return np.asarray(columns(rows) - self._mean)

    def block_starts(self, rows: int) -> range:
        return range(0, rows, max(1, BLOCK_ENTRIES // len(self)))

    def blocks(self, rows: Array) -> Iterator[Array]:
        """The (rows, P) projections, for one block of rows after another."""
        for block in np.split(rows, self.block_starts(len(rows))[1:]):
            yield self.centred(block) @ self.directions

    def moments(self, rows: Array) -> tuple[Array, Array]:
        """Each projection's mean, and its sum of squared deviations."""
        # Scoring uses torch, so this does too: NumPy's idle BLAS threads would slow it down.
        centred, directions = (
            torch.from_numpy(self.centred(rows)),
            torch.from_numpy(self.directions),
        )
        mean = centred.mean(0)
        centred -= mean
        if centred.shape[1] < min(len(rows), len(self)):  # Cheaper than projecting every row.
            squares = (directions * (centred.T @ centred @ directions)).sum(0)
        else:
            squares = (centred @ directions).square().sum(0)
        return (mean @ directions).numpy(), squares.clamp(min=0).numpy()

    def deviation(self, rows: Array) -> Array:
        """Each projection's standard deviation, or 1 where it is constant."""
        variance = sum((block**2).sum(axis=0) for block in self.blocks(rows)) / len(rows)
        return np.sqrt(np.where(variance > 0, variance, 1))

    def class_gaussians(self, rows: Array, codes: Array, counts: Array) -> tuple[Array, Array]:
        """(classes, P) means and standard deviations.

        Each class's variance is shrunk towards the pooled variance, with the weight of one row, so
        that a class of one or two rows has a usable variance.
        """
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
        means, squares = np.stack([self.moments(rows[own]) for own in members], axis=1)
        total = (squares.sum(axis=0) + (counts[:, None] * means**2).sum(axis=0)) / len(rows)
        pooled = squares.sum(axis=0) / max(1, len(rows) - len(counts))
        variances = (squares + pooled) / counts[:, None] + 1e-10 * np.where(total > 0, total, 1)
        return means, np.sqrt(variances)

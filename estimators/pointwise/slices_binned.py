"""PSI from a histogram of each projection. The KDE is a fine histogram, smoothed by its kernel."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from mibench.core.columns import Classes
from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.estimators.pointwise.base import LabelScorer
from mibench.estimators.pointwise.slices import Slices

MOST_CELLS = 2e7
KDE_PSEUDO_ROWS = 20


@dataclass(frozen=True)
class ProjectionBins:
    """Bins of equal width for each projection. The outer ones are open-ended."""

    slices: Slices
    low: Array
    width: Array
    count: int

    @classmethod
    def spanning(cls, slices: Slices, rows: Array, count: int) -> Self:
        extremes = np.vstack([(b.min(axis=0), b.max(axis=0)) for b in slices.blocks(rows)])
        span = np.ptp(extremes, axis=0)
        return cls(slices, extremes.min(axis=0), np.where(span > 0, span, 1) / count, count)

    def blocks(self, rows: Array) -> Iterator[Array]:
        for block in self.slices.blocks(rows):
            yield ((block - self.low) / self.width).clip(0, self.count - 1).astype(int)


class BinnedLabels(LabelScorer):
    """PSI against labels, from a table of bins × classes for each projection."""

    def __init__(self, bins: ProjectionBins, classes: Classes, table: Array) -> None:
        self.classes, self._bins, self._table = classes, bins, table

    @classmethod
    def fit(cls, slices: Slices, x: Array, classes: Classes, count: int, smooth: bool) -> Self:
        shape = _table_shape(len(slices), count, len(classes))
        bins = ProjectionBins.spanning(slices, x, count)
        codes = np.split(classes.codes[:, None], slices.block_starts(len(x))[1:])
        counts = _count(zip(bins.blocks(x), codes, strict=True), shape)
        if smooth:
            _, deviations = slices.class_gaussians(x, classes.codes, classes.counts)
            bandwidths = deviations * classes.counts[:, None] ** (-1 / 5) / bins.width
            counts = _smooth(counts, bandwidths.T[:, None, :], axis=1)
        return cls(bins, classes, _log_ratios(counts, smooth))

    def arrays(self) -> dict[str, Array]:
        bins = self._bins
        return bins.slices.arrays() | {"low": bins.low, "width": bins.width, "table": self._table}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], classes: Classes) -> Self:
        table = arrays["table"]
        bins = ProjectionBins(
            Slices.from_arrays(arrays), arrays["low"], arrays["width"], table.shape[1]
        )
        return cls(bins, classes, table)

    def all_classes(self, x: Array) -> Array:
        bins = np.vstack(list(self._bins.blocks(x)))
        total = sum(table[own] for table, own in zip(self._table, bins.T, strict=True))
        return np.asarray(total / len(self._table))


class BinnedPairs:
    """PSI against measurements, from a 2-D histogram for each pair of projections."""

    def __init__(
        self, x_slices: Slices, y_slices: Slices, x: Array, y: Array, bins: int, smooth: bool
    ) -> None:
        shape = _table_shape(len(x_slices), bins, bins)
        self._x_bins = ProjectionBins.spanning(x_slices, x, bins)
        self._y_bins = ProjectionBins.spanning(y_slices, y, bins)
        counts = _count(self._cells(x, y), shape)
        if smooth:
            sides = [(x_slices, x, self._x_bins), (y_slices, y, self._y_bins)]
            for axis, (slices, rows, grid) in enumerate(sides, start=1):
                bandwidths = slices.deviation(rows) * len(rows) ** (-1 / 6) / grid.width
                counts = _smooth(counts, bandwidths[:, None, None], axis)
        self._table = _log_ratios(counts, smooth)

    def __call__(self, x: Array, y: Array) -> Array:
        projections = np.arange(len(self._table))
        nats = [self._table[projections, a, b].mean(axis=1) for a, b in self._cells(x, y)]
        return np.concatenate(nats)

    def _cells(self, x: Array, y: Array) -> Iterator[tuple[Array, Array]]:
        return zip(self._x_bins.blocks(x), self._y_bins.blocks(y), strict=True)


def _table_shape(projections: int, x_cells: int, y_cells: int) -> tuple[int, int, int]:
    if projections * x_cells * y_cells > MOST_CELLS:
        raise UnsupportedError(
            f"{projections} tables of {x_cells} × {y_cells} cells are more than the "
            f"{MOST_CELLS:,.0f} cells that psi takes; use fewer projections, or method=gaussian"
        )
    return projections, x_cells, y_cells


def _count(cells: Iterable[tuple[Array, Array]], shape: tuple[int, int, int]) -> Array:
    counts = np.zeros(np.prod(shape))
    starts = np.arange(shape[0]) * shape[1]
    for a, b in cells:
        counts += np.bincount(((starts + a) * shape[2] + b).ravel(), minlength=len(counts))
    return counts.reshape(shape)


def _smooth(counts: Array, bandwidths: Array, axis: int) -> Array:
    """Convolve with Gaussians, reflecting at the ends. Bandwidths are in bins, and at least 1."""
    frequencies = np.pi * np.arange(counts.shape[axis]) / counts.shape[axis]
    frequencies = frequencies[:, None] if axis == 1 else frequencies
    spectrum = fft.dct(counts, axis=axis)
    spectrum *= np.exp(-((np.maximum(bandwidths, 1) * frequencies) ** 2) / 2)
    return np.asarray(fft.idct(spectrum, axis=axis, overwrite_x=True).clip(0))


def _log_ratios(counts: Array, is_smooth: bool) -> Array:
    """log p(y cell | x cell) − log p(y cell), which is 0 where either was never seen.

    Some independent rows are added, so that no cell has probability zero: as many as a
    histogram has cells, and a few in all for a KDE.
    """
    pseudo = KDE_PSEUDO_ROWS / counts.shape[1] if is_smooth else counts.shape[2]
    y_shares = counts.sum(axis=1, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    is_seen = y_shares > 1e-12
    ratios = (counts / np.where(is_seen, y_shares, 1) + pseudo) / (
        counts.sum(axis=2, keepdims=True) + pseudo
    )
    return np.where(is_seen, np.log(ratios), 0)

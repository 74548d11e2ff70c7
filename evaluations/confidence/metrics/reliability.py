"""How well probabilities match frequencies (Nixon et al., 2019)."""

from typing import NamedTuple

import numpy as np

from mibench.core.types import Array

BINS = 15


class ReliabilityBins(NamedTuple):
    """For each bin: the number of rows, their summed probabilities, and how many were correct."""

    rows: Array
    expected: Array
    observed: Array

    def error(self, power: int = 1) -> float:
        """The mean of |accuracy - confidence| ** power over the bins, weighted by their rows."""
        gaps = np.abs(self.observed - self.expected) / np.maximum(self.rows, 1)
        return float(self.rows @ gaps**power / self.rows.sum())


def even_bins(probabilities: Array, outcomes: Array, count: int = BINS) -> ReliabilityBins:
    """Group the probabilities into `count` bins of equal width, which cover 0 and 1 too.

    >>> round(even_bins(np.array([0.95, 1.0]), np.array([1, 0]), 10).error(), 3)
    0.475
    """
    return _binned(probabilities, outcomes, np.arange(1, count) / count)


def top_label_bins(log_probs: Array, predicted: Array, labels: Array) -> ReliabilityBins:
    return even_bins(np.exp(log_probs[np.arange(len(labels)), predicted]), predicted == labels)


def metrics(log_probs: Array, predicted: Array, labels: Array) -> dict[str, float]:
    """ECE is that of the model's predicted class. NLL is in nats; Brier sums over the classes."""
    classes, rows = log_probs.shape[1], np.arange(len(labels))
    pooled_edges = np.exp(_equal_count_edges(log_probs))
    even, adaptive, pooled, squares = [], [], np.zeros((3, BINS)), 0.0
    for k in range(classes):  # A column at a time, to hold no second matrix.
        column, outcomes = np.exp(log_probs[:, k]), labels == k
        even.append(even_bins(column, outcomes))
        adaptive.append(_binned(column, outcomes, _equal_count_edges(column)))
        pooled += _binned(column, outcomes, pooled_edges)
        squares += float(np.square(column - outcomes).mean())
    return {
        "ece": top_label_bins(log_probs, predicted, labels).error(),
        "sce": float(np.mean([bins.error() for bins in even])),
        "ada_sce": ReliabilityBins(*pooled).error(),
        "cc_ada_sce": float(np.mean([bins.error() for bins in adaptive])),
        "cc_ada_sce_rms": float(np.sqrt(np.mean([bins.error(2) for bins in adaptive]))),
        "nll": float(-log_probs[rows, labels].mean()),
        "brier": squares,
    }


def _equal_count_edges(values: Array) -> Array:
    """Equal values share a bin, so that the order of the rows does not matter."""
    return np.asarray(np.quantile(values, np.arange(1, BINS) / BINS, method="inverted_cdf"))


def _binned(probabilities: Array, outcomes: Array, edges: Array) -> ReliabilityBins:
    places = edges.searchsorted(probabilities)
    sums = (np.bincount(places, each, len(edges) + 1) for each in (None, probabilities, outcomes))
    return ReliabilityBins(*sums)

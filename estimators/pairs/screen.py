"""A rough MI of all pairs of columns, by matrix products (Daub, Steuer, Selbig and Kloska, 2004).

Each value is spread over a few bins by B-spline weights of its rank. With the weights of many
columns side by side in W, the product WᵀW holds the joint table of every pair. Labels have a bin
for each class. A missing value has no weight, so each table holds the rows that its pair shares.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from mibench.core.devices import on_host, resolve_device
from mibench.core.stages import with_progress_bar
from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.core.variables import Variable

SPLINES = 8
MOST_CLASSES = 64
PLACES = 128
"""A row's code is its class, or `MOST_CLASSES` plus its rank in so many steps, or `MISSING`."""

MISSING = 255
TILE_BINS = {"cpu": 1024, "cuda": 8192}
ROWS_AT_ONCE = 4096
FEWEST_SHARED_ROWS = 4
GPU_OPERATIONS = 1e12
"""With less work than this, `auto` stays on the CPU, and saves the time of loading torch."""


class Coded(NamedTuple):
    """A column in one byte a row.

    Attributes:
        bins: A power of two, so that many columns have the same.
        freedom: Under independence, a table's mean MI is the product of its two columns' over 2N.
    """

    codes: Array
    bins: int
    freedom: float


def coded(column: Variable) -> Coded | None:
    """None for a column that does not vary."""
    is_known = ~np.isnan(values := column.values[:, 0])
    _, places, counts = np.unique(values[is_known], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    if column.is_labels or len(counts) <= SPLINES:  # The rarest classes share the last bin.
        of_value = (-counts).argsort(kind="stable").argsort().clip(max=MOST_CLASSES - 1)
        bins = max(SPLINES, 1 << int(of_value.max()).bit_length())
    else:
        shares = (counts.cumsum() - counts / 2) / len(places)
        of_value, bins = MOST_CLASSES + (shares * PLACES).astype(int), SPLINES
    codes = np.full(len(values), MISSING, np.uint8)
    codes[is_known] = of_value[places]
    sizes, weights = np.bincount(codes, minlength=MISSING + 1), _weights(bins)
    return Coded(codes, bins, float(np.sum(sizes @ weights**2 / (sizes @ weights + 1e-9)) - 1))


def best_pairs(columns: Sequence[Coded], count: int, device: str) -> Array:
    """The positions i < j of the `count` pairs with the most MI, as a (count, 2) array."""
    if len(columns) < 2:
        return np.empty((0, 2), int)
    operations = sum(each.bins for each in columns) ** 2 * len(columns[0].codes)
    is_small = device == "cpu" or (device == "auto" and operations < GPU_OPERATIONS)
    gpu = None if is_small or (found := resolve_device(device)).type == "cpu" else found
    tiles, bins = [], np.array([each.bins for each in columns])
    for own in np.unique(bins):
        members, size = np.flatnonzero(bins == own), TILE_BINS["cuda" if gpu else "cpu"] // own
        tiles += [
            _Tile(columns, part, gpu) for part in np.split(members, range(size, len(members), size))
        ]
    scores, pairs, least = np.empty(0), np.empty((0, 2), int), -np.inf

    def above_the_least(tile_pair: tuple[_Tile, _Tile]) -> tuple[Array, Array]:
        a, b = tile_pair
        nats = _nats(a, b, math.comb(len(columns), 2))
        if a is b:
            nats[np.tril_indices(len(nats))] = -np.inf
        i, j = np.nonzero((nats >= least) & (nats > -np.inf))
        return nats[i, j], np.sort(np.column_stack([a.members[i], b.members[j]]), axis=1)

    work = list(itertools.combinations_with_replacement(tiles, 2))
    with threadpool_limits(1, "blas"):
        done = in_threads(above_the_least, work, is_parallel=gpu is None)
        for more_scores, more_pairs in with_progress_bar(done, len(work), "Screening"):
            scores, pairs = np.append(scores, more_scores), np.vstack([pairs, more_pairs])
            if len(scores) > 2 * count:
                best = np.argsort(-scores, kind="stable")[:count]
                scores, pairs, least = scores[best], pairs[best], scores[best[-1]]
    return pairs[np.argsort(-scores, kind="stable")[:count]]


def chance_lead(tests: int, rows: Any) -> Any:
    """About the most nats that one of so many independent pairs shows, with so many rows.

    Less this, pairs that share few rows do not crowd out the others.
    """
    return 2 * math.log(tests) / rows


class _Tile:
    """Some columns with equally many bins, on the CPU or on a GPU."""

    def __init__(self, columns: Sequence[Coded], members: Array, gpu: Any) -> None:
        self.members, self.bins, self._gpu = members, columns[members[0]].bins, gpu
        self.freedom = np.array([columns[i].freedom for i in members], np.float32)
        self.codes = self._placed(np.column_stack([columns[i].codes for i in members]))
        self._weights = self._placed(_weights(self.bins))

    def weights(self, rows: slice) -> Any:
        codes = self.codes[rows]
        found = self._weights[codes.long()] if self._gpu else self._weights.take(codes, axis=0)
        return found.reshape(len(codes), -1)

    def _placed(self, array: Array) -> Any:
        if self._gpu is None:
            return array
        import torch

        return torch.tensor(array, device=self._gpu)


def _nats(a: _Tile, b: _Tile, tests: int) -> Array:
    """For each pair of the tiles' columns, its table's MI less what chance can give."""
    parts = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(a.codes), ROWS_AT_ONCE))
    tables = sum(a.weights(rows).T @ b.weights(rows) for rows in parts)
    tables = tables.reshape(len(a.members), a.bins, len(b.members), b.bins)  # type: ignore[union-attr]
    of_b, terms = tables.sum(1), _times_log(tables).sum(1)
    rows = of_b.sum(-1)
    totals = (terms - _times_log(of_b)).sum(-1) - _times_log(_sum_last(tables)).sum(1)
    totals, rows = (np.asarray(on_host(each)) for each in (totals + _times_log(rows), rows))
    # In a sparse table, the mean under independence grows only as the logarithm.
    nats = totals / rows.clip(1) - np.log1p(np.outer(a.freedom, b.freedom) / (2 * rows.clip(1)))
    nats -= chance_lead(tests, rows.clip(1))
    return np.where(rows > FEWEST_SHARED_ROWS - 0.5, nats, -np.inf)


def _sum_last(tables: Any) -> Any:
    """NumPy is slow to reduce a short last axis."""
    return sum(tables[..., index] for index in range(tables.shape[-1]))


def _times_log(counts: Any) -> Any:
    positive = counts + 1e-30
    return counts * (np.log(positive) if isinstance(counts, np.ndarray) else positive.log())


@functools.cache
def _weights(bins: int) -> Array:
    """For each code, its weight in each bin."""
    from scipy.interpolate import BSpline

    knots = np.r_[0, 0, np.linspace(0, 1, SPLINES - 1), 1, 1]
    splines = BSpline.design_matrix((np.arange(PLACES) + 0.5) / PLACES, knots, 2).toarray()
    weights = np.zeros((MISSING + 1, bins), np.float32)
    weights[:bins] = np.eye(bins)
    weights[MOST_CLASSES : MOST_CLASSES + PLACES, :SPLINES] = splines
    return weights

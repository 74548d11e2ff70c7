"""The grid that rounded values lie on, and how many rows are one step of it apart."""

import numpy as np

from mibench.core.columns import hash_weights, row_hashes
from mibench.core.types import Array

NEARBY_GAPS = 16
HEAPS = 12
STEP = 500
"""Places on a grid are whole numbers, which differ by this much for values one step apart."""


def near_misses(table: Array, labels: Array, counts: Array) -> int:
    """The pairs of rows with equal labels and measurements one step apart, from the distinct rows.

    On a smooth grid, each direction has twice as many as there are pairs of equal rows.
    """
    weights, totals = hash_weights(table.shape[1], 0), []
    steps = weights * np.uint64(STEP)
    if len(steps) == 2:  # Strongly related columns step together.
        steps = np.concatenate([steps, steps[:1] + steps[1:], steps[:1] - steps[1:]])
    for places in zip(*(_places(column, counts) for column in table.T), strict=True):
        hashes = weights @ np.array(places).astype(np.uint64) + row_hashes(labels, 1)
        order, in_direction = hashes.argsort(), []
        hashes, own = hashes[order], counts[order]
        for step in steps:
            found = hashes.searchsorted(hashes + step) % len(hashes)
            pairs = own * own[found] * (hashes[found] == hashes + step)
            in_direction.append(pairs.sum() - pairs.max())  # One pair may have set the step.
        totals.append(max(in_direction) if len(weights) == 2 else sum(in_direction))
    return int(max(totals))


def _places(column: Array, counts: Array) -> tuple[Array, Array]:
    """On two grids. One's step is the least gap nearby, which survives a logarithm.

    The other's is the usual gap between the most frequent values, such as round prices.
    """
    levels, codes = np.unique(column.astype(float), return_inverse=True)
    gaps = np.pad(np.diff(levels, prepend=-np.inf), NEARBY_GAPS, constant_values=np.inf)
    least = np.lib.stride_tricks.sliding_window_view(gaps, 2 * NEARBY_GAPS + 1).min(axis=1)
    fine = STEP * np.cumsum(1 + (gaps[NEARBY_GAPS:-NEARBY_GAPS] > 1.9 * least))
    heaps = np.sort(levels[np.argsort(-np.bincount(codes, counts), kind="stable")[:HEAPS]])
    gap = np.sort(np.diff(heaps, append=np.inf))[(len(heaps) - 1) // 2]
    coarse = (STEP * ((levels - heaps[0]) / gap).clip(-1e12, 1e12) + 0.3).round().astype(np.int64)
    return fine[codes], coarse[codes]


def shows_a_grid(column: Array) -> bool:
    """Whether its smallest gaps repeat, which those between continuous values never do."""
    gaps = np.sort(np.diff(np.unique(column)))[:NEARBY_GAPS]
    return len(gaps) < NEARBY_GAPS or int(np.sum(np.diff(gaps) < gaps[1:] / STEP)) >= 4

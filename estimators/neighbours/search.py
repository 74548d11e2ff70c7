"""Exact counts of neighbours in the maximum norm. The back end changes the speed, never a count.

| Back end | Used for |
|---|---|
| `tree` | Few columns. Its time grows as n log n |
| `scan` | Many searches of small samples, and rows in groups or time. It is compiled on first use |
| All pairs, in blocks | Many columns, where a tree prunes nothing |
"""

import importlib
import sys
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.estimators.neighbours import tree
from mibench.estimators.neighbours.spaces import Exclusion, Space

MOST_TREE_COLUMNS = 12
MOST_SCANNED_COLUMNS = 64
SCANNED_ROWS = 3000
"""A scan beats a tree up to about this many rows, for each neighbour and each column but one."""

BLOCK_ENTRIES = 2**18

_SCAN = "mibench.estimators.neighbours.scan"

Counts = tuple[Array, Array, Array]


def expect_many_searches() -> None:
    """Load the compiled back end. That takes a second, which a single search would not repay."""
    importlib.import_module(_SCAN)


def neighbour_counts(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    """For each row, the rows closer than its kth neighbour in (x, y, z): in z, (x, z) and (y, z).

    A row counts itself, and no other row that `exclusion` rules out.
    """
    if _is_scanned(joint := x + y + z, int(ks.max()), exclusion):
        return by_scan(x, y, z, ks, exclusion)
    return (by_tree if joint.width <= MOST_TREE_COLUMNS else by_all_pairs)(x, y, z, ks, exclusion)


def _is_scanned(joint: Space, k: int, exclusion: Exclusion) -> bool:
    is_small = len(joint) <= SCANNED_ROWS * k * max(1, joint.width - 1)
    is_needed = exclusion.keys is not None and joint.width <= MOST_TREE_COLUMNS
    return is_needed or (_SCAN in sys.modules and is_small and joint.width <= MOST_SCANNED_COLUMNS)


def kth_distances(space: Space, ks: Array, exclusion: Exclusion) -> Array:
    """From each row to its neighbour number `ks[row]`, in a few columns."""
    searcher = tree if exclusion.keys is None else importlib.import_module(_SCAN).Scan(exclusion)
    return np.asarray(searcher.kth_distances(space, ks))


def by_scan(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    return _in_turn(importlib.import_module(_SCAN).Scan(exclusion), x, y, z, ks, exclusion)


def by_tree(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    return _in_turn(tree, x, y, z, ks, exclusion)


def _in_turn(
    searcher: Any, x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion
) -> Counts:
    radii = searcher.kth_distances(z + x + y, ks)
    in_z, in_xz, in_yz = (
        searcher.counts_within(each, radii)
        if each.width
        else exclusion.possible_neighbours(each) + 1
        for each in (z, z + x, z + y)
    )
    return in_z, in_xz, in_yz


def by_all_pairs(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    points = [space.points for space in (x, y, z)]
    step = max(8, BLOCK_ENTRIES // len(ks))

    def count_block(start: int) -> Array:
        rows = slice(start, start + step)
        in_x, in_y, in_z = (
            cdist(own[rows], own, "chebyshev") if own.size else np.zeros((len(ks[rows]), len(ks)))
            for own in points
        )
        for space, distances in ((x, in_x), (y, in_y), (z, in_z)):
            if space.classes is not None:
                distances[space.classes[rows, None] != space.classes] = np.inf
        np.fill_diagonal(in_z[:, start:], np.inf)
        if (keys := exclusion.keys) is not None:
            in_z[np.abs(keys[rows, None] - keys) <= exclusion.window] = np.inf
        joint = np.maximum(np.maximum(in_x, in_z, out=in_x), np.maximum(in_y, in_z, out=in_y))
        joint.partition(np.unique(ks[rows]) - 1)
        radii = np.take_along_axis(joint, ks[rows, None] - 1, axis=1)
        return np.array([np.count_nonzero(own < radii, axis=1) for own in (in_z, in_x, in_y)])

    blocks = in_threads(count_block, range(0, len(ks), step), len(ks) > step)
    in_z, in_xz, in_yz = 1 + np.hstack(list(blocks))
    return in_z, in_xz, in_yz

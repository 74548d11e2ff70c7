"""Exact counts of neighbours in the maximum norm. The back end changes the speed, never a count.

| Back end | Used for |
|---|---|
| `tree` | Few columns. Its time grows as n log n |
| `scan` | Many searches of small samples, and windows in time. It is compiled on first use |
| All pairs, in blocks | Many columns, where a tree prunes nothing |
"""

import functools
import importlib
import sys
from collections.abc import Callable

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
    return _back_end(x + y + z, int(ks.max()), exclusion)(x, y, z, ks, exclusion)


def _back_end(joint: Space, k: int, exclusion: Exclusion) -> Callable[..., Counts]:
    is_small = len(joint) <= SCANNED_ROWS * k * max(1, joint.width - 1)
    if exclusion.window or (
        _SCAN in sys.modules and is_small and joint.width <= MOST_SCANNED_COLUMNS
    ):
        return by_scan
    return by_tree if joint.width <= MOST_TREE_COLUMNS else by_all_pairs


def by_scan(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    from mibench.estimators.neighbours.scan import Scan

    scan = Scan(exclusion)
    return _in_turn(scan.kth_distances, scan.counts_within, x, y, z, ks, exclusion)


def by_tree(x: Space, y: Space, z: Space, ks: Array, exclusion: Exclusion) -> Counts:
    distances = functools.partial(tree.kth_distances, groups=exclusion.keys)
    counts = functools.partial(tree.counts_within, groups=exclusion.keys)
    return _in_turn(distances, counts, x, y, z, ks, exclusion)


def _in_turn(
    kth_distances: Callable[[Space, Array], Array],
    counts_within: Callable[[Space, Array], Array],
    x: Space,
    y: Space,
    z: Space,
    ks: Array,
    exclusion: Exclusion,
) -> Counts:
    radii = kth_distances(z + x + y, ks)
    in_z, in_xz, in_yz = (
        counts_within(space, radii) if space.width else exclusion.possible_neighbours(space) + 1
        for space in (z, z + x, z + y)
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

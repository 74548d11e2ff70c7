"""Exact distances to neighbours, and counts of them, in the maximum norm."""

import os
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mibench.core.types import Array

MOST_TREE_COLUMNS = 12
"""With more, a tree prunes so little that comparing all pairs is faster."""

BLOCK_ENTRIES = 2**18


def marginal_counts(x: Array, y: Array, k: int) -> Array:
    """(2, N) counts, in x and in y, of the points closer than the kth neighbour in (x, y)."""
    if x.shape[1] + y.shape[1] <= MOST_TREE_COLUMNS:
        radii = neighbour_distances(np.hstack([x, y]), k)
        return np.array([closer_than(x, radii), closer_than(y, radii)])
    counts, step = np.empty((2, len(x)), int), max(8, BLOCK_ENTRIES // len(x))

    def count_block(start: int) -> None:
        rows = slice(start, start + step)
        in_x, in_y = cdist(x[rows], x, "chebyshev"), cdist(y[rows], y, "chebyshev")
        joint = np.maximum(in_x, in_y)
        joint.partition(k)
        counts[:, rows] = [np.count_nonzero(own < joint[:, [k]], axis=1) for own in (in_x, in_y)]

    with ThreadPoolExecutor(_workers(x)) as pool:
        list(pool.map(count_block, range(0, len(x), step)))
    return counts


def neighbour_distances(points: Array, k: int) -> Array:
    """From each point to its kth neighbour, in the maximum norm."""
    tree = _tree(points)
    distances = np.empty(len(points))
    # In the tree's own order, one query finds in the cache what the last one used.
    found, _ = tree.query(points[tree.indices], [k + 1], p=np.inf, workers=_workers(points))
    distances[tree.indices] = np.ravel(found)
    return distances


def closer_than(points: Array, radii: Array) -> Array:
    """How many points, itself included, lie strictly within each point's radius."""
    counts = np.empty(len(points), int)
    if points.shape[1] > 1:
        tree = _tree(points)
        order, inside = tree.indices, np.nextafter(radii, 0)
        counts[order] = tree.query_ball_point(
            points[order], inside[order], p=np.inf, workers=_workers(points), return_length=True
        )
        return counts
    order = np.argsort(points[:, 0])
    line = points[order, 0]
    # Shrunk by more than the rounding of a sum, so that the neighbour on the edge stays out.
    inside = np.maximum(radii[order] - 2 * np.spacing(np.abs(line) + radii[order]), 0)
    counts[order] = line.searchsorted(line + inside, "right") - line.searchsorted(line - inside)
    return counts


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=16 if points.shape[1] <= 4 else 64, balanced_tree=False)


def _workers(points: Array) -> int:
    """A sweep's worker keeps to its share of the cores."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(share) if share.isdigit() else loky.cpu_count()
    return (cores or 1) if points.size > 10_000 else 1

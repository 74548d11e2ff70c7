"""Exact distances to neighbours, and counts of them, in the maximum norm."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mibench.core.threads import thread_count
from mibench.core.types import Array

MOST_TREE_COLUMNS = 12
"""With more, a tree prunes so little that comparing all pairs is faster."""

BLOCK_ENTRIES = 2**18
SPARE_NEIGHBOURS = 10
"""A first search finds this many more than k, since some will be of a point's own group."""


def marginal_counts(x: Array, y: Array, k: int, groups: Array | None = None) -> Array:
    """(2, N) counts, in x and in y, of the points closer than the kth neighbour in (x, y).

    A point counts itself, but no other point of its group.
    """
    if x.shape[1] + y.shape[1] <= MOST_TREE_COLUMNS:
        if groups is None:
            radii = neighbour_distances(np.hstack([x, y]), k)
        else:
            radii = distances_to_other_groups(np.hstack([x, y]), k, groups)[:, -1]
        return np.array([closer_than(x, radii, groups), closer_than(y, radii, groups)])
    counts, step = np.empty((2, len(x)), int), max(8, BLOCK_ENTRIES // len(x))

    def count_block(start: int) -> None:
        rows = slice(start, start + step)
        in_x, in_y = cdist(x[rows], x, "chebyshev"), cdist(y[rows], y, "chebyshev")
        if groups is not None:
            is_fellow = groups[rows, None] == groups
            np.fill_diagonal(is_fellow[:, start:], False)
            in_x[is_fellow] = in_y[is_fellow] = np.inf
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


def distances_to_other_groups(points: Array, k: int, groups: Array) -> Array:
    """(N, k) distances from each point to its nearest in other groups, and ∞ where they run out."""
    tree = _tree(points)
    asked = k + min(int(np.bincount(groups).max()), SPARE_NEIGHBOURS)
    found, places = tree.query(points[tree.indices], asked, p=np.inf, workers=_workers(points))
    found = np.where(np.append(groups, -1)[places] == groups[tree.indices, None], np.inf, found)
    distances = np.empty((len(points), k))
    distances[tree.indices] = np.sort(found)[:, :k]
    is_open = np.isinf(distances[:, -1])
    distances[is_open] = np.inf

    def search_between_halves(rows: Array) -> None:
        """Each half of the groups is searched from the other, and is then halved in turn."""
        if groups[rows[0]] == groups[rows[-1]] or not is_open[rows].any():
            return
        middle = (groups[rows[0]] + groups[rows[-1]]) // 2
        halves = np.split(rows, [groups[rows].searchsorted(middle, "right")])
        for own, other in (halves, halves[::-1]):
            if len(asking := own[is_open[own]]):
                new, _ = _tree(points[other]).query(points[asking], k, p=np.inf)
                distances[asking] = np.sort(np.c_[distances[asking], new])[:, :k]
            search_between_halves(own)

    search_between_halves(np.argsort(groups, kind="stable"))
    return distances


def closer_than(points: Array, radii: Array, groups: Array | None = None) -> Array:
    """How many points lie strictly within each point's radius: itself, but no more of its group."""
    counts = np.empty(len(points), int)
    if points.shape[1] > 1 and groups is not None:
        # A further coordinate puts each group out of the others' reach.
        apart = np.c_[points, groups * (2 * radii.max())]
        return np.asarray(closer_than(points, radii) - closer_than(apart, radii) + 1)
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
    starts, ends = line.searchsorted(line - inside), line.searchsorted(line + inside, "right")
    counts[order] = ends - starts
    if groups is not None:
        offsets = groups[order] * len(line)
        by_group = np.sort(offsets + np.arange(len(line)))
        fellows = by_group.searchsorted(offsets + ends) - by_group.searchsorted(offsets + starts)
        counts[order] -= fellows - 1
    return counts


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=16 if points.shape[1] <= 4 else 64, balanced_tree=False)


def _workers(points: Array) -> int:
    return 1 if points.size <= 10_000 else thread_count()

"""Searches for neighbours by SciPy's k-d tree, one class at a time."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from mibench.core.threads import thread_count
from mibench.core.types import Array
from mibench.estimators.neighbours.spaces import Space
from mibench.estimators.splits import rows_by_class, take

SPARE_NEIGHBOURS = 10
"""A first search finds this many more than k, since some will be of a point's own group."""

QUERIES_AT_ONCE = 2**16
"""For one coordinate and one neighbour. Ctrl-C takes effect only between two calls of SciPy."""


def kth_distances(space: Space, ks: Array, groups: Array | None) -> Array:
    """From each row to its neighbour number `ks[row]`, among the rows of other groups."""

    def in_class(points: Array, ks: Array, groups: Array | None) -> Array:
        distances = nearest_distances(points, int(ks.max()), groups)
        return np.take_along_axis(distances, ks[:, None] - 1, axis=1)[:, 0]

    return _by_class(in_class, space, ks, groups)


def counts_within(space: Space, radii: Array, groups: Array | None) -> Array:
    """How many rows lie strictly within each row's radius: itself, but no more of its group."""
    counts = _by_class(_on_a_line if space.width == 1 else _in_boxes, space, radii, groups)
    return counts.astype(int).clip(1)


def _by_class(
    search: Callable[[Array, Array, Array | None], Array],
    space: Space,
    for_each_row: Array,
    groups: Array | None,
) -> Array:
    if space.classes is None:
        return search(space.points, for_each_row, groups)
    points, found = space.points, np.empty(len(space))
    for rows in rows_by_class(space.classes):
        found[rows] = search(points[rows], for_each_row[rows], take(groups, rows))
    return found


def nearest_distances(points: Array, k: int, groups: Array | None) -> Array:
    """(N, k) distances from each point to its nearest in other groups, and ∞ where they run out."""
    asked = k + (1 if groups is None else min(int(np.bincount(groups).max()), SPARE_NEIGHBOURS))
    tree, distances = _tree(points), np.empty((len(points), k))
    for rows in _chunks(tree, k):
        found, places = tree.query(points[rows], asked, p=np.inf, workers=_workers(points))
        if groups is None:
            distances[rows] = np.asarray(found)[:, 1:]
        else:
            is_own = np.append(groups, -1)[places] == groups[rows, None]
            distances[rows] = np.sort(np.where(is_own, np.inf, found))[:, :k]
    if groups is None:
        return distances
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


def _in_boxes(points: Array, radii: Array, groups: Array | None) -> Array:
    if groups is not None:  # A further coordinate puts each group out of the others' reach.
        apart = np.c_[points, groups * (2 * radii.max())]
        return np.asarray(_in_boxes(points, radii, None) - _in_boxes(apart, radii, None) + 1)
    tree, inside, counts = _tree(points), np.nextafter(radii, 0), np.empty(len(points), int)
    for rows in _chunks(tree, points.shape[1]):
        counts[rows] = tree.query_ball_point(
            points[rows], inside[rows], p=np.inf, workers=_workers(points), return_length=True
        )
    return counts


def _on_a_line(points: Array, radii: Array, groups: Array | None) -> Array:
    order, counts = np.argsort(points[:, 0]), np.empty(len(points), int)
    line, radii = points[order, 0], radii[order]
    # Sums are rounded otherwise than distances. So each stretch starts too wide, and then shrinks.
    wide = radii + 2 * np.spacing(np.abs(line) + radii)
    starts, ends = line.searchsorted(line - wide), line.searchsorted(line + wide, "right")
    while (is_out := (line - line[starts] >= radii) & (line[starts] < line)).any():
        starts += is_out
    while (is_out := (line[ends - 1] - line >= radii) & (line[ends - 1] > line)).any():
        ends -= is_out
    counts[order] = ends - starts
    if groups is not None:
        offsets = groups[order] * len(line)
        by_group = np.sort(offsets + np.arange(len(line)))
        fellows = by_group.searchsorted(offsets + ends) - by_group.searchsorted(offsets + starts)
        counts[order] -= fellows - 1
    return counts


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=16 if points.shape[1] <= 4 else 64, balanced_tree=False)


def _chunks(tree: KDTree, work: int) -> list[Array]:
    """In the tree's own order, one query finds in the cache what the last one used."""
    return np.array_split(tree.indices, 1 + tree.n * min(tree.m * work, 100) // QUERIES_AT_ONCE)


def _workers(points: Array) -> int:
    return 1 if points.size <= 10_000 else thread_count()

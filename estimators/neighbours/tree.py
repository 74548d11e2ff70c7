"""Searches for neighbours by SciPy's k-d tree, one class at a time."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from mibench.core.columns import row_hashes
from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.estimators.neighbours.spaces import Space
from mibench.estimators.splits import rows_by_class

FEWEST_IN_A_PILE = 100
QUERIES_AT_ONCE = 2**14
"""For one coordinate and one neighbour. Ctrl-C takes effect only between two calls of SciPy."""


def kth_distances(space: Space, ks: Array) -> Array:
    """From each row to its neighbour number `ks[row]`."""
    return _by_class(_kth_distances, space, ks)


def counts_within(space: Space, radii: Array) -> Array:
    """How many rows lie strictly within each row's radius, itself included."""
    return (
        _by_class(_on_a_line if space.width == 1 else _in_boxes, space, radii).astype(int).clip(1)
    )


def _by_class(search: Callable[[Array, Array], Array], space: Space, for_each_row: Array) -> Array:
    points, found = space.points, np.empty(len(space))
    for rows in [slice(None)] if space.classes is None else rows_by_class(space.classes):
        found[rows] = search(points[rows], for_each_row[rows])
    return found


def _kth_distances(points: Array, ks: Array) -> Array:
    tree, k = _tree(points), int(ks.max())

    def query(rows: Array) -> Array:
        found = np.asarray(tree.query(points[rows], k + 1, p=np.inf)[0])
        return np.take_along_axis(found, ks[rows, None], axis=1)[:, 0]

    return _in_chunks(query, tree, k)


def _in_boxes(points: Array, radii: Array) -> Array:
    # SciPy counts point by point, so a large pile of ties, such as zeros, is counted as a whole.
    _, cells, sizes = np.unique(
        row_hashes(points.round(7), 0), return_inverse=True, return_counts=True
    )
    if not FEWEST_IN_A_PILE < sizes.max() < len(points):
        return _counted(points, points, radii)
    pile, rest = points[cells == sizes.argmax()], points[cells != sizes.argmax()]
    is_open = np.maximum(points - pile.min(axis=0), pile.max(axis=0) - points).max(axis=1) >= radii
    in_pile = np.full(len(points), len(pile))
    in_pile[is_open] = _counted(pile, points[is_open], radii[is_open])
    return np.asarray(in_pile + _counted(rest, points, radii))


def _counted(points: Array, centres: Array, radii: Array) -> Array:
    tree, inside = _tree(points), np.nextafter(radii, 0)

    def query(rows: Array) -> Array:
        return np.asarray(
            tree.query_ball_point(centres[rows], inside[rows], np.inf, return_length=True)
        )

    return _in_chunks(query, tree if centres is points else _tree(centres), tree.m)


def _on_a_line(points: Array, radii: Array) -> Array:
    order, counts = np.argsort(points[:, 0]), np.empty(len(points), int)
    line, radii = points[order, 0], radii[order]
    # Sums are rounded otherwise than distances. So each stretch starts too wide, and then shrinks.
    wide = radii + 1e-15 * (np.abs(line) + radii)
    starts, ends = line.searchsorted(line - wide), line.searchsorted(line + wide, "right")
    reach = radii.clip(1e-300)
    while (is_out := line - line[starts] >= reach).any():
        starts += is_out
    while (is_out := line[ends - 1] - line >= reach).any():
        ends -= is_out
    counts[order] = ends - starts
    return counts


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=16 if points.shape[1] <= 4 else 64, balanced_tree=False)


def _in_chunks(query: Callable[[Array], Array], tree: KDTree, work: int) -> Array:
    """In the tree's own order, for the cache. SciPy's own threads would crash on Ctrl-C."""
    chunks = np.array_split(tree.indices, 1 + tree.n * min(tree.m * work, 100) // QUERIES_AT_ONCE)
    found = np.empty(tree.n)
    found[tree.indices] = np.concatenate(list(in_threads(query, chunks, len(chunks) > 1)))
    return found

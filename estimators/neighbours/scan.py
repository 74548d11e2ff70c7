"""Compiled searches for neighbours in the maximum norm, for callers that need very many.

The points are sorted by their class and then by one coordinate, so that a point's neighbours lie
in one short stretch around it. The processor compares a stretch with it several points at a time.

Inner loops count in unsigned integers, since numba's check for negative indices would keep them
from being vectorised.
"""

import functools
from typing import Any

import numba
import numpy as np

from mibench.core.compiling import compiled
from mibench.core.types import Array
from mibench.estimators.neighbours.spaces import Exclusion, Space

LEAST_STEP = 48
LARGEST = 1e300
BELOW_ONE = 1 - 2**-53
"""A product with it is the next float towards 0."""

COMPARISONS_AT_ONCE = 10**9
"""At worst. Ctrl-C takes effect only between two calls of compiled code."""

_FLAGS = {"nnan", "nsz"}
_inlined = numba.njit(inline="always", fastmath=_FLAGS)
_compiled = functools.partial(compiled, fastmath=_FLAGS)


class Scan:
    """The searches for one estimate, which share their sorted columns."""

    def __init__(self, exclusion: Exclusion) -> None:
        self._exclusion = exclusion
        self._orders: dict[int, Array] = {}

    def kth_distances(self, space: Space, ks: Array) -> Array:
        """From each row to its neighbour number `ks[row]`, or ∞ if it has too few."""
        points, order, edges = self._sorted(space)
        starts, ends = (np.repeat(each, np.diff(edges)) for each in (edges[:-1], edges[1:]))
        return self._run(_kth_distances, points, order, ks[order], starts, ends)

    def counts_within(self, space: Space, radii: Array) -> Array:
        """How many neighbours lie strictly within each row's radius, plus one for the row."""
        (points, order, edges), counts = self._sorted(space), np.empty(len(space), int)
        starts, ends = _stretches(points[0], radii := radii[order], edges)
        if space.width > 1 or self._exclusion.keys is not None:
            return self._run(_counts_within, points, order, radii, starts, ends).astype(int)
        counts[order] = (ends - starts).clip(1)  # A radius is 0 if two points coincide.
        return counts

    def _sorted(self, space: Space) -> tuple[Array, Array, Array]:
        """The (columns, N) points, their rows, and the edges of the classes among them."""
        columns = sorted(space.coordinates, key=_spread if space.width > 1 else id, reverse=True)
        if (order := self._orders.get(id(columns[0]))) is None:
            order = self._orders[id(columns[0])] = columns[0].argsort()
        edges = np.array([0, len(space)])
        if space.classes is not None:
            order = order[space.classes[order].argsort(kind="stable")]
            edges = np.unique(np.append(0, np.bincount(space.classes).cumsum()))
        return np.array([column[order] for column in columns], float), order, edges

    def _run(self, kernel: Any, points: Array, order: Array, *for_each_row: Array) -> Array:
        n, (keys, window) = len(order), self._exclusion
        keys = np.empty(0) if keys is None else keys[order].astype(float)
        step, (in_order, found) = 1 + COMPARISONS_AT_ONCE // points.size, np.empty((2, n))
        for rows in (np.arange(first, min(n, first + step)) for first in range(0, n, step)):
            kernel(points, *for_each_row, keys, float(window), rows, in_order)
        found[order] = in_order
        return np.asarray(found)


def _spread(column: Array) -> float:
    """The usual width of an interval that holds a twentieth of the points."""
    sample = np.sort(column[:: 1 + len(column) // 64])[::3]
    gaps = np.sort(sample[1:] - sample[:-1])
    return float(gaps[len(gaps) // 2]) if len(gaps) else 0.0


@_compiled
def _kth_distances(
    points: Array,
    ks: Array,
    lows: Array,
    highs: Array,
    keys: Array,
    window: float,
    rows: Array,
    radii: Array,
) -> None:
    """`points` is (columns, N). The class of point i runs from `lows[i]` to before `highs[i]`."""
    distances, nearest = np.empty(len(ks)), np.empty(len(ks) + 1)
    for i in rows:
        k, low, high = ks[i], lows[i], highs[i]
        least_step = max(LEAST_STEP, k, int(np.sqrt(k * (high - low)) / 1.5))
        first, last = start, stop = max(low, i - least_step), min(high, i + least_step)
        while True:
            _measure(points, i, first, last, keys, window, distances)
            left = points[0, i] - points[0, start - 1] if start > low else LARGEST
            right = points[0, stop] - points[0, i] if stop < high else LARGEST
            reach = min(left, right)  # No point outside the stretch is closer than this.
            found = _count_below(distances, start, stop, reach, 0.0)
            if found >= k or reach == LARGEST:
                break
            step = max(least_step, (stop - start) // 4)
            first, last = (
                (max(low, start - step), start) if left < right else (stop, min(high, stop + step))
            )
            start, stop = min(start, first), max(stop, last)
        _gather_below(distances, start, stop, reach, nearest)
        radii[i] = _kth_smallest(nearest, found, k) if found >= k else np.inf


@_compiled
def _stretches(line: Array, radii: Array, edges: Array) -> tuple[Array, Array]:
    """The start and the end of the points within each radius, on a line sorted class by class.

    A count among every √Nth point finds the block, and a count within the block the place.
    """
    starts, ends = np.empty(len(line), np.int64), np.empty(len(line), np.int64)
    for part in range(len(edges) - 1):
        low, high = edges[part], edges[part + 1]
        size = 32 * int(1 + np.sqrt(high - low) / 32)
        coarse = line[low:high:size].copy()
        for i in range(low, high):
            for places, limit in ((starts, -radii[i] * BELOW_ONE), (ends, radii[i])):
                first = low + size * max(
                    0, _count_below(coarse, 0, len(coarse), limit, line[i]) - 1
                )
                places[i] = first + _count_below(
                    line, first, min(first + size, high), limit, line[i]
                )
    return starts, ends


@_compiled
def _counts_within(
    points: Array,
    radii: Array,
    starts: Array,
    ends: Array,
    keys: Array,
    window: float,
    rows: Array,
    counts: Array,
) -> None:
    distances = np.empty(len(radii))
    for i in rows:
        _measure(points, i, starts[i], ends[i], keys, window, distances)
        counts[i] = _count_below(distances, starts[i], ends[i], radii[i], 0.0) + 1


@_inlined
def _measure(
    points: Array, i: int, start: int, stop: int, keys: Array, window: float, distances: Array
) -> None:
    """Write the distances from point i to the points of a stretch."""
    stretch, last = range(np.uint64(start), np.uint64(stop)), len(points) - 1
    centre, other = points[0, i], points[last, i]
    for j in stretch:
        distances[j] = max(abs(points[0, j] - centre), abs(points[last, j] - other))
    for column in range(1, last):
        centre = points[column, i]
        for j in stretch:
            distances[j] = max(distances[j], abs(points[column, j] - centre))
    distances[i] = np.inf
    if len(keys):
        for j in stretch:
            distances[j] = distances[j] if abs(keys[j] - keys[i]) > window else np.inf


@_inlined
def _count_below(values: Array, start: int, stop: int, limit: float, origin: float) -> int:
    count = 0
    for j in range(np.uint64(start), np.uint64(stop)):
        count += values[j] - origin < limit
    return count


@_inlined
def _gather_below(values: Array, start: int, stop: int, limit: float, gathered: Array) -> None:
    count = np.uint64(0)
    for j in range(np.uint64(start), np.uint64(stop)):
        gathered[count] = value = values[j]
        count += np.uint64(value < limit)


@_inlined
def _kth_smallest(values: Array, count: int, k: int) -> float:
    """Among the first `count` values, which it reorders. This is quickselect without branches."""
    start, stop = 0, count
    while True:
        middle = (start + stop) >> 1
        pivot, values[middle] = values[middle], values[stop - 1]
        place = np.uint64(start)
        for j in range(np.uint64(start), np.uint64(stop - 1)):
            value = values[j]
            values[j], values[place] = values[place], value
            place += np.uint64(value < pivot)
        values[stop - 1] = values[place]
        smaller = np.int64(place)
        if smaller == k - 1:
            return float(pivot)
        start, stop = (int(smaller) + 1, stop) if smaller < k - 1 else (start, int(smaller))

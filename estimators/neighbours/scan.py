"""Compiled searches for neighbours in the maximum norm, for callers that need very many.

The points are sorted by their class and then by one coordinate, so that a point's neighbours lie
in one short stretch around it. The processor compares a stretch with it several points at a time.

Inner loops count in unsigned integers, since numba's check for negative indices would keep them
from being vectorised.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mibench.core.types import Array
from mibench.estimators.neighbours.spaces import Exclusion, Space

LEAST_STEP = 48
LARGEST = 1e300
COMPARISONS_AT_ONCE = 10**9
"""At worst. Ctrl-C takes effect only between two calls of compiled code."""

_FLAGS = {"nnan", "nsz"}
_inlined = numba.njit(inline="always", fastmath=_FLAGS)


def _compiled(function: Callable[..., None]) -> Any:
    try:
        return numba.njit(function, cache=True, nogil=True, fastmath=_FLAGS)
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(function, nogil=True, fastmath=_FLAGS)


class Scan:
    """The searches for one estimate, which share their sorted columns."""

    def __init__(self, exclusion: Exclusion) -> None:
        self._exclusion = exclusion
        self._orders: dict[int, Array] = {}

    def kth_distances(self, space: Space, ks: Array) -> Array:
        """From each row to its neighbour number `ks[row]`, or ∞ if it has too few."""
        return self._run(_kth_distances, space, ks, np.empty(len(space)))

    def counts_within(self, space: Space, radii: Array) -> Array:
        """How many neighbours lie strictly within each row's radius, plus one for the row."""
        needs_scan = space.width > 1 or self._exclusion.keys is not None
        return self._run(_counts_within, space, radii, np.empty(len(space), int), needs_scan)

    def _run(
        self, kernel: Any, space: Space, for_each_row: Array, found: Array, *more: bool
    ) -> Array:
        n, (keys, window) = len(space), self._exclusion
        columns = sorted(space.coordinates, key=_spread, reverse=True)
        if (order := self._orders.get(id(columns[0]))) is None:
            order = self._orders[id(columns[0])] = columns[0].argsort()
        classes = np.zeros(n, int)
        if space.classes is not None:
            order = order[space.classes[order].argsort(kind="stable")]
            classes = space.classes[order]
        edges = np.append(0, np.bincount(classes).cumsum())
        points = np.array([column[order] for column in columns], float)
        keys = (order if keys is None else keys[order]).astype(float)
        given = points, for_each_row[order], edges[classes], edges[classes + 1], keys, float(window)
        step, in_order = 1 + COMPARISONS_AT_ONCE // points.size, np.empty_like(found)
        for first in range(0, n, step):
            kernel(*given, first, min(n, first + step), in_order, *more)
        found[order] = in_order
        return found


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
    first_row: int,
    last_row: int,
    radii: Array,
) -> None:
    """`points` is (columns, N). The class of point i runs from `lows[i]` to before `highs[i]`."""
    distances, nearest = np.empty(len(ks)), np.empty(len(ks) + 1)
    for i in range(first_row, last_row):
        k, low, high = ks[i], lows[i], highs[i]
        least_step = max(LEAST_STEP, k, int(np.sqrt(k * (high - low)) / 2))
        first, last = start, stop = max(low, i - least_step), min(high, i + least_step)
        while True:
            _measure(points, i, first, last, keys, window, distances)
            left = points[0, i] - points[0, start - 1] if start > low else LARGEST
            right = points[0, stop] - points[0, i] if stop < high else LARGEST
            reach = min(left, right)  # No point outside the stretch is closer than this.
            found = _count_below(distances, start, stop, reach)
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
def _counts_within(
    points: Array,
    radii: Array,
    lows: Array,
    highs: Array,
    keys: Array,
    window: float,
    first_row: int,
    last_row: int,
    counts: Array,
    needs_scan: bool,
) -> None:
    """Binary searches find each stretch. On a line with no exclusions, its length is the count."""
    n = len(radii)
    starts, ends, distances = np.arange(n), np.arange(n), np.empty(n)
    step = 1 << int(np.log2(n))
    while step:  # All points take each step of their binary searches together, which is faster.
        for i in range(np.uint64(first_row), np.uint64(last_row)):
            low, high = max(starts[i] - step, lows[i]), min(ends[i] + step, highs[i] - 1)
            centre, radius = points[0, i], radii[i]
            starts[i] += (low - starts[i]) * (centre - points[0, np.uint64(low)] < radius)
            ends[i] += (high - ends[i]) * (points[0, np.uint64(high)] - centre < radius)
        step >>= 1
    for row in range(first_row, last_row):
        start, stop = starts[row], ends[row] + 1
        counts[row] = stop - start
        if needs_scan:
            _measure(points, row, start, stop, keys, window, distances)
            counts[row] = _count_below(distances, start, stop, radii[row]) + 1


@_inlined
def _measure(
    points: Array, i: int, start: int, stop: int, keys: Array, window: float, distances: Array
) -> None:
    """Write the distances from point i to the points of a stretch."""
    centre, key = points[0, i], keys[i]
    for j in range(np.uint64(start), np.uint64(stop)):
        gap = abs(points[0, j] - centre)
        distances[j] = gap if abs(keys[j] - key) > window else np.inf
    for column in range(1, len(points)):
        centre = points[column, i]
        for j in range(np.uint64(start), np.uint64(stop)):
            distances[j] = max(distances[j], abs(points[column, j] - centre))


@_inlined
def _count_below(values: Array, start: int, stop: int, limit: float) -> int:
    count = 0
    for j in range(np.uint64(start), np.uint64(stop)):
        count += values[j] < limit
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

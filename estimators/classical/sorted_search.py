"""Compiled searches for neighbours in the maximum norm, for callers that need very many.

The points are sorted by their first coordinate, so that a point's neighbours lie in one short
stretch around it. The processor compares a stretch with it several points at a time.

Each function takes the coordinates as a (columns, N) array. Two points are never neighbours if
their `times` differ by at most `theiler`. Inner loops count in unsigned integers, since numba's
check for negative indices would keep them from being vectorised.
"""

import numba
import numpy as np

from mibench.core.types import Array

LEAST_STEP = 48
LARGEST = 1e300

_FLAGS = {"nnan", "nsz"}
_compiled = numba.njit(cache=True, nogil=True, fastmath=_FLAGS)
_inlined = numba.njit(inline="always", fastmath=_FLAGS)


@_compiled
def kth_distances(points: Array, ks: Array, times: Array, theiler: int) -> Array:
    """From each point i to its neighbour number `ks[i]`, or ∞ if it has too few."""
    n = points.shape[1]
    radii, distances, nearest = np.empty(n), np.empty(n), np.empty(n + 1)
    least_step = max(LEAST_STEP, n // 100)
    for i in range(n):
        k, step = ks[i], max(least_step, ks[i])
        first, last = start, stop = max(0, i - step), min(n, i + step)
        while True:
            _measure(points, i, first, last, times, theiler, distances)
            left = points[0, i] - points[0, start - 1] if start else LARGEST
            right = points[0, stop] - points[0, i] if stop < n else LARGEST
            reach = min(left, right)  # No point outside the stretch is closer than this.
            found = _count_below(distances, start, stop, reach)
            if found >= k or reach == LARGEST:
                break
            step = max(least_step, (stop - start) // 4)
            first, last = (
                (max(0, start - step), start) if left < right else (stop, min(n, stop + step))
            )
            start, stop = min(start, first), max(stop, last)
        _gather_below(distances, start, stop, reach, nearest)
        radii[i] = _kth_smallest(nearest, found, k) if found >= k else np.inf
    return radii


@_compiled
def counts_within(points: Array, radii: Array, times: Array, theiler: int, scan: bool) -> Array:
    """How many neighbours lie strictly within each point's radius, plus one for the point itself.

    Args:
        scan: Whether any point can be too close in time to another. If not, and the points have
            one coordinate, binary searches give the counts.
    """
    n = points.shape[1]
    starts, ends, distances = np.arange(n), np.arange(n), np.empty(n)
    step = 1 << int(np.log2(n))
    while step:  # All points take each step of their binary searches together, which is faster.
        for i in range(n):
            low, high = max(starts[i] - step, 0), min(ends[i] + step, n - 1)
            centre, radius = points[0, i], radii[i]
            starts[i] += (low - starts[i]) * (centre - points[0, np.uint64(low)] < radius)
            ends[i] += (high - ends[i]) * (points[0, np.uint64(high)] - centre < radius)
        step >>= 1
    for i in range(n):
        start, stop = starts[i], ends[i] + 1
        ends[i] = stop - start
        if scan or len(points) > 1:
            _measure(points, i, start, stop, times, theiler, distances)
            ends[i] = _count_below(distances, start, stop, radii[i]) + 1
    return ends


@_inlined
def _measure(
    points: Array, i: int, start: int, stop: int, times: Array, theiler: int, distances: Array
) -> None:
    """Write the distances from point i to the points of a stretch."""
    centre, now = points[0, i], times[i]
    for j in range(np.uint64(start), np.uint64(stop)):
        gap = abs(points[0, j] - centre)
        distances[j] = gap if abs(times[j] - now) > theiler else np.inf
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

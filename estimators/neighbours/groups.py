"""KSG for rows that come in groups, such as subjects or sets of copies."""

import numpy as np

from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.splits import shared_groups

MOST_LAYERS = 8
MOST_JACKKNIFE_GROUPS = 30
FEWEST_PART_ROWS = 20
LAYER_ROWS = 100
"""A layer keeps at least this many rows, or one from each group if those are not too few."""

CLUMP_ROWS = 300
"""The size of clumps is measured around this many rows."""


def ksg_between_groups(
    points: Points, k: int, groups: Array, rng: np.random.Generator, interval: bool
) -> tuple[float, intervals.Interval | None]:
    """The estimate and its interval, with each row's neighbours taken from the other groups.

    The formula takes a row's k neighbours to be independent of each other. If the rows of a group
    lie in clumps, it reads too low. So rows are dealt into as many layers as a clump has rows,
    and the estimate is the mean over the layers.
    """
    joint = points.x + points.y + points.z
    classes = () if joint.classes is None else (100.0 * joint.classes,)
    layers = _layers(np.array([*joint.coordinates, *classes]), groups, rng)

    def on_rows(rows: Array) -> float:
        parts = [rows[layers[rows] == layer] for layer in np.unique(layers[rows])[:MOST_LAYERS]]
        return float(np.concatenate([points.take(part).terms(k).values for part in parts]).mean())

    nats = on_rows(np.arange(len(groups)))
    if not interval:
        return nats, None
    if groups.max() < MOST_JACKKNIFE_GROUPS:
        return nats, intervals.by_jackknife(nats, on_rows, rng, groups)
    return nats, intervals.from_parts(
        nats, on_rows, len(groups), rng, groups, FEWEST_PART_ROWS * (layers.max() + 1)
    )


def without_copies(data: PairedData) -> PairedData:
    """The data with a single row for each group that is one row again and again.

    Copies add no information, and as neighbours they would come all at once. Rounded data may
    also have equal rows in a group, among others. Those stay.
    """
    if (groups := shared_groups(data.groups)) is None or data.dependence.theiler is not None:
        return data
    first = np.unique(groups, return_index=True)[1]
    parts = [side.columns for side in data.sides]
    parts += [data.given.measurements, data.given.labels] if data.given else []
    differs = sum((part != part[first[groups]]).any(axis=1) for part in parts)
    is_kept = np.bincount(groups, differs)[groups] > 0
    is_kept[first] = True
    return data.take(np.flatnonzero(is_kept))


def _layers(columns: Array, groups: Array, rng: np.random.Generator) -> Array:
    """A layer for each row. Neighbouring rows of a group go to different layers."""
    clumps, n = [], len(groups)
    for row in rng.permutation(n)[: np.clip(10**7 // columns.size, 30, CLUMP_ROWS)]:
        distances = np.abs(columns - columns[:, [row]]).max(axis=0)
        is_own = groups == groups[row]
        by_chance = (is_own.sum() - 1) / (n - is_own.sum() + 1)
        clumps.append(np.count_nonzero(distances[is_own] < distances[~is_own].min()) - by_chance)
    group_count = groups.max() + 1
    layer_rows = group_count if FEWEST_PART_ROWS <= group_count < LAYER_ROWS else LAYER_ROWS
    count = max(1, round(min(np.mean(clumps), n / layer_rows)))
    layers = np.empty(n, int)
    layers[np.lexsort((columns[0], groups))] = np.arange(n) % count
    return layers

"""Quick tests of which columns depend on which. Each family of tests errs at a set, low rate."""

import itertools
import math

import numpy as np
from scipy.special import chdtri, ndtri

from mibench.core.types import Array
from mibench.estimators.regression.problem import Columns

FALSE_ALARMS = 0.004
"""The chance that one of the three families finds any link among independent columns."""

MOST_TABLE_WORK = 8e7
MOST_PRODUCT_WORK = 1e10
MOST_PRODUCT_SEARCHES = 2000
HIGHEST_ORDER = 6
WAVE_COUNTS = (3, 6, 12)
FEWEST_TABLE_ROWS = 300
MOST_INDICATORS = 24
ROWS_PER_CELL = 3


def links(a: Columns, b: Columns, groups: Array | None) -> Array:
    """(columns of a, columns of b): whether the two clearly depend on each other."""
    if min(a.width, b.width) == 0:
        return np.zeros((a.width, b.width), bool)
    rows = _independent_rows(a, b, groups)
    return np.asarray(_by_correlations(a, b, rows) | _by_tables(a, b, rows))


def joint_links(inputs: Columns, targets: Columns, groups: Array | None) -> Array:
    """(inputs, targets): whether a target depends on an input jointly with a few others.

    That finds interactions such as XOR, in which no input matters alone.
    """
    found = np.zeros((inputs.width, targets.width), bool)
    if inputs.width < 2:
        return found
    rows = _independent_rows(inputs, targets, groups)
    signs = np.tanh(3 * inputs.scores[rows]).astype(np.float32)
    signs -= signs.mean(axis=0)
    features, owners = _features(targets, rows, degree=2)
    work = len(rows) * inputs.width**2 * len(owners)
    if work > MOST_PRODUCT_WORK:
        return found
    shares = ((inputs.ranks[rows] + 0.5) / len(inputs.values)).astype(np.float32)
    wave_counts = [count for count in WAVE_COUNTS if work * count**2 <= MOST_PRODUCT_WORK]
    waves = [
        np.cos(np.float32(np.pi * k) * shares) for k in range(1, max(wave_counts, default=0) + 1)
    ]
    chance = FALSE_ALARMS / (4 * len(owners))
    orders = [
        order
        for order in range(3, min(HIGHEST_ORDER, inputs.width) + 1)
        if (count := math.comb(inputs.width - 2, order - 2)) * len(owners) <= MOST_PRODUCT_SEARCHES
        and work * count / math.comb(order, 2) <= MOST_PRODUCT_WORK
    ]
    for feature, owner in zip(features.T, owners, strict=True):
        found[:, owner] |= _pairs_with(feature, signs, chance)
        if wave_counts:
            found[:, owner] |= _wavy_pairs_with(
                feature, np.stack(waves, axis=2), wave_counts, chance
            )
        for order in orders:
            found[:, owner] |= _products_with(feature, signs, order, chance / len(orders))
    return found


def _pairs_with(target: Array, signs: Array, chance: float) -> Array:
    """For each column of `signs`, whether its product with another is correlated with `target`."""
    sums, squares = (signs.T * target) @ signs, (signs.T**2 * target**2) @ signs**2
    np.fill_diagonal(sums, 0)
    threshold = ndtri(chance / (sums.size - len(sums)))
    return np.asarray((sums**2 > threshold**2 * squares).any(axis=0))


def _products_with(target: Array, signs: Array, order: int, chance: float) -> Array:
    """The same for products of `order` columns."""
    width = signs.shape[1]
    found = np.zeros(width, bool)
    for firsts in itertools.combinations(range(width - 2), order - 2):
        rest = slice(firsts[-1] + 1, width)
        share = math.comb(width - rest.start, 2) / math.comb(width, order)
        hits = _pairs_with(target * signs[:, firsts].prod(axis=1), signs[:, rest], chance * share)
        found[rest] |= hits
        found[list(firsts)] |= hits.any()
    return found


def _wavy_pairs_with(target: Array, waves: Array, wave_counts: list[int], chance: float) -> Array:
    """The same for products of the (rows, columns, frequencies) cosines of two columns' ranks."""
    n, width, most = waves.shape
    flat = waves.reshape(n, -1)
    sums, squares = (flat.T * target) @ flat, (flat.T**2 * target**2) @ flat**2
    ratios = (sums**2 / squares.clip(1e-12)).reshape(width, most, width, most)
    # The products are uncorrelated, as the χ² law needs, only if the two columns are independent.
    overlaps = ((flat.T @ flat * 2) ** 2 / n).reshape(ratios.shape).sum(axis=(1, 3))
    is_valid, found = overlaps < chdtri(most**2, 1e-6), np.zeros(width, bool)
    for count in wave_counts:
        threshold = chdtri(count**2, chance / (width**2 * len(wave_counts)))
        found |= (is_valid & (ratios[:, :count, :, :count].sum(axis=(1, 3)) > threshold)).any(
            axis=0
        )
    return found


def _independent_rows(a: Columns, b: Columns, groups: Array | None) -> Array:
    """All rows in random order; or, if groups show on both sides, one row of each group."""
    rows = a.rng.permutation(len(a.values))
    if groups is None or not (_follows_groups(a, groups) and _follows_groups(b, groups)):
        return rows
    return np.asarray(rows[np.sort(np.unique(groups[rows], return_index=True)[1])])


def _follows_groups(side: Columns, groups: Array) -> bool:
    """Whether the mean or the spread of any column differs among the groups."""
    features, _ = _features(side, np.arange(len(groups)), degree=2)
    sizes = np.bincount(groups)
    statistics = [(np.bincount(groups, each) ** 2 / sizes).sum() for each in features.T]
    return bool(max(statistics) > chdtri(len(sizes) - 1, 0.01 / len(statistics)))


def _features(side: Columns, rows: Array, degree: int) -> tuple[Array, Array]:
    """Standardised functions of each column, and the column that each belongs to."""
    if side.is_labels:
        codes = side.values[rows]
        common = np.argsort(-np.bincount(codes[:, 0]))[: max(1, min(MOST_INDICATORS, codes.max()))]
        features, owners = 1.0 * (codes == common), np.zeros(len(common), int)
    else:
        scores = side.scores[rows].clip(-2.5, 2.5)
        sizes = np.abs(scores)
        parts = [scores, sizes, np.cos(2.5 * sizes + 1) * np.sign(scores)][:degree]
        features, owners = np.hstack(parts), np.tile(np.arange(side.width), degree)
    features = features - features.mean(axis=0)
    return (features / features.std(axis=0).clip(1e-9)).astype(np.float32), owners


def _by_correlations(a: Columns, b: Columns, rows: Array) -> Array:
    (of_a, a_owners), (of_b, b_owners) = _features(a, rows, 3), _features(b, rows, 3)
    sums = of_a.T @ of_b
    threshold = -ndtri(FALSE_ALARMS / (2 * sums.size))
    i, j = np.nonzero(sums**2 > threshold**2 * len(rows))
    if len(i) <= 2000:  # Two rare values that meet by chance pass the first test, but not this one.
        lengths = np.sqrt(((of_a[:, i] * of_b[:, j]) ** 2).sum(axis=0))
        is_sure = np.abs(sums[i, j]) > 0.7 * threshold * lengths
        i, j = i[is_sure], j[is_sure]
    found = np.zeros((a.width, b.width), bool)
    found[a_owners[i], b_owners[j]] = True
    return found


def _by_tables(a: Columns, b: Columns, rows: Array) -> Array:
    """Pearson's χ² on grids of quantiles: square ones, and ones that are fine on one side."""
    if a.width > b.width:
        return _by_tables(b, a, rows).T
    found = np.zeros((a.width, b.width), bool)
    rows = rows[: int(MOST_TABLE_WORK / (8 * found.size))]
    if len(rows) < min(FEWEST_TABLE_ROWS, len(a.values)):
        return found
    cells = len(rows) // ROWS_PER_CELL
    shapes = [(bins, bins) for bins in (5, 10, 24) if bins**2 <= cells]
    fine = [bins for bins in (24, 80, 300) if bins * 3 <= cells]
    shapes += [(bins, 3) for bins in fine] + [(3, bins) for bins in fine]
    a_ranks, b_ranks = (side.ranks[rows].argsort(axis=0).argsort(axis=0) for side in (a, b))
    for a_bins, b_bins in shapes:
        in_b = b_ranks * b_bins // len(rows) + np.arange(b.width) * a_bins * b_bins
        a_sizes, b_sizes = (
            np.bincount(np.arange(len(rows)) * bins // len(rows)) for bins in (a_bins, b_bins)
        )
        expected = np.outer(a_sizes, b_sizes).ravel() / len(rows)
        # Ten times stricter, since the χ² law has too thin a tail for few rows in a cell.
        threshold = chdtri(
            (a_bins - 1) * (b_bins - 1), FALSE_ALARMS / (10 * len(shapes) * found.size)
        )
        for index, ranks in enumerate(a_ranks.T):
            places = in_b + (ranks * a_bins // len(rows) * b_bins)[:, None]
            counts = np.bincount(places.ravel(), minlength=b.width * len(expected))
            found[index] |= (
                (counts.reshape(b.width, -1) - expected) ** 2 @ (1 / expected)
            ) > threshold
    return found

"""Telling copied rows from rows that are equal by nature.

Discrete, rounded and zero-inflated data repeat by chance. So equal rows count as copies only if

1. the distinct rows are too many to be the levels of an experiment;
2. far more rows repeat than the ties within single columns would give. A column that is a
   function of the others is left out of that sum, so y = f(x) on a discrete x is no evidence;
3. far more rows are equal than are nearly equal, which dependent columns would not give.
"""

import math
from collections.abc import Sequence

import numpy as np

from mibench.analysis.rows.ties import MOST_LEVELS, TiedColumn
from mibench.core.types import Array
from mibench.core.variables import PairedData

FEWEST_COPIES = 5
LEAST_COPIED_SHARE = 0.002
FEW_COLUMNS = 6
EXCESS = 4
"""Copies must outnumber the repeats that chance would give by this factor."""

MOST_CHANCE_MATCHES = 0.3
"""A row that is expected to meet more equal rows than this is never taken for a copy."""

MOST_COLUMNS = 128
MOST_CELLS = 2_000_000
"""Rows are equal only if all columns are. These two limit the columns that judge the chance."""


def find_copies(data: PairedData) -> dict[str, Array]:
    """For `x`, `y` and `both`, where they hold copies: for each row, the first row that it equals.

    A variable of labels has no copies of its own.
    """
    if data.x.is_labels and data.y.is_labels:
        return {}
    hashes = {side.name: _row_hashes(side.columns, seed) for seed, side in enumerate(data.sides)}
    found, rows = {}, np.arange(len(data))
    joint = hashes["x"] + hashes["y"]
    if (both := _originals(data, joint)) is not None:
        found["both"] = both
        rows, places = np.unique(both, return_inverse=True)
        data = data.take(rows)
    whole_repeats = len(rows) - _count_distinct(joint[rows])
    for name in (side.name for side in data.sides if not side.is_labels):
        # One variable needs its own test only if it often repeats where the whole row does not.
        if both is None and len(rows) - _count_distinct(hashes[name]) <= 2 * whole_repeats:
            continue
        if (originals := _originals(data, hashes[name][rows], both is not None)) is not None:
            found[name] = originals if both is None else rows[originals][places]
    return found


def _may_hold_copies(row_hashes: Array) -> bool:
    rows, distinct = len(row_hashes), _count_distinct(row_hashes)
    most_levels = np.clip(math.isqrt(rows), min(MOST_LEVELS, rows // 3), 100)
    return bool(distinct > most_levels and rows - distinct >= _fewest_copies(rows))


def _fewest_copies(rows: int) -> float:
    return max(FEWEST_COPIES, LEAST_COPIED_SHARE * rows)


def _originals(data: PairedData, row_hashes: Array, is_suspect: bool = False) -> Array | None:
    """The first row that each row is a copy of, or None if the repeats are natural.

    Args:
        is_suspect: Whether whole rows are known to have been copied, so that less proof will do.
    """
    if not _may_hold_copies(row_hashes):
        return None
    _, classes, counts = np.unique(row_hashes, return_inverse=True, return_counts=True)
    first = np.empty(len(counts), int)
    first[classes[::-1]] = np.arange(len(classes))[::-1]
    candidates = _varied_columns(data, len(first))
    shared: list[TiedColumn] = []
    for values, side, is_label in candidates:
        if (values == values[first][classes]).all():
            shared.append(TiedColumn(values[first], counts, side, is_label))
            if len(shared) == 2 * FEW_COLUMNS and sum(each.is_continuous for each in shared) > 2:
                break  # More columns would add no evidence.
    if not shared:
        return None
    key, is_pile = _key(shared, counts), _is_natural_pile(shared, counts)
    if (is_copied := _beyond_chance(shared, key, counts, is_pile)) is None:
        return None
    measured = [column for column in key if not column.is_discrete]
    is_regular = np.bincount(counts)[2:].max() >= 0.9 * len(counts)
    is_proven = is_regular or (is_suspect and any(column.shows_no_grid for column in key))
    if len(measured) == 1 and len(key) <= 2 and not is_proven:
        rows = np.flatnonzero(~is_pile[classes])
        others = [values for values, *_ in candidates[:10] + candidates[10:][-10:]]
        if not _ties_are_alike(measured[0].codes[classes], rows, others):
            return None
    return np.where(is_copied[classes], first[classes], np.arange(len(data)))


def _beyond_chance(
    columns: Sequence[TiedColumn], key: Sequence[TiedColumn], counts: Array, is_pile: Array
) -> Array | None:
    """For each distinct row, whether its repeats are copies. None if chance explains them all."""
    rows = int(counts.sum())
    is_replicated = len(key) > 1 and np.gcd.reduce(counts) > 1  # Such as every row twice.
    is_narrow = len(key) == 1 or (len(key) <= 3 and len(columns) <= FEW_COLUMNS)
    if is_narrow and all(column.is_code for column in key) and not is_replicated:
        return None  # Any table of counts is plausible.
    is_continuous = any(column.is_continuous for column in key)
    draws = rows if all(column.is_discrete for column in key) else len(counts)
    matches = draws * np.prod([column.match_chance() for column in key], axis=0)
    if is_continuous and sum(column.shows_no_grid for column in columns) > 1:
        matches = np.zeros(len(counts))
    is_rare = ~is_pile & (matches < MOST_CHANCE_MATCHES)
    is_crowded = np.zeros(len(counts), bool)
    if not (is_replicated or is_continuous):
        is_crowded = _has_near_row(key if 2 * len(key) >= len(columns) else columns)
    copies = (counts - 1)[is_rare & ~is_crowded].sum()
    neighbours = 8 if len(key) == 2 else 2
    by_chance = max(matches[is_rare].sum() / 2, (is_rare & is_crowded).sum() / neighbours)
    if copies < EXCESS * by_chance + _fewest_copies(rows):
        return None
    return np.asarray(~is_pile if is_continuous else is_rare)


def _varied_columns(data: PairedData, distinct: int) -> list[tuple[Array, str, bool]]:
    """The columns that change most often from row to row: values, variable, whether labels."""
    most = int(np.clip(MOST_CELLS // distinct, 8, MOST_COLUMNS)) // 2
    chosen = []
    for side in sorted(data.sides, key=lambda side: side.width):
        sample = side.columns[:: 1 + len(side) // 200]
        changes = (sample != np.roll(sample, len(sample) // 3, axis=0)).sum(axis=0)
        for index in np.argsort(-changes, kind="stable")[:most]:
            chosen.append((side.columns[:, index], side.name, side.kinds[index] == "label"))
    return chosen


def _is_natural_pile(columns: Sequence[TiedColumn], counts: Array) -> Array:
    """For each distinct row, whether all its measurements are zeros, limits or the like."""
    piles = [column.is_natural_pile() for column in columns if not column.is_discrete]
    piles = piles or [column.codes == column.counts.argmax() for column in columns]
    return np.asarray(np.all(piles, axis=0) & (counts > 1))


def _key(columns: Sequence[TiedColumn], counts: Array) -> list[TiedColumn]:
    """Columns that tell the distinct rows apart, none of which is a function of the others.

    Those with the finest values are dropped first, which leaves the likeliest cause of the ties.
    """
    continuous = [column for column in columns if column.is_continuous]
    # A row number beside continuous columns determines the row, but is no discrete cause of it.
    if len(continuous) > 1 and (counts.mean() < 3 or len({each.side for each in continuous}) > 1):
        return [max(continuous, key=lambda column: len(column.levels))]
    ordered = sorted(columns, key=lambda column: column.occupancy.mean() / len(column.levels))
    terms = _hash_terms(ordered)
    hashes, key = terms.sum(axis=0), []
    distinct = _count_distinct(hashes)
    for column, term in zip(ordered, terms, strict=True):
        if _count_distinct(hashes - term) == distinct:
            hashes = hashes - term
        else:
            key.append(column)
    return key


def _has_near_row(columns: Sequence[TiedColumn]) -> Array:
    """For each distinct row, whether another is one level away in one column, or in both of two."""
    hashes, steps = _hash_terms(columns).sum(axis=0), _weights(len(columns))
    if len(columns) == 2:
        steps = np.concatenate([steps, steps[:1] + steps[1:], steps[:1] - steps[1:]])
    order, is_near = np.argsort(hashes), np.zeros(len(hashes), bool)
    hashes = hashes[order]
    for step in steps if len(columns) > 1 else ():
        places = hashes.searchsorted(hashes + step) % len(hashes)
        is_found = hashes[places] == hashes + step
        is_near[order[is_found]] = is_near[order[places[is_found]]] = True
    return is_near


def _ties_are_alike(codes: Array, rows: Array, others: Sequence[Array]) -> bool:
    """Whether `rows` that tie in a column agree in another far better than adjacent rows do.

    A ratio of two rounded numbers looks continuous and has many ties, but fails this sign test.
    """
    rows = rows[np.argsort(codes[rows])[:50_000]]
    is_tied = np.diff(codes[rows]) == 0
    tied, untied = np.flatnonzero(is_tied), np.flatnonzero(~is_tied)
    # The nth pair within a tie is compared with the nth pair of unequal neighbours after it.
    places = untied.searchsorted(tied) + tied - codes[rows].searchsorted(codes[rows][tied])
    tied, untied = tied[places < len(untied)], untied[places[places < len(untied)]]
    for values in others:
        levels, ranks = np.unique(values[rows], return_inverse=True)
        # A smooth function of the column moves by a few ranks, which counts as agreeing.
        distances = np.abs(np.diff(ranks)).clip(3 if len(levels) > MOST_LEVELS else 0)
        within, between = distances[tied], distances[untied]
        closer, farther = (within < between).sum(), (within > between).sum()
        is_clear = closer - farther > 3.5 * math.sqrt(closer + farther)
        if is_clear and within.sum() < 0.7 * between.sum():
            return True
    return False


def _hash_terms(columns: Sequence[TiedColumn]) -> Array:
    """(columns, distinct rows) numbers. Their sum over any columns is a hash of those columns."""
    codes = np.array([column.codes for column in columns], np.uint64)
    return codes * _weights(len(columns))[:, None]


def _row_hashes(table: Array, seed: int) -> Array:
    """64 bits for each row, equal for equal rows."""
    weights, step = _weights(table.shape[1], seed), max(1, 2**15 // table.shape[1])
    hashes = np.empty(len(table), np.uint64)
    for start in range(0, len(table), step):
        bits = np.add(table[start : start + step], 0.0, dtype=float).view(np.uint64)  # −0 is 0.
        bits ^= bits >> np.uint64(32)
        bits *= weights
        bits ^= bits >> np.uint64(29)
        hashes[start : start + step] = bits @ weights
    return hashes


def _weights(count: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def _count_distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))

"""Telling copied rows, as from a join or a bootstrap, from rows that are equal by nature.

Rounding puts values on a grid, where equal rows are about as frequent as rows one step apart.
Repeats count as copies if they far outnumber such near misses, and do not favour popular values.
"""

import math

import numpy as np

from mibench.analysis.rows.grids import near_misses, shows_a_grid
from mibench.core.columns import class_codes, row_hashes
from mibench.core.types import Array
from mibench.core.variables import Variable

FEWEST_REPEATED = 5
FEW_LEVELS = 20
MOST_COLUMNS = 64
STANDARD_ERRORS = 3.5
EXCESS = 1.5
"""How many times the repeats must outnumber what chance gives, to be copies or to be heaps."""


def find_copies(x: Variable, y: Variable, given: Variable | None) -> list[Array]:
    """Sets of copies, as a number for each row: of whole rows, and of each variable alone."""
    parts = [x, y] if given is None else [x, y, given]
    firsts = [p.codes if p.width == 1 else class_codes(p.columns[:, 0]) for p in parts]
    is_tied = [not p.is_labels and c.max() + 1 < len(c) for p, c in zip(parts, firsts, strict=True)]
    if not any(is_tied) or (x.is_labels and y.is_labels and _are_levels(firsts[-1])):
        return []
    hashes = [row_hashes(part.columns, seed) for seed, part in enumerate(parts)]
    _, first, whole = np.unique(sum(hashes), return_index=True, return_inverse=True)
    is_copied = _are_whole_copies(parts, list(map(class_codes, hashes)), whole, first)
    rows, places = (first, whole) if is_copied else (np.arange(len(x)),) * 2
    found = [_without_piles(parts, whole)] if is_copied else []
    for i in np.flatnonzero(is_tied[:2]):
        own, codes = parts[i].take(rows), class_codes(hashes[i][rows])
        # Repeats that are mostly those of whole rows have been judged above.
        has_own = len(rows) - codes.max() - 1 > 2 * (len(rows) - len(first))
        if has_own and _exceed_rounding([own], codes) and _are_alike(own, parts[1 - i].take(rows)):
            found.append(_without_piles([own], codes)[places])
    return found


def may_be_copies(column: Variable) -> bool:
    """Whether `find_copies` could find any between it and a column without ties."""
    return not column.is_labels and column.is_tied and _exceed_rounding([column], column.codes)


def _are_whole_copies(
    parts: list[Variable], codes: list[Array], whole: Array, first: Array
) -> bool:
    counts = np.bincount(whole)
    if len(repeated := first[counts > 1]) < FEWEST_REPEATED or _are_levels(whole):
        return False
    if np.gcd.reduce(counts) > 1 and math.prod(int(each.max()) + 1 for each in codes) > len(first):
        return True  # Such as every row twice, unless they fill a table of all combinations.
    if not _exceed_rounding(parts, whole):
        return False
    for own, other, code in zip(parts, [parts[1], parts[0], parts[0]], codes, strict=False):
        # A variable's natural ties repeat whole rows, if the others are a function of it.
        gaps = np.diff(np.unique(own.columns[:, 0]))
        is_code = own.width == 1 <= len(gaps) and np.mean(gaps < EXCESS * gaps.min()) > 0.9
        if is_code and len(set(code[repeated])) > max(0.9 * len(repeated), FEW_LEVELS):
            return False
        if code.max() + 1 == len(first) and not _exceed_rounding([own], code):
            ranks = class_codes(other.columns[first, 0])[np.argsort(_ranks(own)[first])]
            if np.median(np.abs(np.diff(ranks))) < 0.15 * ranks.max():  # Half of what chance gives.
                return False
    measured = [i for i, part in enumerate(parts) if not part.is_labels]
    is_clear = sum(parts[i].width for i in measured) > 1 or counts[counts > 1].mean() > 10
    return is_clear or _are_alike(parts[measured[0]], parts[int(measured[0] == 0)])


def _are_levels(codes: Array) -> bool:
    """Whether the distinct rows are few enough to be the levels of an experiment."""
    most = np.clip(math.isqrt(len(codes)), min(FEW_LEVELS, len(codes) // 3), 100)
    return bool(codes.max() < most)


def _distinct(parts: list[Variable], codes: Array) -> tuple[Array, Array, Array]:
    """For each code: its most varied measurements, its labels, and its number of rows.

    A frequent row of only zeros and ends of scales is a natural pile, and counts once.
    """
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    table = np.hstack([part.columns[first] for part in parts])
    is_label = np.concatenate([part.has_kind("label") for part in parts])
    table, labels = table[:, ~is_label], table[:, is_label]
    is_special = (table == 0) | (table == table.min(axis=0)) | (table == table.max(axis=0))
    counts[is_special.all(axis=1) & (counts > FEWEST_REPEATED * np.median(counts))] = 1
    changes = np.count_nonzero(table[1:] != table[:-1], axis=0)
    return table[:, np.argsort(-changes, kind="stable")[:MOST_COLUMNS]], labels, counts


def _without_piles(parts: list[Variable], codes: Array) -> Array:
    is_alone = _distinct(parts, codes)[2][codes] == 1
    return class_codes(np.where(is_alone, len(codes) + np.arange(len(codes)), codes))


def _exceed_rounding(parts: list[Variable], codes: Array) -> bool:
    """Whether the rows that share a code are too many for the grid that their values lie on."""
    table, labels, counts = _distinct(parts, codes)
    if (
        not table.size
        or len(repeats := counts[counts > 1] - 1) < FEWEST_REPEATED
        or _are_levels(codes)
    ):
        return False
    if table.shape[1] <= 2 and all(map(shows_a_grid, table.T)):
        levels = [class_codes(column) for column in (*table.T, *labels.T)]
        is_table = max(map(np.max, levels[: table.shape[1]])) < FEW_LEVELS
        if is_table or _are_heaped(levels, counts) or _are_codes(table, counts):
            return False
    unexplained = 1 - EXCESS * near_misses(table, labels, counts) / (repeats @ (repeats + 1))
    return bool(unexplained * math.sqrt(repeats.sum()) > STANDARD_ERRORS)


def _are_codes(table: Array, counts: Array) -> bool:
    """Whether one column fills most of its grid, with frequencies as uneven as those of words."""
    gaps = np.diff(np.unique(table[:, 0]))
    is_filled = table.shape[1] == 1 and np.median(gaps) < EXCESS * gaps.min()
    return bool(is_filled and counts.std() > counts.mean())


def _are_heaped(levels: list[Array], counts: Array) -> bool:
    """Whether the repeats favour a few distinct rows, or those with popular values."""
    repeats = counts[counts > 1] - 1
    if (
        repeats.var() > 2 * repeats.mean() and np.mean(counts == 1) > 0.25
    ):  # Copying gives 1 at most.
        return True
    popularity = np.log([np.bincount(codes)[codes] for codes in levels]).sum(axis=0)
    is_common = popularity > popularity.mean()
    common, rare = counts[is_common] - 1, counts[~is_common] - 1
    surplus = common.sum() - EXCESS * rare.mean() * len(common)
    return bool(surplus > 2 * counts.std() * math.sqrt(len(common)))


def _ranks(variable: Variable) -> Array:
    return class_codes(variable.columns[:, :: 1 + variable.width // MOST_COLUMNS])


def _are_alike(own: Variable, other: Variable) -> bool:
    """Whether rows that are equal in `own` are closer in `other` than rows with the next value.

    If not, the repeats show no false dependence. Each repeated value has one vote in a sign test.
    """
    rows = np.lexsort((_ranks(other), ranks := _ranks(own)))  # Whatever the table's order.
    rows = rows[np.argsort(ranks[rows] + np.random.default_rng(0).random(len(rows)))]
    ties = np.flatnonzero(np.diff(ranks := ranks[rows]) == 0)
    nexts = ranks.searchsorted(ranks[ties], "right") % len(rows)
    for column in other.columns.T[:: 1 + other.width // 8]:
        values = class_codes(column)[rows]
        tied, apart = (np.abs(values[ties] - values[partners]) for partners in (ties + 1, nexts))
        votes = np.sign(np.bincount(ranks[ties], np.sign(apart - tied)))
        is_unanimous = votes.min() >= 0 and votes.sum() >= FEWEST_REPEATED
        if is_unanimous or votes.sum() > STANDARD_ERRORS * np.linalg.norm(votes):
            return True
    return False

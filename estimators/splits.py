"""Splitting rows at random. Rows with the same group always stay together."""

from collections.abc import Sequence

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array

FEWEST_ROWS = 20
"""For an estimator that holds some out."""

TEST_SHARE = 0.25
VALIDATION_SHARE = 0.2
MOST_VALIDATION_ROWS = 4096


def split(
    n: int, shares: Sequence[float], rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """Disjoint, shuffled and never empty sets of rows, in about the given proportions."""
    units = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    count, parts = units.max() + 1, len(shares)
    if count < parts:
        kind = "rows" if groups is None else "groups"
        raise UnsupportedError(f"{count} {kind} are too few to split into {parts} parts")
    edges = np.round(np.cumsum(shares)[:-1] / sum(shares) * count).astype(int)
    steps = np.arange(1, parts)
    edges = np.maximum.accumulate(np.clip(edges - steps, 0, count - parts)) + steps
    part_of_row = np.searchsorted(edges, rng.permutation(count), side="right")[units]
    return [rng.permutation(np.flatnonzero(part_of_row == part)) for part in range(parts)]


def validation_split(
    n: int,
    rng: np.random.Generator,
    groups: Array | None,
    share: float = VALIDATION_SHARE,
    most: int = MOST_VALIDATION_ROWS,
) -> list[Array]:
    """A training set, and a validation set of at most `most` rows for early stopping."""
    share = min(share, most / n)
    return split(n, [1 - share, share], rng, groups)


def three_way_split(n: int, rng: np.random.Generator, groups: Array | None) -> list[Array]:
    """Training, validation and test sets, of 60%, 15% and 25% of the rows."""
    require_rows(n)
    rest, test = split(n, [1 - TEST_SHARE, TEST_SHARE], rng, groups)
    return [*(rest[rows] for rows in validation_split(len(rest), rng, take(groups, rest))), test]


def shuffled_within(classes: Array | None, n: int, rng: np.random.Generator) -> Array:
    """A random order of `n` rows, in which each row is replaced by one of its own class."""
    order = rng.permutation(n)
    if classes is None:
        return order
    rows = np.empty(n, int)
    rows[classes.argsort(kind="stable")] = order[classes[order].argsort(kind="stable")]
    return rows


def rows_by_class(classes: Array) -> list[Array]:
    """The numbers of the rows in each class that occurs, in their order."""
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)


def require_rows(n: int) -> None:
    if n < FEWEST_ROWS:
        raise UnsupportedError(f"a trained estimator needs at least {FEWEST_ROWS} rows, not {n}")


def take(groups: Array | None, rows: Array) -> Array | None:
    return None if groups is None else groups[rows]


def shared_groups(groups: Array | None) -> Array | None:
    """The groups as numbers from 0, or None if each row is alone or all are together."""
    if groups is None:
        return None
    names, codes = np.unique(groups, return_inverse=True)
    return codes if 1 < len(names) < len(codes) else None


def joined_groups(partitions: Sequence[Array]) -> Array:
    """Numbers from 0 for the smallest groups that split no class of any partition."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, count = len(partitions[0]), len(partitions)
    rows = np.tile(np.arange(n), count)
    classes = np.concatenate([n * (1 + i) + each for i, each in enumerate(partitions)])
    links = coo_array((np.ones(len(rows), bool), (rows, classes)), shape=(n * (1 + count),) * 2)
    return np.unique(connected_components(links, directed=False)[1][:n], return_inverse=True)[1]

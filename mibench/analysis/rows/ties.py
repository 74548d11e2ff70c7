"""The ties in one column, and how far rounding or a natural pile explains them."""

from functools import cached_property

import numpy as np

from mibench.core.types import Array

MOST_LEVELS = 20
"""A column with no more distinct values than this is discrete, whatever they are."""

GAPS_IN_A_WINDOW = 64
CONTINUOUS_OCCUPANCY = 0.1
"""Continuous values seem to occupy 1 / GAPS_IN_A_WINDOW of a grid, since some lie close."""


class TiedColumn:
    """One column, as it appears in the distinct rows of a table.

    Attributes:
        side: The variable that it belongs to, `x` or `y`.
        counts: For each level, the number of rows that have it, repeated rows included.
        levels: The distinct values, in order.
        codes: For each distinct row, the place of its value in `levels`.
    """

    def __init__(self, values: Array, row_counts: Array, side: str, is_label: bool) -> None:
        self.side = side
        self.levels, self.codes = np.unique(values.astype(float), return_inverse=True)
        self.counts = np.bincount(self.codes, row_counts)
        self.is_discrete = is_label or len(self.levels) <= MOST_LEVELS

    @cached_property
    def occupancy(self) -> Array:
        """For each level, the share of the grid around it that the values occupy.

        The grid's step is the smallest gap nearby, so that rounded values are still recognised
        after a logarithm or another smooth map.
        """
        if self.is_discrete:
            return np.ones(len(self.levels))
        gaps = np.diff(self.levels)
        starts = np.arange(0, max(1, len(gaps) - GAPS_IN_A_WINDOW // 2), GAPS_IN_A_WINDOW)
        sizes = np.diff(starts, append=len(gaps))
        # The geometric mean ignores the wide gaps in a tail. Of random gaps it is 0.56 of the mean.
        typical = np.exp(np.add.reduceat(np.log(gaps), starts) / sizes)
        share = np.repeat(0.56 * np.minimum.reduceat(gaps, starts) / typical, sizes)
        is_even = np.abs(np.diff(np.log(gaps))) < np.log(1.8)
        even_runs = np.convolve(is_even, np.ones(7, int), "valid") == 7
        share[np.convolve(even_runs, np.ones(8, int)) > 0] = 1
        return np.append(share, share[-1])

    @cached_property
    def is_continuous(self) -> bool:
        return bool(np.median(self.occupancy) < CONTINUOUS_OCCUPANCY)

    @property
    def shows_no_grid(self) -> bool:
        return bool(np.median(self.occupancy) < 1.5 / GAPS_IN_A_WINDOW)

    @property
    def is_code(self) -> bool:
        """Whether its values may be names of classes, whose order says nothing."""
        if self.is_discrete:
            return True
        is_reused = self.counts.mean() >= 3 or np.median(np.diff(self.levels)) <= 2
        return bool(is_reused and not (self.levels % 1).any())

    def match_chance(self) -> Array:
        """For each distinct row, the chance that an independent row has the same value."""
        shares = np.bincount(self.codes)[self.codes] / len(self.codes)
        return np.asarray(shares * self.occupancy[self.codes])

    def is_natural_pile(self) -> Array:
        """For each distinct row, whether its value is one at which measurements pile up.

        These are zero and other round numbers, the limits of a scale, and the mean or median
        that stands in for missing values.
        """
        levels, weights = self.levels, self.counts / self.counts.sum()
        is_round = levels * 20 % 1 == 0
        is_pile = is_round if is_round.mean() < 0.1 else levels == 0
        is_pile[[0, -1]] = True
        rest = np.where(is_pile, 0, self.counts)
        central = np.searchsorted(weights.cumsum(), 0.5), np.abs(levels - levels @ weights).argmin()
        if rest.argmax() in central and rest.max() > 2 * np.partition(rest, -2)[-2]:
            is_pile[rest.argmax()] = True
        return np.asarray(is_pile[self.codes])

"""How the rows of a sample depend on each other. Estimators, intervals and tests all read it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mibench.core.types import Array

BLOCKS_OF_A_SERIES = 200
MANY_TRIALS = 10
"""With this many, the trials are the independent units, and no series is cut into blocks."""


@dataclass(frozen=True, eq=False)
class Dependence:
    """Groups and times. Without either, the rows are independent.

    Attributes:
        groups: Rows with equal numbers depend on each other. Splits and intervals keep them
            together, and they are not each other's nearest neighbours.
        times: Each row's time, in steps of its series. A test then shifts the series.
        trials: If there are several series, the number of each row's series.
        periods: The lengths, in steps, of the calendar's cycles, such as a week.
        theiler: If set, `groups` are only blocks of a series. Two rows may then be neighbours
            unless they are at most this many steps apart (Theiler, 1986).
    """

    groups: Array | None = None
    times: Array | None = None
    trials: Array | None = None
    periods: tuple[float, ...] = ()
    theiler: int | None = None

    def as_series(self, block: int = 2, theiler: int = 0) -> Self:
        """With groups for rows in the order of time: the trials, or blocks of `block` or more."""
        assert self.times is not None
        if self.has_many_trials:
            return replace(self, groups=self.trials)
        rows = len(self.times)
        length = max(2, block, 2 * theiler, rows // BLOCKS_OF_A_SERIES)
        return replace(self, groups=np.arange(rows) // length, theiler=theiler)

    @property
    def has_many_trials(self) -> bool:
        return self.trials is not None and len(np.unique(self.trials)) >= MANY_TRIALS

    def take(self, rows: Array) -> Self:
        groups, times, trials = (
            None if each is None else each[rows] for each in (self.groups, self.times, self.trials)
        )
        return replace(self, groups=groups, times=times, trials=trials)


INDEPENDENT_ROWS = Dependence()

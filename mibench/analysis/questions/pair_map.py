"""Where the dependence of two columns lies, for its picture."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_table, to_variable
from mibench.analysis.kinds import Labels
from mibench.analysis.prepare import prepare
from mibench.analysis.questions.tables import title_of
from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.estimators.pairs.bins import Bins, bins_of
from mibench.estimators.pairs.smooth import SmoothTables

EDGE = 0.05


class BinnedColumn(NamedTuple):
    """One axis of the picture.

    Attributes:
        values: Each row's value as the user gave it, such as a class's name.
        ranks: Each row's number among the sorted distinct values.
        bins: Each row's bin.
    """

    name: str
    values: Array
    ranks: Array
    bins: Array
    is_labels: bool


class PairMap(NamedTuple):
    """`ratios` is p(x, y) / p(x)p(y) for each pair of bins, from the smooth table of `adaptive`."""

    x: BinnedColumn
    y: BinnedColumn
    ratios: Array


def pair_map(x: Any, y: Any, labels: Labels = "auto") -> PairMap | None:
    """None unless x and y are single columns."""
    inputs = AlignedInputs(RowOptions(block=1), x=x, y=y)
    tables = [to_table(*each) for each in zip(inputs.tables, "xy", strict=True)]
    a, b = (to_variable(*each, allows_missing=True) for each in zip(tables, "xy", strict=True))
    if a.width > 1 or b.width > 1:
        return None
    prepared = prepare(a, b, inputs.context(len(a), len(b)), labels, numbers_too=True)
    sides, binned, bins = prepared.data.sides, [], []
    for side, table in zip(sides, tables, strict=True):
        if side.is_constant or side.width > 1:
            raise MibenchError(f"{side.name} has no picture: it is constant, or several indicators")
        values = pd.DataFrame(table).iloc[prepared.rows, 0].to_numpy()
        bins.append(bins_of(side))
        own = bins[-1].of_value[side.codes]
        binned.append(BinnedColumn(title_of(side), values, side.codes, own, side.is_labels))
    smooth = SmoothTables(bins[0], bins[1], binned[0].bins, binned[1].bins)
    return PairMap(binned[0], binned[1], smooth.ratios()[0][np.ix_(*map(_inner_bins, bins))])


def _inner_bins(bins: Bins) -> Array:
    """The outermost bins show the nearest inner one, since few rows hold the fit in the corners."""
    if bins.scores is None:
        return np.arange(len(bins.shares))
    first, last = bins.shares.cumsum().searchsorted([EDGE, 1 - EDGE])
    is_thin = bins.shares < EDGE / 2
    return np.where(is_thin, (each := np.arange(len(is_thin))).clip(first, last), each)

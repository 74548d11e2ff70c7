"""What `mibench.estimate` does about rows that are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mibench.analysis.rows.copies import find_copies
from mibench.analysis.rows.series import SerialDependence, find_series
from mibench.core.types import Array
from mibench.core.variables import PairedData, Timeline

MOST_IN_ONE_GROUP = 0.5
"""If joining groups puts a larger share of the rows in one, too few are left to hold out."""

LEAST_WINDOWS = 10


@dataclass(frozen=True)
class RowCheck:
    """The outcome of `check_rows`.

    Attributes:
        groups: The user's groups, joined with the sets of copies.
        is_contained: Whether the groups hold all the dependence between rows that was found.
            If not, an estimate is neither a bound nor an interval for the true value.
        window: For a time series, the number of rows over which they depend on each other.
        series_warnings: Those of the warnings that say that the rows are a series.
    """

    groups: Array | None
    warnings: tuple[str, ...]
    is_contained: bool
    window: int | None = None
    series_warnings: tuple[str, ...] = ()

    def marked(self, data: PairedData) -> PairedData:
        """The data with these groups, and with a timeline if it is a series."""
        timeline = None if self.window is None else Timeline(np.arange(len(data)), self.window)
        return replace(data, groups=self.groups, timeline=data.timeline or timeline)


def check_rows(data: PairedData, block: int | None) -> RowCheck:
    """Look for copied rows and for series. With `block=1`, the rows count as independent."""
    if data.timeline:
        return RowCheck(data.groups, (), is_contained=True)
    groups, warnings, is_contained = data.groups, [], True
    if groups is not None and not groups.any():
        warning = "all rows are in one group or block, so they were treated as independent"
        return RowCheck(groups, (warning,), is_contained=False)
    if copies := {} if block == 1 else find_copies(data):
        groups, is_contained = _keep_together(list(copies.values()), data.groups)
        warnings.append(_copies_warning(copies, is_contained))
    series = find_series(replace(data, groups=groups))
    advice = (_series_warning(series, block, data.groups is not None),) if series else ()
    memory = series.memory if series else (block or 0) // 2
    window = min(memory, len(data) // LEAST_WINDOWS) if memory and block != 1 else None
    return RowCheck(groups, (*warnings, *advice), is_contained and not series, window, advice)


def _keep_together(copies: Sequence[Array], given: Array | None) -> tuple[Array, bool]:
    """Groups that hold each set of copies and each given group, and whether that was possible."""
    partitions = [*copies] if given is None else [*copies, given]
    joined = _joined(partitions)
    largest = max(np.bincount(partition).max() for partition in partitions)
    if np.bincount(joined).max() <= max(largest, MOST_IN_ONE_GROUP * len(joined)):
        return joined, True
    originals = min(copies, key=lambda partition: len(np.unique(partition)))
    return (originals if given is None else given[originals]), False


def _joined(partitions: Sequence[Array]) -> Array:
    """Numbers from 0 for the smallest groups that split no class of any partition."""
    if len(partitions) == 1:
        return np.unique(partitions[0], return_inverse=True)[1]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(partitions[0])
    rows = np.tile(np.arange(n), len(partitions))
    classes = np.concatenate([n * (1 + i) + each for i, each in enumerate(partitions)])
    size = n * (1 + len(partitions))
    links = coo_array((np.ones(len(rows), bool), (rows, classes)), shape=(size, size))
    return np.unique(connected_components(links, directed=False)[1][:n], return_inverse=True)[1]


def _copies_warning(copies: dict[str, Array], is_contained: bool) -> str:
    counts = {name: np.count_nonzero(rows != np.arange(len(rows))) for name, rows in copies.items()}
    name = max(counts, key=lambda name: counts[name])
    what = "are exact copies of other rows" + ("" if name == "both" else f" in {name}")
    outcome = (
        "so each set of copies was kept together as one group"
        if is_contained
        else "and they link too many rows to keep them all together, so the value may be too high"
    )
    return (
        f"{counts[name]:,} of the {len(copies[name]):,} rows {what}, {outcome}; remove duplicates, "
        "or set block=1 if the repeated values are independent observations"
    )


def _series_warning(series: SerialDependence, block: int | None, has_groups: bool) -> str:
    found = (
        f"x and y both depend on earlier rows, as in a time series (autocorrelation over about "
        f"{series.memory:,} rows, in columns {' and '.join(series.columns)})"
    )
    if block == 1:
        return f"{found}; block=1 ignores that, which is right only if the rows are just sorted"
    if block is not None:
        found += f", and block={block} is too short for that"
    elif has_groups:
        found += ", also from one group to the next"
    advice = f"set block={series.block}"
    if series.block < series.memory or (block or 0) >= series.block:
        advice = (
            f"block={series.block} helps little, so take differences or remove trends and seasons"
        )
    elif not has_groups:
        advice += ", or give groups if the rows come from a few subjects"
    return (
        f"{found}; unrelated series also look dependent, so the value may be far too high and the "
        f"interval does not cover the true value; {advice}; if the rows are just sorted, and not "
        "in time order, set block=1"
    )

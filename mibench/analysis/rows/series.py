"""Whether the order of the rows shows a series, and whether drift could explain a dependence."""

import numpy as np
from scipy.special import ndtr

from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered
from mibench.estimators.permutation.arrangements import exceeds_shifts
from mibench.estimators.ranks import normal_scores, rank_shares
from mibench.estimators.regression.linear import with_residuals
from mibench.estimators.splits import take

FEWEST_ROWS = 30
MOST_COLUMNS = 4
STANDARD_ERRORS = 4.0
SMOOTH = 0.9
"""The lag-one autocorrelation of the ranks above which a series drifts."""

GROWTH = 1.3
"""Over a fiftieth of the rows, a series moves at least this much further than in one step."""

JUMP = 8
"""In median steps. If such jumps make up a column's spread, they separate batches."""

MOST_SHIFTED_ROWS = 20_000
NEIGHBOURS = 5


def check_series(data: PairedData, rows: Array) -> tuple[float, bool]:
    """The memory that both variables have in these rows, and whether drift explains their value.

    The memory is the smaller of their lag-one autocorrelations, or 0 unless both are series.
    """
    trials, times = data.dependence.trials, data.dependence.times
    if trials is not None and times is not None and len(np.unique(times)) == len(times):
        trials, rows = None, rows[times[rows].argsort()]  # The groups are parts of one series.
    if trials is not None:
        rows = rows[trials[rows].argsort(kind="stable")]
    if len(rows) < len(data) or data.dependence.trials is not None:
        data, trials, times = data.take(rows), take(trials, rows), take(times, rows)
    memory = 1.0
    for side in reversed(data.sides):  # A ranking's target is the same each time.
        if not (memory := min(memory, max(_memories(side, trials, times).values(), default=0.0))):
            break
    return memory, memory > SMOOTH and _is_drift(data, trials, times)


def may_be_series(side: Variable) -> bool:
    return bool(_memories(side, None, None))


def _memories(side: Variable, groups: Array | None, times: Array | None) -> dict[int, float]:
    """The rank autocorrelations, within groups, of the columns that follow their own past most.

    Without `times`, the rows may be merely sorted, or in batches.
    """
    if (n := len(side)) < FEWEST_ROWS:
        return {}
    table, rough, found = side.columns, side.persistence, {}
    for index in np.argsort(-rough)[:MOST_COLUMNS]:
        if rough[index] * np.sqrt(n) < STANDARD_ERRORS / 2:
            break
        ranks = n * rank_shares(column := table[:, index].astype(float))
        if groups is not None:
            ranks -= (np.bincount(groups, ranks) / np.bincount(groups).clip(1))[groups]
        correlation = 1 - np.mean(np.diff(ranks) ** 2) / (2 * ranks.var() + 1e-12)
        is_series = _wanders(ranks) or (times is not None and _is_trend(column, times))
        if is_series and correlation * np.sqrt(n) > STANDARD_ERRORS:
            found[int(index)] = min(correlation + 4 / n, 1 - 1 / n)  # Less its bias.
    return found


def _wanders(ranks: Array) -> bool:
    """Whether a column moves as a series does, and not as a sorted or batched table's column.

    A sorted column moves one way, and a design repeats itself. Noise around either, or around the
    levels of a few batches, is as large between adjacent rows as between distant ones.
    """
    steps, lag = np.diff(ranks), max(4, len(ranks) // 50)
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    returns = np.flatnonzero((ranks[1:] == ranks[0]) & (steps != 0)) + 1
    if 3 * min(ups, downs) <= max(ups, downs) or (
        len(returns) and np.array_equal(ranks[returns[0] :], ranks[: -returns[0]])
    ):
        return False
    if ups + downs < len(steps) / 2:  # Values that last, such as labels, must come back.
        return bool(ups + downs > 2 * len(np.unique(ranks)))
    far = ranks[lag:] - ranks[:-lag]
    turns = np.mean(
        np.diff(steps[steps != 0] > 0)
    )  # Noise turns at 2 steps in 3, a walk at 1 in 2.
    if turns < 2 / 3 - 1 / np.sqrt(ups + downs) and 0.02 < np.mean(far > 0) < 0.98:
        return True
    near, grown = (np.median(np.abs(each - np.median(each))) for each in (steps, far))
    jumps = steps[np.abs(steps) > JUMP * near]
    return bool(grown > GROWTH * near + 1 and jumps @ jumps < 4 * ranks.var())


def _is_trend(column: Array, times: Array) -> bool:
    """Whether a column takes many values, and is not just the time in other units."""
    if len(np.unique(column)) < FEWEST_ROWS or not np.ptp(times):
        return False
    return bool(abs(np.corrcoef(column / np.ptp(column), times)[0, 1]) < 1 - 1e-6)


def _is_drift(data: PairedData, groups: Array | None, times: Array | None) -> bool:
    """Whether both variables are smooth, and look as dependent after one is shifted in time."""
    if data.x.is_labels and data.y.is_labels:
        return False
    rng = derive_rng("drift")
    x, y = (
        [side.columns[:, i] for i, own in _memories(side, groups, times).items() if own > SMOOTH]
        for side in with_residuals(data, rng).sides
    )
    if not (x and y):
        return False
    rows = np.arange(0, len(data), 1 + len(data) // MOST_SHIFTED_ROWS)
    in_x, in_y = (np.column_stack([rank_shares(c[rows]) for c in columns]) for columns in (x, y))
    # Of several columns, the pair whose steps agree best. Drift has no say in that choice.
    agreement = np.abs(np.diff(in_x, axis=0).T @ np.diff(in_y, axis=0))
    i, j = np.unravel_index(agreement.argmax(), agreement.shape)
    pair = sorted([in_x[:, [i]], in_y[:, [j]]], key=np.ndarray.tobytes)
    moved, fixed = (Space.of(jittered(column, rng)) for column in pair)
    z = Space(len(rows))
    if given := data.given and data.given.take(rows):
        z = Space.of(jittered(ndtr(normal_scores(given.measurements)), rng), given.classes)

    def nats(order: Array) -> float:
        return Points(moved.take(order), fixed, z, Exclusion()).terms(NEIGHBOURS).nats

    return not exceeds_shifts(nats, len(rows))

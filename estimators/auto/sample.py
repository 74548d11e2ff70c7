"""`auto`'s critics on a fixed sample, by cross-fitting: each row is read by a fit to other rows."""

import numpy as np
import threadpoolctl
import torch

from mibench.core.errors import UnsupportedError
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.estimators import intervals
from mibench.estimators.auto.bound import ceiling_warning
from mibench.estimators.auto.folds import Design, Fold, PreparedVariable, fit_fold
from mibench.estimators.splits import split, take, validation_split

FOLDS = 4
VALIDATION_SHARE = 1 / 6
MOST_VALIDATION_ROWS = 2048
ROWS_TO_DROP_NETWORKS = 100
ENOUGH_TEST_ROWS = 20_000
"""No fold is read on more, and no further fold is fitted once as many are read."""

MOST_COLUMNS_ON_ONE_THREAD = 64
"""Threads gain little on so few, and on a busy machine they wait for each other at every step."""

NOTABLE_NATS = 0.03
NOTABLE_SHARE = 0.05
OVERFIT_NATS = 0.1
OVERFIT_SHARE = 0.25
UNSETTLED = "the critic may still be improving; raise max_steps"


@torch.inference_mode(False)
def cross_fitted(
    x: Array, y: Array, max_steps: int, rng: np.random.Generator, groups: Array | None
) -> Estimate:
    """A lower bound. The top of its interval adds what the critics lose by learning from few rows:
    their lead on their own training rows, or their gain from doubling those, if that is more."""
    is_narrow = x[0].size + y[0].size <= MOST_COLUMNS_ON_ONE_THREAD
    with threadpoolctl.threadpool_limits(1 if is_narrow else None):
        return _cross_fitted(x, y, max_steps, rng, groups)


def _cross_fitted(
    x: Array, y: Array, max_steps: int, rng: np.random.Generator, groups: Array | None
) -> Estimate:
    sides = PreparedVariable.of(x, rng), PreparedVariable.of(y, rng)
    design = Design.for_sides(*sides, max_steps)
    folds: list[Fold] = []
    tested: list[Array] = []
    readings, leads, rise = [], [], 0.0
    for test in split(len(x), [1] * FOLDS, rng, groups):
        rest, test = np.setdiff1d(np.arange(len(x)), test), test[:ENOUGH_TEST_ROWS]
        parts = validation_split(
            len(rest), rng, take(groups, rest), VALIDATION_SHARE, MOST_VALIDATION_ROWS
        )
        train, validation = rest[parts[0]], rest[parts[1]]
        _require_pairs(train, validation, test)
        folds.append(fold := fit_fold(*sides, train, validation, design, rng))
        if not tested:  # Later folds follow the first, but few rows cannot rule networks out.
            is_sure = fold.design.kinds or len(validation) >= ROWS_TO_DROP_NETWORKS
            design = fold.design if is_sure else design._replace(kinds=design.kinds[:1])
        readings.append((fold.bound, terms := fold.terms(test)))
        values = fold.bound.values(terms)
        leads.append(fold.bound.values(fold.terms(train[: len(test)])).mean() - values.mean())
        if not tested and len(half := _half(train, rng, groups)) > 1:
            smaller = fit_fold(*sides, half, validation, fold.design, rng)
            rise = _clear_mean(
                values - smaller.bound.values(smaller.terms(test)), take(groups, test)
            )
        tested.append(test)
        if sum(map(len, tested)) >= ENOUGH_TEST_ROWS:
            break
    values = np.concatenate([bound.values(terms) for bound, terms in readings]).round(12)
    nats, lead = float(values.mean()), float(np.mean(leads))
    interval = intervals.of_mean(values, take(groups, np.concatenate(tested)))
    warnings = [*ceiling_warning(readings)]
    if lead > max(OVERFIT_NATS, OVERFIT_SHARE * nats):
        warnings.append(
            f"the critic has overfitted: it reads {to_bits(lead):.2f} bits more on its training "
            "rows than on others, so the true value may be higher; use more rows or fewer columns"
        )
    if rise > max(NOTABLE_NATS, NOTABLE_SHARE * nats):
        warnings.append(
            f"the estimate is still rising with the number of rows: half of them give "
            f"{to_bits(rise):.2f} bits less, so the true value is probably higher"
        )
    if not all(fold.has_settled for fold in folds):
        warnings.append(UNSETTLED)
    widened = interval and (interval[0], interval[1] + max(lead, rise, 2 / len(values)))
    return Estimate(nats, widened, warnings=tuple(warnings))


def _require_pairs(*parts: Array) -> None:
    if min(map(len, parts)) < 2:
        raise UnsupportedError("too few rows are held out to form an unpaired sample")


def _half(rows: Array, rng: np.random.Generator, groups: Array | None) -> Array:
    if groups is not None and len(np.unique(groups[rows])) < 2:
        return rows[:0]
    return np.asarray(rows[split(len(rows), [1, 1], rng, take(groups, rows))[0]])


def _clear_mean(values: Array, groups: Array | None) -> float:
    """Their mean, or 0 unless that is significantly positive."""
    interval = intervals.of_mean(values, groups)
    return float(values.mean()) if interval and interval[0] > 0 else 0.0

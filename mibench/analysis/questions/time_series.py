"""`mibench.lags` and `mibench.transfer_entropy`: information between the steps of two series."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.conversion import to_variable
from mibench.analysis.estimating import Request, estimate_pairs
from mibench.analysis.preparation import (
    RowContext,
    has_few_whole_numbers,
    index_warnings,
    require_equal_lengths,
)
from mibench.analysis.questions.survey import resolution_warnings, survey, with_warnings
from mibench.analysis.questions.tables import joined
from mibench.analysis.result import Result
from mibench.analysis.rows.checking import LEAST_WINDOWS
from mibench.analysis.rows.series import find_series
from mibench.core.errors import MibenchError
from mibench.core.settings import whole_number
from mibench.core.variables import PairedData, Timeline, Variable

MOST_HISTORY = 1000


class SeriesPair:
    """A source and a target series, with any condition and trials. Rows are equal steps in time.

    Measurements are standardised as whole series, so that all lags of one share a scale.
    """

    def __init__(self, source: Any, target: Any, given: Any, groups: Any) -> None:
        x, y = to_variable(source, "source", True), to_variable(target, "target", True)
        require_equal_lengths(source=len(x), target=len(y))
        context = RowContext.of(len(x), given, groups, None, allows_missing=True)
        if context.groups is not None and (context.groups < 0).any():
            raise MibenchError("groups lacks a value; each row needs its trial")
        trials = np.zeros(len(x), int) if context.groups is None else context.groups
        order = np.argsort(trials, kind="stable")
        series = [each.take(order) for each in (x, y, context.given) if each is not None]
        self._is_standardized = all(_has_one_scale(each) for each in series)
        self.source, self.target, *self.given = (
            _standardized(each) if self._is_standardized else each for each in series
        )
        self.trials, self.rows = trials[order], len(x)
        self.warnings = [*index_warnings(source=source, target=target, given=given, groups=groups)]

    def at(self, lag: int, history: int, source_history: int, theiler: int) -> PairedData:
        """Pair the target with the source `lag` steps earlier, given the target's `history`.

        With a history, the condition's own past is given too, and otherwise its present.
        """
        past = range(1, history + 1)
        parts = [self._lagged(self.target, step) for step in past]
        parts += [self._lagged(each, step) for each in self.given for step in past or [0]]
        x = joined(
            [self._lagged(self.source, lag + step) for step in range(source_history)], "source"
        )
        steps, is_one_trial = np.arange(self.rows), not self.trials.any()
        timeline = Timeline(
            steps + self.trials * (theiler + 1),
            theiler,
            self._is_standardized,
            None if is_one_trial else self.trials,
        )
        context = RowContext(joined(parts, "given") if parts else None, timeline.blocks, timeline)
        return context.pair(x, self.target)

    def reachable_rows(self, furthest: int) -> int:
        """How many rows have `furthest` earlier rows in their trial."""
        return int(np.maximum(np.bincount(self.trials) - furthest, 0).sum())

    def memory(self) -> int:
        """The number of steps over which both series depend on their own past."""
        data = self.at(0, 0, 1, 0)
        series = find_series(PairedData(data.x, data.y))
        return min(series.memory, len(data) // LEAST_WINDOWS) if series else 0

    def _lagged(self, series: Variable, lag: int) -> Variable:
        """Each row holds the value `lag` steps earlier, or NaN if that is outside its trial."""
        earlier = np.arange(self.rows) - lag
        inside = earlier.clip(0, self.rows - 1)
        is_known = (earlier == inside) & (self.trials[inside] == self.trials)
        return replace(series, values=np.where(is_known[:, None], series.columns[inside], np.nan))


def _has_one_scale(series: Variable) -> bool:
    """Whole numbers that may be labels must stay whole, and so are scaled lag by lag."""
    return not any(map(has_few_whole_numbers, series.columns.T))


def _standardized(series: Variable) -> Variable:
    values = pd.DataFrame(series.columns, dtype=float)
    scaled = ((values - values.mean()) / values.std().replace(0, 1)).to_numpy()
    return replace(series, values=np.where(series.has_kind("label"), series.columns, scaled))


def transfer(
    pair: SeriesPair, request: Request, lag: int, history: int, source_history: int, theiler: int
) -> Result:
    lag, theiler = whole_number(lag, "lag", least=1), whole_number(theiler, "theiler", least=0)
    history = _history(history, "history", least=1)
    source_history = _history(source_history, "source_history", least=1)
    if not (reachable := pair.reachable_rows(furthest := max(history, lag + source_history - 1))):
        raise MibenchError(f"no series or trial is longer than the {furthest} steps of its history")
    data = pair.at(lag, history, source_history, theiler)
    result = estimate_pairs(data, request, interval=True).with_dropped_rows(reachable - len(data))
    return replace(result, measure="transfer_entropy").with_warnings(*pair.warnings)


def by_lag(
    pair: SeriesPair,
    request: Request,
    lags: int | Iterable[int],
    history: int,
    source_history: int,
    theiler: int | None,
) -> pd.DataFrame:
    history = _history(history, "history", least=0)
    source_history = _history(source_history, "source_history", least=1)
    steps = _checked_lags(lags, longest=int(np.bincount(pair.trials).max()))
    if theiler is None:
        theiler = 0 if history else pair.memory()
    window = whole_number(theiler, "theiler", least=0)
    table = survey(
        steps,
        lambda lag: pair.at(lag, history, source_history, window),
        request,
        "Lags",
        stops_early=False,
    ).set_axis(pd.Index(steps, name="lag"))
    tested = ["p_value", "q_value", "null_low_bits", "null_high_bits"]
    table = table[["bits", *tested, "correlation", "rows", "note"]]
    table.attrs["theiler"] = window
    warnings = [*pair.warnings, *resolution_warnings(table, request.permutations)]
    if window and not history and not request.permutations:
        warnings.append(
            "both series depend on their own past, so they can look related by chance, and at "
            "many lags; set permutations for a null band, or history=1 for transfer entropy"
        )
    return with_warnings(table, warnings)


def _history(value: int, name: str, least: int) -> int:
    if (steps := whole_number(value, name, least)) > MOST_HISTORY:
        raise MibenchError(f"{name} is at most {MOST_HISTORY:,} steps, not {steps:,}")
    return steps


def _checked_lags(lags: Any, longest: int) -> list[int]:
    steps = []
    for lag in lags if isinstance(lags, Iterable) else [lags]:
        if not isinstance(lag, numbers.Integral):
            raise MibenchError(f"lags takes whole numbers, such as range(11), not {lag!r}")
        if abs(int(lag)) >= longest:
            raise MibenchError(
                f"lag {lag} reaches beyond the longest series or trial, of {longest} rows"
            )
        steps.append(int(lag))
    if not steps:
        raise MibenchError("lags is empty")
    return list(dict.fromkeys(steps))

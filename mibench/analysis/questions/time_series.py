"""`mibench.lags` and `mibench.transfer_entropy`: information between the steps of two series."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any, cast

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request, answer
from mibench.analysis.context import AlignedInputs, RowContext, RowOptions, count_of_rows
from mibench.analysis.conversion import to_variable
from mibench.analysis.questions.tables import joined, title_of
from mibench.analysis.result import Result
from mibench.analysis.survey import Pair, resolution_warnings, summary, survey, with_warnings
from mibench.core.errors import MibenchError
from mibench.core.limits import check_limit
from mibench.core.settings import whole_number
from mibench.core.stages import showing_stages
from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.estimators.scaling import Scaling
from mibench.io.clocks import Clock, whole_steps

MOST_HISTORY = 1000


class Timeline:
    """The rows of some series in the order of their trials and times.

    Without times, the rows of each trial are its consecutive steps.

    Attributes:
        order: The user's numbers of the rows.
    """

    def __init__(self, context: RowContext, rows: int) -> None:
        trials = np.zeros(rows, int) if context.groups is None else context.groups
        clock = context.clock or Clock(pd.Series(trials).groupby(trials).cumcount().to_numpy(float))
        if (trials < 0).any() or np.isnan(clock.steps).any():
            lacking = "groups" if (trials < 0).any() else "time"
            raise MibenchError(f"{lacking} lacks a value, which each row of a series needs")
        self.order = order = np.lexsort((clock.steps, trials))
        self._trials, self._steps = trials[order], whole_steps(clock.steps[order], trials[order])
        self.clock, self._context = clock._replace(steps=clock.steps[order]), context

    def __len__(self) -> int:
        return len(self._steps)

    def context(self, rows: Array) -> RowContext:
        """That of these rows, without a condition."""
        groups = None if self._context.groups is None else self._trials[rows]
        clock = self.clock._replace(steps=self.clock.steps[rows])
        return RowContext(None, groups, clock, self._context.block)

    def steps_of_all(self, lags: Any) -> list[int]:
        is_list = isinstance(lags, Iterable) and not isinstance(lags, str)
        if not (steps := list(dict.fromkeys(map(self.steps_of, lags if is_list else [lags])))):
            raise MibenchError("lags is empty")
        return steps

    def steps_of(self, lag: Any) -> int:
        """A lag is a whole number of steps, or a span of time."""
        if isinstance(lag, str | timedelta | np.timedelta64):
            lag = self.clock.steps_in(lag)
        if not isinstance(lag, numbers.Real) or abs(lag) == np.inf or lag % 1:
            raise MibenchError(
                f"lags are whole numbers, or spans of time such as '3h', not {lag!r}"
            )
        longest = pd.Series(self._steps).groupby(self._trials).agg(np.ptp).max() + 1
        if abs(steps := int(cast(int, lag))) >= longest:
            raise MibenchError(
                f"lag {lag} reaches beyond the longest series or trial, of {longest} steps"
            )
        return steps

    def earlier(self, lags: Iterable[int]) -> dict[int, Array]:
        """For each lag, and for 0, the rows that many steps before those that have them all."""
        found = {}
        for lag in {0, *lags}:
            rows = self._steps.searchsorted(self._steps - lag).clip(max=len(self) - 1)
            exists = (self._steps[rows] == self._steps - lag) & (self._trials[rows] == self._trials)
            found[lag] = np.where(exists, rows, -1)
        if not (is_whole := np.min(list(found.values()), axis=0) >= 0).any():
            raise MibenchError(
                f"no series or trial is longer than the {max(map(abs, found))} steps of its "
                "history without a gap; to count rows as steps, give their numbers as time"
            )
        return {lag: rows[is_whole] for lag, rows in found.items()}


class SeriesPair(Timeline):
    """A source and a target series.

    Args:
        history, source_history: How many past steps of the target and of the source are used.
    """

    def __init__(
        self,
        source: Any,
        target: Any,
        options: RowOptions,
        history: int,
        source_history: int,
        theiler: int,
    ) -> None:
        self.history = _history(history, "history", least=0)
        self._source_history = _history(source_history, "source_history", least=1)
        inputs = AlignedInputs(options, source=source, target=target)
        x, y = (
            to_variable(inputs.tables[0], "source", True),
            to_variable(inputs.tables[1], "target", True),
        )
        super().__init__(context := inputs.context(len(x), len(y)), len(x))
        self.title, self.notes = (
            f"from {title_of(x)} to {title_of(y, context.given)}",
            context.notes,
        )
        series = [each.take(self.order) for each in (x, y, context.given) if each is not None]
        # With a history, all lags of a series share its scale, as the published methods have it.
        self._source, self._target, *self._given = map(standardized, series) if history else series
        self.theiler = count_of_rows(theiler, "theiler", least=0)

    def at(self, lag: int) -> Pair:
        """Pair the target with the source `lag` steps earlier, given the target's history.

        With a history, the condition's own past is given too, and otherwise its present. Rows whose
        past lies outside their series are left out.
        """
        past, reach = range(1, self.history + 1), range(lag, lag + self._source_history)
        earlier = self.earlier([*past, *reach])
        parts = [self._target.take(earlier[step]) for step in past]
        parts += [each.take(earlier[step]) for each in self._given for step in past or [0]]
        x = joined([self._source.take(earlier[step]) for step in reach], "source")
        context = replace(
            self.context(earlier[0]),
            given=joined(parts, "given") if parts else None,
            theiler=self.theiler,
            is_standardized=bool(self.history),
        )
        return x, self._target.take(earlier[0]), context


def standardized(series: Variable) -> Variable:
    values = series.columns.astype(float)
    for column in (values[:, index] for index in np.flatnonzero(series.has_kind("measurement"))):
        if len(known := column[~np.isnan(column)]):
            # A wild cell would move a mean so far that subtracting it erased all other values.
            column[:] = (column - np.median(known)) / Scaling(known).scale
    return replace(series, values=values)


def _history(value: int, name: str, least: int) -> int:
    check_limit(name, steps := whole_number(value, name, least), MOST_HISTORY)
    return steps


def transfer(pair: SeriesPair, request: Request, lag: Any) -> Result:
    whole_number(pair.history, "history", least=1)
    steps = whole_number(pair.steps_of(lag), "lag", least=1)
    with showing_stages("Estimating"):
        result = answer(*pair.at(steps), request).result
    return replace(result, measure="transfer_entropy").with_warnings(*map(str, pair.notes))


def by_lag(pair: SeriesPair, request: Request, lags: Any) -> pd.DataFrame:
    steps = pair.steps_of_all(lags)
    answers = survey(steps, pair.at, len(pair), request, "Lags")
    tested = ["p_value", "q_value", "null_low_bits", "null_high_bits"]
    table = answers[["bits", *tested, "correlation", "rows", "note"]]
    table = table.set_axis(pd.Index(steps, name="lag"))
    title = f"{'Transfer entropy' if pair.history else 'MI'} {pair.title}"
    if pair.clock.unit != "numbers":
        table.attrs["step"] = pair.clock.step_text
        title += f", in steps of {pair.clock.step_text}"
    table.attrs |= {"question": "lags", "title": title, "theiler": pair.theiler}
    warnings = summary(answers, lambda position: f"lag {steps[position]}")
    return with_warnings(
        table, [*pair.notes, *warnings, *resolution_warnings(answers, request.permutations)]
    )

"""Reading the times that a user gives for the rows, as steps of a series."""

import re
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.core.devices import on_host
from mibench.core.errors import MibenchError
from mibench.core.types import Array

DAY = 86_400
CYCLES = {
    "seconds": (DAY, 7 * DAY, 365.2425 * DAY),
    "months": (12,),
    "business days": (5, 261),
    "numbers": (),
}
MOST_JITTER = 0.25
"""Of a step. On a regular grid, nine gaps in ten are this close to a whole number of steps."""

MONTH_NAME = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|ju(?:ne?|ly?)|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?:1[7-9]|2[01])\d\d"
YEAR_AND_MONTH = (
    rf"{_YEAR}(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4])|(?:0?[1-9]|1[0-2])/{_YEAR}"
    rf"|(?i:{MONTH_NAME})[- ]{_YEAR}"
)
"""A month or a quarter, such as 1992-07, 7/1992, Jul 1992 or 1992Q3."""

_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d"


class Clock(NamedTuple):
    """When each row was recorded.

    Attributes:
        steps: For each row, the steps since the first time. NaN if its time or group is missing.
        step: The usual shortest gap within a group, in `unit`.
        unit: `seconds`, `months`, `business days` or `numbers`.
    """

    steps: Array
    step: float = 1.0
    unit: str = "numbers"

    @property
    def periods(self) -> tuple[float, ...]:
        """The calendar's cycles, in steps."""
        return tuple(cycle / self.step for cycle in CYCLES[self.unit])

    @property
    def step_text(self) -> str:
        """The length of a step, such as `3 hours`, if the times are dates or durations."""
        units = {"day": DAY, "hour": 3600, "minute": 60} if self.unit == "seconds" else {}
        name, size = next(
            ((k, v) for k, v in units.items() if not self.step % v), (self.unit[:-1], 1)
        )
        return f"{self.step / size:g} {name}" + ("" if self.step == size else "s")

    def steps_in(self, span: str | timedelta | np.timedelta64) -> int:
        """The number of steps in a span of time, such as `3h`."""
        if self.unit != "seconds":
            raise MibenchError(f"a lag of {span} needs times that count days or shorter steps")
        try:
            steps = pd.Timedelta(span).total_seconds() / self.step
        except ValueError:
            steps = np.nan
        if not abs(steps - np.round(steps)) <= 0.01 * abs(steps):
            raise MibenchError(
                f"a lag of {span!r} is not a whole number of steps of {self.step_text}"
            )
        return round(steps)


def read_clock(time: Any, groups: Array | None, rows: int) -> Clock:
    """From dates, durations or numbers. Each may occur once in a group."""
    values = _as_index(time)
    if len(values) != rows:
        raise MibenchError(f"time has {len(values)} values for {rows} rows")
    numbers, unit = _as_numbers(values)
    if isinstance(getattr(time, "freq", None), pd.offsets.BusinessDay):
        numbers, unit = np.sign(time.freq.n) * np.arange(rows, dtype=float), "business days"
    series = np.zeros(rows, int) if groups is None else groups
    numbers = np.where(series < 0, np.nan, numbers)
    order = np.lexsort((numbers, series))
    gaps = np.where(np.diff(series[order]) == 0, np.diff(numbers[order]), np.nan)
    if (gaps == 0).any():
        first = f"the times repeat, such as {values[order[np.argmax(gaps == 0)]]}"
        if groups is not None:
            raise MibenchError(f"{first}, within one group; keep one row for each time")
        raise MibenchError(
            f"{first}; if the rows are several series, name each row's series by groups; if they "
            "are no series, give no time, and drop a date index by reset_index"
        )
    gaps = gaps[~np.isnan(gaps)]
    step = float(np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.1)])) if len(gaps) else 1.0
    return Clock(numbers / step, step, unit)


def whole_steps(steps: Array, trials: Array) -> Array:
    """For rows in order, whole numbers whose differences within a trial count its steps."""
    gaps = np.where(np.diff(trials) == 0, np.diff(steps), 1).clip(max=2**31)
    whole = gaps.round()
    if len(gaps) and (whole.min() < 1 or np.quantile(abs(gaps - whole), 0.9) > MOST_JITTER):
        raise MibenchError("the times are not evenly spaced, as lags need; resample the series")
    return np.append(0, whole.astype(np.int64).cumsum())


def as_dates(column: "pd.Series[Any]") -> "pd.Series[pd.Timestamp] | None":
    """The column as times, if it holds dates, or text such as 2024-03-01 or Jul 1992."""
    if column.dtype.kind in "Miuf":
        return column if column.dtype.kind == "M" else None
    kind = pd.api.types.infer_dtype(column)
    if kind in ("datetime", "date"):
        return pd.to_datetime(column, utc=True)
    if kind != "string" or not len(text := column.dropna()):
        return None
    if re.match(_YEAR_FIRST, text.iloc[0]):
        form = "ISO8601"
    elif all(re.fullmatch(YEAR_AND_MONTH, each) for each in text):
        form = "mixed"
    else:
        return None
    dates = pd.to_datetime(column, format=form, utc=True, errors="coerce")
    return dates if dates.count() == column.count() else None


def _as_index(time: Any) -> "pd.Index[Any]":
    time = on_host(time)
    if np.ndim(time) == 2 and np.shape(time)[1] == 1:
        time = pd.DataFrame(time).iloc[:, 0]
    if np.ndim(time) != 1:
        raise MibenchError("time takes one date or number for each row, such as table['date']")
    column = pd.Series(time).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        column = pd.Series(column.tolist())
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    dates = as_dates(column)
    return pd.Index(column if dates is None else dates)


def _as_numbers(values: "pd.Index[Any]") -> tuple[Array, str]:
    """The time since the first, and its unit."""
    if isinstance(values, pd.DatetimeIndex):
        local, known = values.tz_localize(None), values.dropna().tz_localize(None)
        if (known - known.normalize()).nunique() == 1:  # Whole days, also across summer time.
            if known.day.nunique() == 1 or known.is_month_end.all():
                months = np.asarray(12.0 * local.year + local.month)
                return months - np.nanmin(months), "months"
            values = local
        values = values - values.min()
    if isinstance(values, pd.TimedeltaIndex):
        return np.asarray((values - values.min()).total_seconds()), "seconds"
    if values.dtype.kind not in "iuf" or np.isinf(values.astype(float)).any():
        raise MibenchError(
            f"time takes dates or finite numbers, not values such as {values[0]!r}; convert "
            "them, for example by pandas.to_datetime"
        )
    return np.asarray((values - values.min()).astype(float)), "numbers"

"""Reading dates and clock times as people write them, without guessing the day or the century."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mibench.core.types import Array
from mibench.io.clocks import MONTH_NAME, YEAR_AND_MONTH
from mibench.io.tables.cells import TEXT, Column, cell_error, matches, odd_cell_error
from mibench.io.tables.options import Reading

_TIME = r"(?:[Tt ,]+\d.*)?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_YEAR_FIRST = rf"\d{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.]\d\d?{_TIME}"
_CLEAR = rf"{_YEAR_FIRST}|\d{{4}}[-/ ]{MONTH_NAME}(?:[-/ ]\d\d?{_TIME})?"
_IN_NUMBERS = rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d)({_TIME})"
_MONTH_AND_YEAR = rf"(?P<m>{MONTH_NAME})[-/, ']+{_YEAR}"
_WITH_NAMES = (
    _MONTH_AND_YEAR,
    rf"(?:[a-z]+,? )?(?P<d>{_DAY})[-/ ]?(?P<m>{MONTH_NAME})[-/, ]*{_YEAR}(?P<time>{_TIME})",
    rf"(?:[a-z]+,? )?(?P<m>{MONTH_NAME})[-/ ](?P<d>{_DAY})[-/, ]+{_YEAR}(?P<time>{_TIME})",
)


def read_dates(cells: Column, shares: Array, reading: Reading) -> Column | None:
    """Distinct cells, which hold these shares of the rows, in UTC. None if most hold no date."""
    if matches(cells, YEAR_AND_MONTH).all():  # All, as the season 2012-13 looks like 2011-12.
        return _parse(cells)
    in_numbers, is_clear = matches(cells, _IN_NUMBERS), matches(cells, f"(?i:{_CLEAR})")
    forms = {form: matches(cells, f"(?i:{form})") for form in _WITH_NAMES}
    if shares[np.any([in_numbers, is_clear, *forms.values()], axis=0)].sum() <= 0.5:
        return None
    named = [cells[rows].str.extract(f"(?i)^{form}$") for form, rows in forms.items()]
    fields = cells[in_numbers].str.extract(f"^{_IN_NUMBERS}$")
    orders = [reading.date_order] if reading.date_order else ["dmy", "mdy"]
    numbered = [fields.set_axis([*order, "time"], axis=1) for order in orders]
    years = pd.concat([each["y"] for each in [*named, numbered[0]]]).astype(int).sort_index()
    clear = _parse(cells[is_clear])
    full = _full_years(years, clear.dt.year.dropna().to_numpy(int), reading.first_year)
    readings = [_from_fields(each, full) for each in numbered]
    best = max(readings, key=lambda times: times.count())
    if in_numbers.all() and years.max() < 100 and best.count() <= len(best) / 2 and orders[1:]:
        return None  # Codes such as 45-67-89.
    parts = [clear, best, *(_from_fields(each, full) for each in named)]
    times: Column = pd.concat([part for part in parts if len(part)]).reindex(cells.index)
    if times.isna().any():
        raise odd_cell_error(cells, cells.index[times.isna()][0], "a date")
    _refuse_two_orders(cells, [each for each in readings if each.notna().all()])
    if reading.first_year is None and len(short := years.index[years < 100]):
        _refuse_unclear_years(cells, short[0], times)
    return times


def read_clock_times(cells: Column) -> Column | None:
    """Seconds, if all cells are times of day or durations in one form, and else None.

    5:50 is read as minutes and seconds. Hours and minutes would only scale the column.
    """
    if matches(cells, r"\d{1,6}:[0-5]\d(?:\.\d+)?").all():
        return pd.to_timedelta("0:" + cells).dt.total_seconds()
    if matches(cells, r"\d{1,6}:[0-5]\d:[0-5]\d(?:\.\d+)?").all():
        return pd.to_timedelta(cells).dt.total_seconds()
    if matches(cells, r"(?:0?[1-9]|1[0-2])(?::[0-5]\d){1,2} ?[aApP][mM]").all():
        return (_parse("1970-01-01 " + cells) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return None


def _full_years(years: Column, others: Array, first: int | None) -> Column:
    """Two digits stand for a year from `first` on, by default so that all span the least time."""
    if first is None and len(short := np.unique(years[years < 100])):
        known = np.union1d(years[years >= 100], others)
        starts = (known[0] if len(known) else 2000) - np.r_[50:100, :50]  # Ties go to 1950.
        first = min(starts, key=lambda start: np.ptp([*known, *(short - start) % 100 + start]))
    return years if first is None else years.where(years >= 100, (years - first) % 100 + first)


def _from_fields(fields: pd.DataFrame, years: Column) -> Column:
    """NaT for a row that is no date."""
    parts = fields.reindex(columns=["m", "d", "time"]).astype(object).fillna({"d": "1", "time": ""})
    names = pd.to_datetime(parts["m"].str[:3], format="%b", errors="coerce").dt.month
    month = parts["m"].where(names.isna(), names.astype("Int64").astype(str))
    day = parts["d"].str.replace(r"\D", "", regex=True)
    year = years[fields.index].astype(str).astype(object)
    text = (year + "-" + month + "-" + day + parts["time"]).astype(TEXT)
    return _parse(text.where(matches(text, _YEAR_FIRST)))


def _refuse_two_orders(cells: Column, readings: list[Column]) -> None:
    if len(readings) == 2 and (differs := readings[0] != readings[1]).any():
        line = readings[0].index[differs][0]
        both = " or ".join(f"{reading[line]:%Y-%m-%d}" for reading in readings)
        advice = "set --date-order dmy or --date-order mdy, or --labels if it is no date"
        raise cell_error(cells, line, f"is {both}, as day and month could swap; {advice}")


def _refuse_unclear_years(cells: Column, line: int, times: Column) -> None:
    """Years that lie within half a century do so in only one way, and only their gaps matter."""
    advice = "set --first-year to the earliest year in the column, such as 1930"
    if times.max().year - times.min().year >= 50:
        raise cell_error(cells, line, f"has no century, and the years span 50 or more; {advice}")
    is_in_order = times.is_monotonic_increasing or times.is_monotonic_decreasing
    if not is_in_order and matches(cells, r"\D+(?:0[1-9]|[12]\d|3[01])").all():
        raise cell_error(cells, line, f"ends in a day or a year; add the year, or {advice}")


def _parse(cells: Column) -> Column:
    return pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")

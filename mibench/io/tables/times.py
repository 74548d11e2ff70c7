"""Reading dates and clock times as people write them, without guessing which number is the day."""

from __future__ import annotations

import logging

import numpy as np
import pandas as pd

from mibench.core.types import Array
from mibench.io.tables.cells import Column, cell_error, odd_cell_error
from mibench.io.tables.options import DateOrder

logger = logging.getLogger(__name__)

_TIME = r"(?:[Tt ,]+\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR_FIRST = rf"\d{{4}}[-/.](?:0?[1-9]|1[0-2])[-/.]\d\d?{_TIME}"
_IN_NUMBERS = rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d)({_TIME})"
_WITH_MONTH_NAME = (
    rf"(?:[a-z]+,? )?(?:{_DAY}[-/ ]?{_MONTH}[-/, ]*(?:\d\d)?\d\d"
    rf"|{_MONTH}[-/ ]{_DAY}[-/, ]+\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?){_TIME}"
)
FIRST_TWO_DIGIT_YEAR = 1969


def read_dates(cells: Column, shares: Array, order: DateOrder | None) -> Column | None:
    """Distinct cells as times in UTC, or None if most rows hold no date.

    Args:
        shares: The share of the rows that hold each cell.
        order: That of a date such as 01/02/2024.
    """
    in_numbers = _matches(cells, _IN_NUMBERS)
    is_clear = _matches(cells, _YEAR_FIRST) | _matches(cells.str.lower(), _WITH_MONTH_NAME)
    if shares[is_clear | in_numbers].sum() <= 0.5:
        return None
    times = _parse(cells.where(is_clear))
    has_short_year = (is_clear | in_numbers) & ~cells.str.contains(r"\d{4}").to_numpy(bool)
    if in_numbers.any():
        readings = {each: _parse_in_order(cells[in_numbers], each) for each in _orders(order)}
        best = max(readings.values(), key=lambda reading: reading.count())
        if has_short_year.all() and not order and best.count() <= len(best) / 2:
            return None  # Codes such as 45-67-89.
        _refuse_two_readings(cells, [each for each in readings.values() if each.notna().all()])
        times = pd.concat([times[~in_numbers], best]).reindex(cells.index)
    if times.isna().any():
        raise odd_cell_error(cells, cells.index[times.isna()][0], "a date")
    if has_short_year.any() and not order:
        line = cells.index[has_short_year][0]
        read_as = f"{times[line]:%Y-%m-%d}"
        logger.warning("column %r: %r is read as %s", cells.name, cells[line], read_as)
    return times


def read_clock_times(cells: Column) -> Column | None:
    """Seconds, if all cells are times of day or durations in one form, and else None.

    5:50 is read as minutes and seconds. Hours and minutes would only scale the column.
    """
    if _matches(cells, r"\d{1,6}:[0-5]\d(?:\.\d+)?").all():
        durations = pd.to_timedelta("0:" + cells)
    elif _matches(cells, r"\d{1,6}:[0-5]\d:[0-5]\d(?:\.\d+)?").all():
        durations = pd.to_timedelta(cells)
    elif _matches(cells, r"(?:0?[1-9]|1[0-2])(?::[0-5]\d){1,2} ?[aApP][mM]").all():
        durations = _parse("1970-01-01 " + cells) - pd.Timestamp(0, tz="UTC")
    else:
        return None
    logger.warning("column %r: values such as %r are read as times", cells.name, cells.iloc[0])
    return durations.dt.total_seconds()


def _orders(order: DateOrder | None) -> tuple[DateOrder, ...]:
    return (order,) if order else ("dmy", "mdy")


def _parse_in_order(cells: Column, order: DateOrder) -> Column:
    """NaT for a cell that is no date in this order."""
    fields = cells.str.extract(f"^{_IN_NUMBERS}$").set_axis([*order, "time"], axis=1)
    years = fields["y"].astype(int)
    years = years.where(years >= 100, (years - FIRST_TWO_DIGIT_YEAR) % 100 + FIRST_TWO_DIGIT_YEAR)
    year_first = years.astype(str) + "-" + fields["m"] + "-" + fields["d"] + fields["time"]
    return _parse(year_first.where(_matches(year_first, _YEAR_FIRST)))


def _refuse_two_readings(cells: Column, readings: list[Column]) -> None:
    if len(readings) == 2 and (differs := readings[0] != readings[1]).any():
        line = readings[0].index[differs][0]
        both = " or ".join(f"{reading[line]:%Y-%m-%d}" for reading in readings)
        advice = "set --date-order dmy or --date-order mdy, or --labels if it is no date"
        raise cell_error(cells, line, f"is {both}, as day and month could swap; {advice}")


def _parse(cells: Column) -> Column:
    return pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")


def _matches(cells: Column, pattern: str) -> Array:
    return np.asarray(cells.str.fullmatch(f"(?:{pattern})").to_numpy(bool))

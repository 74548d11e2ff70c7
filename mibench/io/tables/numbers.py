"""Reading numbers as people write them, without guessing where two readings differ."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mibench.core.types import Array
from mibench.io.tables.cells import MISSING, TEXT, Column, cell_error, odd_cell_error

LARGEST_EXACT_FLOAT = 2**53
COLUMNS_FOR_DECIMAL_MARK = 100

_MISSING = pa.array(MISSING)
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY"
_PARTS = (
    rf"^(?P<before>[-+( ]*(?:{_CURRENCY})?[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?)$)"
    r"(?P<after>[-) ]*(?:[^-+\d ():.,][^ ()]*?)?[-) ]*)$"
)
_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−’", "0123456789.,--'")


def decimal_mark(rows: Sequence[Sequence[str]]) -> str | None:
    """The file's decimal mark, if some columns of numbers fit only one, and they all agree."""
    if not (width := min(max(map(len, rows), default=0), COLUMNS_FOR_DECIMAL_MARK)):
        return None
    cells = np.array([[*row[:width], *[""] * (width - len(row))] for row in rows], object)
    written = _WrittenNumbers.of(cells.ravel().tolist())
    present = np.count_nonzero(~pd.DataFrame(cells).isin(MISSING), axis=0)
    with_point, with_comma = (
        np.count_nonzero(~np.isnan(written.values(mark)).reshape(cells.shape), axis=0)
        for mark in ".,"
    )
    shows_point = ((with_point > with_comma) & (with_point > present / 2)).any()
    shows_comma = ((with_comma > with_point) & (with_comma > present / 2)).any()
    return None if shows_point == shows_comma else "." if shows_point else ","


def plain_numbers(cells: Column, decimal: str | None) -> Column | None:
    """The column as numbers, if pyarrow can convert every cell as it stands."""
    try:
        _as_floats(cells.head(100))  # Labels fail here, at little cost.
        text, floats = _as_floats(cells)
    except pa.ArrowInvalid:
        return None
    if text.null_count == len(text):
        return None
    values = pd.Series(floats, cells.index, name=cells.name)
    if decimal != "." and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    is_rounded = np.abs(values.to_numpy()) >= LARGEST_EXACT_FLOAT
    if not is_rounded.any() or not pc.all(pc.match_substring_regex(text, r"^-?\d+$")).as_py():
        return values
    with contextlib.suppress(pa.ArrowInvalid):
        exact = pd.array(pc.cast(text, pa.int64()).to_pylist(), "Int64")
        return pd.Series(exact, cells.index, name=cells.name)
    if values.nunique() == pc.count_distinct(text).as_py():
        return values
    raise cell_error(
        cells,
        cells.index[is_rounded][0],
        "has too many digits to be told apart as a number; set --labels, or leave the column out",
    )


def _as_floats(cells: Column) -> tuple[pa.Array, Array]:
    """The cells without spaces around them and with null for a missing value, and their values."""
    text = pc.utf8_trim_whitespace(pa.array(cells))
    text = pc.if_else(pc.is_in(text, _MISSING), None, text)
    return text, pc.cast(text, pa.float64()).to_numpy(False)


class _WrittenNumbers(NamedTuple):
    """Cells such as `-$1,250.50`, `(35)` or `35 mg`, split into their parts.

    Attributes:
        digits: With any decimal mark, group separators and exponent.
        signs: 1 or −1, and NaN for a cell that is not written like a number.
        is_accounting: Whether a minus is written as brackets, or after the number.
        units: A currency, `%`, any other text after the number, or the empty string.
    """

    digits: pa.Array
    signs: Array
    is_accounting: Array
    units: Array

    @classmethod
    def of(cls, cells: list[str]) -> Self:
        text = pa.array([each if each.isascii() else each.translate(_TO_ASCII) for each in cells])
        parts = pc.extract_regex(text, _PARTS).flatten()
        before, digits, after = (pc.fill_null(part, "") for part in parts)
        # The cell with # in place of its digits, and then without its unit: `(#)`, `-#`, `#-`.
        outline = pc.binary_join_element_wise(before, after, "#")
        units = pc.replace_substring_regex(outline, r"^[-+( #]+|[-+() #]+$", "")
        form = pc.replace_substring_regex(outline, r"[^-+()#]", "").to_numpy(False)
        is_accounting = np.isin(form, ["(#)", "#-"])
        signs = np.select(
            [np.isin(form, ["#", "+#"]), is_accounting | (form == "-#")], [1, -1], np.nan
        )
        return cls(digits, signs, is_accounting, units.to_numpy(False))

    def values(self, decimal: str) -> Array:
        """Floats, with NaN for a cell that is not a number with this decimal mark."""
        group = "," if decimal == "." else "."
        digits = pc.replace_substring_regex(self.digits, "[ ']", group)
        whole = rf"\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}"
        valid = rf"(?i)^(inf(inity)?|(({whole})(\{decimal}\d*)?|\{decimal}\d+)(e[-+]?\d+)?)$"
        plain = pc.replace_substring(pc.replace_substring(digits, group, ""), decimal, ".")
        plain = pc.if_else(pc.match_substring_regex(digits, valid), plain, None)
        return np.asarray(self.signs * pc.cast(plain, pa.float64()).to_numpy(False))


def read_numbers(
    cells: Column, shares: Array, decimal: str | None, usual: str | None
) -> Column | None:
    """The distinct cells as floats, or None if most rows hold no number.

    `decimal` is the only mark to accept, and `usual` the one to use where both fit.
    """
    written = _WrittenNumbers.of(cells.tolist())
    units = pd.Series(written.units, cells.index, TEXT)
    is_symbol = units.str.fullmatch(f"(?:{_CURRENCY}|%|)").to_numpy(bool)
    readings = {mark: written.values(mark) for mark in ".,"}
    is_number = ~np.isnan(readings["."]) | ~np.isnan(readings[","])
    # A unit such as mg counts only if every cell has it, as labels like 1a and 1b look the same.
    has_unit = len(cells) > 1 and is_number.all() and units.nunique() == 1 and not is_symbol[0]
    if not has_unit:
        readings = {mark: np.where(is_symbol, found, np.nan) for mark, found in readings.items()}
        if shares[is_number & is_symbol].sum() <= 0.5:
            return None
    values = _only_reading(cells, readings, decimal, usual)
    _refuse_mixed_units(cells[values != 0], units[values != 0])
    could_be_grades = (
        (units == "").all() and (np.abs(values) < 100).all() and not (values % 1).any()
    )
    if written.is_accounting.any() and could_be_grades:
        raise cell_error(
            cells,
            cells.index[written.is_accounting][0],
            "is a negative number or a label; write the minus sign first, or set --labels",
        )
    return pd.Series(np.where(units == "%", values / 100, values), cells.index)


def _only_reading(
    cells: Column, readings: dict[str, Array], decimal: str | None, usual: str | None
) -> Array:
    """The values under the one decimal mark that fits all cells."""
    allowed = [readings[mark] for mark in decimal or ".,"]
    complete = [values for values in allowed if not np.isnan(values).any()]
    if not complete:
        is_odd = min(map(np.isnan, allowed), key=np.count_nonzero)
        first = int(is_odd.argmax())
        if any(not np.isnan(values[first]) for values in readings.values()):
            problem = "does not fit the column's decimal mark; mend it, or check --decimal"
            raise cell_error(cells, cells.index[first], problem)
        raise odd_cell_error(cells, cells.index[first], "a number")
    if len(complete) == 2 and usual:
        return readings[usual]
    if (differs := complete[0] != complete[-1]).any():
        first = int(differs.argmax())
        both = f"{complete[0][first]:g} or {complete[1][first]:g}"
        raise cell_error(cells, cells.index[first], f"is {both}; set --decimal . or --decimal ,")
    return complete[0]


def _refuse_mixed_units(cells: Column, units: Column) -> None:
    """Amounts with and without one currency sign can be compared. Other mixtures cannot."""
    if not (units == "%").any():
        units = units[units != ""]
    if len(kinds := units.drop_duplicates()) > 1:
        other = f"{cells[kinds.index[0]]!r} in line {kinds.index[0]}"
        problem = f"is not in the unit of {other}; use one unit, or set --labels"
        raise cell_error(cells, kinds.index[1], problem)

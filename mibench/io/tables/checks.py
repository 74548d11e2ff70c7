"""Checks for likely mistakes in a table that was read without error."""

import logging
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError

logger = logging.getLogger(__name__)

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt):?", re.IGNORECASE)
_DATE = r"\d{1,4}[./ -](?:\d\d?|[A-Za-z]{3})[./ -]\d{1,4}\b"


def refuse_totals(cells: pd.DataFrame, chosen: Iterable[pd.DataFrame]) -> None:
    """Refuse a last row that is a total: it equals a column's sum, or has a name like Total."""
    line = cells.index[-1]
    for name, column in (each for table in chosen for each in table.items()):
        if column.dtype.kind == "f" and column.nunique() > 5:
            rest, last = column.iloc[:-1], column.iloc[-1]
            largest = rest.abs().max()
            tolerance = 0.01 if abs(last) > 3 * largest else 1e-6
            if abs(last) > 1e-6 * largest and np.isclose(last, rest.sum(), tolerance, 0):
                raise MibenchError(
                    f"column {name!r}, line {line}: {last:g} is the total of the rows above it; "
                    "remove that line"
                )
    for _, column in cells.items():
        if _SUMMARY.fullmatch(word := column.iloc[-1]) and (column == word).sum() == 1:
            raise MibenchError(f"line {line} is marked {word!r}, so it is no sample; remove it")


def warn_about_labels(table: pd.DataFrame, is_declared: bool) -> None:
    """Warn of doubtful labels. `is_declared` says that the user called these columns labels."""
    for name, column in table.select_dtypes(exclude=["float", "datetimetz"]).items():
        counts = column.value_counts()
        labels = counts.index.to_series().astype(str)
        for _, alike in labels.groupby(labels.str.casefold()):
            if len(alike) > 1:
                logger.warning("column %r: %s count as different labels", name, list(alike))
        if 0 < len(once := labels[counts == 1]) <= 3 and counts.max() >= 10:
            shown = " or ".join(map(repr, once))
            logger.warning("column %r: only one row has the label %s", name, shown)
        if is_declared:
            continue
        for label in labels[labels.str.fullmatch(r"(?i)#?n/?a|nan|null")]:
            logger.warning("column %r: %r counts as a label, not as a missing value", name, label)
        if len(dates := labels[labels.str.match(_DATE)]) > len(labels) / 2:
            logger.warning(
                "column %r: values such as %r count as labels; write dates as YYYY-MM-DD",
                name,
                dates.iloc[0],
            )
        elif len(numeric := labels[labels.str.contains(r"\d[.,]\d")]) > len(labels) / 2:
            logger.warning(
                "column %r: values such as %r are not numbers, so they count as labels",
                name,
                numeric.iloc[0],
            )

"""Warnings about likely mistakes in a table that was read without error."""

import itertools
import logging
import re
import unicodedata

import numpy as np
import pandas as pd

from mibench.core.types import Array
from mibench.io.tables.cells import TEXT, Column

logger = logging.getLogger(__name__)

FEW_LABELS = 10
"""So few labels that start with a digit are likely to be classes, such as the ages 0-9."""

_DATE = r"\d{1,4}[./ -]+(?:\d\d?|[^\d ]{3,9})[./ -]+\d{1,4}\b"
_ID_NAME = re.compile(r"(.*[_ .])?(id|index|row|nr|no\.?)|#", re.IGNORECASE)


def warn_about_labels(table: pd.DataFrame, is_declared: bool) -> None:
    """Warn of doubtful labels. `is_declared` says that the user called these columns labels."""
    for position in np.flatnonzero([dtype.kind in "OU" for dtype in table.dtypes]):
        column = table.iloc[:, int(position)]
        if pd.api.types.infer_dtype(column) != "string":
            continue
        counts = column.value_counts()
        labels = pd.Series(counts.index, dtype=TEXT, name=column.name)
        _warn_about_slips(labels, counts.to_numpy(int))
        if not is_declared:
            _warn_about_other_kinds(labels)


def warn_about_ids(table: pd.DataFrame) -> None:
    """Warn of row numbers, which a wildcard easily includes."""
    for position, name in enumerate(table.columns.tolist()):
        if _ID_NAME.fullmatch(str(name)):
            column = table.iloc[:, position]
            if column.dtype.kind in "iuf" and column.is_unique and not (column % 1).any():
                logger.warning("column %r looks like ids; to leave it out, add !%s", name, name)


def _warn_about_slips(labels: Column, counts: Array) -> None:
    spellings = labels.map(lambda text: unicodedata.normalize("NFKC", text).casefold().strip())
    has_twin = spellings.duplicated(keep=False)
    for _, alike in itertools.islice(labels[has_twin].groupby(spellings[has_twin]), FEW_LABELS):
        logger.warning("column %r: %s count as different labels", labels.name, list(alike))
    if 0 < len(once := labels[counts == 1]) <= 3 and counts.max() >= 10:
        shown = " or ".join(map(repr, once))
        logger.warning("column %r: only one row has the label %s", labels.name, shown)


def _warn_about_other_kinds(labels: Column) -> None:
    """Warn of labels that may be meant as missing values, dates or numbers."""
    name = labels.name
    for label in labels[labels.str.lower().isin(["na", "n/a", "#n/a", "nan", "null"])]:
        logger.warning("column %r: %r counts as a label, not as a missing value", name, label)
    is_numeric = labels.str.contains(r"\d[.,]\d")
    if len(labels) > FEW_LABELS:
        is_numeric |= labels.str.match(r"[-+<>~≤≥ ]*\d")
    if len(dates := labels[labels.str.match(_DATE)]) > len(labels) / 2:
        logger.warning(
            "column %r: values such as %r count as labels; write dates as YYYY-MM-DD",
            name,
            dates.iloc[0],
        )
    elif is_numeric.sum() > len(labels) / 2:
        logger.warning(
            "column %r: values such as %r count as labels, and not as numbers",
            name,
            labels[is_numeric].iloc[0],
        )

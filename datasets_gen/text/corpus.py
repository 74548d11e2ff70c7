"""Reading labelled texts from a file, a folder or the Hub."""

import csv
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, one_line, unknown
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.datasets_gen.sources.locations import Source, open_table

_DIALECTS: dict[str, dict[str, Any]] = {
    ".csv": {},
    ".tsv": {"sep": "\t", "quoting": csv.QUOTE_NONE},
}
"""In a TSV corpus a quotation mark is part of the text."""


class Corpus(NamedTuple):
    texts: list[str]
    labels: Array

    def subset(self, rows: int) -> "Corpus":
        """Random rows, in their order, with each class in its proportion."""
        shuffled = pd.Series(self.labels).sample(frac=1, random_state=derive_rng("corpus"))
        by_class = shuffled.groupby(shuffled)
        places = (by_class.cumcount() + 0.5) / by_class.transform("size")
        chosen = np.sort(places.sort_values(kind="stable").index[:rows])
        return Corpus([self.texts[row] for row in chosen], self.labels[chosen])


def read_corpus(source: Source) -> Corpus:
    """Rows that the Hub marks as unlabelled, with a class of −1, are left out."""
    column, label_column = source.column or "text", source.label_column or "label"
    table = _table(source, label_column)
    for setting, name in (("column", column), ("label column", label_column)):
        if name not in table:
            raise unknown(setting, name, map(str, table.columns))
        if missing := int((table[name].isna() | (table[name].astype(str).str.strip() == "")).sum()):
            raise MibenchError(f"{name} is empty in {missing} of {len(table)} rows")
    if table.empty:
        raise MibenchError(f"{source.dataset} has no labelled rows")
    texts = table[column].tolist()
    if not all(isinstance(text, str) for text in texts):
        raise MibenchError(f"{column} must hold text")
    labels = table[label_column]
    if labels.dtype.kind in "biu":
        return Corpus(texts, labels.to_numpy())
    return Corpus(texts, np.strings.strip(labels.to_numpy(str)))


def _table(source: Source, label_column: str) -> pd.DataFrame:
    path = source.local_path()
    if path is not None and path.is_file():
        return _read_file(path)
    table = open_table(source)
    rows: pd.DataFrame = table.to_pandas()
    has_classes = hasattr(table.features.get(label_column), "names")
    return rows[rows[label_column] != -1] if has_classes else rows


def _read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix not in (*_DIALECTS, ".jsonl", ".parquet"):
        raise MibenchError(f"{path} is none of .csv, .tsv, .jsonl and .parquet")
    try:
        if suffix == ".parquet":
            return pd.read_parquet(path)
        if suffix == ".jsonl":
            lines = path.read_bytes().splitlines()
            return pd.DataFrame([json.loads(line) for line in lines if line.strip()])
        # With no header to go by, a row that is too long is an error, and not an index.
        cells: pd.DataFrame = pd.read_csv(
            path, dtype=str, na_filter=False, header=None, **_DIALECTS[suffix]
        )
    except (OSError, ValueError, TypeError) as error:
        raise MibenchError(f"cannot read {path}: {one_line(error)}") from error
    names = cells.iloc[0].str.strip()
    if len(twice := names[names.duplicated() & (names != "")]):
        raise MibenchError(f"{path} has two columns named {twice.iloc[0]!r}")
    return cells.iloc[1:].set_axis(list(names), axis=1)

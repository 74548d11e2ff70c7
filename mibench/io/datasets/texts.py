"""Reading a file of labelled texts."""

import csv
import json
from pathlib import Path
from typing import Any

import pandas as pd

from mibench.core.errors import MibenchError, one_line

_DIALECTS: dict[str, dict[str, Any]] = {
    ".csv": {},
    ".tsv": {"sep": "\t", "quoting": csv.QUOTE_NONE},
}
"""In a TSV corpus a quotation mark is part of the text."""


def read_text_table(path: Path) -> pd.DataFrame:
    """A CSV, TSV, JSONL or Parquet file. The cells of the first two stay text."""
    suffix = path.suffix.lower()
    if suffix not in (*_DIALECTS, ".jsonl", ".parquet"):
        raise MibenchError(f"{path} is none of .csv, .tsv, .jsonl and .parquet")
    try:
        if suffix == ".parquet":
            return pd.read_parquet(path)
        if suffix == ".jsonl":
            lines = path.read_bytes().splitlines()
            return pd.DataFrame([json.loads(line) for line in lines if line.strip()])
        # With header=None, pandas refuses a row that is too long. Otherwise it makes an index.
        cells: pd.DataFrame = pd.read_csv(
            path, dtype=str, na_filter=False, header=None, **_DIALECTS[suffix]
        )
    except (OSError, ValueError, TypeError) as error:
        raise MibenchError(f"cannot read {path}: {one_line(error)}") from error
    names = cells.iloc[0].str.strip()
    if len(twice := names[names.duplicated() & (names != "")]):
        raise MibenchError(f"{path} has two columns named {twice.iloc[0]!r}")
    return cells.iloc[1:].set_axis(list(names), axis=1)

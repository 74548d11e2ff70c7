"""Reading labelled texts from a file, a folder or the Hub."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, unknown
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.datasets_gen.sources.locations import Source, open_table
from mibench.io.tables.reading import Reading, read_file
from mibench.io.tables.unpacking import STANDARD_INPUT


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


def read_corpus(source: Source, reading: Reading | None = None) -> Corpus:
    """Read texts and labels. Rows that the Hub marks as unlabelled (class −1) are left out."""
    column, label_column = source.column or "text", source.label_column or "label"
    table = _table(source, column, label_column, reading or Reading())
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


def _table(source: Source, column: str, label_column: str, reading: Reading) -> pd.DataFrame:
    path = STANDARD_INPUT if source.dataset == str(STANDARD_INPUT) else source.local_path()
    if path is not None and (path == STANDARD_INPUT or path.is_file()):
        wanted = {name: [name] for name in (column, label_column)}
        found = read_file(path, wanted, replace(reading, is_corpus=True, keeps_missing=True))
        for name, table in found.items():
            if table.shape[1:] != (1,):
                raise MibenchError(f"{name!r} must name a single column")
        return pd.DataFrame({name: table.iloc[:, 0] for name, table in found.items()})
    table = open_table(source)
    rows: pd.DataFrame = table.to_pandas()
    has_classes = hasattr(table.features.get(label_column), "names")
    return rows[rows[label_column] != -1] if has_classes else rows

"""Reading labelled texts from a file, a folder or the Hub."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, unknown
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.datasets_gen.sources.locations import Source, open_table
from mibench.io.datasets.pools import NO_LABELS
from mibench.io.tables.reading import Reading, read_file
from mibench.io.tables.unpacking import STANDARD_INPUT


class Corpus(NamedTuple):
    texts: list[str]
    labels: Array
    ids: Array

    def subset(self, rows: int) -> "Corpus":
        """Random rows, in their order, with each class in its proportion."""
        shuffled = pd.Series(self.labels).sample(frac=1, random_state=derive_rng("corpus"))
        by_class = shuffled.groupby(shuffled)
        places = (by_class.cumcount() + 0.5) / by_class.transform("size")
        chosen = np.sort(places.sort_values(kind="stable").index[:rows])
        return Corpus([self.texts[row] for row in chosen], self.labels[chosen], self.ids[chosen])


def read_corpus(source: Source, reading: Reading | None = None, id_column: str = "") -> Corpus:
    """Read texts and labels. Rows that the Hub marks as unlabelled (class −1) are left out.

    Without `id_column`, a text's id is the number of its row, from 0.
    """
    column, label_column = source.column or "text", source.label_column or "label"
    named = {"column": column, "label column": label_column, "id column": id_column}
    named = {setting: name for setting, name in named.items() if name not in ("", NO_LABELS)}
    table = _table(source, list(named.values()), label_column, reading or Reading())
    for setting, name in named.items():
        if name not in table:
            raise unknown(setting, name, map(str, table.columns))
        if missing := int((table[name].isna() | (table[name].astype(str).str.strip() == "")).sum()):
            raise MibenchError(f"{name} is empty in {missing} of {len(table)} rows")
    if table.empty:
        raise MibenchError(f"{source.dataset} has no labelled rows")
    texts = table[column].tolist()
    if not all(isinstance(text, str) for text in texts):
        raise MibenchError(f"{column} must hold text")
    labels = np.zeros(len(table), int) if label_column == NO_LABELS else _plain(table[label_column])
    return Corpus(texts, labels, _plain(table[id_column]) if id_column else table.index.to_numpy())


def _plain(column: "pd.Series[Any]") -> Array:
    is_whole = column.dtype.kind in "biu"
    return column.to_numpy() if is_whole else np.strings.strip(column.to_numpy(str))


def _table(source: Source, columns: list[str], label_column: str, reading: Reading) -> pd.DataFrame:
    path = STANDARD_INPUT if source.dataset == str(STANDARD_INPUT) else source.local_path()
    if path is not None and (path == STANDARD_INPUT or path.is_file()):
        wanted = {name: [name] for name in columns}
        found = read_file(path, wanted, replace(reading, is_corpus=True, keeps_missing=True))
        for name, table in found.items():
            if table.shape[1:] != (1,):
                raise MibenchError(f"{name!r} must name a single column")
        rows = pd.DataFrame({name: table.iloc[:, 0] for name, table in found.items()})
        return rows.reset_index(drop=True)
    table = open_table(source)
    whole: pd.DataFrame = table.to_pandas()
    has_classes = hasattr(table.features.get(label_column), "names")
    return whole[whole[label_column] != -1] if has_classes else whole

"""The files beside a report's page, and what the page needs to show each."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mibench.reports import tables


@dataclass(frozen=True)
class ShownFigure:
    name: str
    caption: str
    png_base64: str
    width_px: int


@dataclass(frozen=True)
class ShownTable:
    name: str
    caption: str
    columns: list[str]
    is_number: list[bool]
    rows: list[list[str]]


class Assets:
    def __init__(self, folder: Path) -> None:
        self._figures, self._tables = folder / "figures", folder / "tables"
        self._figures.mkdir(parents=True, exist_ok=True)
        self._tables.mkdir(exist_ok=True)

    def figure(self, name: str, figure: Figure, caption: str) -> ShownFigure:
        png = self._figures / f"{name}.png"
        figure.savefig(png)
        figure.set_layout_engine("none")  # Laying out again would double the time.
        figure.savefig(self._figures / f"{name}.pdf", dpi=200)
        encoded = base64.b64encode(png.read_bytes()).decode()
        return ShownFigure(name, caption, encoded, round(100 * figure.get_figwidth()))

    def table(self, name: str, table: pd.DataFrame, caption: str) -> ShownTable:
        self.csv(name, table)
        (self._tables / f"{name}.tex").write_text(tables.to_latex(table), encoding="utf-8")
        columns = list(table.columns)
        return ShownTable(name, caption, columns, tables.number_columns(table), tables.cells(table))

    def csv(self, name: str, table: pd.DataFrame) -> None:
        (self._tables / f"{name}.csv").write_text(tables.to_csv(table), encoding="utf-8")


def file_stem(text: str) -> str:
    """
    >>> file_stem("mnist:bits=2/4,nuisance=0.4")
    'mnist-bits-2-4-nuisance-0-4'
    """
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]

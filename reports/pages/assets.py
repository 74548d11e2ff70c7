"""The files beside a report's page, and what the page needs to show each."""

import base64
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from mibench.core.files import write_whole
from mibench.reports.figures.comparisons import MEASURES
from mibench.reports.labels import protocol_text
from mibench.reports.tables import formats

MOST_ROWS_SHOWN = 400
"""A longer table is whole in its CSV file alone."""

HEADINGS = {
    "task": "Task",
    "protocol": "Protocol",
    "estimator": "Estimator",
    "quantity": "Quantity",
    "truth_bits": "Truth (bits)",
    "estimate_bits": "Estimate (bits)",
    "floor_bits": "Floor (bits)",
    **MEASURES,
    "published_bits": "Published (bits)",
    "difference_bits": "Difference (bits)",
    "agrees": "Agrees",
    "steps": "Steps",
    "seeds": "Seeds",
    "panel": "Panel",
    "line": "Estimator",
    "mean_bits": "Mean (bits)",
    "lowest_bits": "Lowest (bits)",
    "highest_bits": "Highest (bits)",
    "pair_rmse_bits": "RMSE by pair (bits)",
    "pair_rank_correlation": "Rank correlation",
    "oracle_bits": "With oracle (bits)",
    "bound_loss_bits": "Lost by bound (bits)",
    "critic_loss_bits": "Lost by critic (bits)",
    "ok": "OK",
    "failed": "Failed",
    "diverged": "Diverged",
    "skipped": "Skipped",
    "error": "Error",
    "status": "Status",
    "reason": "Reason",
    "levels": "Levels",
    "device": "Device",
    "seconds": "Seconds",
}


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
        self._folder = folder
        self._figures, self._tables = folder / "figures", folder / "tables"

    def figure(self, name: str, figure: Figure, caption: str) -> ShownFigure:
        figure.savefig(png := io.BytesIO(), format="png")
        figure.set_layout_engine("none")  # Laying out again would double the time.
        figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200)
        write_whole(self._figures / f"{name}.png", png.getvalue())
        write_whole(self._figures / f"{name}.pdf", pdf.getvalue())
        encoded = base64.b64encode(png.getvalue()).decode()
        return ShownFigure(name, caption, encoded, round(100 * figure.get_figwidth()))

    def table(
        self, name: str, table: pd.DataFrame, caption: str, numbers: pd.DataFrame | None = None
    ) -> ShownTable:
        """`numbers` is for the CSV file, where the cells of `table` are text."""
        if "size" in table:
            protocols = list(map(protocol_text, table["protocol"], table["size"]))
            table = table.assign(protocol=protocols).drop(columns="size")
        table = table.rename(columns=HEADINGS)
        self.csv(name, table if numbers is None else numbers)
        if len(table) > MOST_ROWS_SHOWN:
            caption += f" These are the first {MOST_ROWS_SHOWN} of the CSV's {len(table):,} rows."
            table = table[:MOST_ROWS_SHOWN]
        write_whole(self._tables / f"{name}.tex", formats.to_latex(table, caption).encode())
        columns = list(table.columns)
        return ShownTable(
            name, caption, columns, formats.number_columns(table), formats.cells(table)
        )

    def page(self, template: str, content: Mapping[str, object]) -> Path:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        path = self._folder / "index.html"
        write_whole(path, templates.get_template(template).render(content).encode())
        return path

    def csv(self, name: str, table: pd.DataFrame) -> None:
        write_whole(self._tables / f"{name}.csv", formats.to_csv(table).encode())


def file_stem(text: str) -> str:
    """
    >>> file_stem("mnist:bits=2/4,nuisance=0.4")
    'mnist-bits-2-4-nuisance-0-4'
    """
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]

"""The files beside a report's page, and what the page needs to show each."""

import base64
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from mibench.core.files import write_whole
from mibench.reports.figures.comparisons import MEASURES
from mibench.reports.figures.layout import is_narrow, scale
from mibench.reports.labels import QUANTITY_NAMES, protocol_text
from mibench.reports.pages.report import Report
from mibench.reports.tables.formats import TextTable, to_cells, to_csv
from mibench.reports.tables.latex import ARTICLE_EM, ONE_COLUMN_EM, to_latex

MOST_ROWS_SHOWN = 400
"""A longer table is whole in its CSV file alone."""

HEADINGS = {
    "task": "Task",
    "protocol": "Protocol",
    "estimator": "Estimator",
    "quantity": "Quantity",
    "truth_bits": "Truth (bits)",
    "truth_kind": "Kind of truth",
    "ceiling_bits": "Ceiling (bits)",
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
    cells: TextTable


class Assets:
    """Writes each figure and table of a page, and collects them in `report`.

    Args:
        keep_figures: Whether `report` also holds the figures, which take much memory.
    """

    def __init__(self, folder: Path, keep_figures: bool = False) -> None:
        self.report, self._keep_figures = Report(folder / "index.html"), keep_figures
        self._figures, self._tables = folder / "figures", folder / "tables"

    def figure(self, name: str, figure: Figure, caption: str) -> ShownFigure:
        figure.savefig(png := io.BytesIO(), format="png")
        figure.set_layout_engine("none")  # Laying out again would double the time.
        figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200)
        write_whole(self._figures / f"{name}.png", png.getvalue())
        write_whole(self._figures / f"{name}.pdf", pdf.getvalue())
        if self._keep_figures:
            self.report.figures[name] = figure
        encoded = base64.b64encode(png.getvalue()).decode()
        return ShownFigure(name, caption, encoded, round(100 * figure.get_figwidth() / scale()))

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        numbers: pd.DataFrame | None = None,
        bold: Collection[tuple[int, int]] = (),
        key_columns: int | None = None,
    ) -> ShownTable:
        """Write a table as CSV and as LaTeX.

        Args:
            numbers: The content of the CSV file, if the cells of `table` are text. The headings
                of such a `table` are shown as they are.
            bold, key_columns: As in `TextTable`.
        """
        if numbers is None:
            if "size" in table:
                protocols = list(map(protocol_text, table["protocol"], table["size"]))
                table = table.assign(protocol=protocols).drop(columns="size")
            numbers = table.rename(columns=HEADINGS)
            table = _split_ceilings(table).replace({"quantity": QUANTITY_NAMES})
            table = table.rename(columns=HEADINGS)
        self.csv(name, numbers)
        if len(table) > MOST_ROWS_SHOWN:
            caption += (
                f" These are the first {MOST_ROWS_SHOWN} of {len(table):,} rows. The CSV is whole."
            )
        cells = to_cells(table[:MOST_ROWS_SHOWN], bold, key_columns)
        latex = to_latex(cells, caption, ONE_COLUMN_EM if is_narrow() else ARTICLE_EM)
        write_whole(self._tables / f"{name}.tex", latex.encode())
        self.report.latex[name] = latex
        return ShownTable(name, caption, cells)

    def page(self, template: str, content: Mapping[str, object]) -> Path:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        path = self.report.path
        write_whole(path, templates.get_template(template).render(content).encode())
        return path

    def remove(self, *patterns: str) -> None:
        for pattern in patterns:
            for path in self.report.path.parent.glob(pattern):
                path.unlink(missing_ok=True)

    def csv(self, name: str, table: pd.DataFrame) -> None:
        write_whole(self._tables / f"{name}.csv", to_csv(table).encode())
        self.report.tables[name] = table.reset_index(drop=True)


def _split_ceilings(table: pd.DataFrame) -> pd.DataFrame:
    """Move ceilings to a column of their own, so that none is shown under the heading Truth."""
    if "truth_kind" not in table:
        return table
    is_ceiling, bits = table["truth_kind"] == "ceiling", table["truth_bits"]
    table = table.assign(truth_bits=bits.mask(is_ceiling), truth_kind=bits.where(is_ceiling))
    empty = [column for column in ("truth_bits", "truth_kind") if table[column].isna().all()]
    return table.drop(columns=empty).rename(columns={"truth_kind": "ceiling_bits"})


def file_stem(text: str) -> str:
    """
    >>> file_stem("mnist:bits=2/4,nuisance=0.4")
    'mnist-bits-2-4-nuisance-0-4'
    """
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]

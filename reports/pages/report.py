"""What `mibench.report` returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A written report. Each dictionary's keys are the names of the files beside the page.

    Attributes:
        path: The HTML page.
        figures: Matplotlib figures, to restyle or save again.
        tables: The numbers of each table, as in its CSV file.
        latex: Each table of the page as LaTeX, for the booktabs package.
    """

    path: Path
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    latex: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Report {self.path}: {len(self.figures)} figures, {len(self.tables)} tables>"

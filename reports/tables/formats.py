"""A table as CSV, as LaTeX and as the cells of a page. Text stays text in each."""

import numbers

import pandas as pd
from pandas.api.types import is_numeric_dtype

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After a line break, LaTeX would read [ or * as an option of that break.
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "−": "$-$",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "–": "--",
        "\n": " ",
    }
)


def to_csv(table: pd.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets a leading quote."""
    inert = pd.DataFrame(
        {name: each if is_numeric_dtype(each) else each.map(_inert) for name, each in table.items()}
    )
    return inert.rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A `tabular` for the booktabs package, under its caption as a comment."""
    alignment = "".join("r" if is_number else "l" for is_number in number_columns(table))
    head, *body = (
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
        for row in [list(table.columns), *cells(table)]
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join(
        [f"% {' '.join(caption.split())}", *lines, r"\bottomrule", r"\end{tabular}", ""]
    )


def number_columns(table: pd.DataFrame) -> list[bool]:
    return [is_numeric_dtype(dtype) for dtype in table.dtypes]


def cells(table: pd.DataFrame) -> list[list[str]]:
    return [[_shown(value) for value in row] for row in table.itertuples(index=False)]


def _shown(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return "–"
    if isinstance(value, numbers.Integral) or not isinstance(value, float):
        return str(value)
    is_plain = 1e-3 <= abs(value) < 1e4 or abs(value) < 1e-12
    return format(value, "z.3f" if is_plain else ".1e").replace("-", "−")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

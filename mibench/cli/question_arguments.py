"""The arguments of the commands that ask a question about a user's table."""

from argparse import ArgumentParser
from collections.abc import Callable

from mibench.api import DEFAULT_ESTIMATOR
from mibench.questions_api import FAST_ESTIMATOR

_NAMES = "names such as age,'pixel_*'; repeatable"
_TABLE_FORMATS = "CSV, TSV, XLSX, JSONL, Parquet, Feather, NPY, NPZ or MAT; - for standard input"


def add_estimate_arguments(parser: ArgumentParser) -> None:
    _add_columns(parser, "--x", required=True)
    _add_columns(parser, "--y", required=True)
    _add_second_file(parser)
    picture = "the estimate against the number of rows, or where two single columns depend"
    _add_shared_arguments(parser, DEFAULT_ESTIMATOR, picture)
    _add_test_arguments(parser)
    _add_dependence_arguments(parser)


def add_rank_arguments(parser: ArgumentParser) -> None:
    _add_columns(parser, "--y", "--target", required=True)
    _add_columns(parser, "--x", "--features", hint="default: all other columns")
    _add_shared_arguments(parser, FAST_ESTIMATOR, picture="ranked bars")
    _add_test_arguments(parser)
    _add_dependence_arguments(parser)
    parser.add_argument(
        "--select", metavar="N|auto", help="choose columns one by one, each for what it adds"
    )


def add_pairwise_arguments(parser: ArgumentParser) -> None:
    _add_columns(parser, "--x", "--columns", hint="default: all columns")
    _add_shared_arguments(parser, FAST_ESTIMATOR, picture="a heat map, or bars with --top")
    parser.add_argument("--top", type=int, metavar="N", help="screen all pairs, and list the best")
    _add_test_arguments(parser)
    _add_dependence_arguments(parser)
    scales = ["bits", "correlation"]
    parser.add_argument(
        "--scale", default="bits", choices=scales, help="correlation shows MI on a scale of 0 to 1"
    )


def add_lags_arguments(parser: ArgumentParser) -> None:
    _add_columns(parser, "--x", "--source", required=True)
    _add_columns(parser, "--y", "--target", required=True)
    _add_shared_arguments(parser, FAST_ESTIMATOR, picture="the curve and its null band")
    _add_test_arguments(parser, default=None)
    add = parser.add_argument
    add("--lags", metavar="LIST", help="such as 1,2,7 or 6h,2D or --lags=-5..5; default: up to 10")
    add("--history", type=int, default=0, metavar="N", help="past steps of y, for transfer entropy")
    add("--source-history", type=int, default=1, metavar="N", help="steps of x; default: 1")
    add("--theiler", type=int, metavar="N", help="rows this close in time are not neighbours")
    _add_dependence_arguments(parser)


def add_network_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_columns(parser, "--x", "--columns", hint="default: all columns")
    add("--lags", metavar="LIST", help="for directed edges between series, such as 1..5 or 6h,2D")
    add("--level", type=float, default=0.05, metavar="P", help="of any false edge; default: 0.05")
    _add_shared_arguments(parser, FAST_ESTIMATOR, picture="the graph", has_condition=False)
    _add_labels(parser)
    _add_dependence_arguments(parser)


def add_advise_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_columns(parser, "--x", hint="the features; default: all other columns")
    _add_columns(parser, "--y", hint="the other variable; default: x again")
    _add_second_file(parser)
    add("--label", metavar="COLUMN", help="each row's class, to pair rows by class; not with --y")
    add("--plot", metavar="FILE", help="draw what each estimator recovers, as PNG, PDF or SVG")
    add("--budget", type=float, default=100, metavar="SECONDS", help="default: %(default)s")
    add("--estimator", action="append", metavar="SPEC", help="an estimator to try; repeatable")
    _add_reading_arguments(parser)


def _add_second_file(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--y-file", metavar="FILE", help="read --y from this file")
    add("--id", metavar="COLUMN", help="matches the two files' rows; default: ids, id, or order")


def _add_columns(
    parser: ArgumentParser, *flags: str, required: bool = False, hint: str = _NAMES
) -> None:
    parser.add_argument(*flags, required=required, action="append", metavar="COLUMNS", help=hint)


def _add_shared_arguments(
    parser: ArgumentParser, estimator: str, picture: str, has_condition: bool = True
) -> None:
    add = parser.add_argument
    if has_condition:
        _add_columns(parser, "--given", hint="condition on these columns")
    add(
        "--estimator",
        default=estimator,
        metavar="SPEC",
        help="which one to use; default: %(default)s",
    )
    add("--plot", metavar="FILE", help=f"draw {picture}, as PNG, PDF or SVG")
    _add_reading_arguments(parser)


def _add_labels(parser: ArgumentParser) -> None:
    add = parser.add_argument
    sides = ["auto", "x", "y", "both", "none"]
    add("--labels", default="auto", choices=sides, help="which variables are class labels")


def _add_test_arguments(parser: ArgumentParser, default: int | None = 0) -> None:
    _add_labels(parser)
    add = parser.add_argument
    add("--permutations", type=int, default=default, metavar="N", help="for p-values; try 199")


def _add_dependence_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--groups", metavar="COLUMN", help="names each row's subject or trial")
    add("--time", metavar="COLUMN", help="each row's date or number, for a time series")
    add("--block", type=int, metavar="N", help="runs of dependent rows; 1 if all are independent")


def _add_reading_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_TABLE_FORMATS)
    add = add_file_arguments(parser)
    add("--drop-missing", action="store_true", help="leave out rows that lack a value")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where the file is ambiguous")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2024")
    add("--first-year", type=int, metavar="YEAR", help="the earliest, for dates such as 25/03/50")
    add("--na", choices=["missing", "label"], help="what NA is among labels; default: missing")
    add("--label-case", choices=["ignore", "keep"], help="for labels such as Yes beside yes")
    add("--summary-rows", choices=["drop", "keep"], help="rows of totals, means or counts")
    add("--no-header", action="store_true", help="the columns are named 1, 2, 3, …")


def add_file_arguments(parser: ArgumentParser) -> Callable[..., object]:
    """Add the flags that `embed` shares, and return the function that adds more to their group."""
    add = parser.add_argument_group("reading the file").add_argument
    add("--encoding", default="utf-8", metavar="NAME", help="default: %(default)s")
    add("--sheet", metavar="NAME", help="of a workbook; default: the first visible one that fits")
    add("--skip-lines", metavar="LINES", help="such as 2 for a row of units, or 2,10-12")
    return add

"""The reading options that every command on a user's table shares."""

import logging
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mibench.core.errors import MibenchError
from mibench.io.tables.joining import read_two_files
from mibench.io.tables.options import Reading, parse_lines
from mibench.io.tables.reading import read_file
from mibench.io.tables.selection import Wanted


class FileColumns(dict[str, Any]):
    """The columns of each role. `warnings` are about the file, and belong in any JSON output."""

    warnings: list[str]


class _WarningCollector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def wanted_columns(options: Namespace) -> tuple[Wanted, tuple[str, ...]]:
    """The columns of each role that the command has a flag for, and the roles that are labels."""
    flags = vars(options)
    wanted = {role: flags[role] for role in ("x", "y", "given") if flags.get(role)}
    wanted |= {role: [flags[role]] for role in ("groups", "time") if flags.get(role)}
    labels = flags.get("labels", "auto")
    return wanted, ("groups", *(("x", "y") if labels == "both" else (labels,)))


def read_columns(
    options: Namespace,
    wanted: Wanted,
    as_text: Iterable[str] = (),
    keeps_missing: bool = False,
    by_column: tuple[str, ...] = (),
) -> FileColumns:
    """Read `options.file` as the flags of `_add_reading_arguments` say.

    Args:
        as_text: The roles whose cells are labels, whatever they look like.
        keeps_missing: Leave missing values as NaN, unless `--drop-missing` is set.
        by_column: As in `Reading`.
    """
    if options.first_year is not None and not 1000 <= options.first_year <= 9900:
        raise MibenchError(f"--first-year takes a year of four digits, not {options.first_year}")
    if getattr(options, "id", None) and not options.y_file:
        raise MibenchError("--id matches the rows of two files, and needs --y-file")
    reading = Reading(
        encoding=options.encoding,
        decimal=options.decimal,
        has_header=not options.no_header,
        drop_missing=options.drop_missing,
        as_text=tuple(as_text),
        keeps_missing=keeps_missing,
        by_column=by_column,
        sheet=options.sheet,
        skipped_lines=parse_lines(options.skip_lines),
        summary_rows=options.summary_rows,
        date_order=options.date_order,
        first_year=options.first_year,
        na=options.na,
        label_case=options.label_case,
    )
    logger, collector = logging.getLogger("mibench.io"), _WarningCollector()
    logger.addHandler(collector)
    try:
        if second := getattr(options, "y_file", None):
            paths = Path(options.file), Path(second)
            columns = FileColumns(read_two_files(paths, wanted, reading, options.id))
        else:
            columns = FileColumns(read_file(Path(options.file), wanted, reading))
    finally:
        logger.removeHandler(collector)
    columns.warnings = list(dict.fromkeys(collector.messages))
    return columns

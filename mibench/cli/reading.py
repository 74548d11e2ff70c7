"""The reading options that every command on a user's table shares."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mibench.io.tables.reading import Reading, read_file
from mibench.io.tables.selection import Wanted


def wanted_columns(options: Namespace) -> tuple[Wanted, tuple[str, ...]]:
    """The columns of each role that the command has a flag for, and the roles that are labels."""
    flags = vars(options)
    wanted = {role: flags[role] for role in ("x", "y", "given") if flags.get(role)}
    wanted |= {"groups": [options.groups]} if options.groups else {}
    labels = flags.get("labels", "auto")
    return wanted, ("groups", *(("x", "y") if labels == "both" else (labels,)))


def read_columns(
    options: Namespace, wanted: Wanted, as_text: Iterable[str] = (), keeps_missing: bool = False
) -> dict[str, Any]:
    """Read `options.file` as the command's flags say.

    Args:
        as_text: The roles whose cells are labels, whatever they look like.
        keeps_missing: Whether the caller deals with missing values, unless they are to be dropped.
    """
    reading = Reading(
        options.encoding,
        options.decimal,
        not options.no_header,
        options.drop_missing,
        tuple(as_text),
        keeps_missing,
    )
    return read_file(Path(options.file), wanted, reading)

"""The reading options that every command on a user's table shares."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mibench.io.tables.reading import Reading, read_file
from mibench.io.tables.selection import Wanted


def read_columns(options: Namespace, wanted: Wanted, as_text: Iterable[str] = ()) -> dict[str, Any]:
    """Read `options.file` as the flags of `_add_reading_arguments` say.

    Args:
        as_text: The roles whose cells are labels, whatever they look like.
    """
    reading = Reading(
        options.encoding,
        options.decimal,
        not options.no_header,
        options.drop_missing,
        tuple(as_text),
    )
    return read_file(Path(options.file), wanted, reading)

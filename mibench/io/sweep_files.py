"""Reading a user's sweep file."""

import tomllib
from pathlib import Path
from typing import Any

from mibench.core.errors import MibenchError


def read_toml(path: Path) -> dict[str, Any]:
    """The file's keys and values. It is UTF-8, with or without a byte order mark."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise MibenchError(f"cannot read {path} as TOML: {error}") from None

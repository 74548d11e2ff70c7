"""The version of what mibench stores: stores of results, and saved scorers."""

from pathlib import Path

from mibench.core.errors import MibenchError

FORMAT_VERSION = 1


def check_format(path: Path | str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise MibenchError(
            f"{path} has format version {version}, and this mibench reads up to {FORMAT_VERSION}; "
            "upgrade mibench"
        )

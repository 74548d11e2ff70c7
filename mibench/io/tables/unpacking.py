"""Turning standard input, a pipe or a compressed file into a plain file that can be read twice."""

import bz2
import contextlib
import gzip
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from mibench.core.errors import MibenchError, one_line

STANDARD_INPUT = Path("-")

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path itself, or a temporary copy whose name ends as that of the content does."""
    if path != STANDARD_INPUT and not path.exists():
        raise MibenchError(f"there is no file {path}")
    is_packed = path.suffix.lower() in (*_DECOMPRESSORS, ".zip")
    if path != STANDARD_INPUT and (path.is_dir() or (path.is_file() and not is_packed)):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="mibench-") as folder:
        try:
            with (
                _content(path) as (name, source),
                (copy := Path(folder, name)).open("wb") as target,
            ):
                shutil.copyfileobj(source, target)
        except _DAMAGE as error:
            raise MibenchError(f"cannot unpack {path}: {one_line(error)}") from None
        yield copy


@contextlib.contextmanager
def _content(path: Path) -> Iterator[tuple[str, Any]]:
    """The name of what the path holds, and a stream of its bytes."""
    suffix = path.suffix.lower()
    if path == STANDARD_INPUT:
        yield "standard input", sys.stdin.buffer
    elif suffix in _DECOMPRESSORS:
        with _DECOMPRESSORS[suffix](path) as source:
            yield path.stem, source
    elif suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = {n: PurePosixPath(n).name for n in archive.namelist() if not n.endswith("/")}
            shown = [member for member, name in members.items() if not name.startswith(".")]
            if len(shown) != 1:
                raise MibenchError(f"{path} holds {len(shown)} files; unpack it, and name one")
            with archive.open(shown[0]) as source:
                yield path.stem + PurePosixPath(shown[0]).suffix, source
    else:
        with path.open("rb") as source:
            yield path.name, source

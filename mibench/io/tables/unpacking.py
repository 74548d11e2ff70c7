"""Turning standard input, a pipe or a compressed file into a plain file that can be read twice."""

import contextlib
import lzma
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from mibench.core.errors import MibenchError, one_line
from mibench.core.limits import LONGEST_LINE, check_line

STANDARD_INPUT = Path("-")

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def unpacked(path: Path, binary_suffixes: Container[str]) -> Iterator[Path]:
    """The path itself, or a temporary copy whose name ends as that of the content does."""
    if path != STANDARD_INPUT and not path.exists():
        raise MibenchError(f"there is no file {path}")
    is_packed = path.suffix.lower() in (*_CODECS, ".xz", ".zip")
    if path != STANDARD_INPUT and (path.is_dir() or (path.is_file() and not is_packed)):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="mibench-") as folder:
        try:
            with _content(path) as (name, source), (copy := Path(folder, name)).open("wb") as file:
                is_text = copy.suffix.lower() not in binary_suffixes
                while block := source.read(LONGEST_LINE):
                    if is_text and b"\n" not in block and b"\r" not in block:
                        check_line(len(block))
                    file.write(block)
        except _DAMAGE as error:
            raise MibenchError(f"cannot unpack {path}: {one_line(error)}") from None
        yield copy


@contextlib.contextmanager
def _content(path: Path) -> Iterator[tuple[str, Any]]:
    """The name of what the path holds, and a stream of its bytes."""
    suffix = path.suffix.lower()
    if path == STANDARD_INPUT:
        yield "standard input", sys.stdin.buffer
    elif suffix == ".xz":
        with lzma.open(path) as source:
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
        with path.open("rb") as file, pa.input_stream(file, _CODECS.get(suffix)) as source:
            yield path.stem if suffix in _CODECS else path.name, source

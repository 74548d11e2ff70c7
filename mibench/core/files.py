"""Writing a file so that readers see all of it or none, and never over an input."""

import contextlib
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from mibench.core.errors import MibenchError

_INPUTS: ContextVar[tuple[tuple[str, os.stat_result], ...]] = ContextVar("inputs", default=())


@contextlib.contextmanager
def protecting(inputs: Iterable[str | os.PathLike[str]]) -> Iterator[None]:
    """Refuse to write over these files, under any name. `-` is standard input."""
    found = []
    for name in map(str, inputs):
        with contextlib.suppress(
            OSError, RuntimeError
        ):  # Such as a study's name, which is no file.
            found.append((name, os.fstat(0) if name == "-" else Path(name).expanduser().stat()))
    token = _INPUTS.set((*_INPUTS.get(), *found))
    try:
        yield
    finally:
        _INPUTS.reset(token)


def refuse_input(output: Path) -> None:
    """Fail if `output` is a file that `protecting` was given."""
    for name, status in _INPUTS.get():
        with contextlib.suppress(OSError):
            # `new/../a` is `a` once the folder `new` has been made.
            if os.path.samestat(status, Path(os.path.realpath(output)).stat()):
                raise MibenchError(f"{output} would overwrite the input {name}; use another name")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename on success. A failure leaves the old file whole."""
    refuse_input(path)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def require_writable(folder: Path) -> None:
    """Fail before the work whose results would have nowhere to go."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(b"?")
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(path: Path, error: OSError) -> MibenchError:
    return MibenchError(f"cannot write {path}: {error.strerror or error}")


def picture_path(name: str | os.PathLike[str]) -> Path:
    """Check the name of a picture before the work that it will show begins."""
    if (path := Path(name)).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise MibenchError(f"a picture's name ends in .png, .pdf or .svg, unlike {path.name!r}")
    refuse_input(path)
    return path

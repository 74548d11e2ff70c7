"""Named arrays in .npz files. Nothing is ever unpickled."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from mibench.core.errors import MibenchError, one_line
from mibench.core.files import atomic_write
from mibench.core.types import Array

Arrays = Mapping[str, Array]


@contextlib.contextmanager
def opened_archive(path: Path) -> Iterator[Arrays]:
    """Each array is read when it is asked for. Damage, whenever it shows, is a `MibenchError`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            yield archive
    except MibenchError:
        raise
    except FileNotFoundError:
        raise MibenchError(f"there is no file {path}") from None
    except zipfile.BadZipFile as error:
        raise MibenchError(f"cannot read {path}: it is damaged, or not an NPZ archive") from error
    except (OSError, ValueError, EOFError, NotImplementedError, zlib.error) as error:
        cause = one_line(error)
        if "allow_pickle" in cause:
            cause = "it holds Python objects, which are never unpickled; save numbers or strings"
        raise MibenchError(f"cannot read {path}: {cause}") from error


def stored_shape(path: Path, name: str) -> tuple[int, ...]:
    """The shape of an array, from its header alone. Call it within `opened_archive`."""
    with zipfile.ZipFile(path) as archive:
        member = name if name in archive.namelist() else f"{name}.npy"
        with archive.open(member) as file:
            if np.lib.format.read_magic(file) == (1, 0):
                return np.lib.format.read_array_header_1_0(file)[0]
            return np.lib.format.read_array_header_2_0(file)[0]


def read_arrays(path: Path) -> Arrays | None:
    """None if the file is missing or damaged."""
    with contextlib.suppress(MibenchError), opened_archive(path) as archive:
        return dict(archive)
    return None


def write_arrays(path: Path, arrays: Arrays, compressed: bool = False) -> None:
    with atomic_write(path) as file:
        (np.savez_compressed if compressed else np.savez)(file, **arrays)  # type: ignore[arg-type]

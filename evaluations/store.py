"""A folder of results: one JSON record for each job, with its trace and its task's preview."""

import contextlib
import json
import logging
import zipfile
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from mibench.core.errors import MibenchError
from mibench.core.files import atomic_write
from mibench.core.interfaces import Array
from mibench.evaluations.jobs import FORMAT_VERSION, Record

logger = logging.getLogger(__name__)

_RECORD = TypeAdapter(Record)
_HEADER_BYTES = 128  # Of a .npy file that holds one row of numbers.


class Store:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)

    def write(self, record: Record, trace_nats: Array | None) -> None:
        """The record goes last: a job counts as finished once its record exists."""
        if trace_nats is not None:
            with atomic_write(self._trace_path(record.job.key)) as file:
                np.save(file, trace_nats)
        with atomic_write(self.folder / "records" / f"{record.job.key}.json") as file:
            file.write(_RECORD.dump_json(record, indent=1))

    def records(self) -> Iterator[Record]:
        """Every whole record. A damaged one is named in a warning, and left out."""
        for path in sorted(self.folder.glob("records/*.json")):
            try:
                yield self._read(path)
            except MibenchError:
                raise
            except (OSError, ValueError):
                logger.warning("%s is damaged or lacks its trace; a sweep will redo it", path)

    def trace_nats(self, key: str) -> Array:
        try:
            trace: Array = np.load(self._trace_path(key))
        except (OSError, ValueError, EOFError) as error:
            raise MibenchError(
                f"{self._trace_path(key)} is damaged; delete it, and a sweep will redo it"
            ) from error
        return trace

    def write_preview(self, task_key: str, x: Array, y: Array) -> None:
        with atomic_write(self._preview_path(task_key)) as file:
            np.savez_compressed(file, x=x, y=y)

    def preview(self, task_key: str) -> tuple[Array, Array] | None:
        unreadable = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile)
        with contextlib.suppress(*unreadable), np.load(self._preview_path(task_key)) as archive:
            return archive["x"], archive["y"]
        return None

    def _read(self, path: Path) -> Record:
        content = json.loads(path.read_bytes())
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise MibenchError(
                f"{path} has format version {version}, and this mibench reads up to "
                f"{FORMAT_VERSION}; upgrade mibench"
            )
        record = _RECORD.validate_python(content)
        steps = record.trace_steps
        if steps and self._trace_path(record.job.key).stat().st_size < _HEADER_BYTES + 8 * steps:
            raise ValueError("the trace is cut short")
        return record

    def _trace_path(self, key: str) -> Path:
        return self.folder / "traces" / f"{key}.npy"

    def _preview_path(self, task_key: str) -> Path:
        return self.folder / "previews" / f"{task_key}.npz"

"""A folder of results: a JSON record and a trace for each job, and what a report needs beside."""

# Thousands of `Path` objects take longer to build than their files take to read.
# ruff: noqa: PTH116, PTH123, PTH207

import contextlib
import glob
import io
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import TypeAdapter

from mibench.core.errors import MibenchError
from mibench.core.files import write_whole
from mibench.core.types import Array
from mibench.evaluations.planning.plots import Plot, joined
from mibench.evaluations.storage.formats import FORMAT_VERSION, check_format
from mibench.evaluations.storage.gc_pause import gc_paused
from mibench.evaluations.storage.jobs import Component, Floors, Record
from mibench.evaluations.storage.naming import Naming
from mibench.evaluations.storage.own_rows import is_public, without_own_rows
from mibench.io.archives import Arrays, read_arrays, write_arrays

logger = logging.getLogger(__name__)

T = TypeVar("T", Record, Floors, Plot, Naming)
Preview = tuple[Array, Array]
ArrayKind = Literal["checkpoints", "networks", "scores"]


@dataclass(frozen=True)
class _Versioned:
    format_version: int = FORMAT_VERSION


_VERSION = TypeAdapter(_Versioned)
_RECORD, _FLOORS, _PLOT = TypeAdapter(Record), TypeAdapter(Floors), TypeAdapter(Plot)
_NAMING = TypeAdapter(Naming)
_HEADER_BYTES = 128  # Of a .npy file that holds one row of numbers.


class Store:
    """Unless `own_rows` is set, no rows of a user's own data are written to it or shown from it."""

    def __init__(self, folder: str | PathLike[str], own_rows: bool = False) -> None:
        self.folder, self._own_rows = Path(folder).expanduser(), own_rows

    def may_preview(self, task: Component) -> bool:
        return self._own_rows or is_public(task)

    def shareable(self, record: Record) -> Record:
        return record if self._own_rows else without_own_rows(record)

    def write(self, record: Record, trace_nats: Array | None) -> None:
        """The record goes last: a job counts as finished once its record exists."""
        if trace_nats is not None:
            np.save(content := io.BytesIO(), trace_nats)  # On a file, its errors name no cause.
            write_whole(Path(self._trace_path(record.job.key)), content.getvalue())
        text = _RECORD.dump_json(self.shareable(record), indent=1)
        write_whole(self._path("records", record.job.key), text)

    def write_all(self, records: Iterable[Record]) -> None:
        """Write records that have no traces. If one fails, those that were new are removed."""
        with contextlib.ExitStack() as undo:
            for record in records:
                if not (path := self._path("records", record.job.key)).exists():
                    undo.callback(path.unlink, missing_ok=True)
                self.write(record, None)
            undo.pop_all()

    def records(self) -> list[Record]:
        """Every whole record. A damaged one is named in a warning, and left out."""
        records = []
        with gc_paused():
            for path in sorted(glob.glob(f"{glob.escape(str(self.folder))}/records/*.json")):
                if record := self._whole_record(path):
                    records.append(record)
                else:
                    logger.warning("%s is damaged or lacks its trace; a sweep will redo it", path)
        return records

    def finished(self, key: str) -> Record | None:
        """A job's record, if it is whole and not that of an error."""
        record = self._whole_record(self._path("records", key))
        return record if record and not record.error else None

    def write_floors(self, floors: Floors) -> None:
        write_whole(self._path("floors", floors.task_key), _FLOORS.dump_json(floors, indent=1))

    def floors(self, task_key: str) -> Floors | None:
        return _read(self._path("floors", task_key), _FLOORS)

    def write_plot(self, plot: Plot) -> None:
        """It keeps the jobs that the same figure had before."""
        if stored := _read(path := self._path("plots", plot.key), _PLOT):
            plot = replace(plot, series=joined(plot.series + stored.series))
        if plot != stored:
            write_whole(path, _PLOT.dump_json(plot))

    def plots(self) -> list[Plot]:
        read = (_read(path, _PLOT) for path in self.folder.glob("plots/*.json"))
        return sorted(filter(None, read), key=lambda plot: (plot.preset, plot.place, plot.title))

    def write_naming(self, naming: Naming) -> None:
        """It keeps the names from earlier sweeps that `naming` does not replace."""
        stored = self.naming()
        if (updated := stored.updated(naming)) != stored:
            write_whole(self.folder / "names.json", _NAMING.dump_json(updated, indent=1))

    def naming(self) -> Naming:
        return _read(self.folder / "names.json", _NAMING) or Naming()

    def copy_extras(self, source: "Store", tasks: Iterable[Component]) -> None:
        """Take over the floors, plots, names and previews of `tasks` that this store lacks."""
        self.write_naming(source.naming().updated(self.naming()))
        for plot in source.plots():
            self.write_plot(plot)
        previews = [source._preview_path(task.key) for task in tasks if self.may_preview(task)]
        for path in filter(Path.exists, [*previews, *source.folder.glob("floors/*.json")]):
            if not (copy := self.folder / path.relative_to(source.folder)).exists():
                write_whole(copy, path.read_bytes())

    def trace_nats(self, key: str) -> Array:
        try:
            trace: Array = np.load(self._trace_path(key))
        except (OSError, ValueError, EOFError) as error:
            raise MibenchError(
                f"{self._trace_path(key)} is damaged; delete it, and a sweep will redo it"
            ) from error
        return trace

    def write_arrays(self, kind: ArrayKind, key: str, arrays: Arrays) -> None:
        versioned = {**arrays, "format_version": np.array(FORMAT_VERSION)}
        write_arrays(self.folder / kind / f"{key}.npz", versioned)

    def arrays(self, kind: ArrayKind, key: str) -> Arrays | None:
        """None if the file is missing or damaged."""
        arrays = read_arrays(path := self.folder / kind / f"{key}.npz")
        if not arrays or "format_version" not in arrays:
            return None
        check_format(path, int(arrays["format_version"]))
        return arrays

    def write_preview(self, task_key: str, x: Array, y: Array) -> None:
        write_arrays(self._preview_path(task_key), {"x": x, "y": y}, compressed=True)

    def preview(self, task_key: str) -> Preview | None:
        arrays = read_arrays(self._preview_path(task_key)) or {}
        return (arrays["x"], arrays["y"]) if {"x", "y"} <= arrays.keys() else None

    def _whole_record(self, path: Path | str) -> Record | None:
        record = _read(path, _RECORD)
        if record is None or not record.trace_steps:
            return record
        with contextlib.suppress(OSError):
            size = os.stat(self._trace_path(record.job.key)).st_size
            return record if size >= _HEADER_BYTES + 8 * record.trace_steps else None
        return None

    def _path(self, kind: str, key: str) -> Path:
        return self.folder / kind / f"{key}.json"

    def _trace_path(self, key: str) -> str:
        return f"{self.folder}/traces/{key}.npy"

    def _preview_path(self, task_key: str) -> Path:
        return self.folder / "previews" / f"{task_key}.npz"


def _read(path: Path | str, adapter: TypeAdapter[T]) -> T | None:
    """None if the file is missing or damaged."""
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
        with contextlib.suppress(ValueError):
            if (read := adapter.validate_json(content)).format_version <= FORMAT_VERSION:
                return read
        version = _VERSION.validate_json(content).format_version
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        raise MibenchError(f"cannot read {path}: {error.strerror}") from error
    check_format(path, version)
    return None

"""A study's results in one small file: a store's content, without its traces and sample pairs.

The file is JSON Lines. Its first line has the preset, floors, plots and names, and each later
line has one record.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic import TypeAdapter

from mibench.evaluations.planning.plots import Plot
from mibench.evaluations.planning.study import Study
from mibench.evaluations.storage.jobs import Floors, Record
from mibench.evaluations.storage.naming import Naming
from mibench.evaluations.storage.store import Store


@dataclass(frozen=True)
class Header:
    """What a snapshot has beside its records. `preset` is empty for a study that has none."""

    preset: str
    floors: dict[str, Floors]
    plots: tuple[Plot, ...]
    naming: Naming


_HEADER, _RECORD = TypeAdapter(Header), TypeAdapter(Record)


@dataclass(frozen=True)
class Snapshot:
    header: Header
    records: tuple[Record, ...]

    @classmethod
    def of(cls, study: Study, records: Sequence[Record], store: Store) -> Self:
        """Those records of the study, with their tasks' floors from the store."""
        floors = {task.key: found for task in study.floored if (found := store.floors(task.key))}
        header = Header(study.preset, floors, tuple(study.plots), study.naming)
        return cls(header, tuple(map(_without_trace, records)))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        header, *records = content.splitlines()
        return cls(_HEADER.validate_json(header), tuple(map(_RECORD.validate_json, records)))

    def to_bytes(self) -> bytes:
        lines = [_HEADER.dump_json(self.header), *map(_RECORD.dump_json, self.records)]
        return b"".join(line + b"\n" for line in lines)

    def floors(self, task_key: str) -> Floors | None:
        return self.header.floors.get(task_key)

    def copy_to(self, store: Store) -> None:
        store.write_naming(self.header.naming)
        for plot in self.header.plots:
            store.write_plot(plot)
        for floors in self.header.floors.values():
            store.write_floors(floors)
        for record in self.records:
            store.write(record, None)


def _without_trace(record: Record) -> Record:
    """A level has `steps` only if it has a trace."""
    levels = tuple(replace(level, steps=None) for level in record.levels)
    return replace(record, levels=levels, trace_steps=0)

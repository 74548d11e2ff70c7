"""Results that ship with mibench: `NAME.jsonl` is a snapshot of the study `NAME.toml` beside it.

`benchmarks/ship_results.py` writes such a file from a store.
"""

import functools
import logging
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.evaluations.storage.frames import require_records, to_frame
from mibench.evaluations.storage.snapshots import Snapshot
from mibench.evaluations.storage.store import Store

logger = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
SUFFIX = ".jsonl"


class Shipped(NamedTuple):
    """`results` has a row for each level of each job."""

    snapshot: Snapshot
    results: pd.DataFrame


def shipped_results() -> dict[str, Shipped]:
    """The results of each study that has some. They are cached, so do not change the tables."""
    return {name: _read(file) for name, file in _files().items()}


def results_of(folder: str | PathLike[str]) -> pd.DataFrame:
    """The results in a folder. Where there is no such store, those of the study of that name."""
    if snapshot := _snapshot_named(folder):
        return to_frame(snapshot.records, snapshot)
    store = Store(folder)
    return to_frame(require_records(store), store)


def store_of(folder: str | PathLike[str], own_rows: bool = False) -> Store:
    """The store in a folder. A study's name first makes that folder, from its shipped results."""
    store = Store(folder, own_rows)
    if snapshot := _snapshot_named(folder):
        if store.folder.is_file() or any(store.folder.glob("*")):
            raise MibenchError(
                f"The shipped results need a new folder, but {folder} exists and is not a store. "
                "Run this command in another folder"
            )
        snapshot.copy_to(store)
    return store


def _snapshot_named(folder: str | PathLike[str]) -> Snapshot | None:
    if (file := _files().get(str(folder))) is None or Path(folder, "records").exists():
        return None
    logger.info("There is no store %s, so these are the results that ship with mibench", folder)
    return _read(file).snapshot


def _files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(FOLDER.glob(f"*{SUFFIX}"))}


@functools.cache
def _read(file: Path) -> Shipped:
    snapshot = Snapshot.from_bytes(file.read_bytes())
    return Shipped(snapshot, to_frame(snapshot.records, snapshot))

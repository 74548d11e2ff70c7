"""Results that ship with mibench: `NAME.csv` holds those of the study `NAME.toml` beside it.

`benchmarks/ship_results.py` writes such a table from a store.
"""

from importlib import resources
from importlib.resources.abc import Traversable

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.evaluations.storage.frames import to_frame
from mibench.evaluations.storage.jobs import Record
from mibench.evaluations.storage.store import Store

FOLDER: Traversable = resources.files(__package__)

_TEXT = ["task", "task_key", "task_version", "estimator", "estimator_version", "mibench_version"]
_TEXT += ["protocol", "truth_kind", "status"]
_NUMBERS = ["size", "seed", "level", "truth_bits", "estimate_bits", "seconds"]


def shipped_results() -> dict[str, pd.DataFrame]:
    """The table of each study that has one, with a row for each level of each job."""
    tables = {}
    for file in sorted(FOLDER.iterdir(), key=lambda file: file.name):
        if file.name.endswith(".csv"):
            with file.open("rb") as content:
                table = pd.read_csv(content, dtype=dict.fromkeys(_TEXT, "str"))
            tables[file.name.removesuffix(".csv")] = table.assign(quantity="shannon_mi")
    return tables


def results_to_ship(records: list[Record], store: Store) -> pd.DataFrame:
    """The table for the records that estimate Shannon MI. Failures and skips are kept."""
    records = [record for record in records if record.quantity == "shannon_mi"]
    if not records:
        raise MibenchError(f"{store.folder} has no estimate of Shannon MI from this study")
    versions = pd.DataFrame(
        {
            "job_key": record.job.key,
            "task_version": record.job.task.version,
            "estimator_version": record.job.estimator.version,
            "mibench_version": record.versions.get("mibench"),
        }
        for record in records
    )
    table = to_frame(records, store).merge(versions, on="job_key")[_TEXT + _NUMBERS]
    return table.round({"truth_bits": 6, "estimate_bits": 6, "seconds": 3})

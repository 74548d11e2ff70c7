"""A study's samples as files, and estimates that other programs computed from those files."""

import math
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
from tqdm import tqdm

from mibench.core.errors import MibenchError
from mibench.core.files import atomic_write, write_whole
from mibench.core.results import Estimate
from mibench.core.seeds import digest
from mibench.core.task import Task
from mibench.core.types import Array
from mibench.core.units import to_nats
from mibench.estimators import ESTIMATORS
from mibench.evaluations.execution.protocols.sample import draw_sample
from mibench.evaluations.execution.runner import task_of
from mibench.evaluations.planning.study import Study, load_study
from mibench.evaluations.storage.jobs import Component, Job, Level, Record
from mibench.evaluations.storage.store import Store
from mibench.io.archives import write_arrays
from mibench.io.tables.options import UNREADABLE
from mibench.io.tables.reading import Reading, read_file

FileFormat = Literal["npz", "csv", "mat"]
INDEX = "samples.csv"


class JobLevel(NamedTuple):
    """One level of a job, whatever its estimator."""

    job: Job
    level: Task
    place: int

    @property
    def stem(self) -> str:
        """The name of its file, which says nothing of its MI."""
        job = self.job
        return f"sample-{digest(job.task.key, job.size, job.seed, self.place)[:10]}"


def sample_study(study: str | PathLike[str], preset: str | None) -> Study:
    """The study with one job for each fixed sample. Its estimator is only a placeholder."""
    loaded = load_study(study, preset, only=["auto"])
    jobs = [replace(job, permutations=0) for job in loaded.jobs if job.protocol == "sample"]
    if not jobs:
        raise MibenchError(f"{study} has only streams, and files can hold only fixed samples")
    floored = [task for task in loaded.floored if any(job.task == task for job in jobs)]
    distinct = {job.key: job for job in jobs}
    return loaded._replace(jobs=list(distinct.values()), plots=[], floored=floored)


def export_samples(study: Study, folder: Path, file_format: FileFormat) -> int:
    """Write a file for each sample, and then their index. Returns the number of samples."""
    if (index := folder / INDEX).exists():
        raise MibenchError(f"{index} exists, and may hold your estimates; choose another folder")
    rows = []
    for sample in tqdm([s for job in study.jobs for s in _samples(job)], "Writing", disable=None):
        batch = draw_sample(*sample)
        sides = {"x": batch.x, "y": batch.y, "given": batch.given}
        arrays = {name: side.numpy() for name, side in sides.items() if side is not None}
        path = folder / f"{sample.stem}.{file_format}"
        _write(path, {name: values.reshape(len(values), -1) for name, values in arrays.items()})
        row = {"file": path.name, "rows": sample.job.size, "seed": sample.job.seed}
        for name, values in arrays.items():
            row[f"{name}_shape"] = "x".join(map(str, values.shape[1:])) or "1"
            row[f"{name}_kind"] = "measurements" if values.dtype.kind == "f" else "labels"
        rows.append(row | {"is_series": sample.level.is_series})
    write_whole(index, pd.DataFrame(rows).to_csv(index=False).encode())
    return len(rows)


def import_estimates(
    study: Study, path: Path, name: str, store: Store, decimal: str | None
) -> list[Job]:
    """Store a record for each of the study's jobs, or none at all. Returns those jobs."""
    if not name.replace("-", "_").isidentifier():
        raise MibenchError(f"{name!r} is no estimator name: use letters, digits, _ and -")
    if name in ESTIMATORS.builtins:
        raise MibenchError(f"{name!r} is a built-in estimator; choose a name such as my_{name}")
    samples = {sample.stem: sample for job in study.jobs for sample in _samples(job)}
    found = _read_estimates(path, samples.keys(), decimal)
    # Other values under the same name are kept apart, as another version of a plug-in is.
    estimator = Component(name, name, {}, f"imported+{digest(found['nats'].tolist())}")
    records = []
    for job in study.jobs:
        levels = [_level(each.level, *found.loc[each.stem]) for each in _samples(job)]
        own = replace(job, estimator=estimator)
        records.append(Record(own, tuple(levels), "shannon_mi", False, 1, 0, "elsewhere", {}))
    store.write_all(records)
    return [record.job for record in records]


def _samples(job: Job) -> list[JobLevel]:
    return [JobLevel(job, level, place) for place, level in enumerate(task_of(job.task).levels)]


def _write(path: Path, arrays: dict[str, Array]) -> None:
    if path.suffix == ".npz":
        return write_arrays(path, arrays)
    with atomic_write(path) as file:
        if path.suffix == ".mat":
            from scipy.io import savemat

            return savemat(file, arrays)  # type: ignore[arg-type]
        import pyarrow.csv

        columns = {
            f"{name}_{number}": column
            for name, values in arrays.items()
            for number, column in enumerate(values.T.copy(), start=1)
        }
        pyarrow.csv.write_csv(pyarrow.table(columns), file)


def _read_estimates(path: Path, stems: Iterable[str], decimal: str | None) -> pd.DataFrame:
    """`nats` and `seconds` for each stem, in their order."""
    reading = Reading(decimal=decimal, keeps_missing=True, by_column=("estimates",))
    table = read_file(path, {"estimates": ["*"]}, reading)["estimates"]
    for column, reason in table.attrs.get(UNREADABLE, {}).items():
        if str(column).lower() in ("nats", "bits", "seconds"):
            cause = reason if "--decimal" in reason else reason.partition(";")[0]
            raise MibenchError(f"nothing was imported from {path}; {cause}")
    table.columns = [str(column).lower() for column in table.columns]
    units = [column for column in table.columns if column in ("nats", "bits")]
    if "file" not in table or len(units) != 1:
        raise MibenchError(f"{path} needs the column file, and one column named nats or bits")
    table.index = pd.Index([Path(str(file)).stem for file in table["file"]])
    wanted = pd.Index(stems)
    problems = {
        "not of this study, or of another copy of its data": table.index.difference(wanted),
        "repeated": table.index[table.index.duplicated()].unique(),
        "missing": wanted.difference(table.index),
    }
    if sentences := [f"{what}: {_some(rows)}" for what, rows in problems.items() if len(rows)]:
        raise MibenchError(f"nothing was imported from {path}; samples {'; '.join(sentences)}")
    given = table.reindex(index=wanted, columns=[*units, "seconds"])
    numbers = given.apply(lambda column: pd.to_numeric(column.astype(object), errors="coerce"))
    if len(words := given.index[(given.notna() & numbers.isna()).any(axis=1)]):
        raise MibenchError(f"nothing was imported from {path}; not a number: {_some(words)}")
    values = numbers[units[0]].astype(float)
    nats = values.map(to_nats) if units == ["bits"] else values
    return pd.DataFrame({"nats": nats, "seconds": numbers["seconds"].astype(float)})


def _level(task: Task, nats: float, seconds: float) -> Level:
    estimate = Estimate(nats)
    if not math.isfinite(nats):
        estimate = Estimate.failed("diverged", "the imported file has no finite value")
    return Level(task.truth, estimate, seconds if 0 <= seconds < math.inf else None)


def _some(names: "pd.Index[str]") -> str:
    others = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + others

"""Records as a tidy table, with one row for each level of each job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.core.units import to_bits
from mibench.evaluations.storage.gc_pause import gc_paused
from mibench.evaluations.storage.jobs import Component, Floors, Record
from mibench.evaluations.storage.store import Store

_JOB = ["task", "estimator", "protocol", "size", "seed"]
_NUMBERS = [
    "floor_bits",
    "estimate_bits",
    "interval_low_bits",
    "interval_high_bits",
    "batch_sd_bits",
]
_NOTES = ["status", "reason", "warnings"]
_TIMES = ["seconds", "processor_seconds"]
_PAIRS = ["pair_rmse_bits", "pair_rank_correlation"]
_LEVEL = ["level", "truth_bits", "truth_kind", *_NUMBERS, *_NOTES, *_PAIRS, "seconds", "steps"]
_LEVEL += ["evaluation_pairs", "p_value", "permutations", "processor_seconds"]
_ABOUT = ["quantity", "lower_bound", "interval_covers", "method"]
_ABOUT += ["shared_by", "device", "processor", "mibench_version", "job_key", "task_key"]
_ABOUT += ["task_design_key"]


class HasFloors(Protocol):
    """A store, or a snapshot of one."""

    def floors(self, task_key: str) -> Floors | None: ...


def require_records(store: Store) -> list[Record]:
    if records := store.records():
        return records
    raise MibenchError(f"{store.folder} holds no results; write some with mibench sweep --out")


@gc_paused()
def to_frame(records: Sequence[Record], store: HasFloors) -> pd.DataFrame:
    tasks = {record.job.task.key: record.job.task for record in records}
    estimators = {record.job.estimator.key: record.job.estimator for record in records}
    labels = _distinct_labels(tasks.values())
    for protocol in ("stream", "sample"):  # An estimator may have another version in each.
        own = _distinct_labels(r.job.estimator for r in records if r.job.protocol == protocol)
        labels |= {key: max(label, labels.get(key, "")) for key, label in own.items()}
    floors = {key: found.nats for key in tasks if (found := store.floors(key))}
    rows = [row for record in records for row in _rows(record, labels, floors)]
    frame = pd.DataFrame(rows, columns=[*_JOB, *_LEVEL, *_ABOUT, "estimator_key"])
    frame = frame.join(_settings("task", tasks), on="task_key")
    frame = frame.join(_settings("estimator", estimators), on="estimator_key")
    frame = frame.astype(
        {**dict.fromkeys([*_NUMBERS, *_PAIRS, "p_value", *_TIMES], float), "steps": "Int64"}
    )
    order = ["protocol", "size", "task", "estimator", "seed", "level"]
    return frame.drop(columns="estimator_key").sort_values(order, ignore_index=True)


def rounded_truth_bits(nats: float) -> float:
    """Bits without the last-digit noise of a round trip through nats, so that 6 is 6."""
    return float(f"{to_bits(nats):.14g}")


def _rows(
    record: Record, labels: dict[str, str], floors: dict[str, tuple[float, ...]]
) -> Iterator[tuple[Any, ...]]:
    job = record.job
    task, estimator = job.task.key, job.estimator.key
    for index, level in enumerate(record.levels):
        estimate, pairs = level.estimate, level.pairs
        spread = estimate.batch_sd_nats
        yield (
            *(labels[task], labels[estimator], job.protocol, job.size, job.seed),
            *(index, rounded_truth_bits(level.truth.nats), level.truth.kind),
            rounded_truth_bits(floors[task][index]) if floors.get(task) else None,
            *(estimate.bits, *(estimate.interval_bits or (None, None))),
            None if spread is None else to_bits(spread),
            *(estimate.status, estimate.reason, estimate.warnings),
            *((to_bits(pairs.rmse_nats), pairs.rank_correlation) if pairs else (None, None)),
            *(
                level.seconds,
                level.steps,
                level.evaluation_pairs,
                estimate.p_value,
                job.permutations,
                level.processor_seconds,
            ),
            *(record.quantity, record.is_lower_bound(estimate), record.covered_by(estimate)),
            *(record.method_of(estimate), record.shared_by, record.device),
            *(record.processor, record.versions.get("mibench", "")),
            *(job.key, task, job.task.design_key, estimator),
        )


def _settings(kind: str, components: dict[str, Component]) -> pd.DataFrame:
    rows = [
        {f"{kind}_name": each.name}
        | {f"{kind}.{k}": tuple(v) if isinstance(v, list) else v for k, v in each.settings.items()}
        for each in components.values()
    ]
    return pd.DataFrame(rows, index=pd.Index(components, dtype=object))


def _distinct_labels(components: Iterable[Component]) -> dict[str, str]:
    """Labels by key. Two versions of one spec get a tag each, so that they are never pooled."""
    keys = defaultdict(set)
    for component in components:
        keys[component.label].add(component.key)
    return {
        key: label if len(versions) == 1 else f"{label} [{key[:6]}]"
        for label, versions in keys.items()
        for key in versions
    }

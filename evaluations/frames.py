"""Records as a tidy table, with one row for each level of each job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from mibench.core.errors import MibenchError
from mibench.core.results import Estimate
from mibench.core.units import to_bits
from mibench.evaluations.jobs import Component, Record
from mibench.evaluations.store import Store


def load_frame(store: Store) -> pd.DataFrame:
    if records := list(store.records()):
        return to_frame(records)
    raise MibenchError(f"{store.folder} holds no results; write some with mibench sweep --out")


def to_frame(records: Sequence[Record]) -> pd.DataFrame:
    tasks = _distinct_labels(record.job.task for record in records)
    estimators = _distinct_labels(record.job.estimator for record in records)
    frame = pd.DataFrame(row for record in records for row in _rows(record, tasks, estimators))
    numbers = ["estimate_bits", "interval_low_bits", "interval_high_bits", "batch_sd_bits"]
    numbers += ["pair_rmse_bits", "pair_rank_correlation"]
    frame = frame.astype({**dict.fromkeys(numbers, float), "steps": "Int64"})
    order = ["protocol", "size", "task", "estimator", "seed", "level"]
    return frame.sort_values(order, ignore_index=True)


def rounded_truth_bits(nats: float) -> float:
    """Bits without the last-digit noise of a round trip through nats, so that 6 is 6."""
    return float(f"{to_bits(nats):.14g}")


def _rows(
    record: Record, tasks: dict[str, str], estimators: dict[str, str]
) -> Iterator[dict[str, Any]]:
    job = record.job
    about_job = {
        "quantity": record.quantity,
        "lower_bound": record.lower_bound,
        "shared_by": record.shared_by,
        "device": record.device,
        "job_key": job.key,
        "task_key": job.task.key,
        **_settings("task", job.task),
        **_settings("estimator", job.estimator),
    }
    for index, level in enumerate(record.levels):
        yield {
            "task": tasks[job.task.key],
            "estimator": estimators[job.estimator.key],
            "protocol": job.protocol,
            "size": job.size,
            "seed": job.seed,
            "level": index,
            "truth_bits": rounded_truth_bits(level.truth.nats),
            "truth_kind": level.truth.kind,
            **_findings(level.estimate),
            "pair_rmse_bits": level.pairs and to_bits(level.pairs.rmse_nats),
            "pair_rank_correlation": level.pairs and level.pairs.rank_correlation,
            "seconds": level.seconds,
            "steps": level.steps,
            **about_job,
        }


def _findings(estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval_bits or (None, None)
    spread = estimate.batch_sd_nats
    return {
        "estimate_bits": estimate.bits,
        "interval_low_bits": low,
        "interval_high_bits": high,
        "batch_sd_bits": None if spread is None else to_bits(spread),
        "status": estimate.status,
        "reason": estimate.reason,
        "warnings": estimate.warnings,
    }


def _settings(kind: str, component: Component) -> dict[str, Any]:
    columns: dict[str, Any] = {f"{kind}_name": component.name}
    for key, value in component.settings.items():
        columns[f"{kind}.{key}"] = tuple(value) if isinstance(value, list) else value
    return columns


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

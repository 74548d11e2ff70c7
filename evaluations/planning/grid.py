"""Expanding one grid of a sweep file into jobs."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mibench.core.errors import MibenchError
from mibench.core.limits import GRID_LIMITS, MOST_JOBS, check_limit
from mibench.core.registry import build
from mibench.core.settings import whole_number
from mibench.core.specs import parse_spec_with
from mibench.datasets_gen import TASKS, build_task
from mibench.estimators import ESTIMATORS, shannon_estimators
from mibench.evaluations.storage.jobs import Component, Job, Protocol

KEYS = ("tasks", "estimators", "steps", "samples", "seeds", "permutations")
_LISTS = (list, tuple, range, np.ndarray)


def expand_grid(grid: Mapping[str, Any], also: Sequence[str] = ()) -> list[Job]:
    """Every task with every estimator, size and seed. The tasks' data is loaded, to check it.

    Args:
        also: More estimators.
    """
    steps, samples = _whole_numbers(grid, "steps", 1), _sample_sizes(grid)
    if not steps and not samples:
        raise MibenchError("set steps (fresh batches at every step) or samples (one fixed sample)")
    seeds = _seeds(grid)
    permutations = whole_number(grid.get("permutations", 0), "permutations", least=0)
    if permutations and not samples:
        raise MibenchError("permutations need a fixed sample: set samples")
    task_entries, estimator_entries = _entries("task", grid), _entries("estimator", grid, also)
    count = len(task_entries) * len(estimator_entries) * len(seeds) * len(steps + samples)
    check_limit("the number of jobs", count, MOST_JOBS, "use fewer seeds, or split the sweep")
    built_tasks = [(name, build_task(name, own)) for name, own in task_entries]
    built_estimators = [(name, build(ESTIMATORS, name, own)) for name, own in estimator_entries]
    for name, task in built_tasks:
        if steps and min(steps) < len(task.levels):
            raise MibenchError(
                f"steps={min(steps)} is fewer than the {len(task.levels)} levels of {name}"
            )
        if None in samples and task.rows is None:
            raise MibenchError(f'samples = "own" needs tasks with a size, and {name} has none')
    sizes: list[tuple[Protocol, int | None]] = [("stream", size) for size in steps]
    sizes += [("sample", size) for size in samples]
    tasks = [(Component.describe(name, task), task.rows or 0) for name, task in built_tasks]
    estimators = {
        protocol: [Component.describe(*each, protocol == "stream") for each in built_estimators]
        for protocol in dict(sizes)
    }
    jobs = (
        Job(
            task, estimator, protocol, size or own_rows, seed, permutations * (protocol == "sample")
        )
        for seed, (protocol, size), (task, own_rows) in itertools.product(seeds, sizes, tasks)
        for estimator in estimators[protocol]
    )
    return list({job.key: job for job in jobs}.values())


def _entries(
    kind: str, grid: Mapping[str, Any], also: Sequence[str] = ()
) -> list[tuple[str, dict[str, object]]]:
    if not (entries := grid.get(f"{kind}s")):
        raise MibenchError(f"{kind}s is missing: list at least one")
    listed = [*_listed(entries), *also]
    if kind == "estimator" and "all" in listed and "all" not in ESTIMATORS.summaries():
        listed = [entry for entry in listed if entry != "all"] + shannon_estimators()
    return [each for entry in listed for each in _combinations(kind, entry)]


def _combinations(kind: str, entry: object) -> Iterator[tuple[str, dict[str, object]]]:
    """A spec, or a table in which every list is an axis of the grid."""
    table = {"name": entry} if isinstance(entry, str) else entry
    if not isinstance(table, Mapping) or "name" not in table:
        raise MibenchError(f"each of {kind}s is a spec or a table with a name, unlike {entry!r}")
    for key, value in table.items():
        if not _listed(value):
            raise MibenchError(f"{key} = [] leaves no {kind} to run")
    combinations = math.prod(len(_listed(value)) for value in table.values())
    check_limit(f"the number of {kind}s", combinations, MOST_JOBS, "split the sweep")
    for combination in itertools.product(*map(_listed, table.values())):
        values = dict(zip(table, combination, strict=True))
        name, settings = parse_spec_with(str(values.pop("name")), values)
        (TASKS if kind == "task" else ESTIMATORS).check_limits(name, settings)
        yield name, settings


def _sample_sizes(grid: Mapping[str, Any]) -> list[int | None]:
    """None stands for "own": the number of rows that each task suggests."""
    if "samples" not in grid:
        return []
    return [
        None if size == "own" else _limited(size, "samples", 1)
        for size in _listed(grid["samples"]) or [grid["samples"]]
    ]


def _seeds(grid: Mapping[str, Any]) -> list[int]:
    """A count stands for the seeds from 0."""
    if isinstance(seeds := grid.get("seeds"), _LISTS):
        check_limit("the number of seeds", len(seeds), GRID_LIMITS["seeds"])
        return [whole_number(seed, "seeds", 0) for seed in _listed(seeds) or [seeds]]
    return list(range(_whole_numbers(grid, "seeds", 1)[0])) if "seeds" in grid else [0]


def _whole_numbers(grid: Mapping[str, Any], key: str, least: int) -> list[int]:
    if key not in grid:
        return []
    return [_limited(number, key, least) for number in _listed(grid[key]) or [grid[key]]]


def _limited(value: Any, key: str, least: int) -> int:
    check_limit(key, number := whole_number(value, key, least), GRID_LIMITS[key])
    return number


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, _LISTS) else [value]

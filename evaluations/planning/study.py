"""A study: the grids of a sweep file under one preset, and the figures that it asks for."""

import logging
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from mibench.core.errors import MibenchError, unknown
from mibench.core.registry import build, search_folder
from mibench.core.specs import parse_spec
from mibench.datasets_gen import TASKS
from mibench.estimators import ESTIMATORS
from mibench.evaluations.planning.grid import KEYS, expand_grid
from mibench.evaluations.planning.plots import Plot, Series, joined, read_series, varies_estimators
from mibench.evaluations.storage.jobs import Component, Job
from mibench.evaluations.storage.naming import Naming, checked_names
from mibench.evaluations.studies import shipped_studies
from mibench.io.sweep_files import read_toml

logger = logging.getLogger(__name__)

STUDY_PRESETS = ("quick", "full", "paper")
"""The first that a file has is its default."""

_GRID_KEYS = (*KEYS, "plot", "floors", "title", "kind")


class TaskNote(NamedTuple):
    """A task's display name and its kind of data, from its grid. Either may be empty."""

    title: str
    kind: str


class Study(NamedTuple):
    """`floored` lists the tasks that get a floor, and `notes` are keyed by a task's label."""

    jobs: list[Job]
    plots: list[Plot]
    floored: list[Component]
    notes: Mapping[str, TaskNote] = MappingProxyType({})
    names: Mapping[str, str] = MappingProxyType({})
    preset: str = ""

    @property
    def naming(self) -> Naming:
        """The display names and kinds of data, in the form that a store keeps."""
        titles = {label: note.title for label, note in self.notes.items() if note.title}
        kinds = {label: note.kind for label, note in self.notes.items() if note.kind}
        return Naming(dict(self.names), titles, kinds)


def load_study(
    study: str | PathLike[str] | Mapping[str, Any],
    preset: str | None = None,
    also: Sequence[str] = (),
    only: Sequence[str] = (),
) -> Study:
    """Read and validate a study, so that every mistake is found before any work starts.

    Args:
        also: Estimators to add to each grid.
        only: Estimators that replace those of each grid.
    """
    content = study if isinstance(study, Mapping) else read_file(study)
    _check_keys(content, (*_GRID_KEYS, "grid", "names", *STUDY_PRESETS))
    names = _names(content)
    preset = _choose_preset(content, preset)
    common = {key: value for key, value in content.items() if key in _GRID_KEYS}
    blocks = [*_blocks(content, "grid"), *_blocks(content, preset)] or [{}]
    jobs: dict[str, Job] = {}
    series: dict[str, list[Series]] = defaultdict(list)
    tasks: dict[str, Component] = {}
    notes: dict[str, TaskNote] = {}
    for block in blocks:
        _check_keys(block, _GRID_KEYS)
        grid = {**common, **block}
        plot, floors = grid.pop("plot", None), grid.pop("floors", True)
        if not isinstance(floors, bool):
            raise MibenchError(f"floors is true or false, not {floors!r}")
        if only:
            grid["estimators"] = list(only)
        own = expand_grid(grid, also)
        jobs |= {job.key: job for job in own}
        tasks |= {job.task.key: job.task for job in own if floors}
        notes |= _notes(grid, own)
        if plot is not None and not (only and varies_estimators(plot)):
            title, read = read_series(plot, own)
            series[title].append(read)
    _require_runnable(only, jobs.values())
    plots = [Plot(title, preset, i, joined(series[title])) for i, title in enumerate(series)]
    truths = {key: build(TASKS, t.name, t.settings).levels[0].truth for key, t in tasks.items()}
    floored = [tasks[key] for key, truth in truths.items() if truth.kind == "ceiling"]
    return Study(list(jobs.values()), plots, floored, notes, names, preset)


def read_file(study: str | PathLike[str]) -> dict[str, Any]:
    """A TOML file, or the shipped study of that name. Plug-ins may lie beside the file."""
    shipped = shipped_studies()
    if str(study) in shipped:
        return tomllib.loads(shipped[str(study)])
    path = Path(study).expanduser()
    if not path.exists():
        if path.suffix:
            raise MibenchError(f"there is no file {path}")
        raise unknown("study", str(study), shipped)
    search_folder(path.resolve().parent)
    return read_toml(path)


def _require_runnable(only: Sequence[str], jobs: Iterable[Job]) -> None:
    """Refuse an estimator that was asked for alone, and would be skipped in every job."""
    if only and all(job.protocol == "stream" for job in jobs):
        for name, _ in map(parse_spec, only):
            if name != "all" and not ESTIMATORS.get(name).runs_on_streams:
                raise MibenchError(
                    f"{name} does not run on streams, and this study has no fixed samples; "
                    "try the study real_v1 or hard"
                )


def _names(content: Mapping[str, Any]) -> dict[str, str]:
    names = checked_names(content.get("names", {}))
    known = {**TASKS.summaries(), **ESTIMATORS.summaries()} if names else {}
    for name, _ in map(parse_spec, names):
        if name not in known and ":" not in name:
            raise unknown("task or estimator in names", name, known)
    return names


def _notes(grid: Mapping[str, Any], jobs: Sequence[Job]) -> dict[str, TaskNote]:
    note = TaskNote(grid.get("title", ""), grid.get("kind", ""))
    if not all(isinstance(text, str) for text in note):
        raise MibenchError("a grid's title and kind are text")
    labels = dict.fromkeys(job.task.label for job in jobs)
    if note.title and len(labels) > 1:
        raise MibenchError(f"title names one task, but its grid has {len(labels)}")
    return dict.fromkeys(labels, note) if any(note) else {}


def _choose_preset(content: Mapping[str, Any], preset: str | None) -> str:
    present = [name for name in STUDY_PRESETS if name in content]
    if preset is None:
        if len(present) > 1:
            logger.info("Using the %s preset", present[0])
        return present[0] if present else ""
    if preset not in present:
        raise unknown("preset", preset, present)
    return preset


def _blocks(content: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    """`[key]` is one grid, and each `[[key]]` is one."""
    blocks = content.get(key, [])
    blocks = list(blocks) if isinstance(blocks, list | tuple) else [blocks]
    if not all(isinstance(block, Mapping) for block in blocks):
        raise MibenchError(f"{key} holds grids: start each with [[{key}]]")
    return blocks


def _check_keys(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known:
            raise unknown("key", str(key), known)

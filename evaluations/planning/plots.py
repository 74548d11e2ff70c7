"""The figures that a study asks for, as plain data that its store keeps for the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from mibench.core.errors import MibenchError, unknown
from mibench.core.registry import Registry
from mibench.core.seeds import digest
from mibench.core.settings import STORED_IF_SET
from mibench.datasets_gen import TASKS
from mibench.estimators import ESTIMATORS
from mibench.evaluations.storage.formats import FORMAT_VERSION
from mibench.evaluations.storage.jobs import Job

Measure = Literal["estimate", "error", "pair_error"]
_KEYS = ("title", "x", "y", "panels")
_PLAIN_AXES = ("truth", "size", "task")


@dataclass(frozen=True)
class Series:
    """One grid's share of a figure.

    Attributes:
        x: `truth`, `size`, `task`, or settings such as `task.nuisance`.
        panels: Settings of estimators that get a panel for each value, and not a line.
        unstored: The defaults of those settings that records leave out.
    """

    x: tuple[str, ...]
    y: Measure
    panels: tuple[str, ...]
    unstored: dict[str, Any]
    job_keys: tuple[str, ...]

    @property
    def axes(self) -> tuple[object, ...]:
        return self.x, self.y, self.panels


@dataclass(frozen=True)
class Plot:
    """`place` orders the figures of a study."""

    title: str
    preset: str
    place: int
    series: tuple[Series, ...]
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> str:
        return digest(self.title, self.preset, [each.axes for each in self.series])


def joined(parts: Iterable[Series]) -> tuple[Series, ...]:
    """One series for each choice of axes, with the jobs of all."""
    by_axes: dict[object, Series] = {}
    for part in parts:
        first = by_axes.get(part.axes, part)
        keys = tuple(dict.fromkeys(first.job_keys + part.job_keys))
        by_axes[part.axes] = replace(first, unstored=first.unstored | part.unstored, job_keys=keys)
    return tuple(by_axes.values())


def read_series(table: object, jobs: Sequence[Job]) -> tuple[str, Series]:
    """A grid's `plot` table, with the title of the figure that it belongs to."""
    if not isinstance(table, Mapping) or "x" not in table:
        raise MibenchError('plot is a table with an x, such as { x = "task.nuisance" }')
    for key in table:
        if key not in _KEYS:
            raise unknown("key of plot", str(key), _KEYS)
    if (y := table.get("y", "estimate")) not in get_args(Measure):
        raise unknown("y of plot", str(y), get_args(Measure))
    of_tasks = {f"task.{key}" for job in jobs for key in job.task.settings}
    of_estimators = {f"estimator.{key}" for job in jobs for key in job.estimator.settings}
    x = _names(table["x"], "x", [*_PLAIN_AXES, *sorted(of_tasks | of_estimators)])
    if not x or (len(x) > 1 and set(x) & set(_PLAIN_AXES)):
        raise MibenchError(f"x of plot is one of {', '.join(_PLAIN_AXES)}, or some settings")
    panels = _names(table.get("panels", []), "panels", sorted(of_estimators))
    title = str(table.get("title", f"By {' and '.join(x)}"))
    return title, Series(x, y, panels, _unstored(x + panels, jobs), tuple(job.key for job in jobs))


def varies_estimators(table: object) -> bool:
    """Whether a `plot` table is about settings of the grid's own estimators."""
    axes = [table.get("x"), table.get("panels")] if isinstance(table, Mapping) else []
    names = (name for axis in axes for name in (axis if isinstance(axis, list | tuple) else [axis]))
    return any(str(name).startswith("estimator.") for name in names)


def _unstored(columns: Sequence[str], jobs: Sequence[Job]) -> dict[str, Any]:
    defaults = {}
    registries: dict[str, Registry[Any]] = {"task": TASKS, "estimator": ESTIMATORS}
    for column in set(columns) - set(_PLAIN_AXES):
        kind, _, key = column.partition(".")
        for name in {getattr(job, kind).name for job in jobs}:
            for field in fields(registries[kind].get(name)):
                if field.name == key and field.metadata == STORED_IF_SET:
                    defaults[column] = field.default
    return defaults


def _names(value: object, key: str, known: list[str]) -> tuple[str, ...]:
    names = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
    for name in names:
        if name not in known:
            raise unknown(f"{key} of plot", name, known)
    return tuple(dict.fromkeys(names))

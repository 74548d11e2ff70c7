"""Keeping a user's own rows out of stores and reports, which get shared."""

import re
from dataclasses import replace

from mibench.datasets_gen import TASKS
from mibench.datasets_gen.sources.locations import PUBLIC
from mibench.evaluations.storage.jobs import Component, Level, Record

DATA_SETTINGS = ("dataset", "y_dataset", "text")
"""The settings by which a built-in task names a data set."""


def is_public(task: Component) -> bool:
    """Whether the task and its data sets are built in. A plug-in's rows may be anyone's."""
    datasets = {task.settings[key] for key in DATA_SETTINGS if task.settings.get(key)}
    return task.name in TASKS.builtins and datasets <= PUBLIC


def without_own_rows(record: Record) -> Record:
    """On a user's data, an error's message is cut where it could begin to quote that data."""
    if not record.error or is_public(record.job.task):
        return record
    return replace(record, levels=tuple(map(_with_short_error, record.levels)))


def _with_short_error(level: Level) -> Level:
    if level.estimate.status != "error":
        return level
    reason = re.sub(r""":\s.*| ?[\[({"].*| '.*""", " …", level.estimate.reason or "")
    return replace(level, estimate=replace(level.estimate, reason=reason))

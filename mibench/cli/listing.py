"""`mibench list`."""

import contextlib
import dataclasses
import inspect
import textwrap
from argparse import Namespace
from typing import Any

from mibench.core.errors import MibenchError, unknown
from mibench.core.registry import Registry
from mibench.core.specs import format_value
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.encoders import ENCODERS
from mibench.estimators import CRITICS, ESTIMATORS
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.presets import PRESETS
from mibench.evaluations.studies import shipped_studies

REGISTRIES: tuple[Registry[Any], ...] = (TASKS, ESTIMATORS, CRITICS, ENCODERS, SCORES, PRESETS)


def show(options: Namespace) -> int:
    print(_overview() if options.name is None else _details(options.name))
    return 0


def _overview() -> str:
    sections = {f"{registry.kind}s".capitalize(): registry.summaries() for registry in REGISTRIES}
    sections["Studies"] = {
        name: text.partition("\n")[0].removeprefix("# ") for name, text in shipped_studies().items()
    }
    lines = []
    for title, summaries in sections.items():
        width = max(16, *map(len, summaries))
        lines += [title, *(f"  {name:<{width}} {text}" for name, text in summaries.items()), ""]
    return "\n".join([*lines, "`mibench list NAME` gives the settings, or a study's file."])


def _details(name: str) -> str:
    if ":" in name:
        with contextlib.suppress(MibenchError):  # Only a decorated function is a task.
            return _describe(name, TASKS)
        return _describe(name, ESTIMATORS)
    studies = shipped_studies()
    found = [_describe(name, each) for each in REGISTRIES if name in each.summaries()]
    if name in studies:  # The whole stays a file to copy.
        comments = [textwrap.indent(text, "# ", lambda _: True) for text in found]
        found = [*comments, studies[name].rstrip()]
    if not found:
        raise unknown(
            "name", name, [*(n for each in REGISTRIES for n in each.summaries()), *studies]
        )
    return "\n\n".join(found)


def written_docstring(entry: object) -> str:
    """Its docstring, or nothing if that is only the signature that a dataclass generates."""
    text = inspect.cleandoc(entry.__doc__ or "")
    return "" if text.startswith(f"{getattr(entry, '__name__', '')}(") else text


def _describe(name: str, registry: Registry[Any]) -> str:
    """The entry's own documentation, then that of the bases which document its settings."""
    from mibench.core.settings import default_of

    entry = registry.get(name)
    parts = [f"{registry.kind} {name}: {registry.summaries().get(name, 'a plug-in')}"]
    for base in getattr(entry, "__mro__", [entry]):
        if (text := written_docstring(base)) and (base is entry or "Settings" in text):
            parts.append(text)
    if dataclasses.is_dataclass(entry):
        defaults = {
            field.name: default_of(field) for field in dataclasses.fields(entry) if field.init
        }
        shown = [
            f"{key}={format_value(value)}"
            for key, value in defaults.items()
            if value is not dataclasses.MISSING and value is not None and format_value(value)
        ]
        if shown:
            parts.append(f"Defaults: {', '.join(shown)}")
    return "\n\n".join(parts)

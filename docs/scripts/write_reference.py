"""Write the reference pages that come from the registries and from the command line's parser.

python docs/scripts/write_reference.py
"""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any

from mibench.cli.listing import written_docstring
from mibench.cli.main import _parser
from mibench.core.registry import Registry
from mibench.core.settings import default_of
from mibench.core.specs import format_value
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.encoders import ENCODERS
from mibench.estimators import CRITICS, ESTIMATORS
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.presets import PRESETS

REFERENCE = Path(__file__).resolve().parents[1] / "reference"
NOTICE = "<!-- Written by docs/scripts/write_reference.py. Edit the source code instead. -->"
SPECS = "Write settings as `name:key=value,key=value`. `mibench list NAME` prints the same text."


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def split_docstring(entry: object) -> tuple[str, dict[str, str]]:
    """A docstring's description, and the meaning of each name in its section `Settings`."""
    description, _, section = f"\n{written_docstring(entry)}".partition("\nSettings")
    items = re.findall(r"^ {4}(\w[\w, ]*): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
    meanings = {key: " ".join(text.split()) for keys, text in items for key in keys.split(", ")}
    return description.strip(), meanings


def setting_rows(entry: Any) -> list[list[str]]:
    """The entry's own settings first, and then those that it shares with others."""
    meanings: dict[str, str] = {}
    for base in entry.__mro__:
        for key, meaning in split_docstring(base)[1].items():
            meanings.setdefault(key, meaning)
    fields = {field.name: field for field in dataclasses.fields(entry) if field.init}
    rows = []
    for key in dict.fromkeys([*(key for key in meanings if key in fields), *fields]):
        default = default_of(fields[key])
        shown = "" if default in (None, dataclasses.MISSING) else format_value(default)
        rows.append([f"`{key}`", shown and f"`{shown}`", meanings.get(key, "")])
    return rows


def registry_section(registry: Registry[Any], title: str) -> list[str]:
    summaries = [[f"[`{name}`](#{name})", each.summary] for name, each in registry.builtins.items()]
    parts = [f"## {title}", table(["Name", "Summary"], summaries)]
    for name, builtin in registry.builtins.items():
        entry = registry.get(name)
        description = split_docstring(entry)[0] or f"{builtin.summary}."
        parts += [f"### `{name}`", re.sub(r"https://[^\s,;]*[^\s.,;]", r"<\g<0>>", description)]
        if dataclasses.is_dataclass(entry) and (rows := setting_rows(entry)):
            parts.append(table(["Setting", "Default", "Meaning"], rows))
    return parts


def command_section(name: str, parser: argparse.ArgumentParser) -> list[str]:
    rows = []
    for action in parser._actions[1:]:  # The first is --help.
        value = "/".join(map(str, action.choices or ())) or action.metavar or ""
        written = f"{', '.join(action.option_strings)} {value}".strip().replace("|", " or ")
        required = " (required)" if action.required and action.option_strings else ""
        meaning = ((action.help or "") % vars(action)).replace("*", "\\*")
        rows.append([f"`{written}`{required}", meaning])
    return [f"## `{name}`", parser.description or "", table(["Argument", "Meaning"], rows)]


def pages() -> dict[str, str]:
    commands = _parser()._actions[-1].choices
    parts = {
        "commands.md": [
            "# Commands",
            "`mibench COMMAND --help` prints the same text. A SPEC is a name with optional "
            "settings, as in `ksg:k=5`. The exit status is 0 for success, 1 if a job or a check "
            "failed, 2 for bad input, and 130 after Ctrl-C.",
            *(part for name, parser in commands.items() for part in command_section(name, parser)),
        ],
        "tasks.md": [
            "# Task settings",
            f"[Tasks](../tasks.md) explains the distributions. {SPECS}",
            *registry_section(TASKS, "Tasks"),
            *registry_section(ENCODERS, "Encoders"),
        ],
        "estimators.md": [
            "# Estimator settings",
            f"[Estimators](../estimators.md) has the formulas, and helps you to choose. {SPECS}",
            *registry_section(ESTIMATORS, "Estimators"),
            *registry_section(CRITICS, "Critics"),
        ],
        "scores.md": [
            "# Score and preset settings",
            f"[Confidence scores](../confidence.md) explains how to compare them. {SPECS}",
            *registry_section(SCORES, "Scores"),
            *registry_section(PRESETS, "Presets"),
        ],
    }
    return {name: "\n\n".join([NOTICE, *page]) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (REFERENCE / name).write_text(text, encoding="utf-8")

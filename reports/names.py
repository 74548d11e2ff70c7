"""Display names for tasks and estimators, such as "MNIST, 10 sources" for `mnist:sources=10`."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from mibench.core.errors import unknown
from mibench.core.specs import format_value, parse_spec
from mibench.evaluations.storage.naming import Naming
from mibench.reports.labels import split_label
from mibench.reports.wording import component_name, setting_phrase

Role = Literal["task", "estimator"]


class DisplayNames:
    """Gives each label of a table of results its display name.

    A chosen name applies to every task or estimator that has the settings of its spec. The spec
    with the most settings wins, and any further settings are appended to the name. So with
    `{"ksg": "Kraskov"}`, `ksg:k=10` is shown as "Kraskov, k = 10".
    """

    def __init__(self, frames: Sequence[pd.DataFrame], naming: Naming) -> None:
        self._chosen = [(*parse_spec(spec), name) for spec, name in naming.names.items()]
        self._titles = naming.titles
        self._settings: dict[str, dict[Any, Any]] = {}
        for results, role in itertools.product(frames, ("task", "estimator")):
            columns = [column for column in results.columns if column.startswith(f"{role}.")]
            table = results.drop_duplicates(role).set_index(role)[columns]
            table = table.rename(columns=lambda column: column.partition(".")[2])
            for label, settings in table.iterrows():
                self._settings.setdefault(str(label), settings.dropna().to_dict())

    def require_matches(self, specs: Iterable[str]) -> None:
        """Raise an error for a spec that describes nothing in the results."""
        for spec in specs:
            if not any(self._matches(label, *parse_spec(spec)) for label in self._settings):
                raise unknown("task or estimator to name", spec, self._settings)

    def _matches(self, label: str, name: str, settings: Mapping[str, str]) -> bool:
        """Whether the label's component has this name and these settings, default ones included."""
        label_name, items, _ = split_label(label)
        if label_name != name:
            return False
        known = self._settings.get(label, {}) | dict(item.partition("=")[::2] for item in items)
        return all(
            key in known and _parts(known[key]) == _parts(value) for key, value in settings.items()
        )

    def of(
        self, role: Role, labels: "pd.Series[str]", short: "pd.Series[str] | None" = None
    ) -> "pd.Series[str]":
        """The name for each label. Different labels never get the same name.

        Args:
            short: The labels without the settings that the figure or table states elsewhere.
        """
        short = labels if short is None else short
        names = {
            str(label): self._name(role, str(label), list(full))
            for label, full in labels.groupby(short).unique().items()
        }
        uses = Counter(names.values())
        return short.map(
            {k: f"{name} ({k})" if uses[name] > 1 else name for k, name in names.items()}
        )

    def _name(self, role: Role, label: str, full_labels: list[str]) -> str:
        component, items, tag = split_label(label)
        candidates: list[tuple[Collection[str], str]] = [((), component_name(role, component))]
        _, all_items, full_tag = split_label(full_labels[0])
        title = self._titles.get(full_labels[0].removesuffix(full_tag))
        if title and role == "task" and len(full_labels) == 1:
            candidates.append(([item.partition("=")[0] for item in all_items], title))
        candidates += [
            (settings, name)
            for spec_name, settings, name in self._chosen
            if all(self._matches(full, spec_name, settings) for full in full_labels)
        ]
        # Among equally specific names, the one that was given last wins.
        covered, name = max(reversed(candidates), key=lambda each: len(each[0]))
        settings = (item.partition("=")[::2] for item in items)
        phrases = [setting_phrase(key, value) for key, value in settings if key not in covered]
        return ", ".join([name, *phrases]) + tag


def _parts(value: object) -> list[object]:
    """A setting in a form in which 1, "1" and "1.0" are equal."""
    parts: list[object] = list(format_value(value).lower().split("/"))
    for index, text in enumerate(parts):
        with contextlib.suppress(ValueError):
            parts[index] = float(str(text))
    return parts

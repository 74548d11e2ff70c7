"""What a sweep file says about how to name and group its results. A store keeps it for reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mibench.core.errors import MibenchError
from mibench.core.specs import parse_spec
from mibench.evaluations.storage.formats import FORMAT_VERSION


@dataclass(frozen=True)
class Naming:
    """Display names and kinds of data. They are no part of any job's key.

    Attributes:
        names: A display name for every task or estimator that a spec describes.
        titles: The display name of one task, by its label.
        kinds: A task's kind of data, by its label, in the order of the sweep file.
    """

    names: dict[str, str] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def updated(self, newer: "Naming") -> "Naming":
        """Entries of `newer` replace those with the same key, and come last."""
        names = {spec: name for spec, name in self.names.items() if spec not in newer.names}
        return Naming(names | newer.names, self.titles | newer.titles, self.kinds | newer.kinds)


def checked_names(names: object) -> dict[str, str]:
    """Validate a user's table of specs and display names."""
    if not isinstance(names, Mapping):
        raise MibenchError('names maps specs to display names, such as "ksg:k=5" = "KSG-5"')
    for spec, name in names.items():
        if not (isinstance(spec, str) and isinstance(name, str) and name.strip()):
            raise MibenchError(f"the display name of {spec!r} must be text, not {name!r}")
        parse_spec(spec)
    return dict(names)

"""Names for tasks, estimators and critics."""

import pkgutil
from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

from mibench.core.errors import MibenchError, unknown

T = TypeVar("T")


class Builtin(NamedTuple):
    """An entry that is listed at once and imported on first use."""

    target: str  # `module:Name`
    summary: str


class Registry(Generic[T]):
    """The entries of one kind, by name."""

    def __init__(self, kind: str, builtins: Mapping[str, Builtin]) -> None:
        self.kind = kind
        self._builtins = dict(builtins)

    def get(self, name: str) -> T:
        if name not in self._builtins:
            raise unknown(self.kind, name, self._builtins)
        entry: T = pkgutil.resolve_name(self._builtins[name].target)
        return entry

    def summaries(self) -> dict[str, str]:
        """A line about each entry. Nothing is imported."""
        return {name: builtin.summary for name, builtin in self._builtins.items()}


def build(registry: Registry[type[T]], name: str, values: Mapping[str, object]) -> T:
    """The named component with the given settings."""
    from mibench.core.settings import configure

    kind = registry.get(name)
    try:
        return configure(kind, values)
    except MibenchError as error:
        raise MibenchError(f"{registry.kind} {name}: {error}") from None

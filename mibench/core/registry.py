"""Names for tasks, estimators, critics and encoders: ours, and those that users add."""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from mibench.core.definitions import definition_of
from mibench.core.errors import MibenchError, one_line, unknown
from mibench.core.limits import check_settings

T = TypeVar("T")


class Builtin(NamedTuple):
    """An entry that is listed at once and imported on first use."""

    target: str  # `module:Name`
    summary: str


class Registry(Generic[T]):
    """The entries of one kind. A name is built in, registered, an entry point or `module:Name`.

    Args:
        builtins: For each name, its `module:Name` within `package`, and a line about it.
        adapt: Makes an entry of an object that an entry point or a `module:Name` leads to.
    """

    def __init__(
        self,
        kind: str,
        package: str,
        builtins: Mapping[str, tuple[str, str]],
        adapt: Callable[[Any], T] | None = None,
    ) -> None:
        self.kind = kind
        self.builtins = {
            name: Builtin(f"{package}.{path}", summary)
            for name, (path, summary) in builtins.items()
        }
        self.registered: dict[str, T] = {}
        self._adapt = adapt

    def register(self, name: str, entry: T) -> None:
        """A name is taken once, but the same definition may run again, as in a notebook."""
        if not name.replace("-", "_").isidentifier():
            raise MibenchError(f"{name!r} is no {self.kind} name: use letters, digits, _ and -")
        if name in self.builtins or _origin(self.registered.get(name, entry)) != _origin(entry):
            raise MibenchError(f"the {self.kind} name {name!r} is taken; choose another")
        self.registered[name] = entry

    def get(self, name: str) -> T:
        if name in self.builtins:
            entry: T = pkgutil.resolve_name(self.builtins[name].target)
            return entry
        if name in self.registered:
            return self.registered[name]
        prefix, colon, rest = name.partition(":")
        if colon and prefix in self.builtins:
            raise MibenchError(
                f"{rest!r} in {name!r} is not key=value; {prefix} is a built-in {self.kind}, so "
                f"if {prefix} is your module, rename it"
            )
        target = name if colon else self._entry_points().get(name)
        if target is None or self._adapt is None:
            raise unknown(self.kind, name, self.summaries())
        return self._adapt(import_object(target))

    def check_limits(self, name: str, values: Mapping[str, object]) -> None:
        """Refuse a built-in's settings if they are too large. Nothing is imported."""
        try:
            check_settings(values if name in self.builtins else {})
        except MibenchError as error:
            raise MibenchError(f"{self.kind} {name}: {error}") from None

    def summaries(self) -> dict[str, str]:
        """A line about each entry. Nothing is imported."""
        return {
            **{name: builtin.summary for name, builtin in self.builtins.items()},
            **{name: f"Plug-in from {target}" for name, target in self._entry_points().items()},
            **{name: f"Plug-in from {_origin(each)}" for name, each in self.registered.items()},
        }

    def _entry_points(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        targets: dict[str, str] = {}
        for point in entry_points(group=f"mibench.{self.kind}s") if self._adapt else ():
            if point.name in self.builtins or point.name in targets:
                raise MibenchError(f"the {self.kind} name {point.name!r} of {point.value} is taken")
            targets[point.name] = point.value
        return targets


def build(registry: Registry[type[T]], name: str, values: Mapping[str, object]) -> T:
    """The named component with the given settings."""
    from mibench.core.settings import configure

    registry.check_limits(name, values)
    kind = registry.get(name)
    try:
        return configure(kind, values)
    except MibenchError as error:
        raise MibenchError(f"{registry.kind} {name}: {error}") from None


def import_object(target: str) -> Any:
    """The object at `module:Name`. The module may also lie in the working folder."""
    search_folder(Path.cwd())
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:  # Importing runs the user's code.
        raise MibenchError(f"cannot load {target}: {one_line(error)}") from error


def search_folder(folder: Path) -> None:
    """Look for users' modules here too, after the installed ones, which they must not hide."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _origin(entry: Any) -> str:
    original = definition_of(entry)
    return f"{original.__module__}:{original.__qualname__}"

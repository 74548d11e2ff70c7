"""The COLUMNS of a command: names between commas, with * and ? as wildcards."""

import fnmatch
import unicodedata
from collections.abc import Container, Mapping, Sequence

from mibench.core.errors import MibenchError, unknown

Wanted = Mapping[str, Sequence[str]]
"""For each role, such as `x`, the COLUMNS of each time that its option was given."""


def select_all(wanted: Wanted, names: Sequence[str]) -> dict[str, list[int]]:
    """The columns of each role. A wildcard leaves out those that another role names in full.

    >>> select_all({"x": ["*"], "y": ["b"]}, ["a", "b", "c"])
    {'x': [0, 2], 'y': [1]}
    """
    given = [each for own in wanted.values() for each in own]
    named = {i for each in given for name in _patterns(each, names) for i in _named(name, names)}
    return {role: select(own, names, named) for role, own in wanted.items()}


def select(wanted: Sequence[str], names: Sequence[str], taken: Container[int] = ()) -> list[int]:
    """The positions of the wanted columns.

    >>> select(["age, f*"], ["f1", "age", "f2", "size"])
    [1, 0, 2]
    """
    found: list[int] = []
    for pattern in (pattern for each in wanted for pattern in _patterns(each, names)):
        positions = _named(pattern, names)
        if len(positions) > 1:
            raise MibenchError(
                f"{len(positions)} columns are named {pattern.strip()!r}; rename one"
            )
        literal = _tidy(pattern).replace("[", "[[]")
        positions = positions or [
            i
            for i, name in enumerate(names)
            if name and i not in taken and fnmatch.fnmatchcase(_tidy(name), literal)
        ]
        if not positions:
            raise unknown("column", pattern.strip(), filter(None, names))
        found += positions
    return list(dict.fromkeys(found))


def _patterns(wanted: str, names: Sequence[str]) -> list[str]:
    """A name that holds a comma is found if it is given alone."""
    return [wanted] if _named(wanted, names) else wanted.split(",")


def _named(wanted: str, names: Sequence[str]) -> list[int]:
    """Case and spacing count only where they tell two columns apart."""
    exact = [i for i, name in enumerate(names) if name and name == wanted.strip()]
    return exact or [i for i, name in enumerate(names) if name and _tidy(name) == _tidy(wanted)]


def _tidy(name: str) -> str:
    """NumPy writes a # before the header."""
    return " ".join(unicodedata.normalize("NFKC", name).removeprefix("# ").casefold().split())

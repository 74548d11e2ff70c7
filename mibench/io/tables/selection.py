"""Choosing columns by comma-separated names, with * and ? as wildcards."""

import fnmatch
import unicodedata
from collections.abc import Container, Mapping, Sequence

from mibench.core.errors import MibenchError, unknown

Wanted = Mapping[str, Sequence[str]]
"""For each role, such as `x`, the values of its option, which may be given several times."""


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
        literal = _normalized(pattern).replace("[", "[[]")
        positions = positions or [
            i
            for i, name in enumerate(names)
            if name and i not in taken and fnmatch.fnmatchcase(_normalized(name), literal)
        ]
        if not positions:
            raise unknown("column", pattern.strip(), filter(None, names))
        found += positions
    return list(dict.fromkeys(found))


def _patterns(wanted: str, names: Sequence[str]) -> list[str]:
    """Split at commas, unless the whole text is the name of a column."""
    return [wanted] if _named(wanted, names) else wanted.split(",")


def _named(wanted: str, names: Sequence[str]) -> list[int]:
    """The columns with exactly this name, or else those that match but for case and spacing."""
    exact = [i for i, name in enumerate(names) if name and name == wanted.strip()]
    return exact or [
        i for i, name in enumerate(names) if name and _normalized(name) == _normalized(wanted)
    ]


def _normalized(name: str) -> str:
    """A name without case, extra spaces, or the # that NumPy writes before a header."""
    return " ".join(unicodedata.normalize("NFKC", name).removeprefix("# ").casefold().split())

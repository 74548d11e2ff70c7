"""Choosing columns by comma-separated names, with * and ? as wildcards and ! to leave out."""

import fnmatch
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from mibench.core.errors import MibenchError, unknown

Wanted = Mapping[str, Sequence[str]]
"""For each role, such as `x`, the values of its option, which may be given several times."""


def select_all(wanted: Wanted, names: Sequence[str]) -> dict[str, list[int]]:
    """The positions of each role's columns.

    A wildcard leaves out the columns that another role names in full.

    >>> select_all({"x": ["*"], "y": ["b"]}, ["a", "b", "c"])
    {'x': [0, 2], 'y': [1]}
    >>> select_all({"x": ["age, f*, !f2"]}, ["f1", "age", "f2", "size"])
    {'x': [1, 0]}
    """
    header = _indexed(tuple(names))
    patterns = {role: header.patterns(texts) for role, texts in wanted.items()}
    named = {i for texts in patterns.values() for text in texts for i in header.named(text)}
    return {role: header.select(texts, named) for role, texts in patterns.items()}


def chosen_names(wanted: Wanted, names: Sequence[str]) -> dict[str, list[str]]:
    return {role: [names[i] for i in found] for role, found in select_all(wanted, names).items()}


def named_in_full(texts: Sequence[str], names: Sequence[str]) -> set[str]:
    """The names that an option's values give without a wildcard."""
    header = _indexed(tuple(names))
    return {names[i] for pattern in header.patterns(texts) for i in header.named(pattern)}


def has_all(wanted: Wanted, names: Sequence[str]) -> bool:
    """Whether every wanted name or wildcard matches some column."""
    header = _indexed(tuple(names))
    patterns = (pattern for texts in wanted.values() for pattern in header.patterns(texts))
    return all(header.matching(each) for each in patterns if not header.is_exclusion(each))


class _ColumnNames:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            if name:
                self._positions[_normalized(name)].append(position)

    def patterns(self, texts: Sequence[str]) -> list[str]:
        """Split each text at commas, unless all of it is the name of a column."""
        return [
            pattern.strip()
            for text in texts
            for pattern in ([text] if self.named(text) else text.split(","))
        ]

    def named(self, name: str) -> list[int]:
        """The columns with exactly this name, or else those that match but for case and spacing."""
        alike = self._positions.get(_normalized(name), [])
        return [i for i in alike if self._names[i] == name.strip()] or alike

    def matching(self, pattern: str) -> list[int]:
        if (named := self.named(pattern)) or not re.search(r"[*?]", pattern):
            return named
        matched = fnmatch.filter(self._positions, _normalized(pattern).replace("[", "[[]"))
        return sorted(i for name in matched for i in self._positions[name])

    def is_exclusion(self, pattern: str) -> bool:
        return pattern.startswith("!") and not self.named(pattern)

    def select(self, patterns: Sequence[str], taken: Container[int]) -> list[int]:
        included: list[int] = []
        excluded: set[int] = set()
        for pattern in patterns:
            if self.is_exclusion(pattern):
                excluded.update(self.matching(pattern[1:]) or self._refuse_unknown(pattern[1:]))
            elif len(named := self.named(pattern)) > 1:
                raise MibenchError(f"{len(named)} columns are named {pattern!r}; rename one")
            else:
                found = named or [i for i in self.matching(pattern) if i not in taken]
                included += found or self._refuse_unknown(pattern)
        if not (selected := [i for i in dict.fromkeys(included) if i not in excluded]):
            raise MibenchError(f"{','.join(patterns)!r} leaves no column; write it as '*,!name'")
        return selected

    def _refuse_unknown(self, pattern: str) -> list[int]:
        raise unknown("column", pattern, filter(None, self._names))


@functools.lru_cache(maxsize=1)
def _indexed(names: tuple[str, ...]) -> _ColumnNames:
    """Kept, because a header is searched twice, and may have 100,000 names."""
    return _ColumnNames(names)


def _normalized(name: str) -> str:
    """A name without case, extra spaces, or the # that NumPy writes before a header."""
    return " ".join(unicodedata.normalize("NFKC", name).removeprefix("# ").casefold().split())

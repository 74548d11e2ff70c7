"""Dividing a sweep among independent processes."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from mibench.core.errors import MibenchError
from mibench.evaluations.execution.work import Work

W = TypeVar("W", bound=Work[Any])


def parse_shard(text: str) -> tuple[int, int]:
    """Shard N is shard 0, so that an array of tasks may count from either 0 or 1.

    >>> parse_shard("1/4"), parse_shard("4/4")
    ((1, 4), (0, 4))
    """
    match = re.fullmatch(r"([0-9]{1,9})/([1-9][0-9]{0,8})", str(text).strip())
    if not match or int(match[1]) > int(match[2]):
        raise MibenchError(f"shard is I/N, with I from 0 to N − 1 or from 1 to N, unlike {text!r}")
    return int(match[1]) % int(match[2]), int(match[2])


def in_shard(works: Sequence[W], shard: tuple[int, int]) -> list[W]:
    """Dealt in the order of their hashed keys, so that no shard gets all the slow ones."""
    index, count = shard
    chosen = set(sorted(work.key for work in works)[index::count])
    return [work for work in works if work.key in chosen]

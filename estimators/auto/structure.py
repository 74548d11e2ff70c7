"""Which columns matter, and which groups of them are independent of all others."""

import numpy as np

from mibench.core.types import Array
from mibench.estimators.auto.residuals import Block, residual_links
from mibench.estimators.regression.problem import Columns, Problem
from mibench.estimators.regression.screening import joint_links, links

MOST_LINKED_COLUMNS = 128
MOST_RESIDUAL_ROUNDS = 2


def relevant_columns(problem: Problem) -> tuple[Block, list[Block]]:
    """The columns that depend on the other variable; and the independent blocks that hold them.

    A block also holds the columns that depend on its others, since those may add information.
    """
    x, y, groups = problem.x, problem.y, problem.groups
    across = links(x, y, groups)
    if _joins_all_columns(across):  # No further link could change the answer.
        every = np.arange(x.width), np.arange(y.width)
        return every, [every]
    across |= joint_links(x, y, groups) | joint_links(y, x, groups).T
    linked = _linked(problem, across)
    if not across.any():
        return linked, []
    if max(map(len, linked)) > MOST_LINKED_COLUMNS:
        return linked, [(np.arange(x.width), np.arange(y.width))]
    in_x, in_y = _within(x, linked[0], groups), _within(y, linked[1], groups)
    blocks = _blocks(np.block([[in_x, across], [across.T, in_y]]), linked[0], x.width)
    for _ in range(MOST_RESIDUAL_ROUNDS):
        to_x, among_y = residual_links(problem, blocks)
        to_y, among_x = residual_links(problem.swapped(), [block[::-1] for block in blocks])
        across, in_x, in_y = across | to_x | to_y.T, in_x | among_x, in_y | among_y
        before = blocks
        blocks = _blocks(np.block([[in_x, across], [across.T, in_y]]), linked[0], x.width)
        if [tuple(map(len, each)) for each in blocks] == [tuple(map(len, each)) for each in before]:
            break
    return linked, blocks


def _joins_all_columns(across: Array) -> bool:
    in_x, in_y = (np.eye(width, dtype=bool) for width in across.shape)
    return len(_connected(np.block([[in_x, across], [across.T, in_y]]), 0)) == sum(across.shape)


def _linked(problem: Problem, across: Array) -> Block:
    in_x, in_y = (
        np.flatnonzero(np.isin(side.sources, side.sources[across.any(axis=axis)]))
        for side, axis in ((problem.x, 1), (problem.y, 0))
    )
    return in_x, in_y


def _blocks(graph: Array, starts: Array, x_width: int) -> list[Block]:
    """The connected parts of a graph over the columns of x and then y that hold any of `starts`."""
    blocks, left = [], set(starts.tolist())
    while left:
        members = _connected(graph, min(left))
        blocks.append((members[members < x_width], members[members >= x_width] - x_width))
        left -= set(members.tolist())
    return blocks


def _within(side: Columns, relevant: Array, groups: Array | None) -> Array:
    graph = side.sources[:, None] == side.sources
    if side.width > 1:
        graph[relevant] |= links(side.select(relevant), side, groups)
    return np.asarray(graph | graph.T)


def _connected(graph: Array, start: int) -> Array:
    members = np.array([start])
    while len(grown := np.flatnonzero(graph[members].any(axis=0))) > len(members):
        members = grown
    return members

"""`mibench.network`: which columns of a table, or which series, depend directly on which."""

import itertools
import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import RowContext, RowOptions
from mibench.analysis.notes import Cause
from mibench.analysis.questions.pairs import TablePairs
from mibench.analysis.questions.parents import MOST_PARENTS, TRIES, ParentSearch, on_all_cores
from mibench.analysis.questions.time_series import Timeline, standardized
from mibench.analysis.survey import ABOUT_ROWS, summary, survey, with_warnings
from mibench.core.errors import MibenchError
from mibench.core.limits import check_limit
from mibench.core.variables import Variable
from mibench.estimators.splits import FEWEST_ROWS

MOST_COLUMNS = 200
MOST_SCREENED_CELLS = 20_000_000
MOST_PERMUTATIONS = 20_000


class _Edge(NamedTuple):
    source: int
    target: int
    given: tuple[int, ...]
    p_value: float


def find_network(
    data: Any, lags: Any, level: float, options: RowOptions, request: Request
) -> pd.DataFrame:
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise MibenchError(f"level is a chance between 0 and 1, such as 0.05, not {level!r}")
    source = TablePairs(data, options)
    check_limit("a network's number of columns", len(source.table), MOST_COLUMNS)
    labels, columns = _columns(source)
    count, context, steps = len(columns), source.context, [0]
    attrs = {"question": "network", "level": level, "nodes": labels}
    if lags is not None:
        timeline = Timeline(context, source.table.rows)
        if min(steps := sorted(timeline.steps_of_all(lags))) < 1:
            raise MibenchError(f"a network's lags are at least 1 step, not {steps[0]}")
        if timeline.clock.unit != "numbers":
            attrs["step"] = timeline.clock.step_text
    cells = source.table.rows * count * (1 + steps[-1])
    check_limit("a network's rows × columns × (1 + longest lag)", cells, MOST_SCREENED_CELLS)
    if lags is not None:  # Variable number lag × count + i is column i at that lag.
        earlier = timeline.earlier(range(1 + steps[-1]))
        series = [standardized(each.take(timeline.order)) for each in columns]
        columns = [each.take(earlier[lag]) for lag in sorted(earlier) for each in series]
        context = replace(timeline.context(earlier[0]), is_standardized=True)
    if len(columns[0]) < FEWEST_ROWS:
        raise MibenchError(f"a network needs {FEWEST_ROWS} rows, not {len(columns[0])}")
    tests = math.comb(count, 2) * (1 if lags is None else 2 * len(steps))
    if lags is None and _rows_depend(context):
        request = replace(request, permutations=math.ceil(tests / level), stops_early=True)
        if request.permutations > MOST_PERMUTATIONS:
            raise MibenchError(
                f"with groups, blocks or times and no lags, each edge among {count} columns needs "
                f"{request.permutations:,} permutations, and the limit is {MOST_PERMUTATIONS:,}"
            )
    search, candidates = ParentSearch(columns, context, request), {}
    for target in range(count):
        others = [lag * count + i for lag in steps for i in range(count) if i != target]
        candidates[target] = [*range(count + target, len(columns), count), *others]
    parents = search.parents(candidates, level / len(candidates[0]))
    if lags is None:
        edges = _undirected(search, parents, level / tests)
    else:
        edges = [
            _Edge(
                each, target, search.condition(each, target, own), search.p_value(each, target, own)
            )
            for target, own in parents.items()
            for each in own
            if each % count != target
        ]

    def name(index: int) -> str:
        return f"{labels[index % count]}" + (f" (lag {index // count})" if index >= count else "")

    edges = [edge for edge in edges if edge.p_value <= level / tests]
    table = _measured(search, edges, len(columns[0]), request)
    warnings = [*map(str, source.context.notes), *source.left_out]
    causes = [*ABOUT_ROWS, Cause.UNUSABLE]
    warnings += summary(table, lambda i: " with ".join(map(name, edges[i][:2])), causes)
    repeats = {
        tuple(sorted((each, target)))
        for target, own in parents.items()
        for each in own
        if each < count and (search.determines(each, target) or search.determines(target, each))
    }
    if repeats:
        named = "; ".join(" and ".join(map(name, pair)) for pair in sorted(repeats))
        warnings.append(
            "one column is a function of the other, which can hide edges of both, in "
            f"{named}; keep one of each"
        )
    if crowded := [name(target) for target, own in parents.items() if len(own) == MOST_PARENTS]:
        warnings.append(
            f"the search stops at {MOST_PARENTS} columns for each target, which "
            f"{', '.join(crowded)} reached, so some of their edges may be missing or indirect"
        )
    table = table.assign(
        source=[labels[edge.source % count] for edge in edges],
        target=[labels[edge.target] for edge in edges],
        lag=[edge.source // count for edge in edges],
        given=[", ".join(map(name, edge.given)) for edge in edges],
    )
    shown = ["source", "target", "lag", "bits", "p_value", "rows", "given"]
    table = table.loc[table["p_value"] <= level / tests, shown]
    table = table.drop(columns="lag") if lags is None else table
    table = table.sort_values("bits", ascending=False, kind="stable", ignore_index=True)
    table.attrs |= attrs | {"tests": tests}
    return with_warnings(table, warnings)


def _columns(source: TablePairs) -> tuple[list[Any], list[Variable]]:
    """The usable columns and their labels, in an order that the table's own does not affect."""
    found = {}
    for index, label in enumerate(source.table.labels):
        if (column := source.usable(index)) is None:
            continue
        if len(np.unique(column.values[~np.isnan(column.values)])) < 2:
            source.left_out.append(f"{label} was left out: it is constant")
        else:
            found[label] = column
    if len(found) < 2:
        raise MibenchError("; ".join(["a network needs two usable columns", *source.left_out[:1]]))
    labels = sorted(
        found, key=lambda each: (found[each].values.argsort(0, "stable").tobytes(), str(each))
    )
    return labels, [found[label] for label in labels]


def _rows_depend(context: RowContext) -> bool:
    is_given = context.groups is not None or context.clock is not None or context.block is not None
    return is_given and context.block != 1


def _undirected(search: ParentSearch, parents: dict[int, list[int]], level: float) -> list[_Edge]:
    """Each pair with the condition that comes closest to making it independent.

    Two causes of one effect depend on each other given that effect, so parts of the shorter list
    of parents are tried too (Margaritis and Thrun, 1999).
    """

    def hardest(pair: tuple[int, int]) -> _Edge:
        near = min((search.condition(*pair, parents[each]) for each in pair), key=len)
        small = [each for size in (1, 2, 3) for each in itertools.combinations(near, size)]
        small.sort(key=lambda given: search.screen(pair[:1], pair[1], given)[0])
        edge = _Edge(*pair, (), -1.0)
        for given in (near, (), *small[:TRIES]):
            if edge.p_value <= level and (p_value := search.p_value(*pair, given)) > edge.p_value:
                edge = _Edge(*pair, search.condition(*pair, given), p_value)
        return edge

    pairs = {(min(a, b), max(a, b)) for a, own in parents.items() for b in own}
    return on_all_cores(hardest, sorted(pairs), "Checking edges")


def _measured(
    search: ParentSearch, edges: list[_Edge], rows: int, request: Request
) -> pd.DataFrame:
    """The edges' answers. With permutations, an edge has the larger of its two p-values."""
    if not edges:
        return pd.DataFrame(columns=["bits", "p_value", "rows", "notes"], dtype=float)
    table = survey(edges, lambda edge: search.pair(*edge[:3]), rows, request, "Measuring edges")
    return table.assign(p_value=np.fmax(table["p_value"], [edge.p_value for edge in edges]))

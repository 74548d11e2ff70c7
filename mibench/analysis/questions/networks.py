"""`mibench.network`: which columns of a table, or which series, depend directly on which."""

import functools
import itertools
import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from mibench.analysis.answer import Request
from mibench.analysis.context import RowContext, RowOptions
from mibench.analysis.kinds import count_levels
from mibench.analysis.notes import Cause
from mibench.analysis.questions.pairs import TablePairs
from mibench.analysis.questions.parents import (
    MOST_PARENTS,
    TRIES,
    ParentSearch,
    condition,
    on_all_cores,
)
from mibench.analysis.questions.time_series import Timeline, standardized
from mibench.analysis.survey import ABOUT_ROWS, MOST_NAMES, summary, survey, with_warnings
from mibench.core.errors import MibenchError
from mibench.core.limits import check_limit
from mibench.core.variables import Variable
from mibench.estimators.splits import FEWEST_ROWS

MOST_COLUMNS = 200
MOST_SCREENED_CELLS = 20_000_000
MOST_PERMUTATIONS = 20_000
MOST_SEPARATORS = 4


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
    labels, columns = _columns(source, lags is not None)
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
        if tests / level > MOST_PERMUTATIONS:
            raise MibenchError(
                f"rows with groups, blocks or dates need over {MOST_PERMUTATIONS:,} permutations "
                f"for each edge among {count} columns; take fewer columns, give lags, or set "
                "block=1 if the rows are independent"
            )
        request = replace(request, permutations=math.ceil(tests / level), stops_early=True)
    search, candidates = ParentSearch(columns, context, request), {}
    for target in range(count):
        others = [lag * count + i for lag in steps for i in range(count) if i != target]
        candidates[target] = [*range(count + target, len(columns), count), *others]
    last_steps = {} if lags is None else {target: count + target for target in candidates}
    parents = search.parents(candidates, level / len(candidates[0]), last_steps)
    if lags is None:
        edges = _undirected(search, parents, level / tests)
    else:
        edges = [
            _Edge(each, target, condition(each, target, own), search.p_value(each, target, own))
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
    if untested := sorted(search.untested.items()):
        (pair, reason), more = untested[0], len(untested) - 1
        likewise = f" (likewise {more:,} more pairs)" if more else ""
        warnings.append(f"{' with '.join(map(name, pair))} could not be tested: {reason}{likewise}")
    if lags is None and (loose := _unexplained(search, parents, edges, level / tests)):
        named = "; ".join(" and ".join(map(name, pair)) for pair in loose[:MOST_NAMES])
        warnings.append(
            "some columns that no path joins depend on each other, but these rows cannot tell "
            f"through which edge: {named}{', and more' if len(loose) > MOST_NAMES else ''}"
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
    table = table.astype({"lag": int, "bits": float, "p_value": float, "rows": int, "given": str})
    table = table.drop(columns="lag") if lags is None else table
    table = table.sort_values("bits", ascending=False, kind="stable", ignore_index=True)
    table.attrs |= attrs | {"tests": tests}
    return with_warnings(table, warnings)


def _columns(source: TablePairs, has_lags: bool) -> tuple[list[Any], list[Variable]]:
    """The usable columns and their labels, in an order that the table's own does not affect."""
    table, kept = source.table, dict[bytes, tuple[Any, Variable]]()
    usable = {i: each for i in range(len(table)) if (each := source.usable(i)) is not None}
    most = max((table.rows - table.missing(index) for index in usable), default=0)
    for index in sorted(usable, key=lambda index: str(table.labels[index])):
        label, column = table.labels[index], usable[index]
        known = column.values[~np.isnan(column.values)]
        if has_lags and table.holds_dates(index):
            if source.context.clock is None:
                raise MibenchError(f"{label} holds dates; give it as time, or leave it out")
            reason = "it holds dates"
        elif len(np.unique(known)) < 2:
            reason = "it is constant"
        elif 2 * len(known) <= most:  # As a condition, it would take its missing rows from others.
            reason = f"it has values in only {len(known):,} of the {table.rows:,} rows"
        elif (first := kept.setdefault(_content(column), (label, column)))[1] is not column:
            reason = f"it repeats {first[0]}"  # Each would hide all edges of the other.
        else:
            continue
        source.left_out.append(f"{label} was left out: {reason}")
    if len(kept) < 2:
        raise MibenchError("; ".join(["a network needs two usable columns", *source.left_out[:1]]))
    labels, columns = zip(*(kept[key] for key in sorted(kept)), strict=True)
    return list(labels), list(columns)


def _content(column: Variable) -> bytes:
    """The same for columns that differ only in their units or in the names of their classes."""
    values = pd.Series(column.values[:, 0])
    if column.is_labels or count_levels(column):
        return pd.factorize(values)[0].tobytes()
    return min(each.rank().fillna(0).to_numpy().tobytes() for each in (values, -values))


def _rows_depend(context: RowContext) -> bool:
    is_given = context.groups is not None or context.clock is not None or context.block is not None
    return is_given and context.block != 1


def _undirected(search: ParentSearch, parents: dict[int, list[int]], level: float) -> list[_Edge]:
    """Each pair with the condition that comes closest to making it independent.

    Two causes of one effect depend on each other given that effect, so small conditions are tried
    too, as in the PC algorithm (Spirtes and Glymour, 1991). The screen picks them.
    """

    def hardest(pair: tuple[int, int]) -> _Edge:
        score = functools.cache(lambda given: search.screen(pair[:1], pair[1], given)[0])
        own = [condition(*pair, parents[each]) for each in pair]
        small: set[tuple[int, ...]] = {*itertools.combinations(sorted({*own[0], *own[1]}), 2)}
        grown: tuple[int, ...] = ()
        for _ in range(MOST_SEPARATORS):
            grown = min((condition(*pair, (*grown, each)) for each in parents), key=score)
            small.add(grown)
        edge = _Edge(*pair, (), -1.0)
        for given in (*own, (), *sorted(sorted(small), key=score)[:TRIES]):
            if edge.p_value <= level and (p_value := search.p_value(*pair, given)) > edge.p_value:
                edge = _Edge(*pair, given, p_value)
        return edge

    return on_all_cores(hardest, _pairs(parents), "Checking edges")


def _unexplained(
    search: ParentSearch, parents: dict[int, list[int]], edges: list[_Edge], level: float
) -> list[tuple[int, int]]:
    """Dependent pairs without a path. Columns that nearly repeat each other hide such edges."""
    parts = DisjointSet(parents)
    for edge in edges:
        parts.merge(edge.source, edge.target)
    apart = (pair for pair in _pairs(parents) if not parts.connected(*pair))
    return [pair for pair in apart if search.p_value(*pair, ()) <= level]


def _pairs(parents: dict[int, list[int]]) -> list[tuple[int, int]]:
    return sorted({(min(a, b), max(a, b)) for a, own in parents.items() for b in own})


def _measured(
    search: ParentSearch, edges: list[_Edge], rows: int, request: Request
) -> pd.DataFrame:
    """The edges' answers. With permutations, an edge has the larger of its two p-values."""
    if not edges:
        return pd.DataFrame(columns=["bits", "p_value", "rows", "notes"])
    table = survey(edges, lambda edge: search.pair(*edge[:3]), rows, request, "Measuring edges")
    return table.assign(p_value=np.fmax(table["p_value"], [edge.p_value for edge in edges]))

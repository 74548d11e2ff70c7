"""A quicker way to the same answers, for the many columns of a ranking that need no checks.

A column without ties or gaps, against a target that is neither copies nor a series, passes every
check of its rows. `adaptive` then reads a batch of such columns at once. The others, and
those with a strong dependence, take the usual path.
"""

from dataclasses import replace

import numpy as np

from mibench.analysis.answer import Answer, Request, answer
from mibench.analysis.context import RowContext
from mibench.analysis.prepare import prepare
from mibench.analysis.questions.tables import ColumnTable
from mibench.analysis.rows.copies import may_be_copies
from mibench.analysis.rows.series import may_be_series
from mibench.core.columns import sorted_lines
from mibench.core.errors import MibenchError
from mibench.core.results import WeighedEstimate
from mibench.core.threads import in_threads
from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.estimators.pairs.adaptive import TABLE_ROWS, Adaptive

COLUMNS_AT_ONCE = 16


def plain_answers(
    table: ColumnTable, target: Variable, context: RowContext, request: Request
) -> dict[int, Answer]:
    """By the columns' positions."""
    estimator, floats = request.estimator, table.float_positions()
    is_bare = not (context.given or context.clock or context.block) and context.groups is None
    if not (isinstance(estimator, Adaptive) and is_bare and len(floats) > 1):
        return {}
    if len(target) not in TABLE_ROWS or target.width > 1 or np.isnan(target.values).any():
        return {}
    if target.is_constant or may_be_copies(target) or may_be_series(target):
        return {}
    any_column = Variable.of(np.linspace(0, 1, len(target))[:, None], "x")
    try:
        data = prepare(any_column, target, context, request.labels, estimator.reads_labels).data
    except MibenchError:
        return {}
    if data.y.width > 1 or data.x.is_labels:
        return {}

    def estimates(positions: Array) -> dict[int, WeighedEstimate]:
        orders, lines = sorted_lines(table.lines(positions))
        # Whole numbers may be a running number, which a ranking leaves out.
        is_plain = (lines[:, 1:] > lines[:, :-1]).all(axis=1) & (lines != lines.round()).any(axis=1)
        is_plain &= np.isfinite(lines[:, [0, -1]]).all(axis=1)
        found = estimator.estimate_columns(orders[is_plain], data.y) if is_plain.any() else []
        return {
            i: each for i, each in zip(positions[is_plain].tolist(), found, strict=True) if each
        }

    batches = np.split(floats, range(COLUMNS_AT_ONCE, len(floats), COLUMNS_AT_ONCE))
    found = {i: each for part in in_threads(estimates, batches, True) for i, each in part.items()}
    if not found:
        return {}
    first, answers = answer(table.variable(next(iter(found))), target, context, request), {}
    for position, estimate in found.items():
        test = (
            request.nulls.test(data, estimate) if request.nulls and request.permutations else None
        )
        ends = estimate.interval_nats if request.interval else None
        p_value = test.p_value if test else None
        result = replace(first.result, nats=estimate.nats, interval_nats=ends, p_value=p_value)
        answers[position] = first._replace(result=result, test=test, weighed=estimate)
    return answers

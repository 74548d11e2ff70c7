"""`mibench.estimate`: one answer for two variables of any width, and how it grows with the rows."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request, answer, estimate_prepared
from mibench.analysis.context import AlignedInputs, RowContext, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.prepare import prepare
from mibench.analysis.result import Result
from mibench.core.errors import MibenchError
from mibench.core.stages import showing_stages
from mibench.core.variables import Variable

SHARES = (1 / 8, 1 / 4, 1 / 2)
FEWEST_ROWS = 20


def estimate_one(
    x: Any, y: Any, options: RowOptions, request: Request, drop_missing: bool
) -> Result:
    a, b, context = _read(x, y, options, drop_missing)
    with showing_stages("Estimating"):
        return answer(a, b, context, request).result.with_warnings(*map(str, context.notes))


def growth_curve(
    x: Any, y: Any, options: RowOptions, request: Request, whole: Result | None = None
) -> pd.DataFrame:
    """The estimate and its interval, in bits, on growing shares of the rows.

    Args:
        whole: The result for all rows, if it is known.
    """
    a, b, context = _read(x, y, options, drop_missing=True)
    prepared = prepare(a, b, context, request.labels, request.estimator.reads_labels)
    data, rng = prepared.data, request.rng("growth")
    if prepared.is_drift or data.x.is_constant or data.y.is_constant:
        raise MibenchError("these rows show no dependence that more of them could sharpen")
    if data.dependence.times is not None:
        order = np.arange(len(data))  # A series is cut short, and groups are taken whole.
    else:
        units = np.arange(len(data)) if data.groups is None else data.groups
        order = rng.permutation(units.max() + 1)[units].argsort(kind="stable")
    points = {}
    with showing_stages("Estimating on fewer rows"):
        for rows in (round(share * len(data)) for share in SHARES):
            with contextlib.suppress(MibenchError):  # So few rows may be too few.
                if rows >= FEWEST_ROWS:
                    points[rows] = estimate_prepared(data.take(np.sort(order[:rows])), request)
        points[len(data)] = last = whole or answer(a, b, context, request).result
    table = pd.DataFrame(
        [(each.bits, *(each.interval_bits or (None, None))) for each in points.values()],
        pd.Index(points, name="rows"),
        ["bits", "interval_low_bits", "interval_high_bits"],
        dtype=float,
    )
    is_open = last.interval_covers == "lower_bound"
    table.attrs = {"question": "growth", "estimator": request.spec, "is_lower_bound": is_open}
    return table


def _read(
    x: Any, y: Any, options: RowOptions, drop_missing: bool
) -> tuple[Variable, Variable, RowContext]:
    inputs = AlignedInputs(options, x=x, y=y)
    a, b = (to_variable(*each, drop_missing) for each in zip(inputs.tables, "xy", strict=True))
    return a, b, inputs.context(len(a), len(b), allows_missing=drop_missing)

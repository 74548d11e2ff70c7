"""`mibench.estimate`: one answer for two variables of any width."""

from typing import Any

from mibench.analysis.answer import Request, answer
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.result import Result
from mibench.core.stages import showing_stages


def estimate_one(
    x: Any, y: Any, options: RowOptions, request: Request, drop_missing: bool
) -> Result:
    inputs = AlignedInputs(options, x=x, y=y)
    a, b = (to_variable(*each, drop_missing) for each in zip(inputs.tables, "xy", strict=True))
    context = inputs.context(len(a), len(b), allows_missing=drop_missing)
    with showing_stages("Estimating"):
        return answer(a, b, context, request).result.with_warnings(*map(str, context.notes))

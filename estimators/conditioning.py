"""What the estimators of conditional MI share, unless they work with neighbours or counts."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Covered, Estimate
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData
from mibench.estimators.splits import rows_by_class

MOST_SEPARATE_CLASSES = 50
FEWEST_ROWS_TO_LEARN = 150
"""What a class of the condition needs for a trained model of its own."""


def require_condition_support(estimator: Estimator, data: PairedData) -> None:
    if data.given and not estimator.takes_condition:
        raise UnsupportedError(
            "this estimator takes no condition; use auto, ksg, cca, gcmi, discrete, gmm, flow or "
            "minde, or give your own function an argument named given"
        )


def over_classes(
    estimate: Callable[[PairedData], Estimate], data: PairedData, fewest_rows: int
) -> Estimate:
    """Call `estimate` with conditions that hold no labels.

    If each class of the condition has `fewest_rows` rows, the result is the weighted mean over
    the classes: I(X; Y | Z, C) = Σ p(c) I(X; Y | Z, C = c). Otherwise, indicators of the classes
    join the measurements.
    """
    if data.given is None or data.given.classes is None:
        return estimate(data)
    classes = rows_by_class(data.given.classes)
    if min(map(len, classes)) < fewest_rows or len(classes) > MOST_SEPARATE_CLASSES:
        return estimate(replace(data, given=Condition.of(data.given.with_indicators)))
    rest = Condition.of(data.given.measurements) if data.given.width else None
    measured = replace(data, given=rest)
    parts = [measured.take(rows) for rows in classes]
    estimates = [
        Estimate(0.0, (0.0, 0.0)) if part.x.is_constant or part.y.is_constant else estimate(part)
        for part in parts
    ]
    return _weighted_mean(estimates, np.array([len(part) for part in parts]) / len(data))


def _weighted_mean(estimates: list[Estimate], weights: Array) -> Estimate:
    if failed := [each for each in estimates if each.nats is None]:
        return failed[0]
    values = np.array([each.nats for each in estimates])
    nats, interval = float(weights @ values), None
    claims = {each.interval_covers for each in estimates}
    weakest = next((claim for claim in get_args(Covered)[::-1] if claim in claims), None)
    if all(each.interval_nats for each in estimates):
        margins = weights[:, None] * (
            np.array([each.interval_nats for each in estimates]) - values[:, None]
        )
        # Scatter averages out over the classes. Margins that allow for bias do not.
        is_scatter = weakest in (None, "own_mean")
        below, above = (
            np.linalg.norm(margins, axis=0) if is_scatter else np.abs(margins).sum(axis=0)
        )
        interval = nats - float(below), nats + float(above)
    warnings = max((each.warnings for each in estimates), key=len)  # Most classes have the same.
    methods = "; ".join(dict.fromkeys(each.method for each in estimates if each.method))
    return Estimate(
        nats,
        interval,
        warnings=tuple(f"in a class of the condition, {text}" for text in warnings),
        method=f"a mean over the condition's {len(estimates)} classes ({methods})"
        if methods
        else None,
        interval_covers=weakest,
    )

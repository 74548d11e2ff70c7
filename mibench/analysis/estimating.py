"""`mibench.estimate`: one estimator on one user's sample."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from mibench.analysis.cautions import cautions
from mibench.analysis.preparation import Columns, read_columns
from mibench.core.errors import DivergedError, MibenchError, unknown
from mibench.core.estimator import Estimator
from mibench.core.results import COVERED, Covered, Estimate, PointwiseEstimate, Quantity
from mibench.core.seeds import derive_rng
from mibench.core.settings import whole_number
from mibench.core.types import Array

Labels = Literal["auto", "x", "y", "both", "none"]

ROWS_A_CELL = 20
"""Whole numbers on both sides are taken as labels only if their table is this full."""

_QUANTITIES = {
    "shannon_mi": "Shannon mutual information",
    "sliced_mi": "sliced mutual information, which is not comparable with Shannon's",
    "v_information": "V-information, the part of Shannon's that the model can use",
}


@dataclass(frozen=True, kw_only=True)
class Result(Estimate):
    """An estimate on a user's data.

    Attributes:
        estimator: Its spec.
        lower_bound: Whether the estimator's mean is at most the quantity.
        interval_covers: `truth`, `lower_bound` or `own_mean`.
        labels: Which variables were read as labels: `x`, `y`, `both` or `none`.
        pointwise_nats: A value for each row, if the estimator gives them.
    """

    estimator: str
    quantity: Quantity
    lower_bound: bool
    interval_covers: Covered
    labels: str
    rows: int
    pointwise_nats: Array | None = field(compare=False, repr=False)

    def __str__(self) -> str:
        value = f"{self.status}: {self.reason}"
        if self.nats is not None:
            value = f"{self.bits:z.4f} bits ({self.nats:z.4f} nats)"
        kind = "a lower bound on" if self.lower_bound else "an estimate of"
        read = {"none": "", "both": "; x and y read as labels"}.get(
            self.labels, f"; {self.labels} read as labels"
        )
        lines = [
            value,
            f"{self.estimator} on {self.rows:,} rows{read}",
            f"It is {kind} {_QUANTITIES[self.quantity]}.",
        ]
        if self.interval_bits:
            low, high = self.interval_bits
            covered = COVERED[self.interval_covers]
            lines.append(f"95% interval: {low:z.4f} to {high:z.4f} bits, {covered}.")
        return "\n".join([*lines, *(f"Warning: {warning}." for warning in self.warnings)])


def estimate_own(
    x: Any,
    y: Any,
    estimator: Estimator,
    label: str,
    labels: Labels,
    groups: Any,
    block: int | None,
    seed: int,
) -> Result:
    if labels not in get_args(Labels):
        raise unknown("labels", str(labels), get_args(Labels))
    # Not `default_rng(seed)`: noise from the stream that simulated the data would depend on it.
    rng = derive_rng("estimate", whole_number(seed, "seed", least=0))
    a, b = read_columns(x, "x"), read_columns(y, "y")
    if len(a) != len(b):
        raise MibenchError(f"x has {len(a)} rows and y has {len(b)}; they must pair up")
    grouping = _grouping(groups, block, len(a))
    as_labels = _choose_labels(a, b, labels, estimator.reads_labels)
    if constant := [side.name for side in (a, b) if side.is_constant()]:
        estimate = Estimate(
            0.0, warnings=(f"{constant[0]} is constant, so it holds no information",)
        )
    else:
        x, y = (
            side.as_labels() if side.name in as_labels else side.as_measurements()
            for side in (a, b)
        )
        estimate = _run(estimator, x, y, rng, grouping)
    return Result(
        estimate.nats,
        estimate.interval_nats,
        status=estimate.status,
        reason=estimate.reason,
        warnings=estimate.warnings,
        estimator=label,
        quantity=estimator.quantity,
        lower_bound=estimator.lower_bound,
        interval_covers=estimator.interval_covers,
        labels={"": "none", "xy": "both"}.get(as_labels, as_labels),
        rows=len(a),
        pointwise_nats=estimate.pointwise_nats if isinstance(estimate, PointwiseEstimate) else None,
    )


def _run(
    estimator: Estimator, x: Array, y: Array, rng: np.random.Generator, groups: Array | None
) -> Estimate:
    try:
        estimate = estimator.estimate(x, y, rng=rng, groups=groups)
    except DivergedError as error:
        estimate = Estimate.failed("diverged", str(error))
    general = cautions(x, y, estimate, estimator.minds_outliers)
    return replace(estimate, warnings=(*general, *estimate.warnings))


def _choose_labels(x: Columns, y: Columns, labels: Labels, numbers_too: bool) -> str:
    """The names of the variables to read as labels."""
    if labels == "none":
        return ""
    if labels != "auto":  # Text on the other side is labels still.
        return "".join(
            s.name for s in (x, y) if labels in (s.name, "both") or s.guess_classes(False)
        )
    x_classes, y_classes = x.guess_classes(numbers_too), y.guess_classes(numbers_too)
    if x_classes and y_classes and x_classes * y_classes > max(4, len(x) / ROWS_A_CELL):
        x_classes, y_classes = x.guess_classes(False), y.guess_classes(False)
    return "x" * bool(x_classes) + "y" * bool(y_classes)


def _grouping(groups: Any, block: int | None, n: int) -> Array | None:
    if block is not None:
        if groups is not None:
            raise MibenchError("give either groups or block, not both")
        return np.arange(n) // whole_number(block, "block", least=1)
    if groups is None:
        return None
    codes = pd.factorize(np.asarray(groups, object).ravel(), sort=True)[0]
    if len(codes) != n or (codes < 0).any():
        raise MibenchError(f"groups has {np.count_nonzero(codes >= 0)} values for {n} rows")
    return codes

"""The second half of the one path to an answer: the estimate, its interval and its test."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from mibench.analysis.cautions import cautions
from mibench.analysis.context import RowContext
from mibench.analysis.kinds import Labels
from mibench.analysis.notes import Cause, Note
from mibench.analysis.prepare import Prepared, prepare
from mibench.analysis.result import Result
from mibench.core.errors import DivergedError, MibenchError, unknown
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.settings import whole_number
from mibench.core.variables import PairedData, Variable
from mibench.estimators.building import build_estimator
from mibench.estimators.conditioning import require_condition_support
from mibench.estimators.permutation.significance import (
    MOST_PERMUTATIONS,
    Significance,
    permutation_test,
)

_LABELS = {(False, False): "none", (True, False): "x", (False, True): "y", (True, True): "both"}


@dataclass(frozen=True)
class Request:
    """The options that every question about a user's data shares.

    Attributes:
        spec: Names the estimator.
        stops_early: As in `permutation_test`.
    """

    spec: str
    estimator: Estimator
    labels: Labels
    permutations: int
    seed: int
    interval: bool = False
    stops_early: bool = False

    @classmethod
    def of(
        cls, estimator: Any, labels: Labels, permutations: int, seed: int, interval: bool = False
    ) -> Self:
        if labels not in get_args(Labels):
            raise unknown("labels", str(labels), get_args(Labels))
        count = whole_number(permutations, "permutations", least=0)
        if count > MOST_PERMUTATIONS:
            raise MibenchError(f"permutations is at most {MOST_PERMUTATIONS:,}, not {count:,}")
        seed = whole_number(seed, "seed", least=0)
        return cls(*build_estimator(estimator), labels, count, seed, interval)

    def rng(self, *purpose: str | int) -> np.random.Generator:
        # Not `default_rng(seed)`: noise from the stream that simulated the data would depend on it.
        return derive_rng("estimate", self.seed, *purpose)


class Answer(NamedTuple):
    """A result, the notes behind its warnings, and its test if one ran."""

    result: Result
    notes: tuple[Note, ...]
    test: Significance | None


def answer(x: Variable, y: Variable, context: RowContext, request: Request) -> Answer:
    """Every question gets each of its values from here."""
    estimator, test = request.estimator, None
    prepared = prepare(x, y, context, request.labels, estimator.reads_labels)
    data, notes, is_bound = prepared.data, list(prepared.notes), estimator.lower_bound
    require_condition_support(estimator, data)
    nothing = Estimate(0.0, p_value=1.0 if request.permutations else None)
    if constant := [side.name for side in data.sides if side.is_constant]:
        estimate, notes = nothing, [Cause.CONSTANT.note(name=constant[0]), *notes]
    elif (estimate := _estimate(prepared, request)).status == "ok" and prepared.is_drift:
        notes = [Cause.DRIFT.note(bits=estimate.bits), *notes]
        ends = 0.0, max(0.0, estimate.nats or 0.0)
        estimate = replace(nothing, interval_nats=ends, interval_covers="own_mean")
    else:
        notes = [*cautions(data, estimate, estimator.outlier_sensitive), *notes]
        if request.permutations and estimate.status == "ok":
            rng, early = request.rng("test"), request.stops_early
            test = permutation_test(estimator, data, request.permutations, rng, stops_early=early)
            estimate = replace(estimate, p_value=test.p_value).with_warnings(*test.warnings)
    covers = estimate.interval_covers or estimator.interval_covers
    has_claim = request.interval and covers != "own_mean" and estimate.interval_nats is not None
    notes = [note for note in notes if has_claim or note.cause is not Cause.ALIKE_ROWS]
    if not prepared.is_contained:
        covers, is_bound = "own_mean", False
    notes += [Cause.FROM_ESTIMATOR.note(text=text) for text in estimate.warnings]
    is_above_zero = (
        covers != "own_mean" and estimate.interval_nats and estimate.interval_nats[0] > 0
    )
    if test and has_claim and is_above_zero and test.p_value > max(0.05, 1 / request.permutations):
        notes.append(Cause.WEAK_TEST.note())
    pointwise = getattr(estimate, "pointwise_nats", None)
    result = Result(
        estimate.nats,
        estimate.interval_nats if request.interval else None,
        status=estimate.status,
        reason=estimate.reason,
        warnings=tuple(map(str, notes)),
        p_value=estimate.p_value,
        null=test and f"{len(test.null_nats):,} {test.null}",
        measure="conditional_mi" if data.given else "mi",
        estimator=request.spec,
        method=estimate.method or request.spec.partition(":")[0],
        quantity=estimator.quantity,
        lower_bound=is_bound or covers == "lower_bound",
        interval_covers=covers,
        labels=_LABELS[data.x.is_labels, data.y.is_labels],
        rows=len(data),
        pointwise_nats=None if pointwise is None else pointwise[prepared.rows.argsort()],
    )
    return Answer(result, tuple(notes), test)


def _estimate(prepared: Prepared, request: Request) -> Estimate:
    data, estimator = prepared.data, request.estimator
    if estimator.is_symmetric and data.x.width == data.y.width == 1:
        data = _in_standard_order(data)
    try:
        return estimator.estimate(data, request.rng(), interval=request.interval)
    except DivergedError as error:
        return Estimate.from_error(error)


def _in_standard_order(data: PairedData) -> PairedData:
    """Two columns and their rows in an order that only their ranks decide.

    Folds and tie-breaks are then the same, whichever column is x and however the table is sorted.
    """
    n, a, b = len(data), data.x.codes, data.y.codes
    forward, backward = a * n + b, b * n + a
    if np.sort(forward).tobytes() < np.sort(backward).tobytes():
        data, forward = replace(data, x=data.y, y=data.x), backward
    keys = [] if data.groups is None else [data.groups]
    keys += [*data.given.measurements.T, *data.given.labels.T] if data.given else []
    data = data.take(np.lexsort([*keys, forward]) if keys else forward.argsort())
    if data.groups is None:
        return data
    _, first, groups = np.unique(data.groups, return_index=True, return_inverse=True)
    return replace(
        data, dependence=replace(data.dependence, groups=first.argsort().argsort()[groups])
    )

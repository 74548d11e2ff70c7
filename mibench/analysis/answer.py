"""The second half of the one path to an answer: the estimate, its interval and its test."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from mibench.analysis.cautions import cautions
from mibench.analysis.context import RowContext
from mibench.analysis.kinds import Labels, count_levels
from mibench.analysis.notes import Cause, Note
from mibench.analysis.prepare import prepare
from mibench.analysis.result import Result
from mibench.core.errors import DivergedError, MibenchError, UnsupportedError, unknown
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, WeighedEstimate
from mibench.core.seeds import derive_rng
from mibench.core.settings import whole_number
from mibench.core.variables import PairedData, Variable
from mibench.estimators.building import build_estimator
from mibench.estimators.conditioning import require_condition_support
from mibench.estimators.label_entropy import label_entropy
from mibench.estimators.neighbours.groups import without_copies
from mibench.estimators.ordering import in_standard_order
from mibench.estimators.permutation.residuals import residual_pair
from mibench.estimators.permutation.shared import LEAST_P_VALUE, SharedNulls
from mibench.estimators.permutation.significance import (
    MOST_PERMUTATIONS,
    Significance,
    permutation_test,
)
from mibench.estimators.splits import FEWEST_ROWS

_LABELS = {(False, False): "none", (True, False): "x", (False, True): "y", (True, True): "both"}


@dataclass(frozen=True)
class Request:
    """The options that every question about a user's data shares.

    Attributes:
        spec: Names the estimator.
        stops_early: As in `permutation_test`.
        nulls: Null samples that the pairs of one question share.
    """

    spec: str
    estimator: Estimator
    labels: Labels
    permutations: int
    seed: int
    interval: bool = False
    stops_early: bool = False
    nulls: SharedNulls | None = None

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

    def for_many_pairs(self, partner: Variable, pairs: int) -> Self:
        """The arguments are those of `SharedNulls`."""
        nulls = SharedNulls(self.estimator, self.permutations, self.seed, partner, pairs)
        return replace(self, stops_early=True, nulls=nulls)

    def rng(self, *purpose: str | int) -> np.random.Generator:
        # Not `default_rng(seed)`: noise from the stream that simulated the data would depend on it.
        return derive_rng("estimate", self.seed, *purpose)


class Answer(NamedTuple):
    """A result, the notes behind its warnings, and its test if one ran.

    Attributes:
        weighed: The estimate, if it has a Bayes factor and the rows are independent.
        entropy_nats: That of y, if it is labels and there is no condition.
    """

    result: Result
    notes: tuple[Note, ...]
    test: Significance | None
    weighed: WeighedEstimate | None
    entropy_nats: float | None


def answer(x: Variable, y: Variable, context: RowContext, request: Request) -> Answer:
    """Every question gets each of its values from here."""
    estimator, test, weighed = request.estimator, None, None
    prepared = prepare(x, y, context, request.labels, estimator.reads_labels)
    data, notes, is_bound = prepared.data, list(prepared.notes), estimator.lower_bound
    require_condition_support(estimator, data)
    nothing = Estimate(0.0, p_value=1.0 if request.permutations else None)
    if constant := [side.name for side in data.sides if side.is_constant]:
        estimate, notes = nothing, [Cause.CONSTANT.note(name=constant[0]), *notes]
    elif (estimate := estimate_prepared(data, request)).status == "ok" and prepared.is_drift:
        notes = [Cause.DRIFT.note(bits=estimate.bits), *notes]
        ends = 0.0, max(0.0, estimate.nats or 0.0)
        estimate = replace(nothing, interval_nats=ends, interval_covers="own_mean")
    else:
        notes = [*cautions(data, estimate, estimator.outlier_sensitive), *notes]
        if isinstance(estimate, WeighedEstimate) and data.dependence.times is None:
            weighed = estimate
        if request.permutations and estimate.status == "ok":
            test = _test(data, estimate if prepared.is_contained else None, weighed, request)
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
        null=test and test.null,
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
    is_y_labels = data.y.is_labels or (request.labels == "auto" and count_levels(data.y) > 0)
    entropy = label_entropy(data.y.codes).nats if is_y_labels and not data.given else None
    return Answer(result, tuple(notes), test, weighed, entropy)


def residual_p_value(x: Variable, y: Variable, context: RowContext, request: Request) -> float:
    """For a search among many pairs of single columns, which needs very small p-values quickly.

    The request is one for many pairs, by `adaptive`. Groups in the context are not allowed for.
    """
    prepared, rng = prepare(x, y, context, request.labels, True), request.rng("residuals")
    if prepared.is_drift:
        raise UnsupportedError("both are smooth series, whose drift could explain any dependence")
    if len(data := without_copies(prepared.data)) < FEWEST_ROWS:
        raise UnsupportedError(f"only {len(data)} distinct rows have all of their values")
    if data.x.is_constant or data.y.is_constant:
        return 1.0
    pair, by_correlation = residual_pair(
        in_standard_order(data) if data.dependence.times is None else data, rng
    )
    estimate = request.estimator.estimate(pair, rng, interval=False)
    assert isinstance(estimate, WeighedEstimate)
    p_value = min(by_correlation, _test(pair, estimate, estimate, request).p_value)
    return float(np.clip(2 * p_value, LEAST_P_VALUE, 1))


def _test(
    data: PairedData, estimate: Estimate | None, weighed: WeighedEstimate | None, request: Request
) -> Significance:
    if weighed and request.nulls:
        return request.nulls.test(without_copies(data), weighed)
    rng, early = request.rng("test"), request.stops_early
    return permutation_test(
        request.estimator, data, request.permutations, rng, stops_early=early, estimate=estimate
    )


def estimate_prepared(data: PairedData, request: Request) -> Estimate:
    estimator = request.estimator
    if estimator.is_symmetric:
        data = in_standard_order(data)
    try:
        return estimator.estimate(data, request.rng(), interval=request.interval)
    except DivergedError as error:
        return Estimate.from_error(error)

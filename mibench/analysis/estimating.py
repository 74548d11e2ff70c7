"""`mibench.estimate`: one estimator on one user's sample."""

from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np

from mibench.analysis.cautions import cautions
from mibench.analysis.preparation import Labels, choose_labels, for_estimator
from mibench.analysis.result import Result
from mibench.analysis.rows.checking import check_rows
from mibench.core.errors import DivergedError, MibenchError, unknown
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.settings import whole_number
from mibench.core.stages import showing_stages
from mibench.core.variables import PairedData
from mibench.estimators.building import build_estimator
from mibench.estimators.conditioning import require_condition_support
from mibench.estimators.permutation.significance import MOST_PERMUTATIONS, permutation_test

_LABELS = {(False, False): "none", (True, False): "x", (False, True): "y", (True, True): "both"}


@dataclass(frozen=True)
class Request:
    """The options that every question about a user's data shares. `spec` names the estimator."""

    spec: str
    estimator: Estimator
    labels: Labels
    permutations: int
    seed: int

    @classmethod
    def of(cls, estimator: Any, labels: Labels, permutations: int, seed: int) -> Self:
        if labels not in get_args(Labels):
            raise unknown("labels", str(labels), get_args(Labels))
        count = whole_number(permutations, "permutations", least=0)
        if count > MOST_PERMUTATIONS:
            raise MibenchError(f"permutations is at most {MOST_PERMUTATIONS:,}, not {count:,}")
        return cls(*build_estimator(estimator), labels, count, whole_number(seed, "seed", least=0))

    def rng(self, *purpose: str | int) -> np.random.Generator:
        # Not `default_rng(seed)`: noise from the stream that simulated the data would depend on it.
        return derive_rng("estimate", self.seed, *purpose)


def estimate_pairs(
    data: PairedData, request: Request, interval: bool, block: int | None = None
) -> Result:
    """Run an estimator on data from `pair_up`, which was given `block`."""
    estimator, spec, null = request.estimator, request.spec, None
    require_condition_support(estimator, data)
    as_labels = choose_labels(data, request.labels, estimator.reads_labels)
    is_bound = estimator.lower_bound
    if constant := [side.name for side in data.sides if side.is_constant]:
        estimate = Estimate(0.0, p_value=1.0 if request.permutations else None).with_warnings(
            f"{constant[0]} is constant, so it holds no information"
        )
    else:
        prepared = for_estimator(data, as_labels)
        # The checks read text among measurements as one column, and not as its indicators.
        x, y = (
            new if new.is_labels else old
            for new, old in zip(prepared.sides, data.sides, strict=True)
        )
        rows = check_rows(replace(data, x=x, y=y), block)
        estimate = _run(estimator, replace(prepared, groups=rows.groups), request.rng(), interval)
        estimate = replace(estimate, warnings=(*rows.warnings, *estimate.warnings))
        if not rows.is_contained:
            estimate, is_bound = replace(estimate, interval_covers="own_mean"), False
        if request.permutations and estimate.status == "ok":
            estimate, null = _with_test(estimate, rows.marked(prepared), request)
    covers = estimate.interval_covers or estimator.interval_covers
    return Result(
        estimate.nats,
        estimate.interval_nats if interval else None,
        status=estimate.status,
        reason=estimate.reason,
        warnings=estimate.warnings,
        p_value=estimate.p_value,
        null=null,
        measure="conditional_mi" if data.given else "mi",
        estimator=spec,
        method=estimate.method or spec.partition(":")[0],
        quantity=estimator.quantity,
        lower_bound=is_bound or covers == "lower_bound",
        interval_covers=covers,
        labels=_LABELS[as_labels],
        rows=len(data),
        pointwise_nats=getattr(estimate, "pointwise_nats", None),
    )


def _run(
    estimator: Estimator, data: PairedData, rng: np.random.Generator, interval: bool
) -> Estimate:
    try:
        with showing_stages("Estimating"):
            estimate = estimator.estimate(data, rng, interval=interval)
    except DivergedError as error:
        estimate = Estimate.from_error(error)
    general = cautions(data, estimate, estimator.outlier_sensitive)
    return replace(estimate, warnings=(*general, *estimate.warnings))


def _with_test(estimate: Estimate, data: PairedData, request: Request) -> tuple[Estimate, str]:
    """The estimate with its p-value, and a description of the test."""
    with showing_stages("Testing"):
        test = permutation_test(request.estimator, data, request.permutations, request.rng("test"))
    estimate = replace(estimate, p_value=test.p_value).with_warnings(*test.warnings)
    covers = estimate.interval_covers or request.estimator.interval_covers
    is_claimed = covers != "own_mean" and estimate.interval_nats and estimate.interval_nats[0] > 0
    if is_claimed and test.p_value > max(0.05, 1 / request.permutations):
        estimate = estimate.with_warnings(
            "the interval lies above 0, but the test finds no dependence; the test has little "
            "power on many columns, where permutations with cca or gmm have more"
        )
    return estimate, f"{request.permutations:,} {test.null}"

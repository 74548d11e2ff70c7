"""`mibench.estimate`: one estimator on one user's sample."""

from dataclasses import replace

import numpy as np

from mibench.analysis.cautions import cautions
from mibench.analysis.preparation import Labels, choose_labels, for_estimator
from mibench.analysis.result import Result
from mibench.analysis.rows.checking import check_rows
from mibench.core.errors import DivergedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.settings import whole_number
from mibench.core.stages import showing_stages
from mibench.core.variables import PairedData

_LABELS = {(False, False): "none", (True, False): "x", (False, True): "y", (True, True): "both"}


def estimate_pairs(
    data: PairedData,
    estimator: Estimator,
    spec: str,
    labels: Labels,
    seed: int,
    interval: bool,
    block: int | None = None,
) -> Result:
    """Run the estimator that `spec` names on data from `pair_up`, which was given `block`."""
    # Not `default_rng(seed)`: noise from the stream that simulated the data would depend on it.
    rng = derive_rng("estimate", whole_number(seed, "seed", least=0))
    as_labels = choose_labels(data, labels, estimator.reads_labels)
    is_bound = estimator.lower_bound
    if constant := [side.name for side in data.sides if side.is_constant]:
        estimate = Estimate(0.0).with_warnings(
            f"{constant[0]} is constant, so it holds no information"
        )
    else:
        prepared = for_estimator(data, as_labels)
        # The checks read text among measurements as one column, and not as its indicators.
        x, y = (
            new if new.is_labels else old
            for new, old in zip(prepared.sides, data.sides, strict=True)
        )
        rows = check_rows(PairedData(x, y, data.groups), block)
        estimate = _run(estimator, replace(prepared, groups=rows.groups), rng, interval)
        estimate = replace(estimate, warnings=(*rows.warnings, *estimate.warnings))
        if not rows.is_contained:
            estimate, is_bound = replace(estimate, interval_covers="own_mean"), False
    covers = estimate.interval_covers or estimator.interval_covers
    return Result(
        estimate.nats,
        estimate.interval_nats if interval else None,
        status=estimate.status,
        reason=estimate.reason,
        warnings=estimate.warnings,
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

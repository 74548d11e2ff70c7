"""`mibench.probe`: an estimate for each layer, as the rows of one table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.result import Result
from mibench.analysis.survey import Pair, survey
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.io.class_labels import is_labelled

_DETAILS = ["interval_low_bits", "interval_high_bits", "interval_covers", "pointwise_bits"]


def by_layer(
    features: Mapping[str, Array], labels: Array, options: RowOptions, request: Request
) -> pd.DataFrame:
    """All layers get the same folds. One that cannot be estimated gets a note."""
    if labels.dtype.kind != "f" and request.estimator.reads_labels and request.labels == "auto":
        request = replace(request, labels="y")
    y = to_variable(labels, "the label")
    if not (is_kept := is_labelled(labels)).all():
        y = to_variable(np.where(is_kept, labels.ravel(), np.nan), y.name, allows_missing=True)
    context = AlignedInputs(options, labels=labels).context(len(y), allows_missing=False)

    def pair(name: str) -> Pair:
        values = features[name] if is_kept.all() else np.where(is_kept[:, None], features[name], 0)
        return to_variable(values, f"layer {name!r}"), y, context

    answers = survey(list(features), pair, len(y), request, "Layers")
    details = pd.DataFrame(
        [_details(each, is_kept) for each in answers["result"]], columns=_DETAILS
    )
    table = answers[["bits"]].join(details.astype(dict.fromkeys(_DETAILS[:2], float)))
    table.insert(4, "features", [values.shape[1] for values in features.values()])
    table.insert(5, "note", answers["note"])
    if request.permutations:
        table = table.join(answers[["p_value", "q_value"]])
    table.index = pd.Index(list(features), name="layer")
    table.attrs = {"estimator": request.spec, "quantity": request.estimator.quantity}
    return table


def _details(result: object, is_kept: Array) -> tuple[Any, ...]:
    if not isinstance(result, Result):
        return (None,) * len(_DETAILS)
    pointwise = None
    if result.pointwise_nats is not None:
        pointwise = np.full(len(is_kept), np.nan)
        pointwise[is_kept] = result.pointwise_nats * to_bits(1)
    return *(result.interval_bits or (None, None)), result.interval_covers, pointwise

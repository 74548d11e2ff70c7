"""`mibench.probe`: an estimate for each layer, as the rows of one table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mibench.analysis.answer import Request
from mibench.analysis.context import Inputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.result import Result
from mibench.analysis.survey import Pair, survey
from mibench.core.types import Array
from mibench.core.units import to_bits


def by_layer(
    features: Mapping[str, Array], labels: Array, options: RowOptions, request: Request
) -> pd.DataFrame:
    """All layers get the same folds. One that cannot be estimated gets a note."""
    if labels.dtype.kind != "f" and request.estimator.reads_labels and request.labels == "auto":
        request = replace(request, labels="y")
    y = to_variable(labels, "the label")
    context = Inputs(options, labels=labels).context(len(y), allows_missing=False)

    def pair(name: str) -> Pair:
        return to_variable(features[name], f"layer {name!r}"), y, context

    answers = survey(list(features), pair, len(y), request, "Layers")
    results = [each if isinstance(each, Result) else None for each in answers["result"]]
    low, high = np.array(
        [(each and each.interval_bits) or (None, None) for each in results], float
    ).T
    pointwise = [each and each.pointwise_nats for each in results]
    table = answers[["bits"]].assign(
        interval_low_bits=low,
        interval_high_bits=high,
        interval_covers=[each and each.interval_covers for each in results],
        features=[values.shape[1] for values in features.values()],
        note=answers["note"],
        pointwise_bits=pd.Series(
            [None if each is None else each * to_bits(1) for each in pointwise]
        ),
    )
    if request.permutations:
        table = table.join(answers[["p_value", "q_value"]])
    table.index = pd.Index(list(features), name="layer")
    table.attrs = {"estimator": request.spec, "quantity": request.estimator.quantity}
    return table

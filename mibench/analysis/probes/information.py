"""`mibench.probe`: an estimate for each layer, as the rows of one table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.estimating import Request, estimate_pairs
from mibench.analysis.preparation import pair_up
from mibench.core.errors import MibenchError, one_line
from mibench.core.stages import with_progress_bar
from mibench.core.types import Array
from mibench.core.units import to_bits

COLUMNS = [
    "bits",
    "interval_low_bits",
    "interval_high_bits",
    "interval_covers",
    "features",
    "note",
    "pointwise_bits",
]


def by_layer(
    features: Mapping[str, Array], labels: Array, groups: Any, request: Request
) -> pd.DataFrame:
    """All layers get the same folds. One that cannot be estimated gets a note."""
    if labels.dtype.kind != "f" and request.estimator.reads_labels:
        request = replace(request, labels="y")

    def row(values: Array) -> dict[str, Any]:
        try:
            result = estimate_pairs(pair_up(values, labels, groups)[0], request, interval=True)
        except MibenchError as error:
            return {"features": values.shape[1], "note": one_line(error), "pointwise_bits": None}
        low, high = result.interval_bits or (None, None)
        pointwise = result.pointwise_nats
        return {
            "bits": result.bits,
            "interval_low_bits": low,
            "interval_high_bits": high,
            "interval_covers": result.interval_covers,
            "features": values.shape[1],
            "note": result.reason or "; ".join(result.warnings),
            "pointwise_bits": None if pointwise is None else pointwise * to_bits(1),
        }

    rows = list(map(row, with_progress_bar(features.values(), len(features), "Layers")))
    table = pd.DataFrame(rows, pd.Index(list(features), name="layer"), COLUMNS)
    if table["bits"].isna().all():
        raise MibenchError(table["note"].iloc[0])
    table.attrs = {"estimator": request.spec, "quantity": request.estimator.quantity}
    return table.astype(dict.fromkeys(COLUMNS[:3], np.float64))

"""An order of two columns and their rows that does not depend on how they were given."""

from dataclasses import replace

import numpy as np

from mibench.core.variables import PairedData


def in_standard_order(data: PairedData) -> PairedData:
    """Two columns and their rows in an order that only their ranks decide.

    Folds and tie-breaks are then the same, whichever column is x and however the table is sorted.
    Data with more columns stays as it is.
    """
    if data.x.width > 1 or data.y.width > 1:
        return data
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

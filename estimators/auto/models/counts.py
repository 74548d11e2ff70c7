"""The table of counts, for two variables that both repeat as labels do."""

import math

import numpy as np

from mibench.core.columns import class_codes
from mibench.core.types import Array
from mibench.estimators.auto.candidates import Candidate
from mibench.estimators.classical.discrete import plug_in
from mibench.estimators.pairs.counts import is_sparse, table_nats

PRIOR_ROWS = 10.0 ** np.arange(-2, 6.1, 0.5)


def count_candidate(a: Array, b: Array, groups: Array | None) -> Candidate:
    """For the class numbers `a` and `b`."""
    n, cells = len(a), class_codes(a * (b.max() + 1) + b)
    in_cell, in_a, in_b, in_all = (_others_in(each, groups) for each in (cells, a, b, 0 * a))
    # Each row is predicted from the others, with `prior` rows added that follow the marginal.
    lifts = in_cell * in_all / in_b.clip(1)
    held_out = max(
        (np.log((np.where(in_b, lifts, in_a) + prior) / (in_a + prior)) for prior in PRIOR_ROWS),
        key=np.sum,
    )
    # A marginal without the row itself makes its class seem rarer, by 1/(2·size) nats on average.
    classes = min(a.max(), b.max()) + 1
    held_out *= max(0.5, 1 - classes / (2 * n * math.log(max(2, classes))))
    if groups is not None:
        nats = (plug_in(a, b) + held_out.mean()) / 2
    else:
        nats = max(table_nats(a, b, cells), held_out.mean() if is_sparse(cells) else -math.inf)
    shortfall = min(nats, math.log(classes)) - held_out.mean()
    unseen = float(np.mean((in_a == 0) | (in_b == 0)))  # The share of classes not yet met.
    doubt = abs(shortfall) / 4 + 1.5 * unseen * max(0.0, nats) + 1 / n
    return Candidate("table of counts", "counts", held_out, shortfall, doubt=doubt)


def _others_in(codes: Array, groups: Array | None) -> Array:
    """For each row, how many rows outside its own group have its code."""
    own = np.arange(len(codes)) if groups is None else class_codes(groups * len(codes) + codes)
    return np.asarray(np.bincount(codes)[codes] - np.bincount(own)[own])

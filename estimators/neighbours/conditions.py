"""Finding the columns of a condition that matter, since each pushes neighbours further apart."""

from dataclasses import replace

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData
from mibench.estimators.intervals import standard_error
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered
from mibench.estimators.ranks import normal_scores

CHECK_NEIGHBOURS = 20
MOST_CHECKED_ROWS = 2000
STANDARD_ERRORS = 2.5
"""An effect counts if it is this many standard errors above 0."""


def with_needed_conditions(data: PairedData, rng: np.random.Generator) -> PairedData:
    """Leave out the columns of the condition that tell nothing about (X, Y) beyond the others.

    Leaving out columns R changes I(X; Y | Z) by at most I(X, Y; R | the rest of Z).
    """
    if not (given := data.given) or (count := given.width + given.labels.shape[1]) < 2:
        return data
    n, both = len(data), np.hstack([side.columns for side in data.sides])
    pair = Space.of(jittered(normal_scores(both), rng))
    parts = [line_of(column, rng) for column in given.measurements.T]
    parts += [Space(n, (), codes) for codes in given.labels.T]

    def evidence(added: list[int], kept: list[int]) -> float:
        new, known = (sum((parts[index] for index in each), Space(n)) for each in (added, kept))
        try:
            nats, error = smooth_information(pair, new, known)
        except UnsupportedError:  # The classes are too small to show that they do not matter.
            return np.inf
        return nats / error

    alone, kept = [evidence([index], []) for index in range(count)], list[int]()
    for index in sorted(range(count), key=lambda index: -alone[index]):
        if alone[index] > STANDARD_ERRORS and (
            not kept or evidence([index], kept) > STANDARD_ERRORS
        ):
            kept.append(index)
    rest = [index for index in range(count) if index not in kept]
    if not rest or evidence(rest, kept) > STANDARD_ERRORS:
        return data
    is_kept = np.isin(np.arange(count), kept)
    measured, labelled = np.split(is_kept, [given.width])
    needed = Condition(given.measurements[:, measured], given.labels[:, labelled])
    return replace(data, given=needed if kept else None)


def line_of(column: Array, rng: np.random.Generator) -> Space:
    return Space.of(jittered(normal_scores(column[:, None]), rng))


def smooth_information(x: Space, y: Space, z: Space | None = None) -> tuple[float, float]:
    """A smooth estimate of I(X; Y | Z) from evenly spaced rows, and its standard error."""
    rows = np.arange(0, len(x), 1 + len(x) // MOST_CHECKED_ROWS)
    points = Points(x, y, Space(len(x)) if z is None else z, Exclusion()).take(rows)
    terms = points.terms(min(CHECK_NEIGHBOURS, len(rows) - 1), most_share=0.25)
    return terms.nats, standard_error(terms.values) + 1e-12

"""Sets of functions of some columns, in which a regression is linear."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from mibench.core.types import Array
from mibench.estimators.regression.components import principal_components
from mibench.estimators.regression.problem import Columns

MOST_FUNCTIONS = 320
MOST_RADIAL_COLUMNS = 8
RADIAL_WIDTHS = (0.6, 1.5, 4.0)
"""In units of the usual distance between neighbouring centres."""


def splines(column: Array, pieces: int) -> Array:
    """Cubic B-splines with knots at the quantiles, by the recursion of Cox and de Boor."""
    inner = np.unique(np.quantile(column, np.linspace(0, 1, pieces + 1)))
    if len(inner) < 2:
        return np.ones((len(column), 1))
    knots = np.r_[[inner[0]] * 3, inner, [inner[-1]] * 3]
    piece = np.minimum(inner.searchsorted(column, "right") - 1, len(inner) - 2)[:, None]
    values, points = np.ones((len(column), 1)), column[:, None]
    for degree in (1, 2, 3):
        places = piece + 4 + np.arange(degree)
        low, high = knots[places - degree], knots[places]
        rising = values * (points - low) / (high - low)
        values = np.pad(values - rising, ((0, 0), (0, 1))) + np.pad(rising, ((0, 0), (1, 0)))
    basis = np.zeros((len(column), len(inner) + 2))
    np.put_along_axis(basis, piece + np.arange(4), values, axis=1)
    return basis


def polynomials(columns: Array, degree: int) -> Array:
    """All products of up to `degree` columns."""
    choices = (
        chosen
        for order in range(1, degree + 1)
        for chosen in itertools.combinations_with_replacement(range(columns.shape[1]), order)
    )
    return np.column_stack([columns[:, chosen].prod(axis=1) for chosen in choices])


def polynomial_count(width: int, degree: int) -> int:
    return math.comb(width + degree, degree) - 1


def bases_for(x: Columns, most_functions: int = MOST_FUNCTIONS) -> Iterator[tuple[str, Array]]:
    """The bases that suit this many columns and rows, each with the name of its regression."""
    n = len(x.values)
    most = min(most_functions, n // 3)
    for columns in (x.standardized, x.scores):
        is_wide = x.width > MOST_FUNCTIONS
        components = principal_components(columns) if is_wide else None
        linear = components.values * np.sqrt(components.variances) if components else columns
        yield "linear regression", linear
        for degree in (2, 3, 5):
            if polynomial_count(x.width, degree) <= min(most_functions, n // 2):
                yield "polynomial regression", polynomials(columns.clip(-12, 12), degree)
    # Ranks suit skewed columns, but they are too coarse for a nearly exact relation.
    for pieces, columns in (
        (2, x.scores),
        (6, x.scores),
        (12, x.standardized),
        (40, x.standardized),
    ):
        if x.width * (pieces + 3) <= most:
            additive = np.hstack([splines(column, pieces) for column in columns.T])
            yield "additive regression", np.hstack([additive, x.standardized])
    if x.width <= MOST_RADIAL_COLUMNS:
        points = x.scores
        centres = points[x.rng.permutation(n)[: min(most, 250)]]
        squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
        spacing = np.median(np.partition(squares, 3, axis=1)[:, 3]) + 1e-12
        for width in RADIAL_WIDTHS:
            radial = np.exp(-(squares / (2 * spacing * width**2)).clip(max=40))
            yield "kernel regression", np.hstack([radial, points])

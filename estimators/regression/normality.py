"""How far some rows are from a Gaussian."""

import math

import numpy as np
from scipy.special import chdtri

from mibench.core.types import Array

MOST_ROWS = 500
STANDARD_ERRORS = 2.5


def negentropy(rows: Array) -> float:
    """The Edgeworth approximation of the KL divergence from N(0, I), less what chance may give.

    It is ‖E H₃‖²/12 + ‖E H₄‖²/48 for the Hermite tensors H, and no rotation changes it. Each
    square is estimated without bias from the products of distinct rows.
    Comon (1994), https://doi.org/10.1016/0165-1684(94)90029-9
    """
    rows = rows[:MOST_ROWS]
    n, d = rows.shape
    products, lengths = rows @ rows.T, (rows**2).sum(axis=1)
    squares, sums = products**2, lengths[:, None] + lengths
    third = products * (squares - 3 * sums + 3 * (d + 2))
    fourth = squares * (squares - 6 * sums + 6 * (d + 4)) + 3 * sums * (sums - 2 * (d + 2))
    terms = third / 12 + (fourth + 3 * d * (d + 2)) / 48
    np.fill_diagonal(terms, 0)
    coefficients = math.comb(d + 2, 3) + math.comb(d + 3, 4)
    chance = STANDARD_ERRORS * math.sqrt(2 * coefficients) / (2 * n)
    return max(0.0, float(terms.sum()) / (n * (n - 1)) - chance)


def passes_for_gaussian(whitened: Array) -> bool:
    """By the Edgeworth terms, and by Mardia's (1970) skewness and kurtosis, which use all rows."""
    n, d = whitened.shape
    kurtosis = ((whitened**2).sum(axis=1) ** 2).mean() - d * (d + 2) * (n - 1) / (n + 1)
    if abs(kurtosis) > 3 * math.sqrt(8 * d * (d + 2) / n):
        return False
    skewness = sum((((whitened.T * column) @ whitened) ** 2).sum() for column in whitened.T)
    return bool(skewness / (6 * n) < chdtri(math.comb(d + 2, 3), 0.003)) and not negentropy(
        whitened
    )

"""Fewer or more independent columns for one variable, found without looking at the other."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from mibench.core.types import Array
from mibench.estimators.regression.normality import passes_for_gaussian
from mibench.estimators.scaling import scaled

MOST_COMPONENTS = 256
MOST_KEPT_WHOLE = 512
"""Up to this many columns keep all of their components, as an ordinary embedding needs."""

MOST_EXACT_SIZE = 1200
LEAST_VARIANCE = 1e-11
CLEAR_GAP = 2.5
"""The ratio of one principal variance to the next that marks the end of a latent space."""

MOST_TESTED_COLUMNS = 40
FEWEST_TESTED_ROWS = 150
MOST_UNMIXED_COLUMNS = 64
MOST_UNMIXING_ROWS = 10_000


class Components(NamedTuple):
    """(N, m) principal components with unit variance, and the variance that each explains."""

    values: Array
    variances: Array

    @property
    def width(self) -> int:
        return len(self.variances)

    def latent_widths(self) -> list[int]:
        """Up to two numbers of components after which the variance drops sharply, best first."""
        drops = np.log(self.variances[:-1] / self.variances[1:])[: self.width * 3 // 4]
        return [int(i) + 1 for i in np.argsort(-drops)[:2] if drops[i] > math.log(CLEAR_GAP)]


def principal_components(centred: Array) -> Components:
    n, width = centred.shape
    if min(n, width) > MOST_EXACT_SIZE:
        from sklearn.utils.extmath import randomized_svd

        values, lengths, _ = randomized_svd(centred, MOST_COMPONENTS, n_iter=2, random_state=0)
        variances = lengths**2 / n
    else:
        variances, axes = eigh((centred.T @ centred if width <= n else centred @ centred.T) / n)
        most = width if width <= min(n, MOST_KEPT_WHOLE) else MOST_COMPONENTS
        variances, axes = variances[::-1][:most], axes[:, ::-1][:, :most]
        values = centred @ axes if width <= n else axes
    kept = variances > LEAST_VARIANCE * variances[0]
    kept[0] = True
    return Components(scaled(values[:, kept]), variances[kept].clip(LEAST_VARIANCE**2))


def is_surely_gaussian(rows: Array, rng: np.random.Generator) -> bool:
    """Whether the rows pass for Gaussian, and are of a size at which that test has power."""
    if rows.shape[1] > MOST_TESTED_COLUMNS or len(rows) < FEWEST_TESTED_ROWS:
        return False
    whitened = principal_components(rows - rows.mean(axis=0)).values
    return passes_for_gaussian(whitened[rng.permutation(len(rows))])


def independent_components(whitened: Array, rng: np.random.Generator) -> Array | None:
    """The rotation of white columns that makes them least Gaussian, or None if all are Gaussian.

    FastICA, by Hyvärinen (1999), https://doi.org/10.1109/72.761722
    """
    rows = whitened[rng.permutation(len(whitened))[:MOST_UNMIXING_ROWS]]
    if not 1 < whitened.shape[1] <= MOST_UNMIXED_COLUMNS or passes_for_gaussian(rows):
        return None
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    model = FastICA(whiten=False, max_iter=150, tol=1e-6, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Gaussian directions never settle.
        return np.asarray(model.fit(rows).transform(whitened))

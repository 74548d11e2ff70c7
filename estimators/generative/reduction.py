"""Turning a variable into a bounded number of columns that have a density."""

import numpy as np

from mibench.core.columns import columns, is_labels
from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.estimators.scaling import Scaling

ROWS_PER_COLUMN = 4
"""A covariance matrix needs at least this many training rows for each of its columns."""

ENOUGH_VARIANCE = 0.99
"""Of a variable that must be reduced anyway. Its faintest components are the hardest to model."""

BLUR = 0.05
"""Wide data often lies on a curved surface, where it has no density. Noise of this size, relative
to the first component, gives it one. Like the reduction itself, that can only lower the MI."""

MOST_CLASSES = 1000
NEGLIGIBLE_VARIANCE = 1e-12
"""As a share of the largest. The rounding of single precision lies below it."""


class Reduction:
    """Standardises measurements, and takes principal components if they are many or redundant.

    Args:
        needs_density: Add uniform noise to each column of repeated values, as wide as its smallest
            gap. Rounding would undo the noise, so the MI is the same, but the column has a density.
            The components of a wide variable get a little Gaussian noise.

    Attributes:
        warnings: One, if some of the variance was dropped.
    """

    def __init__(
        self,
        reference: Array,
        name: str,
        max_columns: int,
        rng: np.random.Generator,
        needs_density: bool = True,
    ) -> None:
        self._scaling, self._rng = Scaling(reference), rng
        self._axes: Array | None = None
        self._blur = 0.0
        self.warnings: tuple[str, ...] = ()
        rows = self._scaling(reference)
        if not rows.any():
            raise UnsupportedError(f"{name} is constant on the training rows")
        width, most = rows.shape[1], max(1, min(max_columns, len(rows) // ROWS_PER_COLUMN))
        self._gaps = _smallest_gaps(rows) if needs_density and width <= most else np.zeros(width)
        rows = self(reference)
        variances, axes = _principal_axes(rows, most, rng)
        kept = variances > NEGLIGIBLE_VARIANCE * variances[0]
        total = np.mean(rows**2, axis=0).sum()
        if width > most:
            kept &= variances.cumsum() - variances < ENOUGH_VARIANCE * total
            self._blur = BLUR * needs_density
        if kept.sum() < width:
            self._axes = axes[:, kept] / np.sqrt(variances[0])
        if (share := variances[kept].sum() / total) < 1 - 1e-9:
            self.warnings = (
                f"{name} was reduced from {width} columns to {kept.sum()} principal components, "
                f"which hold {share:.1%} of its variance; finer dependence goes unseen",
            )

    def __call__(self, rows: Array) -> Array:
        scaled = self._scaling(rows)
        if self._gaps.any():
            scaled += self._gaps * self._rng.uniform(-0.5, 0.5, scaled.shape)
        reduced = scaled if self._axes is None else scaled @ self._axes
        return reduced + self._rng.normal(0, self._blur, reduced.shape) if self._blur else reduced


class LabelIndicators:
    """A 0/1 column for each value that each column of labels has in `reference`."""

    warnings: tuple[str, ...] = ()

    def __init__(self, reference: Array) -> None:
        self._values = [np.unique(column) for column in columns(reference).T]
        require_few_classes(sum(map(len, self._values)))

    def __call__(self, rows: Array) -> Array:
        pairs = zip(columns(rows).T, self._values, strict=True)
        return np.hstack([column[:, None] == values for column, values in pairs], dtype=float)


def require_few_classes(count: int) -> None:
    if count > MOST_CLASSES:
        raise UnsupportedError(
            f"a generative estimator takes up to {MOST_CLASSES} classes, not {count}; try infonce"
        )


def require_measurements(x: Array, y: Array) -> None:
    if is_labels(x) and is_labels(y):
        raise UnsupportedError(
            "a generative estimator needs measurements on one side, not two sets of labels; "
            "try discrete"
        )


def _smallest_gaps(rows: Array) -> Array:
    """For each column, the smallest gap between its values, or 0 unless most of them repeat."""
    distinct = [np.unique(column) for column in rows.T]
    return np.array([np.diff(v).min() if 1 < len(v) <= len(rows) / 2 else 0.0 for v in distinct])


def _principal_axes(rows: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The largest variances of centred rows, in falling order, and their axes as columns."""
    if rows.shape[1] <= most:
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        return variances[::-1], axes[:, ::-1]
    from sklearn.utils.extmath import randomized_svd  # It takes a second to load.

    _, singular, axes = randomized_svd(rows, most, n_iter=4, random_state=rng.integers(2**32))
    return singular**2 / len(rows), axes.T

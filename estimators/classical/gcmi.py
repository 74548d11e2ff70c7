"""Gaussian-copula MI: the Gaussian formula, applied to the ranks of each column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, entr

from mibench.core.columns import repeating_codes
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.canonical import partial_correlations
from mibench.estimators.classical.cca import LEAST_UNEXPLAINED, MOST_COLUMNS, fewest_rows_per_class
from mibench.estimators.classical.discrete import Discrete
from mibench.estimators.conditioning import over_classes
from mibench.estimators.ranks import normal_scores
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import take


@dataclass(frozen=True)
class Gcmi(Estimator):
    """The MI of a Gaussian that is fitted to the normal scores of the columns.

    The value is H(X) + H(Y) − H(X, Y), where H is ½ log det of the covariance, corrected for its
    bias. Against labels it is H(X) − Σ p(c) H(X | c), with a Gaussian for each class c. For two
    sets of labels it is the plug-in. No increasing map of a column changes the value, and it is
    blind to dependence that is not monotonic. Ince et al. (2017), https://doi.org/10.1002/hbm.23471
    """

    outlier_sensitive = False
    takes_condition = True

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if data.x.is_labels and data.y.is_labels:
            if data.given and data.given.width:
                raise UnsupportedError("gcmi cannot condition two labels on measurements; try ksg")
            return Discrete().estimate(data, rng, interval=interval)
        if (width := max(side.width for side in data.sides if not side.is_labels)) > MOST_COLUMNS:
            raise UnsupportedError(
                f"gcmi takes up to {MOST_COLUMNS} columns a side, not {width}; try infonce"
            )
        return over_classes(
            lambda part: _estimate(part, rng, interval), data, fewest_rows_per_class(data)
        )


def _estimate(data: PairedData, rng: np.random.Generator, interval: bool) -> Estimate:
    x, y = sorted(data.sides, key=lambda side: side.is_labels)
    given = data.given.measurements if data.given else None
    method: Callable[[Array, Array, Array | None], tuple[float, list[str]]]
    if y.is_labels:
        method, other = _against_labels, repeating_codes(y.values, y.name)
        other_width = int(other.max())
    else:
        method, other, other_width = _between_measurements, y.columns, y.width
    nats, warnings = method(x.columns, other, given)
    if data.groups is not None:
        warnings += _group_warnings(nats, x.width * other_width, data.groups)

    def on_part(rows: Array) -> float:
        return method(x.columns[rows], other[rows], take(given, rows))[0]

    ends = intervals.from_parts(nats, on_part, len(x), rng, data.groups) if interval else None
    return Estimate(nats, ends, warnings=tuple(warnings))


def _between_measurements(x: Array, y: Array, given: Array | None) -> tuple[float, list[str]]:
    """The nats, and any warnings."""
    _require_rows(len(x), sum(each.shape[1] for each in (x, y, given) if each is not None))
    correlations, (x_width, y_width, given_width) = partial_correlations(
        normal_scores(x), normal_scores(y), None if given is None else normal_scores(given)
    )
    unexplained, n = 1 - correlations**2, len(x) - given_width
    nats = -np.log(unexplained.clip(LEAST_UNEXPLAINED, 1)).sum() / 2
    bias = _entropy_bias(n, x_width) + _entropy_bias(n, y_width)
    bias -= _entropy_bias(n, x_width + y_width)
    warnings = []
    if (unexplained <= LEAST_UNEXPLAINED).any():
        warnings.append("a column of x and one of y have the same ranks: the MI may be infinite")
    return float(nats - bias), warnings


def _against_labels(x: Array, codes: Array, given: Array | None = None) -> tuple[float, list[str]]:
    """The nats, and any warnings."""
    if given is not None:
        nats, warnings = _against_labels(np.hstack([x, given]), codes)
        return nats - _against_labels(given, codes)[0], warnings
    _require_rows(len(x), x.shape[1])
    x, warnings = _whitened_scores(x), []
    merged = _merge_small_classes(codes, fewest_rows=x.shape[1] + 2)
    if lost := len(np.unique(codes)) - len(np.unique(merged)):
        warnings.append(
            f"{lost + 1} classes were merged into one, since a class needs {x.shape[1] + 2} rows "
            "for its covariance; the true value may be higher"
        )
    classes = [x[merged == code] for code in np.unique(merged)]
    shares = np.array([len(rows) for rows in classes]) / len(x)
    nats = float(_entropy(x) - shares @ [_entropy(rows) for rows in classes])
    if nats > (label_entropy := float(entr(shares).sum())):
        nats = label_entropy
        warnings.append(
            "the Gaussian model gave more than the entropy of the labels, which is reported in its "
            "place; the true value may be lower"
        )
    return nats, warnings


def _merge_small_classes(codes: Array, fewest_rows: int) -> Array:
    """Join the smallest classes into one, so that every class has at least `fewest_rows` rows."""
    classes, sizes = np.unique(codes, return_counts=True)
    if sizes.min() >= fewest_rows:
        return codes
    order = np.argsort(sizes, kind="stable")
    enough = np.searchsorted(sizes[order].cumsum(), fewest_rows) + 1
    joined = classes[order[: max(enough, np.count_nonzero(sizes < fewest_rows))]]
    if len(joined) == len(classes):
        raise UnsupportedError(
            f"gcmi needs {fewest_rows} rows in a class to fit its covariance; try ksg"
        )
    return np.where(np.isin(codes, joined), joined[0], codes)


def _whitened_scores(values: Array) -> Array:
    """Whitening drops the columns that others determine, such as one indicator of each label."""
    return scaled(normal_scores(values), whiten=True)


def _entropy(points: Array) -> float:
    """The unbiased estimate of a Gaussian's entropy, less its constant ½ log 2πe a column."""
    centred = points - points.mean(axis=0)
    variances = np.linalg.eigvalsh(centred.T @ centred / (len(points) - 1))
    if (variances <= LEAST_UNEXPLAINED).any():
        raise UnsupportedError(
            "gcmi cannot fit a Gaussian to a class in which a column is constant, or is determined "
            "by the others; try ksg"
        )
    return float(np.log(variances).sum() / 2 - _entropy_bias(*points.shape))


def _entropy_bias(n: int, width: int) -> float:
    """The mean of ½ log det of the sample covariance of n rows from a standard normal."""
    return float((digamma((n - np.arange(1, width + 1)) / 2) + np.log(2 / (n - 1))).sum() / 2)


def _require_rows(n: int, width: int) -> None:
    if n <= width + 1:
        raise UnsupportedError(f"gcmi on {width} columns needs {width + 2} rows, not {n}")


def _group_warnings(nats: float, parameters: int, groups: Array) -> list[str]:
    """At worst each group is worth one row, and the bias is that of so few rows."""
    count = len(np.unique(groups))
    bias = parameters / 2 * (1 / count - 1 / len(groups))
    if to_bits(bias) < 0.01 or bias < 0.1 * nats:
        return []
    return [
        f"the bias correction takes rows as independent; with only {count} groups, independent "
        f"variables could give about {to_bits(bias):.2f} bits"
    ]

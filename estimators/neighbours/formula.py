"""The nearest-neighbour estimate of MI, for measurements, labels, conditions, groups and time.

    I(X; Y | Z) = ⟨ψ(k) + ψ(n_z) − ψ(n_xz) − ψ(n_yz)⟩

Each n counts a row, and the rows that are closer in those variables than its kth neighbour is in
all three (Frenzel and Pompe, 2007, https://doi.org/10.1103/PhysRevLett.99.204101). Without Z, n_z
is the number of rows, which gives KSG. Against labels it gives Ross's estimator.
"""

import functools
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.estimators.neighbours.search import neighbour_counts
from mibench.estimators.neighbours.spaces import Exclusion, Space


class Terms(NamedTuple):
    """The formula's term for each row that has a neighbour. The estimate is their mean.

    Attributes:
        rows: The numbers of those rows.
        ceiling: The most that these rows could show, in nats.
    """

    values: Array
    rows: Array
    ceiling: float

    @property
    def nats(self) -> float:
        return float(self.values.mean())


class Points(NamedTuple):
    """The spaces of the three variables, and which rows may be neighbours."""

    x: Space
    y: Space
    z: Space
    exclusion: Exclusion

    def take(self, rows: Array) -> Self:
        return type(self)(*(part.take(rows) for part in self))  # type: ignore[arg-type]

    def terms(self, k: int, most_share: float = 1.0) -> Terms:
        """A row uses k neighbours, but at most `most_share` of the rows with its labels."""
        x, y, z, exclusion = self
        if not x.width and y.width:  # If only one variable is labels, it is y from here on.
            x, y = y, x
        n, joint = len(x), x + y + z
        others, alike = (exclusion.possible_neighbours(space) for space in (Space(n), joint))
        if others.max() < k:
            apart = "" if exclusion.keys is None else " that are not of one group or time"
            raise UnsupportedError(f"ksg with k={k} needs more than {k} rows{apart}, not {n}")
        if len(kept := np.flatnonzero(alike)) < n:
            if len(kept) < n / 2:
                raise UnsupportedError(
                    "most rows share their labels with no row that could be their neighbour; "
                    "merge rare classes, or use fewer labels or smaller groups"
                )
            terms = self.take(kept).terms(k, most_share)
            return terms._replace(rows=kept[terms.rows])
        ks = np.clip(most_share * alike, 1, k).astype(np.int64)
        in_z, in_xz, in_yz = neighbour_counts(x, y, z, ks, exclusion)
        psi = _digammas(n)
        psi_k, psi_z, psi_xz = psi[ks], psi[in_z], psi[in_xz]
        if x.width and not y.width and y.classes is not None and exclusion.keys is not None:
            weights = _other_class_weights(y.classes, exclusion.possible_neighbours(y), others)
            psi_z = _weighted_digamma(in_z, in_yz, weights)
            psi_xz = _weighted_digamma(in_xz, ks, weights)
        ceiling = float((psi_z - psi_k).mean()) if joint.classes is None else np.inf
        return Terms(psi_k + psi_z - psi_xz - psi[in_yz], kept, ceiling)


def _other_class_weights(codes: Array, classmates: Array, others: Array) -> Array:
    """For each row, the weight of other classes' rows that restores the classes' frequencies.

    The rows of a row's own group or stretch of time often have its class. With those left out, the
    class would look rarer than it is, and the estimate could exceed the entropy of the labels.

    Args:
        classmates, others: The possible neighbours of each row: in its class, and in all.
    """
    sizes = np.bincount(codes)[codes]
    own, rest = classmates * (len(codes) - sizes), (others - classmates) * (sizes - 1)
    return np.where((own > 0) & (rest > 0), own / rest.clip(1), 1.0)


def _weighted_digamma(counts: Array, own: Array, weights: Array) -> Array:
    """ψ of counts in which the rows beyond the `own` class have these weights.

    The last term makes up for the variance that weighting, unlike sampling, leaves out.
    """
    added = weights * (counts - own).clip(0)
    weighted = np.minimum(counts, own) + added
    return np.asarray(digamma(weighted) - (1 - weights) * added / (2 * weighted**2))


@functools.lru_cache(maxsize=4)
def _digammas(most: int) -> Array:
    return np.asarray(digamma(np.arange(most + 1)))

"""A column as a few dozen bins, and orthonormal functions of those bins."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mibench.core.types import Array
from mibench.core.variables import Variable
from mibench.estimators.ranks import untied_scores

BINS = 63
"""An odd number, so that reversing a column reverses its bins."""

BAND_STARTS = np.array([0, 1, 2, 4, 8, 16, 32])
"""The functions form bands of about an octave. The first band is the normal score alone."""


class Bins(NamedTuple):
    """All that depends on the sizes of a column's ties alone. Columns without ties share it.

    Attributes:
        of_value: The bin of each distinct value. Equal values share a bin.
        shares: Each bin's share of the rows.
        basis: (bins, functions), orthonormal under `shares`, from coarse to fine.
        bands: (functions, bands), with a 1 where a function belongs to a band.
        freedom: The degrees of freedom of each band.
        scores: For each distinct value, the mean normal score of its rows. None for unordered ones.
        is_tied: Whether any value repeats.
        hides_classes: Whether values that mostly repeat had to share bins.
    """

    of_value: Array
    shares: Array
    basis: Array
    bands: Array
    freedom: tuple[int, ...]
    scores: Array | None
    is_tied: bool
    hides_classes: bool


def bins_of(column: Variable) -> Bins:
    counts, is_ordered = column.counts, column.is_ordered
    return (
        untied_bins(len(column)) if is_ordered and not column.is_tied else _bins(counts, is_ordered)
    )


@functools.lru_cache(maxsize=4)
def untied_bins(rows: int) -> Bins:
    return _bins(np.ones(rows, int), True)


def _bins(counts: Array, is_ordered: bool) -> Bins:
    n, ends = counts.sum(), counts.cumsum()
    if is_ordered:
        places = np.round(((ends - counts / 2) / n - 0.5) * BINS)
    else:  # The rarest classes share a bin.
        rare = np.sort(counts)[-BINS] if len(counts) > BINS else 0
        places = np.where(counts > rare, np.arange(len(counts)), -1)
    of_value = np.unique(places, return_inverse=True)[1]
    shares = np.bincount(of_value, counts) / n
    facts = bool(counts.max() > 1), BINS < len(counts) <= n / 2
    if not is_ordered:
        basis, bands = np.diag(shares**-0.5), np.ones((len(shares), 1))
        return Bins(of_value, shares, basis, bands, (len(shares) - 1,), None, *facts)
    band = BAND_STARTS.searchsorted(np.arange(len(shares) - 1), "right") - 1
    bands, scores = np.eye(band[-1] + 1)[band], untied_scores(n)
    scores = np.add.reduceat(scores / scores.std(), ends - counts) / counts
    freedom = tuple(np.bincount(band).tolist())
    return Bins(of_value, shares, _smooth_basis(shares), bands, freedom, scores, *facts)


def _smooth_basis(shares: Array) -> Array:
    """The normal score, its square, and then cosines of the rank, made orthonormal in turn."""
    edges, roots = np.append(0, shares.cumsum()).clip(0, 1), np.sqrt(shares)[:, None]
    functions = np.cos(np.pi * (edges[1:] - shares / 2)[:, None] * np.arange(len(shares)))
    scores = -np.diff(np.exp(-(ndtri(edges) ** 2) / 2)) / shares
    functions[:, 1:3] = np.column_stack([scores, scores**2])[:, : len(shares) - 1]
    return np.asarray(np.linalg.qr(functions * roots)[0][:, 1:] / roots)

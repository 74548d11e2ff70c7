"""Pointwise sliced information: the mean PMI of random one-dimensional projections."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from mibench.core.columns import Classes
from mibench.core.errors import UnsupportedError
from mibench.core.settings import Count
from mibench.core.variables import PairedData
from mibench.estimators.pointwise.base import PairScorer, PointwiseEstimator
from mibench.estimators.pointwise.slices import Slices
from mibench.estimators.pointwise.slices_binned import BinnedLabels, BinnedPairs
from mibench.estimators.pointwise.slices_gaussian import GaussianLabels, GaussianPairs

KDE_GRID_LABELS = 256
KDE_GRID_PAIRS = 64


@dataclass(frozen=True, kw_only=True)
class Psi(PointwiseEstimator):
    """The mean over directions θ of pmi(θᵀx; y) for labels, and of pmi(θᵀx; φᵀy) otherwise.

    Its mean is the sliced MI, which is smaller than Shannon's and falls with the dimension.
    Goldfeld and Greenewald (2021), https://arxiv.org/abs/2110.05279

    Settings:
        method: The density of a projection: `gaussian`, `binned`, or `kde` with Scott's bandwidth.
        projections: The number of directions.
        bins: For `binned`. Their edges are shared by the classes.
    """

    quantity = "sliced_mi"

    method: Literal["gaussian", "binned", "kde"] = "gaussian"
    projections: Count = 500
    bins: Annotated[int, Ge(2)] = 20

    def __post_init__(self) -> None:
        if self.method != "binned":
            object.__setattr__(self, "bins", Psi.bins)

    def fit(self, data: PairedData, rng: np.random.Generator) -> PairScorer:
        x, y = data.x.values, data.y.values
        if data.x.is_labels:
            raise UnsupportedError("psi projects x, which must be measurements; give labels as y")
        x_slices = Slices.random(x, self.projections, rng)
        smooth = self.method == "kde"
        if data.y.is_labels:
            if self.method == "gaussian":
                return GaussianLabels.fit(x_slices, x, Classes(y))
            bins = KDE_GRID_LABELS if smooth else self.bins
            return BinnedLabels.fit(x_slices, x, Classes(y), bins, smooth)
        y_slices = Slices.random(y, self.projections, rng)
        if self.method == "gaussian":
            return GaussianPairs(x_slices, y_slices, x, y)
        return BinnedPairs(
            x_slices, y_slices, x, y, KDE_GRID_PAIRS if smooth else self.bins, smooth
        )

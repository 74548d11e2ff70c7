"""PSI with a Gaussian density for each projection."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
import torch

from mibench.core.columns import Classes
from mibench.core.types import Array
from mibench.core.units import to_bits, to_nats
from mibench.estimators.pointwise.base import LabelScorer
from mibench.estimators.pointwise.slices import Slices

CACHED_ENTRIES = 2**19
LOWEST_EXPONENT = -80.0
"""Lower exponents are clipped to this: their terms are negligible, and slow to compute."""


class GaussianLabels(LabelScorer):
    """One Gaussian for each class and projection. The marginal is their mixture.

    Logarithms are to base 2 until the end, because `exp2` is twice as fast as `exp`.
    """

    def __init__(self, slices: Slices, classes: Classes, means: Array, deviations: Array) -> None:
        self.classes, self._slices = classes, slices
        self._moments = {"means": means, "deviations": deviations}
        self._unit = deviations.max()  # Brings any scale into the range of float32.
        self._slopes = torch.from_numpy(self._unit / deviations).float()
        self._offsets = torch.from_numpy(-means / deviations).float()
        self._log_weights = torch.from_numpy(
            to_bits(1) * classes.log_prior[:, None] - np.log2(deviations / self._unit)
        ).float()

    @classmethod
    def fit(cls, slices: Slices, x: Array, classes: Classes) -> Self:
        return cls(slices, classes, *slices.class_gaussians(x, classes.codes, classes.counts))

    def arrays(self) -> dict[str, Array]:
        return self._slices.arrays() | self._moments

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], classes: Classes) -> Self:
        return cls(Slices.from_arrays(arrays), classes, arrays["means"], arrays["deviations"])

    def all_classes(self, x: Array) -> Array:
        step = max(1, CACHED_ENTRIES // self._slopes.numel())
        centred = torch.from_numpy(self._slices.centred(x) / self._unit)
        directions = torch.from_numpy(self._slices.directions)
        buffer = torch.empty(step, *self._slopes.shape)  # (rows, classes, P)
        log_posteriors = []
        for rows in centred.split(8 * step):
            for projected in (rows @ directions).float()[:, None].split(step):
                z = torch.addcmul(
                    self._offsets, projected, self._slopes, out=buffer[: len(projected)]
                )
                log_joint = torch.addcmul(self._log_weights, z, z, value=to_bits(-0.5), out=z)
                log_joint -= log_joint.amax(1, keepdim=True)
                own = log_joint.mean(2)
                marginal = log_joint.clamp_(min=LOWEST_EXPONENT).exp2_().sum(1).log2_()
                log_posteriors.append(own - marginal.mean(1, keepdim=True))
        return np.asarray(to_nats(1) * torch.cat(log_posteriors).numpy() - self.classes.log_prior)


class GaussianPairs:
    """One bivariate Gaussian for each pair of projections."""

    def __init__(self, x_slices: Slices, y_slices: Slices, x: Array, y: Array) -> None:
        self._slices = x_slices, y_slices
        self._deviations = x_slices.deviation(x), y_slices.deviation(y)
        products = sum((a * b).sum(axis=0) for a, b in self._standardized(x, y))
        self._rho = np.clip(products / len(x), -1 + 1e-12, 1 - 1e-12)

    def __call__(self, x: Array, y: Array) -> Array:
        unexplained = 1 - self._rho**2
        nats = [
            (b**2 - (b - self._rho * a) ** 2 / unexplained - np.log(unexplained)).mean(axis=1) / 2
            for a, b in self._standardized(x, y)
        ]
        return np.concatenate(nats)

    def _standardized(self, x: Array, y: Array) -> Iterator[tuple[Array, Array]]:
        for a, b in zip(self._slices[0].blocks(x), self._slices[1].blocks(y), strict=True):
            yield a / self._deviations[0], b / self._deviations[1]

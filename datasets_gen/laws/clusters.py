"""Many classes with random centres, whose MI is found by Monte Carlo."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Interval
from torch import Tensor

from mibench.core.results import Truth
from mibench.core.seeds import derive_rng
from mibench.core.settings import NonNegative
from mibench.core.task import Batch, Sampler
from mibench.datasets_gen.channel import class_drawer, zipf_prior
from mibench.datasets_gen.laws.discrete import Classes
from mibench.datasets_gen.laws.draws import normal, quasi_uniform
from mibench.datasets_gen.transforms.transformable import Transformable

TRUTH_POINTS = 2**16


@dataclass(frozen=True, kw_only=True)
class Clusters(Transformable):
    """Y is a class, and X is a unit Gaussian around that class's random centre.

    The truth is H(Y) less the mean entropy of the exact posterior p(y|x), over 65,536
    quasi-random draws of X.

    Settings:
        dim: The dimension of X.
        classes: Their number.
        zipf: Class k has a frequency proportional to 1/k^zipf. 0 makes the classes equal.
        separation: The root mean square distance between two centres.
    """

    dim: Annotated[int, Interval(ge=1, le=1000)] = 5
    classes: Classes = 10
    zipf: Annotated[NonNegative, Interval(le=10)] = 0.0
    separation: Annotated[NonNegative, Interval(le=1000)] = 5.0

    @functools.cached_property
    def truth(self) -> Truth:
        prior = torch.tensor(zipf_prior(self.classes, self.zipf), dtype=torch.float64)
        points = quasi_uniform(TRUTH_POINTS, self.dim + 1)
        y = torch.bucketize(points[:, 0].contiguous(), prior.cumsum(0)[:-1])
        x = self._centres[y] + torch.special.ndtri(points[:, 1:])
        posteriors = (
            (self._log_likelihoods(part) + prior.log()).softmax(1) for part in x.split(1024)
        )
        left = sum(float(torch.special.entr(each).sum()) for each in posteriors) / TRUTH_POINTS
        return Truth(max(float(torch.special.entr(prior).sum()) - left, 0), "exact")

    def _plain_sampler(self, device: torch.device) -> Sampler:
        draw_classes = class_drawer(zipf_prior(self.classes, self.zipf), device)
        centres = self._centres.to(device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            y = draw_classes((n, 1), generator)
            return Batch.of(centres[y[:, 0]] + normal((n, self.dim), generator), y)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        centre = self._centres.to(x_latent.device)[y_latent[..., 0]]
        log_prior = x_latent.new_tensor(zipf_prior(self.classes, self.zipf)).log()
        marginal = (self._log_likelihoods(x_latent) + log_prior).logsumexp(-1)
        return ((x_latent - centre / 2) * centre).sum(-1) - marginal

    def _log_likelihoods(self, x: Tensor) -> Tensor:
        """log p(x|y) for each class, less a term that is the same for all classes."""
        centres = self._centres.to(x.device)
        return x @ centres.T - centres.square().sum(1) / 2

    @functools.cached_property
    def _centres(self) -> Tensor:
        centres = derive_rng("centres", self.variant).normal(size=(self.classes, self.dim))
        centres -= centres.mean(0)
        distance = math.sqrt(2 * centres.var(0, ddof=1).sum())
        return torch.from_numpy(centres * self.separation / distance)

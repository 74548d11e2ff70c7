"""A Gaussian critic on canonical variates. It needs few rows where the dependence is linear."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mibench.core.seeds import seeded_torch
from mibench.estimators.auto.critic.bound import Embedded
from mibench.estimators.canonical import canonical_pairs

MOST_PAIRS = 64
MOST_COLUMNS = 256
MOST_ROWS = 100_000
COMPONENT_ROWS = 4096
MOST_SCREENED = 2**21
LEAST_UNEXPLAINED = 1e-5
LEEWAY = 1.5
"""A training correlation counts only within this many standard errors of the validation rows'."""


class Variates(NamedTuple):
    """(N, r) standardised variates of all rows, and the correlation of each pair."""

    u: Tensor
    v: Tensor
    correlations: Tensor

    def embedded(self, rows: Tensor) -> Embedded:
        """f is the log ratio of the Gaussians' joint density to their marginal ones."""
        u, v, rho = self.u[rows].double(), self.v[rows].double(), self.correlations
        unexplained = 1 - rho**2
        a, b = ((each**2 * rho**2 / unexplained).sum(1, keepdim=True) / -2 for each in (u, v))
        ones, nats = torch.ones_like(a), -unexplained.log().sum() / 2
        g, h = [u * rho / unexplained, a + nats, ones], [v, ones, b]
        return Embedded(torch.cat(g, dim=1).float(), torch.cat(h, dim=1).float())


def candidates(
    x_views: Sequence[Tensor],
    y_views: Sequence[Tensor],
    train: Tensor,
    validation: Tensor,
    rng: np.random.Generator,
) -> Iterator[Variates]:
    """From each view of both sides, and from the columns that are clearly correlated."""
    train = train[:MOST_ROWS]
    for index in range(max(len(x_views), len(y_views))):
        sides = (views[min(index, len(views) - 1)] for views in (x_views, y_views))
        x, y = (_within_reach(side, train, rng) for side in sides)
        yield canonical_variates(x, y, train, validation)
    x, y = x_views[0], y_views[0]
    if 1 < x.shape[1] * y.shape[1] <= MOST_SCREENED and (chosen := _screened(x[train], y[train])):
        yield canonical_variates(x[:, chosen[0]], y[:, chosen[1]], train, validation)


def canonical_variates(x: Tensor, y: Tensor, train: Tensor, validation: Tensor) -> Variates:
    """The pairs that stand out from chance on the training rows, or on the validation rows."""
    rows = torch.cat([x[train], y[train]], dim=1).double()
    pairs = canonical_pairs(rows.T.cov(correction=0).cpu().numpy(), x.shape[1])
    count = min(MOST_PAIRS, len(pairs.correlations))
    known = torch.cat([train, validation])
    u, v = (
        _standardized(side.double() @ rows.new_tensor(axes[:, :count]), known)
        for side, axes in ((x, pairs.x_axes), (y, pairs.y_axes))
    )
    fitted, checked = (_fisher_z(u[rows], v[rows]) for rows in (train, validation))
    error = 1 / math.sqrt(max(1, len(validation) - 3))
    rho = fitted.clamp(checked - LEEWAY * error, checked + LEEWAY * error).tanh()
    # The largest sample correlation of independent sides, for many rows (Wachter, 1980).
    p, q = (min(0.5, side.shape[1] / len(train)) for side in (x, y))
    chance = math.sqrt(p * (1 - q)) + math.sqrt(q * (1 - p))
    kept = ((fitted.tanh() > chance) & (checked > -error) & (rho > 0)) | (checked > 3 * error)
    largest = math.sqrt(1 - LEAST_UNEXPLAINED)
    return Variates(u[:, kept].float(), v[:, kept].float(), rho[kept].clamp(max=largest))


def leading_components(side: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Centred principal components. They use one side alone, and so may come from any rows."""
    some = side[rng.permutation(len(side))[:COMPONENT_ROWS]].cpu()
    with seeded_torch(rng):
        axes = torch.pca_lowrank(some, min(count + 4, *some.shape))[2][:, :count]
    projected: Tensor = (side - side.mean(0)) @ axes.to(side)
    return projected


def _within_reach(side: Tensor, train: Tensor, rng: np.random.Generator) -> Tensor:
    """The columns themselves, unless they are too many for the rows."""
    if side.shape[1] <= min(MOST_COLUMNS, max(1, len(train) // 8)):
        return side
    return leading_components(side, min(MOST_COLUMNS // 2, max(1, len(train) // 16)), rng)


def _screened(x: Tensor, y: Tensor) -> list[Tensor]:
    """Each side's columns with a correlation that chance would not give, if there are any."""
    a, b = (normalize(side - side.mean(0), dim=0) for side in (x, y))
    strengths = (a.T @ b).abs()
    chance = math.sqrt(2 * math.log(4 * strengths.numel()) / len(x))
    chosen = []
    for axis in (1, 0):
        best = strengths.amax(axis)
        values, places = best.topk(min(len(best), MOST_PAIRS, max(1, len(x) // 16)))
        chosen.append(places[values > chance])
    return chosen if len(chosen[0]) else []


def _standardized(variates: Tensor, known: Tensor) -> Tensor:
    centred = variates - variates[known].mean(0)
    return centred / centred[known].square().mean(0).sqrt().clamp(min=1e-12)


def _fisher_z(u: Tensor, v: Tensor) -> Tensor:
    u, v = u - u.mean(0), v - v.mean(0)
    rho: Tensor = (u * v).sum(0) / (u.norm(dim=0) * v.norm(dim=0)).clamp(min=1e-12)
    return rho.clamp(-1 + 1e-12, 1 - 1e-12).atanh()

"""Variational estimates of MI, in nats, as functions of a critic's scores f.

E₊ is the mean over the positive pairs, and E₋ the mean over the negative ones, which stand in for
the product of the marginals. r is the density ratio p(x, y) / (p(x) p(y)).
"""

import math

import torch
from torch import Tensor

from mibench.estimators.neural.scores import PairScores


def infonce(scores: PairScores) -> Tensor:
    """The InfoNCE lower bound: E₊[f] less the mean over rows of log(mean of e^f in that row).

    It is at most log B. van den Oord et al. (2018), https://arxiv.org/abs/1807.03748
    """
    values = scores.values
    return (scores.positive - values.logsumexp(dim=1)).mean() + math.log(values.shape[1])


def dv(scores: PairScores) -> Tensor:
    """The Donsker–Varadhan value E₊[f] − log E₋[e^f], which a finite batch biases upward.

    Belghazi et al. (2018), https://arxiv.org/abs/1801.04062

    >>> round(float(dv(PairScores(torch.full((4, 4), 100.0)))), 4)
    0.0
    """
    return positive_mean(scores) - log_partition(scores)


def nwj(scores: PairScores) -> Tensor:
    """The lower bound E₊[f] − E₋[e^(f − 1)], which is tight at f = 1 + log r.

    Nguyen, Wainwright and Jordan (2010), https://arxiv.org/abs/0809.0853
    """
    # In float32 the exponential overflows at scores of about 90.
    return positive_mean(scores) - (log_partition(scores).double() - 1).exp()


def finite_nwj(scores: PairScores) -> Tensor:
    """`nwj`, with e^z continued as a straight line from z = 10, so that gradients stay finite."""
    exponent = log_partition(scores) - 1
    limited = exponent.clamp(max=10)
    return positive_mean(scores) - limited.exp() * (1 + (exponent - limited))


def js(scores: PairScores, offset: float = 1) -> Tensor:
    """The NWJ bound of f + `offset`, for a critic that has learnt log r and so lacks the 1.

    Poole et al. (2019), https://arxiv.org/abs/1905.06922
    """
    return nwj(scores.with_values(scores.values + offset))


def smile(scores: PairScores, clip: float) -> Tensor:
    """The Donsker–Varadhan value with the negatives' scores clipped to ±`clip`. It is no bound.

    Song and Ermon (2020), https://arxiv.org/abs/1910.06222
    """
    clipped = scores.with_values(scores.values.clamp(-clip, clip))
    return positive_mean(scores) - log_partition(clipped)


def club(scores: PairScores) -> Tensor:
    """E₊[f] − E₋[f], which is an upper bound if f is the true log p(y|x).

    Cheng et al. (2020), https://arxiv.org/abs/2006.12013
    """
    return positive_mean(scores) - scores.negative.mean()


def positive_mean(scores: PairScores) -> Tensor:
    """E₊[f]. That is the log-likelihood if f is log q(y|x), and the MI if f is log r."""
    return scores.positive.mean()


def log_partition(scores: PairScores) -> Tensor:
    """log E₋[e^f]."""
    negative = scores.negative
    return torch.logsumexp(negative, dim=(0, 1)) - math.log(negative.numel())

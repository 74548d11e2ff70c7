"""Reading a critic f(x, y) = g(x)·h(y) on held-out pairs, with all of them as negatives.

The reading is the interpolated lower bound of Poole et al. (2019). Its baseline for a row is
α times the mean of e^f over the K rows, plus (1 − α) times a constant q. At α = 1 it is InfoNCE.
A smaller α lifts the ceiling from log K to log(K/α), and costs something if the critic's
normaliser varies with x. Any α and q that other rows chose give a lower bound on the MI.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mibench.core.types import Array
from mibench.core.units import to_bits

SHARES = (1.0, 0.3, 0.1, 0.03, 0.01)
FEWEST_ROWS = 100
"""For α below 1, whose penalty takes K − 1 rows for K."""

FLOOR = 1e-3
SATURATED = 0.2
"""A bound is at its ceiling if a row's own pair is, on average, this share of its baseline."""

ENTRIES_AT_ONCE = 2**19
LOWEST_EXPONENT = -80.0
"""A term this far below the largest is lost in any sum, and slow to exponentiate."""


class Embedded(NamedTuple):
    g: Tensor
    h: Tensor

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """The rows of all parts."""
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def plus(self, other: Self) -> Self:
        """The embeddings of the sum of two critics."""
        return type(self)(*(torch.cat(pair, dim=1) for pair in zip(self, other, strict=True)))


class RowScores(NamedTuple):
    """For each of K rows: f of its own pair, and the log mean of e^f with the K − 1 other y."""

    paired: Array
    unpaired: Array
    size: int

    @classmethod
    @torch.no_grad()
    def of(cls, embedded: Embedded) -> Self:
        g, h = embedded
        found, step = g.new_empty(3, len(g)), max(16, ENTRIES_AT_ONCE // len(g))
        for start in range(0, len(g), step):
            scores, own = g[start : start + step] @ h.T, found[:, start : start + step]
            own[0] = scores.diagonal(start)
            scores.diagonal(start).fill_(-math.inf)
            own[1] = scores.amax(1)
            own[2] = scores.sub_(own[1, :, None]).clamp_(min=LOWEST_EXPONENT).exp_().sum(1)
        paired, largest, total = found.double().cpu().numpy()
        return cls(paired, largest + np.log(total / (len(g) - 1)), len(g))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([self.paired, self.unpaired]).all())

    def rows(self, chosen: slice) -> Self:
        return type(self)(self.paired[chosen], self.unpaired[chosen], self.size)


class Bound(NamedTuple):
    """α, log q, and the logarithm of a constant that is added to e^f."""

    share: float = 1.0
    log_constant: float = 0.0
    log_floor: float = -math.inf

    def values(self, terms: RowScores) -> Array:
        """Nats for each row. Their mean is the bound."""
        paired, unpaired = np.logaddexp(terms[:2], self.log_floor)
        size = terms.size
        mean = np.logaddexp(paired, unpaired + math.log(size - 1)) - math.log(size)
        if self.share == 1:
            return np.asarray(paired - mean)
        log_share, rest = math.log(self.share), math.log1p(-self.share) + self.log_constant
        penalty = np.exp(unpaired - np.logaddexp(log_share + unpaired, rest))
        return np.asarray(1 + paired - np.logaddexp(log_share + mean, rest) - penalty)

    def floored(self, terms: RowScores) -> Self:
        """So that one wild row costs a few nats, and not the square of its distance."""
        usual = (
            np.median(terms.paired - self.values(terms)) if self.share == 1 else self.log_constant
        )
        return self._replace(log_floor=float(usual) + math.log(FLOOR))

    @classmethod
    def best_for(cls, terms: RowScores) -> Self:
        """A smaller α must gain clearly, since it rests on rare, large terms."""
        best = cls()
        # The best q is the mean of e^f, which lies between the typical means without and with
        # a row's own pair. It can be far above the first, if few unpaired rows are alike.
        high = float(np.median(terms.paired - best.values(terms)))
        low = max(float(np.median(terms.unpaired)), high + math.log(SHARES[-1]))
        for share in SHARES[1:] if terms.size >= FEWEST_ROWS else ():
            found = minimize_scalar(
                lambda log_q, share=share: -cls(share, log_q).values(terms).mean(),
                bounds=(min(low, high) - 0.5, high + 1),
                options={"xatol": 1e-2},
            )
            rival = cls(share, float(found.x))
            gains = rival.values(terms) - best.values(terms)
            if gains.mean() > 1e-3 + 1.5 * gains.std() / math.sqrt(len(gains)):
                best = rival
        return best


def ceiling_nats(readings: Sequence[tuple[Bound, RowScores]]) -> float | None:
    """The most that the bound can show on this many rows, if it comes near that."""
    ceilings, shares = [], []
    for bound, terms in readings:
        ceilings.append(math.log(terms.size / bound.share))
        shares.append(np.exp(np.minimum(bound.values(terms) - ceilings[-1], 0)).mean())
    # Among a few rows, the own pair has a large share even without any dependence.
    is_near = np.mean(shares) >= SATURATED + 1 / readings[0][1].size
    return float(np.mean(ceilings)) if is_near else None


def ceiling_warning(readings: Sequence[tuple[Bound, RowScores]]) -> tuple[str, ...]:
    if (ceiling := ceiling_nats(readings)) is None:
        return ()
    return (
        f"the estimate is near its ceiling of about {to_bits(ceiling):.1f} bits "
        "for this many rows, so the true value may be far higher or infinite",
    )

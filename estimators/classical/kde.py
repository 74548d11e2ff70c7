"""Leave-one-out kernel density estimates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mibench.core.columns import is_labels, repeating_codes
from mibench.core.errors import UnsupportedError
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, PointwiseEstimate
from mibench.core.settings import Positive
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.classical.discrete import Discrete
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import shared_groups, take

MOST_ROWS = 200_000
MOST_WORK = 1e13  # Rows² × columns.
BLOCK_ENTRIES = 2**19
TUNING_ROWS = 1500


@dataclass(frozen=True)
class Kde(Estimator):
    """The mean of log p̂(x, y) − log p̂(x) − log p̂(y), with each row left out of its own densities.

    All three densities use one Gaussian kernel on standardised columns. Against labels, the
    value is log p̂(y|x) − log p̂(y); for two sets of labels it is the plug-in. If the rows come
    in groups, each row's whole group is left out.
    Moon, Rajagopalan and Lall (1995), https://doi.org/10.1103/PhysRevE.52.2318

    Settings:
        bandwidth: In standard deviations. `scott` is N^(−1/(d + 4)), and `auto` is the multiple
            of it that shows the most dependence in a subsample.
        whiten: Decorrelate each variable first, so that no invertible linear map matters.
    """

    version = 2

    bandwidth: Literal["auto", "scott"] | Positive = "auto"
    whiten: bool = False

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        if data.x.is_labels and data.y.is_labels:
            return Discrete().estimate(data, rng, interval=interval)
        _check_size(len(data), data.x.width + data.y.width)
        a, b = (
            repeating_codes(side.values, side.name)
            if side.is_labels
            else scaled(side.values, self.whiten)
            for side in sorted(data.sides, key=lambda side: side.is_labels)
        )
        groups = shared_groups(data.groups)
        bandwidth = self._bandwidth(a, b, groups, rng)
        (pointwise,) = _pointwise_nats(a, b, [bandwidth], groups)
        nats = float(pointwise.mean())
        ends = intervals.of_mean(pointwise, data.groups)
        return PointwiseEstimate(nats, ends, pointwise_nats=pointwise)

    def _bandwidth(
        self, x: Array, y: Array, groups: Array | None, rng: np.random.Generator
    ) -> float:
        if not isinstance(self.bandwidth, str):
            return self.bandwidth
        width = x.shape[1] + (0 if is_labels(y) else y.shape[1])
        exponent, factor = -1 / (width + 4), 1.0
        if self.bandwidth == "auto":
            rows = rng.permutation(len(x))[:TUNING_ROWS]
            # Rows lie about √width apart, and a kernel must be able to reach that far.
            factors = 2.0 ** np.arange(-3, max(3, math.log2(width) / 2) + 0.1, 0.5)
            bandwidths = factors * len(rows) ** exponent
            trials = _pointwise_nats(
                x[rows], y[rows], bandwidths, shared_groups(take(groups, rows))
            )
            factor = factors[trials.mean(axis=1).argmax()]
        return float(factor * len(x) ** exponent)


def _pointwise_nats(
    x: Array, y: Array, bandwidths: Sequence[float] | Array, groups: Array | None
) -> Array:
    """(bandwidths, N) values, from a few rows of the N × N kernel matrices at a time."""
    n = len(x)
    nats = torch.empty(len(bandwidths), n, dtype=torch.float64)
    codes = torch.from_numpy(y) if is_labels(y) else None
    y_blocks = _log_kernels(y, groups) if codes is None else None
    for rows, near_x in _log_kernels(x, groups):
        near_y = next(y_blocks)[1] if y_blocks else None
        log_others = math.log(n - 1) if groups is None else near_x.isfinite().sum(1).double().log()
        for index, bandwidth in enumerate(bandwidths):
            in_x = near_x / bandwidth**2
            if near_y is not None:
                in_y = near_y / bandwidth**2
                ratio = (in_x + in_y).logsumexp(1) - in_x.logsumexp(1) - in_y.logsumexp(1)
                nats[index, rows] = ratio + log_others
            elif codes is not None:
                nats[index, rows] = _against_labels(in_x, codes[rows, None] == codes)
    return nats.numpy()


def _against_labels(in_x: Tensor, is_same: Tensor) -> Tensor:
    """log p̂(x|y) − log p̂(x). A row that is alone in its class scores 0.

    p̂(x) mixes the row's class and the rest by their frequencies in all other rows. Without the
    row's own group, its class would look rarer than it is.
    """
    is_other = in_x > -torch.inf
    classmates, rest = (is_same & is_other).sum(1), (~is_same & is_other).sum(1)
    share = (is_same.sum(1).double() - 1) / (is_same.shape[1] - 1)
    in_class = in_x.masked_fill(~is_same, -torch.inf).logsumexp(1) - classmates.double().log()
    in_rest = in_x.masked_fill(is_same, -torch.inf).logsumexp(1) - rest.double().log()
    in_all = torch.logaddexp(in_class + share.log(), in_rest + (-share).log1p())
    return torch.where((classmates > 0) & (rest > 0), in_class - in_all, 0)


def _log_kernels(points: Array, groups: Array | None) -> Iterator[tuple[slice, Tensor]]:
    """Blocks of rows of −‖a − b‖²/2, with −∞ where a row meets itself or its group."""
    every = torch.from_numpy(points)
    halves = every.square().sum(1) / 2
    step = max(8, BLOCK_ENTRIES // len(points))
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        block = torch.addmm(-halves, every[rows], every.T).sub_(halves[rows, None])
        block.diagonal(start).fill_(-torch.inf)
        if groups is not None:
            block.masked_fill_(torch.from_numpy(groups[rows, None] == groups), -torch.inf)
        yield rows, block


def _check_size(rows: int, width: int) -> None:
    if rows < 3:
        raise UnsupportedError(f"kde needs at least 3 rows, not {rows}")
    if rows > (most := min(MOST_ROWS, int((MOST_WORK / width) ** 0.5))):
        raise UnsupportedError(
            f"kde compares all pairs of rows, and on {width} columns takes up to {most:,} rows, "
            f"not {rows:,}; use fewer, or try pmi"
        )

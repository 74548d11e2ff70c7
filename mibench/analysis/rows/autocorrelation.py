"""Whether the rows of one variable depend on the rows before them, and over how many rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, ndtr

from mibench.core.types import Array

FALSE_ALARM_RATE = 1e-3
LEAST_CORRELATION = 0.1
FEWEST_COINCIDENCES = 12
"""In a column of rare events, a few that happen to lie side by side prove nothing."""

MOST_TESTED_COLUMNS = 6


@dataclass(frozen=True)
class Memory:
    """The serial dependence of a column.

    Attributes:
        series: Its centred ranks, or their distances from the middle.
        correlations: The autocorrelation of that series, from lag 1.
        length: The lag by which that has faded to a fifth of its peak.
    """

    column: int
    series: Array
    correlations: Array
    length: int


def longest_memory(table: Array, runs: Array | None = None) -> Memory | None:
    """Of the columns that clearly depend on earlier rows, the one that does so for longest.

    Args:
        runs: If given, a number for each row. Only dependence within equal numbers counts.
    """
    runs = np.zeros(len(table), int) if runs is None else runs
    memories = []
    for column in _likeliest_columns(table, runs):
        ranks = _centred(_ranks(table[:, column], runs), runs)
        # The second series shows spells of large and of small values, as in stock returns.
        for series in (ranks, _centred(np.abs(ranks), runs)):
            if (correlations := _clear_correlations(series, 2 * table.shape[1])) is not None:
                memories.append(Memory(column, series, correlations, _fading_lag(correlations)))
    return max(memories, key=lambda memory: memory.length, default=None)


def _likeliest_columns(table: Array, runs: Array) -> list[int]:
    """Those in which sums over 2 rows, or over 16, vary most unlike sums of independent rows."""
    if table.shape[1] <= MOST_TESTED_COLUMNS:
        return list(range(table.shape[1]))
    sample = np.sort(table[:: 1 + len(table) // 64], axis=0)
    above = (table > sample[len(sample) // 2]).astype(np.float32)
    above -= table < sample[len(sample) // 2]
    for rows in np.split(
        np.argsort(runs, kind="stable"), np.flatnonzero(np.diff(np.sort(runs))) + 1
    ):
        above[rows] -= above[rows].mean(axis=0)
    total = np.einsum("ij,ij->j", above, above) + FEWEST_COINCIDENCES
    sums = above[: len(table) // 16 * 16].reshape(-1, 16, table.shape[1]).sum(axis=1)
    fast = np.abs(np.einsum("ij,ij->j", above[1:], above[:-1])) / total
    slow = np.einsum("ij,ij->j", sums, sums) / total
    best = [np.argsort(-scores)[: MOST_TESTED_COLUMNS // 2] for scores in (fast, slow)]
    return [int(column) for column in np.unique(best)]


def _ranks(values: Array, runs: Array) -> Array:
    """From 0 to 1 within each run. Equal values share their mean rank."""
    codes = np.unique(values, return_inverse=True)[1]
    if runs.any():
        codes = np.unique(runs * len(values) + codes, return_inverse=True)[1]
    counts = np.bincount(codes)
    sizes = np.bincount(runs)
    ranks = (counts.cumsum() - counts / 2)[codes] - (sizes.cumsum() - sizes)[runs]
    return np.asarray(ranks / sizes[runs])


def _centred(series: Array, runs: Array) -> Array:
    return np.asarray(series - (np.bincount(runs, series) / np.bincount(runs).clip(1))[runs])


def _clear_correlations(series: Array, tested: int) -> Array | None:
    """The autocorrelations up to a third of the length, unless independent rows could give them.

    Three tests share the false-alarm rate: the correlation at lag 1, the largest peak of the
    periodogram (seasons and trends), and its mean over the lowest frequencies (drift).
    """
    n = len(series)
    if (deviation := series.std()) < 1e-9:
        return None
    series = series / deviation
    power = np.abs(np.fft.rfft(series)[1:]) ** 2 / n
    bands = 4 ** np.arange(1, max(2, int(np.log(n / 4) / np.log(4)) + 1))
    p_values = (
        2 * ndtr(-abs(series[1:] @ series[:-1]) / np.sqrt(n)),
        len(power) * np.exp(-max(power[:-1].max(), power[-1] / 2)),
        len(bands) * gammaincc(bands, power.cumsum()[bands - 1]).min(),
    )
    if min(p_values) * len(p_values) * tested > FALSE_ALARM_RATE:
        return None
    correlations = np.fft.irfft(np.abs(np.fft.rfft(series, 2 * n)) ** 2)[1 : n // 3] / n
    events = n / np.mean(series**4)
    is_strong = np.abs(correlations).max() >= max(LEAST_CORRELATION, FEWEST_COINCIDENCES / events)
    return correlations if is_strong else None


def _fading_lag(correlations: Array) -> int:
    sizes = np.abs(correlations)
    if correlations[2 * len(sizes) // 3 :].max() > max(0.3, sizes.max() / 2):
        return len(sizes)  # A season comes back for ever.
    start = int(np.argmax(sizes >= sizes.max() / 2)) if sizes[0] < LEAST_CORRELATION else 0
    # A weak but slow drift shows only in the mean over many lags: here, from each to its double.
    lags, sums = np.arange(len(sizes)), np.append(0, correlations.cumsum())
    ends = np.minimum(2 * lags + 1, len(sizes))
    means = (sums[ends] - sums[lags]) / (ends - lags)
    is_faded = np.maximum(sizes, means) < sizes[: 2 * start + 1].max() / 5
    return start + 1 + int(np.append(is_faded[start:], True).argmax())

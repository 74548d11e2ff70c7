"""The part of a series that time alone explains: its trend and its cycles.

Two series can share that part and be otherwise unrelated, so a test takes it out first.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from mibench.core.columns import class_codes
from mibench.core.dependence import Dependence
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData
from mibench.estimators.classical.discrete import plug_in
from mibench.estimators.permutation.arrangements import SHIFTS, exceeds_shifts
from mibench.estimators.ranks import normal_scores, rank_shares
from mibench.estimators.regression.bases import splines
from mibench.estimators.regression.linear import linear_residuals
from mibench.estimators.splits import FEWEST_ROWS, rows_by_class

ROWS_PER_PIECE = 60
MOST_PIECES = 12
ROWS_PER_HARMONIC = 30
MOST_HARMONICS = 12
FREQUENCY_PADDING = 16
MOST_PHASES = 24
STANDARD_ERRORS = 3.0


def time_basis(dependence: Dependence, series: Array) -> Array:
    """Orthonormal functions for the trend and the cycles that a series clearly has, if any.

    The cycles that are tried are those of the calendar, and the series' own strongest one.
    """
    assert dependence.times is not None
    times = dependence.times - dependence.times.min()
    trend = _trend(times, dependence.trials)
    periods = [period for period in dependence.periods if 2 <= period <= times.max()]
    periods += _strongest_period(times, orthogonal(series, trend))
    harmonics = min(MOST_HARMONICS, len(times) // (ROWS_PER_HARMONIC * max(1, len(periods))))
    parts = [trend]
    for period in periods:
        angles = 2 * np.pi * times[:, None] / period * np.arange(1, min(harmonics, period // 2) + 1)
        parts.append(np.hstack([np.cos(angles), np.sin(angles)]))
    # The tests below need independent noise, so each row first loses its share of the last.
    rest = orthogonal(series, orth(np.hstack(parts), rcond=1e-6))
    memory = rest[1:] @ rest[:-1] / (rest @ rest + 1e-300)
    steps, rest = (each[1:] - memory * each[:-1] for each in (series - series.mean(), rest))
    kept = [np.ones((len(times), 1))]
    for part in parts:
        whitened = orth(part[1:] - memory * part[:-1], rcond=1e-6)
        freedom, explained = whitened.shape[1], np.sum((whitened.T @ steps) ** 2)
        if explained > _chance(freedom + math.log(len(times))) * rest.var():
            kept.append(part)
    return np.asarray(orth(np.hstack(kept), rcond=1e-6))


def orthogonal(values: Array, basis: Array) -> Array:
    return np.asarray(values - basis @ (basis.T @ values))


def _chance(freedom: float) -> float:
    """A value that a χ² statistic seldom reaches."""
    return freedom + STANDARD_ERRORS * math.sqrt(2 * freedom)


def _trend(times: Array, trials: Array | None) -> Array:
    """Orthonormal splines, for each trial on its own."""
    parts = []
    for rows in rows_by_class(np.zeros(len(times)) if trials is None else trials):
        own = (times[rows] - times[rows].mean()) / (np.ptp(times[rows]) + 1)
        pieces = min(MOST_PIECES, len(rows) // ROWS_PER_PIECE)
        functions = splines(own, pieces) if pieces else np.vander(own, 2)
        parts.append(np.zeros((len(times), functions.shape[1])))
        parts[-1][rows] = functions
    return np.asarray(orth(np.hstack(parts)))


def _strongest_period(times: Array, series: Array) -> list[float]:
    """That of the periodogram's peak, unless the gaps in the times outweigh the rows."""
    if times.max() > FREQUENCY_PADDING * len(times):
        return []
    on_grid = np.bincount(times.round().astype(int), series)
    length = 2 ** int(np.log2(FREQUENCY_PADDING * len(on_grid)) + 1)
    return [length / (1 + int(np.abs(np.fft.rfft(on_grid, length))[1:].argmax()))]


def without_time_effects(
    column: Array, basis: Array, rng: np.random.Generator, known: Array | None = None
) -> Array:
    """A series less the mean and spread that `basis` and the `known` columns predict, if any."""
    known = basis[:, :0] if known is None else known
    raw, scores = (np.hstack([each, basis]) for each in (known, normal_scores(known)))
    # Raw values are preferred: normal scores of a cycle have a spread that follows its phase.
    if (rest := linear_residuals(column, Condition.of(raw), scores, rng, margin=-2)) is column:
        return column
    sizes = np.abs(rest := rest - np.median(rest))
    logs = np.log(sizes + 0.1 * np.median(sizes) + 1e-300)
    effects = basis @ (basis.T @ (logs - logs.mean()))
    # Shrunk by the share of the fitted variance that chance would give (James and Stein, 1961).
    by_chance = logs.var() * basis.shape[1] / len(basis)
    return np.asarray(rest / np.exp(effects * max(0, 1 - by_chance / (effects.var() + 1e-12))))


def with_time_effects_alone(data: PairedData) -> Iterator[PairedData]:
    """A few samples in which x keeps any trend and cycles, and the rest of it is shifted."""
    if data.x.is_labels or data.dependence.has_many_trials or len(data) < FEWEST_ROWS:
        return
    scores = normal_scores(data.x.columns)
    basis = time_basis(data.dependence, scores[:, 0])
    rest, values = orthogonal(scores, basis), np.sort(data.x.columns, axis=0)
    for share in SHIFTS[::4] if basis.shape[1] > 1 else ():
        moved = scores - rest + np.roll(rest, round(share * len(rest)), axis=0)
        new = np.take_along_axis(values, moved.argsort(axis=0).argsort(axis=0), axis=0)
        yield replace(data, x=replace(data.x, values=new.reshape(data.x.values.shape)))


def quartiles(column: Array) -> Array:
    return np.asarray(4 * rank_shares(column), int)


def follows(series: Array, classes: Array) -> bool:
    """Whether a series of labels depends on the classes far more than it does once shifted."""
    codes = class_codes(series)
    return exceeds_shifts(lambda order: plug_in(codes[order], classes), len(codes))


def phases(labels: Array, dependence: Dependence) -> Array:
    """For a series of labels, each row's phase in the calendar's cycles that the labels follow."""
    assert dependence.times is not None
    n, shares = len(labels), np.bincount(labels) / len(labels)
    # Labels that last are worth fewer independent rows.
    stay = (np.mean(labels[1:] == labels[:-1]) - shares @ shares) / (1 - shares @ shares + 1e-12)
    rows, found = n * (1 - abs(stay)) / (1 + abs(stay)), np.zeros(n, int)
    for period in (each for each in dependence.periods if 2 <= each <= np.ptp(dependence.times)):
        count = round(period) if period <= MOST_PHASES else MOST_PHASES // 2
        phase = ((dependence.times + 0.5) % period * count / period).astype(int)
        freedom = (count - 1) * labels.max() * (found.max() + 1)
        if 2 * rows * plug_in(labels, phase, found) > _chance(freedom):
            found = class_codes(found * count + phase)
    return found

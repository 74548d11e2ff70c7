"""The sample protocol: fit, select and report on three different parts of one fixed sample."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.estimators import intervals
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.fitting import (
    Critic,
    Rows,
    fit_critic,
    read_batches,
    validation_split,
)
from mibench.estimators.neural.readings import runaway_reason, summarize
from mibench.estimators.splits import require_rows, split, take
from mibench.estimators.variables import is_labels

TEST_SHARE = 0.25
FEWEST_BATCHES = 10


def estimate_sample(
    estimators: Sequence[NeuralEstimator],
    x: Array,
    y: Array,
    rng: np.random.Generator,
    groups: Array | None = None,
) -> list[Estimate]:
    """Train one critic and read it with each estimator. They must have equal trainings."""
    estimators[0].check_applies(y_is_labels=is_labels(y))
    rest, test = report_split(len(x), rng, groups)
    parts = [rest[rows] for rows in validation_split(len(rest), rng, take(groups, rest))]
    train, validation = (Rows.of(x[rows], y[rows]) for rows in parts)
    fit = fit_critic(estimators[0].training(), train, validation, rng)
    unsettled = () if fit.has_settled else ("the critic may still be improving; raise max_steps",)

    def read(estimator: NeuralEstimator, rows: Array) -> Estimate:
        return read_held_out(estimator, fit.trainer.scores, Rows.of(x[rows], y[rows]))

    def finished(estimator: NeuralEstimator) -> Estimate:
        estimate = read(estimator, test)
        interval = estimate.interval_nats
        # Batches cannot show the scatter if they are few, or if they mix the groups.
        is_short = len(test) < FEWEST_BATCHES * estimator.batch_size
        if estimate.nats is not None and (is_short or groups is not None):
            interval = intervals.from_parts(
                estimate.nats,
                lambda rows: np.float64(read(estimator, test[rows]).nats),
                len(test),
                copy.deepcopy(rng),  # The same parts for each estimator, together or alone.
                take(groups, test),
                fewest_rows=5,
            )
        return replace(estimate, interval_nats=interval, warnings=estimate.warnings + unsettled)

    return [finished(estimator) for estimator in estimators]


def report_split(n: int, rng: np.random.Generator, groups: Array | None = None) -> list[Array]:
    """Rows for fitting, and rows for the reported value."""
    require_rows(n)
    return split(n, [1 - TEST_SHARE, TEST_SHARE], rng, groups)


def read_held_out(estimator: NeuralEstimator, critic: Critic, rows: Rows) -> Estimate:
    values = read_batches(critic, rows, estimator.batch_size, estimator.value)
    if reason := runaway_reason(values):
        return Estimate.failed("diverged", f"on held-out rows, {reason}")
    return summarize(values, estimator.ceiling_nats(len(rows.x) / len(values)))

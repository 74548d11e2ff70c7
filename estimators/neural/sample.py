"""Bounds on a fixed sample: training, early stopping and the estimate use different rows."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.learners.readings import NOTHING_FOUND
from mibench.estimators.neural.fitting import (
    BatchScorer,
    Rows,
    batch_values,
    clearly_beats_constant,
    fit_critic,
)
from mibench.estimators.neural.oracle import oracle_scorer
from mibench.estimators.neural.readings import runaway_reason, summarize
from mibench.estimators.splits import take, three_way_split

if TYPE_CHECKING:
    from mibench.estimators.neural.base import NeuralEstimator

FEWEST_BATCHES = 10
NOT_CONVERGED = "the critic may still be improving; raise max_steps"


def estimate_sample(
    estimators: Sequence[NeuralEstimator],
    data: PairedData,
    rng: np.random.Generator,
    interval: bool = True,
) -> list[Estimate]:
    """Train one critic, and evaluate each estimator's bound with it on the test set."""
    estimators[0].check_applies(data.y.is_labels)
    train, validation, test = three_way_split(len(data), rng, data.groups)
    if oracle := data.oracle:
        latents = Rows(oracle.x_latent[test], oracle.y_latent[test])
        return [_evaluate(each, oracle_scorer(each, oracle), latents) for each in estimators]
    config = estimators[0].critic_config()
    validation_rows = Rows.chosen(data, validation)
    for_training = replace(config, negatives=config.training_negatives or config.negatives)
    fitted = fit_critic(for_training, Rows.chosen(data, train), validation_rows, rng)
    for_testing = copy.copy(fitted.trainer)
    for_testing.config = config
    warnings = () if fitted.has_converged else (NOT_CONVERGED,)

    def on_test_set(estimator: NeuralEstimator) -> Estimate:
        def on_rows(rows: Array) -> Estimate:
            return _evaluate(estimator, for_testing.scores, Rows.chosen(data, rows))

        if estimator.must_beat_constant and not clearly_beats_constant(fitted, validation_rows):
            return Estimate(0.0, warnings=(NOTHING_FOUND, *warnings))
        estimate = on_rows(test)
        # Batches cannot show the scatter if they are few, or if they mix the groups.
        is_short = len(test) < FEWEST_BATCHES * estimator.batch_size
        if is_short or data.groups is not None:
            # A copy gives each estimator the same parts, whether it runs with others or alone.
            ends = interval and _interval(estimate, on_rows, test, data, copy.deepcopy(rng))
            estimate = replace(estimate, interval_nats=ends or None)
        return estimate.with_warnings(*warnings)

    return [on_test_set(estimator) for estimator in estimators]


def _evaluate(estimator: NeuralEstimator, critic: BatchScorer, rows: Rows) -> Estimate:
    values = batch_values(critic, rows, estimator.batch_size, estimator.value)
    if reason := runaway_reason(values):
        return Estimate.failed("diverged", f"on held-out rows, {reason}")
    return summarize(values, estimator.ceiling_nats(len(rows.x) / len(values)))


def _interval(
    estimate: Estimate,
    on_rows: Callable[[Array], Estimate],
    test: Array,
    data: PairedData,
    rng: np.random.Generator,
) -> intervals.Interval | None:
    if estimate.nats is None:
        return None
    return intervals.from_parts(
        estimate.nats,
        lambda rows: np.float64(on_rows(test[rows]).nats),
        len(test),
        rng,
        take(data.groups, test),
        fewest_rows=5,
    )

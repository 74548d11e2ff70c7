"""Bounds that read a task's true pointwise MI in place of a trained critic."""

import time
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.task import Batch, Task
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.fitting import Critic, Rows
from mibench.estimators.neural.negatives import thinned
from mibench.estimators.neural.sample import read_held_out, report_split
from mibench.estimators.neural.stream import Traces


def uses_oracle(estimator: Estimator) -> bool:
    return isinstance(estimator, NeuralEstimator) and estimator.critic == "oracle"


def oracle_on_stream(
    estimators: Sequence[NeuralEstimator], levels: Iterable[tuple[Task, Iterable[Batch]]]
) -> Traces:
    values, steps, seconds = [], [], []
    for level, batches in levels:
        began, critic = time.perf_counter(), _critic(estimators[0], level)
        rows = []
        for batch in batches:
            estimators[0].check_applies(y_is_labels=not batch.y.is_floating_point())
            scores = critic(batch.x_latent, batch.y_latent)
            rows.append(torch.stack([each.value(scores) for each in estimators]))
        values.append(torch.stack(rows).cpu().numpy())
        steps.append(len(rows))
        seconds.append(time.perf_counter() - began)
    return Traces(list(np.concatenate(values).T), steps, seconds)


def oracle_on_sample(
    estimators: Sequence[NeuralEstimator], level: Task, sample: Batch, rng: np.random.Generator
) -> list[Estimate]:
    """On the very rows that a trained critic reports on."""
    estimators[0].check_applies(y_is_labels=not sample.y.is_floating_point())
    _, test = report_split(len(sample.x), rng)
    rows = Rows(sample.x_latent[test], sample.y_latent[test])
    return [read_held_out(each, _critic(each, level), rows) for each in estimators]


def _critic(estimator: NeuralEstimator, level: Task) -> Critic:
    negatives, offset = estimator.training().negatives, estimator.best_offset
    return lambda x, y: thinned(level.pointwise_nats(x[:, None], y[None]) + offset, negatives)

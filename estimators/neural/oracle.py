"""A task's true pointwise MI in place of a trained critic, to show what a bound itself loses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from mibench.core.stream import Stream
from mibench.core.variables import Oracle
from mibench.estimators.neural.fitting import BatchScorer
from mibench.estimators.neural.scores import PairScores

if TYPE_CHECKING:
    from mibench.estimators.neural.base import NeuralEstimator


def oracle_scorer(estimator: NeuralEstimator, oracle: Oracle) -> BatchScorer:
    """The optimal critic for this estimator, as a function of the task's hidden variables."""
    negatives, offset = estimator.critic_config().negatives, estimator.best_offset
    return lambda x, y: PairScores.with_negatives(
        oracle.pointwise_nats(x[:, None], y[None]) + offset, negatives
    )


def oracle_steps(estimators: Sequence[NeuralEstimator], stream: Stream) -> Iterator[Tensor]:
    """Like `training_steps`, with a loss of 0."""
    for (_, y), oracle in stream.oracle_batches(estimators[0].batch_size):
        estimators[0].check_applies(y_is_labels=not y.is_floating_point())
        scores = oracle_scorer(estimators[0], oracle)(oracle.x_latent, oracle.y_latent)
        values = torch.stack([each.value(scores).double() for each in estimators])
        yield torch.stack([torch.zeros_like(values), values])

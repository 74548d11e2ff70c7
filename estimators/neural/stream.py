"""Bounds on a stream: each fresh batch is scored, and then learnt from."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.networks.denormals import without_denormals
from mibench.core.seeds import seeded_torch
from mibench.core.stream import Pairs, Stream, StreamResult
from mibench.estimators.neural.oracle import oracle_steps
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.traces import record_steps

if TYPE_CHECKING:
    from mibench.estimators.neural.base import NeuralEstimator

REFERENCE_ROWS = 1024
"""This many first rows of a stream set the scaling of measurements and the classes of labels."""


def estimate_stream(estimators: Sequence[NeuralEstimator], stream: Stream) -> list[StreamResult]:
    """Train one critic along the stream, and record each estimator's bound at every step."""
    size = estimators[0].batch_size
    with seeded_torch(stream.rng("dropout"), current_device()):
        if estimators[0].needs_oracle:
            steps = oracle_steps(estimators, stream)
        else:
            steps = training_steps(estimators, stream.batches(size), stream.rng())
        traces = record_steps(steps, stream.level_steps, stream.progress)
    return [traces.result(i, each.ceiling_nats(size)) for i, each in enumerate(estimators)]


def trainer_for(
    estimators: Sequence[NeuralEstimator], batches: Iterator[Pairs], rng: np.random.Generator
) -> tuple[CriticTrainer, list[Pairs]]:
    """A new trainer for the first estimator, and the batches that it was set up from."""
    config = estimators[0].critic_config()
    first = [next(batches)]
    y_is_labels = not first[0][1].is_floating_point()
    for estimator in estimators:
        estimator.check_applies(y_is_labels)
    if config.standardize or y_is_labels:
        first += itertools.islice(batches, (REFERENCE_ROWS - 1) // config.batch_size)
    x, y = (torch.cat(side) for side in zip(*first, strict=True))
    return CriticTrainer(config, x, y, bool(config.standardize), rng), first


def training_steps(
    estimators: Sequence[NeuralEstimator], batches: Iterator[Pairs], rng: np.random.Generator
) -> Iterator[Tensor]:
    """Carry one critic through a stream. The estimators must have equal configurations.

    Returns:
        For each batch, (2, estimators): the loss of each one's training, and its value.
    """
    trainer, first = trainer_for(estimators, batches, rng)

    @without_denormals()
    def step(batch: Pairs) -> Tensor:
        scores, loss = trainer.step(*batch)
        values = torch.stack([each.value(scores).double() for each in estimators])
        return torch.stack([loss.double().expand_as(values), values])

    return map(step, itertools.chain(first, batches))

"""A Gaussian mixture as a learner, which is refitted to the latest rows of a stream."""

import numpy as np
import torch
from torch import Tensor

from mibench.core.stream import Pairs, Stream, StreamResult
from mibench.estimators.generative.gmm import Gmm
from mibench.estimators.generative.recent import RecentRows
from mibench.estimators.generative.selection import Choice
from mibench.estimators.learners.contract import Setup, Tensors
from mibench.estimators.learners.stream import learn_stream


class MixtureLearner:
    """It works on the CPU, and reads 0 until its first fit."""

    def __init__(self, estimator: Gmm, rng: np.random.Generator) -> None:
        self._estimator, self._rng = estimator, rng
        self._recent = RecentRows(estimator.refit_steps)
        self._choice: Choice | None = None

    def update(self, x: Tensor, y: Tensor) -> None:
        self._recent.add((x, y))
        if self._recent.is_refit_due:
            self._choice = self._estimator.choose(*self._recent.split(), self._rng)

    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        if self._choice is None:
            return torch.zeros(len(x))
        return torch.from_numpy(self._choice.pointwise_nats(x.numpy(), y.numpy()))


def mixture_stream(estimator: Gmm, stream: Stream) -> StreamResult:
    def set_up(first: Tensors, validation: Tensors | None, rng: np.random.Generator) -> Setup:
        inputs, warnings = estimator.inputs(first[0].cpu().numpy(), first[1].cpu().numpy(), rng)

        def prepare(x: Tensor, y: Tensor) -> Pairs:
            measurements, other = inputs(x.cpu().numpy(), y.cpu().numpy())
            return torch.from_numpy(measurements), torch.from_numpy(other)

        return Setup(MixtureLearner(estimator, rng), prepare, warnings)

    return learn_stream(set_up, stream, estimator.batch_size)

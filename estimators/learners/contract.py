"""What a learner is: a model that is updated on one batch after another, and reports nats."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from mibench.core.stream import Pairs


class Learner(Protocol):
    """A learner may draw from torch's global generators, which are seeded while it runs.

    A torch module may also have `loss(x, y)`. On a fixed sample, that loss on the validation rows
    stops its training. Any other learner takes all the steps that it is allowed.
    """

    def update(self, x: Tensor, y: Tensor) -> Tensor | float | None:
        """Learn from one batch. If it returns a loss that is not finite, it has diverged."""

    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        """The estimate on rows that it has not learnt from: one number, or one for each row."""


class Setup(NamedTuple):
    """A new learner on the current device, and the map from the data's rows to its inputs."""

    learner: Learner
    prepare: Callable[..., Pairs]
    warnings: tuple[str, ...] = ()


Tensors = tuple[Tensor, ...]
"""Rows of x and y, and then those of any condition."""

SetUp = Callable[[Tensors, Tensors | None, np.random.Generator], Setup]
"""Is given the training and validation rows of a sample, or the first rows of a stream and None."""

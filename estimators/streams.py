"""The contract of an estimator that batches a stream as it likes."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.types import Progress

if TYPE_CHECKING:
    from torch import Tensor

Pairs: TypeAlias = tuple["Tensor", "Tensor"]


class LevelStream(NamedTuple):
    """Fresh pairs of one level. Each function draws the given number.

    Attributes:
        train: It gives `training_pairs` in all, and no more.
        evaluate: For pairs that nothing learns from. They are counted.
    """

    training_pairs: int
    train: Callable[[int], Pairs]
    evaluate: Callable[[int], Pairs]


class StreamEstimator(Estimator):
    @abstractmethod
    def estimate_stream(
        self, levels: Iterable[LevelStream], rng: np.random.Generator, progress: Progress
    ) -> Iterator[Estimate]:
        """A lower bound for each level in turn. `progress` receives numbers of training pairs."""

"""The latest rows of a stream, for a model that is refitted from time to time."""

from collections import deque

import torch

from mibench.core.stream import Pairs
from mibench.core.types import Array

WINDOW_ROWS = 6400
FEWEST_ROWS = 256
VALIDATION_SHARE = 0.2


class RecentRows:
    """A refit is due every `period` steps, and sooner at the start: after 1, 2, 4, … steps."""

    def __init__(self, period: int) -> None:
        self._period, self._steps, self._rows = period, 0, 0
        self._batches: deque[Pairs] = deque()

    def add(self, batch: Pairs) -> None:
        self._batches.append(batch)
        self._steps += 1
        self._rows += len(batch[0])
        while self._rows - len(self._batches[0][0]) >= WINDOW_ROWS:
            self._rows -= len(self._batches.popleft()[0])

    @property
    def is_refit_due(self) -> bool:
        is_early = self._steps < self._period and self._steps.bit_count() == 1
        return self._rows >= FEWEST_ROWS and (is_early or self._steps % self._period == 0)

    def split(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Training rows, and the newest fifth as validation rows."""
        x, y = (torch.cat(side).cpu() for side in zip(*self._batches, strict=True))
        a, b = ((side.double() if side.is_floating_point() else side).numpy() for side in (x, y))
        edge = round(len(a) * (1 - VALIDATION_SHARE))
        return (a[:edge], b[:edge]), (a[edge:], b[edge:])

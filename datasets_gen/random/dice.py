"""Random choices that stay the same in every version of Python and NumPy."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Uses only `Random.random`, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: int) -> None:
        self.uniform = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self.uniform() < probability

    def pick(self, *options: T) -> T:
        return options[int(self.uniform() * len(options))]

    def weighted(self, weights: Mapping[T, int]) -> T:
        return self.pick(*(option for option, weight in weights.items() for _ in range(weight)))

    def number(self, low: float, high: float) -> float:
        """Log-uniform between `low` and `high`, to two significant digits."""
        return float(f"{low * (high / low) ** self.uniform():.2g}")

    def whole(self, low: int, high: int) -> int:
        """Log-uniform among the whole numbers from `low` to `high`."""
        return min(math.floor(low * ((high + 1) / low) ** self.uniform()), high)

"""Y as a noisy function of a few columns of X, and a table that mixes several laws."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

import torch
from annotated_types import Interval

from mibench.core.errors import MibenchError
from mibench.core.settings import ALWAYS_SHOWN, Count
from mibench.core.task import Batch, Sampler
from mibench.core.units import to_bits
from mibench.datasets_gen.laws.coordinates import Coordinates
from mibench.datasets_gen.laws.discrete import Counts, NoisyLabels, Quantized
from mibench.datasets_gen.laws.gaussian import Gaussian
from mibench.datasets_gen.laws.responses import RESPONSES, Response, ResponseName
from mibench.datasets_gen.laws.signals import SignalName, signal

MOST_FACTORS = 4


@dataclass(frozen=True, kw_only=True)
class Regression(Coordinates):
    """Each column of Y depends on a signal s, a function of its own `inputs` columns of X.

    Settings:
        signal: Of normal inputs: their sum (`linear`), their sum of squares (`square`) or their
            `max`. Of uniform inputs: their `product`, or the `sine` of their sum. The last two
            are interactions: no single input among several moves the mean of s.
        inputs: The number of columns in each signal.
        cycles: The periods of `sine` across the range of an input.
        response: s sets the `mean` or the `spread` of a normal Y, the rate of a Poisson `count`,
            or the chance of a binary `label`.
        positives: For `label`, the share of class 1 before noise is added.
    """

    signal: SignalName = field(default="square", metadata=ALWAYS_SHOWN)
    inputs: Annotated[int, Interval(ge=1, le=100)] = 1
    cycles: Annotated[int, Interval(ge=1, le=100)] = 1
    response: ResponseName = "mean"
    positives: Annotated[float, Interval(ge=0.001, le=0.999)] = 0.5

    def __post_init__(self) -> None:
        if self.signal == "product" and self.inputs > MOST_FACTORS:
            raise MibenchError(f"signal=product takes at most inputs={MOST_FACTORS}")
        super().__post_init__()

    @property
    def _response(self) -> Response:
        return RESPONSES[self.response](
            signal(self.signal, self.inputs, self.cycles), self.positives
        )

    @property
    def _most_bits(self) -> float:
        return self._response.most_bits

    @property
    def _has_light_tails(self) -> bool:
        is_bounded = self.signal in ("linear", "max", "sine")
        return self.response == "label" or (self.response == "mean" and is_bounded)

    @functools.cached_property
    def _strengths(self) -> torch.Tensor:
        return self._for_each_pair(self._response.strength, torch.device("cpu"))

    def _plain_sampler(self, device: torch.device) -> Sampler:
        response, strengths = self._response, self._strengths.to(device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            x = response.signal.draw_inputs((n, self.dim, self.inputs), generator)
            y = response.draw(response.signal.function(x), strengths, generator)
            return Batch.of(x.flatten(1), y)

        return draw


@dataclass(frozen=True, kw_only=True)
class MixedColumns(Coordinates):
    """A table whose columns are measurements, counts and the codes of categories, all as floats.

    The pairs take these laws in turn: `gaussian`, `counts`, `noisy_labels` with five classes,
    `regression` of a count on a square, and `quantized`.
    """

    dim: Count = 5

    @property
    def _most_bits(self) -> float:
        return 2

    def _plain_sampler(self, device: torch.device) -> Sampler:
        laws: Iterator[Callable[..., Coordinates]] = itertools.cycle(
            [
                functools.partial(Gaussian, dim=1),
                Counts,
                functools.partial(NoisyLabels, classes=5),
                functools.partial(Regression, response="count"),
                Quantized,
            ]
        )
        samplers = [next(laws)(bits=(to_bits(nats),)).sampler(device) for nats in self._shares]

        def draw(n: int, generator: torch.Generator) -> Batch:
            pairs = [sampler(n, generator) for sampler in samplers]
            x = torch.cat([pair.x.double() for pair in pairs], dim=1)
            return Batch.of(x, torch.cat([pair.y.double() for pair in pairs], dim=1))

        return draw

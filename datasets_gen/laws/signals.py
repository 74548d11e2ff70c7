"""Functions of a few columns whose distribution is known, for the `regression` task."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy.special import chdtr, chdtri, gammaincc, ndtr
from torch import Tensor

from mibench.core.types import Array
from mibench.datasets_gen.laws.draws import normal, uniform

SignalName = Literal["linear", "square", "max", "product", "sine"]
HALF_WIDTH = math.sqrt(3)
"""Uniform inputs lie within this of 0, which gives them unit variance."""


class Signal(NamedTuple):
    """s = function(inputs), with a variance near 1. It lies in `support` but for 1 draw in 10⁹."""

    draw_inputs: Callable[[tuple[int, ...], torch.Generator], Tensor]
    function: Callable[[Tensor], Tensor]
    cdf: Callable[[Array], Array]
    support: tuple[float, float]

    def binned(self, step: float) -> tuple[Array, Array]:
        """The centres and the probabilities of bins of width `step`."""
        low, high = self.support
        edges = low + step * np.arange(math.ceil((high - low) / step) + 1)
        masses = np.diff(self.cdf(edges.clip(low, high))).clip(min=0)
        return edges[:-1] + step / 2, masses / masses.sum()


def signal(name: SignalName, inputs: int, cycles: int) -> Signal:
    """The named function of `inputs` columns. Only `sine` has `cycles`."""
    if name == "linear":
        return Signal(normal, lambda x: x.sum(-1) / math.sqrt(inputs), ndtr, (-6.5, 6.5))
    if name == "max":
        return Signal(normal, lambda x: x.amax(-1), lambda s: ndtr(s) ** inputs, (-6.5, 7))
    if name == "square":
        sd = math.sqrt(2 * inputs)
        return Signal(
            normal,
            lambda x: (x.square().sum(-1) - inputs) / sd,
            lambda s: chdtr(inputs, np.maximum(inputs + sd * s, 0)),
            (-inputs / sd, (float(chdtri(inputs, 1e-9)) - inputs) / sd),
        )
    if name == "product":
        top = HALF_WIDTH**inputs

        def cdf(s: Array) -> Array:  # −ln(|s| / top) follows Gamma(inputs).
            logs = -np.log(np.clip(np.abs(s) / top, 1e-300, 1))
            return np.asarray(0.5 + np.sign(s) * gammaincc(inputs, logs) / 2)

        return Signal(_centred_uniform, lambda x: x.prod(-1), cdf, (-top, top))
    peak = math.sqrt(2)
    return Signal(
        _centred_uniform,
        lambda x: peak * torch.sin(math.pi * cycles * x.sum(-1) / HALF_WIDTH),
        lambda s: 0.5 + np.arcsin(np.clip(s / peak, -1, 1)) / math.pi,
        (-peak, peak),
    )


def _centred_uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return HALF_WIDTH * (2 * uniform(shape, generator) - 1)

"""Injective maps of the (n, d) measurements of a variable. They keep the MI.

Most are from Czyż et al. (2023), https://arxiv.org/abs/2306.11078.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.special import ndtr

from mibench.core.errors import MibenchError

Map = Callable[[Tensor], Tensor]
MapName = Literal[
    "cdf", "half_cube", "asinh", "bimodal", "wiggly", "roll", "spiral", "exp", "varied", "blob"
]

NEED_LIGHT_TAILS = ("cdf", "bimodal", "exp", "blob")
"""These maps round large values to a constant, or overflow."""
WIDEN_TAILS = ("exp", "varied")
BLOB_PIXELS = 16


def half_cube(values: Tensor) -> Tensor:
    return values * values.abs().sqrt()


def bimodal(normal: Tensor, weight: float, means: tuple[float, float]) -> Tensor:
    """Send each quantile of a standard normal to that of a mixture of two, found by bisection."""
    low, high, target = normal + means[0], normal + means[1], ndtr(normal)
    for _ in range(48):
        middle = (low + high) / 2
        below = weight * ndtr(middle - means[0]) + (1 - weight) * ndtr(middle - means[1]) < target
        low, high = torch.where(below, middle, low), torch.where(below, high, middle)
    return low


def wiggly_x(x: Tensor) -> Tensor:
    return x + 0.4 * x.sin() + 0.2 * (1.7 * x + 1).sin() + 0.03 * (3.3 * x - 2.5).sin()


def wiggly_y(y: Tensor) -> Tensor:
    return y - 0.4 * (0.4 * y).sin() + 0.17 * (1.3 * y + 3.5).sin() + 0.02 * (4.3 * y - 2.5).sin()


def roll(values: Tensor) -> Tensor:
    """Wind each column into a Swiss roll, which doubles the number of columns."""
    t = 1.5 * math.pi * (1 + 2 * values)
    return torch.cat([t * t.cos(), t * t.sin()], dim=1) / 21


def spiral(values: Tensor, first: int) -> Tensor:
    """Turn column `first` and the next one by an angle that grows with the row's norm."""
    if values.shape[1] < first + 2:
        raise MibenchError("the spiral map needs two columns in X and three in Y")
    angle = values.square().mean(1)
    a, b = values[:, first], values[:, first + 1]
    turned = values.clone()
    turned[:, first] = a * angle.cos() - b * angle.sin()
    turned[:, first + 1] = a * angle.sin() + b * angle.cos()
    return turned


def varied(values: Tensor, start: int) -> Tensor:
    """Give each column its own skew, tails and unit: unit · (2 + sinh(power · asinh(t) + skew))."""
    index = torch.arange(values.shape[1], device=values.device, dtype=values.dtype) + start
    # The multiples of an irrational number spread evenly over (0, 1).
    power, skew, unit = (index * math.sqrt(prime) % 1 for prime in (2, 3, 5))
    shaped = torch.sinh((0.7 + 1.1 * power) * values.asinh() + 2 * skew - 0.7)
    return torch.pow(10, 4 * unit - 2) * (2 + shaped)


def blob(values: Tensor) -> Tensor:
    """Draw two columns as the position of a Gaussian blob in a flattened 16 × 16 picture."""
    if values.shape[1] != 2:
        raise MibenchError(f"the blob map needs two columns, not {values.shape[1]}")
    pixels = torch.linspace(-4, 4, BLOB_PIXELS, device=values.device, dtype=values.dtype)
    across, down = (-(values[..., None] - pixels).square() / 2).exp().unbind(1)
    return (down[:, :, None] * across[:, None]).flatten(1)


MAPS: dict[MapName, tuple[Map, Map]] = {
    "cdf": (ndtr, ndtr),
    "half_cube": (half_cube, half_cube),
    "asinh": (torch.asinh, torch.asinh),
    "bimodal": (
        partial(bimodal, weight=0.3, means=(0, 5)),
        partial(bimodal, weight=0.5, means=(-1, 3)),
    ),
    "wiggly": (wiggly_x, wiggly_y),
    "roll": (roll, lambda y: y),
    "spiral": (partial(spiral, first=0), partial(spiral, first=1)),
    "exp": (torch.exp, torch.exp),
    "varied": (partial(varied, start=1), partial(varied, start=1001)),
    "blob": (blob, blob),
}
"""For each name, the map of X and the map of Y."""

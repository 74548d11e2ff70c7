"""Injective maps, which keep the MI, from Czyż et al. (2023). Each takes and gives (x, y)."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.special import ndtr

Pair = tuple[Tensor, Tensor]
MapName = Literal["cdf", "half_cube", "asinh", "bimodal", "wiggly", "roll", "spiral"]


def bimodal(x: Tensor, y: Tensor) -> Pair:
    """Give standard normal margins two modes each."""
    return _to_mixture(x, 0.3, (0, 5)), _to_mixture(y, 0.5, (-1, 3))


def wiggly(x: Tensor, y: Tensor) -> Pair:
    return (
        x + 0.4 * x.sin() + 0.2 * (1.7 * x + 1).sin() + 0.03 * (3.3 * x - 2.5).sin(),
        y - 0.4 * (0.4 * y).sin() + 0.17 * (1.3 * y + 3.5).sin() + 0.02 * (4.3 * y - 2.5).sin(),
    )


def roll(x: Tensor, y: Tensor) -> Pair:
    """Wind X into a Swiss roll, which doubles its dimension."""
    t = 1.5 * math.pi * (1 + 2 * x)
    return torch.cat([t * t.cos(), t * t.sin()], dim=1) / 21, y


def spiral(x: Tensor, y: Tensor) -> Pair:
    """Turn two coordinates by an angle that grows with the norm."""
    return _turn(x, 0), _turn(y, 1)


def _on_both(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Pair]:
    return lambda x, y: (function(x), function(y))


MAPS: dict[MapName, Callable[[Tensor, Tensor], Pair]] = {
    "cdf": _on_both(ndtr),
    "half_cube": _on_both(lambda t: t * t.abs().sqrt()),
    "asinh": _on_both(torch.asinh),
    "bimodal": bimodal,
    "wiggly": wiggly,
    "roll": roll,
    "spiral": spiral,
}


def _to_mixture(normal: Tensor, weight: float, means: tuple[float, float]) -> Tensor:
    """The same quantile of a mixture of two unit Gaussians, by bisection between their own."""
    low, high, target = normal + means[0], normal + means[1], ndtr(normal)
    for _ in range(48):
        middle = (low + high) / 2
        below = weight * ndtr(middle - means[0]) + (1 - weight) * ndtr(middle - means[1]) < target
        low, high = torch.where(below, middle, low), torch.where(below, high, middle)
    return low


def _turn(points: Tensor, first: int) -> Tensor:
    angle = points.square().mean(1)
    a, b = points[:, first], points[:, first + 1]
    turned = points.clone()
    turned[:, first] = a * angle.cos() - b * angle.sin()
    turned[:, first + 1] = a * angle.sin() + b * angle.cos()
    return turned

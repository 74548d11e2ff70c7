"""Transforms that add or mix columns. Each takes the (n, d) measurements of one variable."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.seeds import derive_rng

HIDDEN_UNITS = 64
LEAK = 0.3
"""The least slope of the lifting network's activation, so that rounding loses no information."""


def pad(values: Tensor, noise: Tensor, key: str) -> Tensor:
    """Scatter the columns of `values` among those of `noise`, in an order that `key` fixes."""
    joined = torch.cat([values, noise], dim=1)
    return joined[:, _order(joined.shape[1], key, values.device)]


def rotate(values: Tensor, key: str) -> Tensor:
    """Multiply by a random orthogonal matrix, which `key` fixes."""
    width = values.shape[1]
    return values @ _orthonormal_rows(width, width, f"rotation {key}", values.device)


def lift(values: Tensor, columns: int, key: str) -> Tensor:
    """Pass through a random two-layer network with `columns` outputs, which `key` fixes.

    The network is injective: each weight matrix has orthogonal rows, and the activation
    tanh(t) + 0.3·t is strictly increasing.
    """
    width = values.shape[1]
    if columns < width:
        raise MibenchError(f"lift={columns} would lose information: there are {width} columns")
    for layer, outputs in enumerate([min(columns, max(HIDDEN_UNITS, 2 * width)), columns]):
        inputs, name = values.shape[1], f"layer {layer} {key}"
        weights = _orthonormal_rows(inputs, outputs, name, values.device)
        sums = values @ weights * math.sqrt(outputs / inputs) + _bias(outputs, name, values.device)
        values = sums.tanh() + LEAK * sums
    return values


@functools.lru_cache(maxsize=8)
def _order(width: int, key: str, device: torch.device) -> Tensor:
    return torch.from_numpy(derive_rng("order", key).permutation(width)).to(device)


@functools.lru_cache(maxsize=8)
def _orthonormal_rows(rows: int, columns: int, key: str, device: torch.device) -> Tensor:
    q, r = np.linalg.qr(derive_rng("weights", key).normal(size=(columns, rows)))
    return torch.from_numpy((q * np.sign(np.diag(r))).T.copy()).to(device)


@functools.lru_cache(maxsize=8)
def _bias(width: int, key: str, device: torch.device) -> Tensor:
    return torch.from_numpy(derive_rng("bias", key).normal(scale=0.5, size=width)).to(device)

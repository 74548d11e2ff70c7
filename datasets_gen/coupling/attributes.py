"""Attributes: functions of an example, from plain to hidden, that can carry a dependence."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, conv2d

from mibench.core.errors import MibenchError

AttributeName = Literal["leading", "minor", "direction", "energy", "texture", "network"]
Attributes = Callable[[Tensor], Tensor]
"""Takes n examples, and gives (n, count) numbers."""

COMPONENTS = 32
FILTERS = 16
HIDDEN_UNITS = 64


def fit_attributes(
    name: AttributeName, count: int, examples: Tensor, rng: np.random.Generator
) -> Attributes:
    """`count` attributes of one kind, which are uncorrelated over `examples`.

    A vector's columns are first standardised, since a table has a unit for each.
    """
    mean, spread = examples.mean(0), examples.std(0)
    varies = examples.amax(0) > examples.amin(0)
    scale = spread.where(varies, torch.inf) if examples.ndim == 2 else spread.mean()
    standard = (examples - mean) / scale
    raw = _KINDS[name](standard, count, rng)
    values = raw(standard).double()
    centre = values.mean(0)
    triangle = torch.linalg.qr(values - centre, mode="r").R
    if values.shape[1] < count or torch.linalg.matrix_rank(triangle, rtol=1e-5) < count:
        raise MibenchError(f"these examples have fewer than {count} {name} attributes")
    whitening = (triangle * triangle.diagonal().sign()[:, None]).inverse()
    return lambda rows: (raw((rows - mean) / scale).double() - centre) @ whitening


def _leading(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """The first principal components."""
    return _projection(_components(examples)[:, :count])


def _minor(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """Principal components from the later half of the first 32."""
    later = _components(examples).tensor_split(2, dim=1)[1]
    return _projection(later[:, rng.permutation(later.shape[1])[:count]])


def _direction(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """Projections on random directions."""
    return _projection(_normal(rng, examples[0].numel(), count))


def _energy(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """The distance from the mean, within random groups of the first 32 principal components."""
    axes = _components(examples)
    project = _projection(axes[:, rng.permutation(axes.shape[1])])
    parts = min(count, axes.shape[1])
    return lambda rows: torch.stack(
        [group.norm(dim=1) for group in project(rows).tensor_split(parts, dim=1)], dim=1
    )


def _texture(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """The mean absolute response to a random 3 × 3 filter that ignores brightness."""
    if examples.ndim != 4:
        raise MibenchError("only images have a texture")
    filters = _normal(rng, count, examples.shape[1], 3, 3)
    filters -= filters.mean((2, 3), keepdim=True)
    return lambda rows: conv2d(rows, filters, padding=1).abs().mean((2, 3))


def _network(examples: Tensor, count: int, rng: np.random.Generator) -> Attributes:
    """The outputs of a random ReLU network, which on images starts with a convolution."""
    filters = _normal(rng, FILTERS, examples.shape[1], 3, 3) if examples.ndim == 4 else None

    def inputs(rows: Tensor) -> Tensor:
        if filters is None:
            return rows
        return adaptive_avg_pool2d(conv2d(rows, filters, stride=2, padding=1).relu(), 2).flatten(1)

    seen = inputs(examples)
    centre, hidden = seen.mean(0), _normal(rng, seen.shape[1], HIDDEN_UNITS)
    output = _normal(rng, HIDDEN_UNITS, count)
    return lambda rows: ((inputs(rows) - centre) @ hidden).relu() @ output


def _components(examples: Tensor) -> Tensor:
    """The first principal axes, as columns. Those without any variance are left out."""
    from sklearn.utils.extmath import randomized_svd

    flat = examples.flatten(1).numpy()
    _, sizes, axes = randomized_svd(flat, min(COMPONENTS, *flat.shape), random_state=0)
    return torch.from_numpy(axes[sizes > 1e-4 * sizes[0]].T.copy())


def _projection(axes: Tensor) -> Attributes:
    return lambda rows: rows.flatten(1) @ axes


def _normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))


_KINDS = {
    "leading": _leading,
    "minor": _minor,
    "direction": _direction,
    "energy": _energy,
    "texture": _texture,
    "network": _network,
}

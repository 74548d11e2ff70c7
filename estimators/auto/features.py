"""Many cheap features of one wide variable, in groups that tend to matter together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mibench.core.types import Array
from mibench.estimators.ranks import normal_scores
from mibench.estimators.regression.components import principal_components
from mibench.estimators.regression.problem import Columns
from mibench.estimators.scaling import scaled

SQUARED_COMPONENTS = 32
FILTERS = 48
IMAGES_AT_ONCE = 32
LARGEST_SIDE = 32
"""Larger images are filtered at fewer places."""

FARTHEST = 8.0
"""In standard deviations, so that a wild row cannot take over a fit."""


class Features(NamedTuple):
    """(N, p) standardised features, and the group of each."""

    values: Array
    groups: Array

    @classmethod
    def of(cls, side: Columns, rng: np.random.Generator) -> "Features":
        """They are found without looking at the other variable, so all rows may shape them."""
        groups = [each for each in _groups(side, rng) if each.size]
        values = scaled(scaled(np.hstack(groups)).clip(-FARTHEST, FARTHEST))
        return cls(values, np.repeat(np.arange(len(groups)), [each.shape[1] for each in groups]))


def _groups(side: Columns, rng: np.random.Generator) -> Iterator[Array]:
    components = side.components
    yield from _octaves(components.values)
    squares = components.values[:, :SQUARED_COMPONENTS] ** 2
    yield from _octaves(squares)
    values = side.standardized  # So that no feature depends on a column's units.
    if side.values.ndim == 4:
        values = ((side.values - side.values.min()) / (np.ptp(side.values) or 1)).astype(np.float32)
        responses = _filter_responses(values, rng)
        for pooled in (responses.mean(axis=1), responses - responses.mean(axis=1, keepdims=True)):
            yield from _octaves(
                principal_components(scaled(pooled.reshape(len(pooled), -1))).values
            )
    sizes = np.abs(values)
    for count in (1, 2, 4):
        peaks, energies = _pooled(sizes, count, np.maximum), _pooled(sizes**2, count, np.add)
        for pooled in (normal_scores(peaks), normal_scores(energies)):
            yield from np.hsplit(pooled, pooled.shape[1]) if pooled.shape[1] <= 4 else [pooled]
    yield _pooled(sizes**2, 8 if sizes.ndim == 4 else 64, np.add)


def _octaves(components: Array) -> list[Array]:
    """The first, the second, the next two, the next four, and so on."""
    return np.hsplit(components, 2 ** np.arange(components.shape[1].bit_length()))


def _pooled(values: Array, count: int, combine: np.ufunc) -> Array:
    """One value for each of `count` blocks of a vector, or each of `count`² tiles of an image."""
    if values.ndim == 4:
        values = combine.reduce(values, axis=1)
    for axis, size in enumerate(values.shape[1:], start=1):
        starts = np.unique(np.ceil(np.arange(count) * size / count).astype(int).clip(max=size - 1))
        values = combine.reduceat(values, starts, axis=axis)
    return values.reshape(len(values), -1)


def _filter_responses(images: Array, rng: np.random.Generator) -> Array:
    """(N, 4, filters): the mean absolute response to random 3 × 3 filters, in each quarter.

    Half of the filters ignore brightness, and so measure texture alone.
    """
    filters = rng.standard_normal((images.shape[1], 3, 3, FILTERS), dtype=np.float32)
    filters[..., ::2] -= filters[..., ::2].mean(axis=(1, 2), keepdims=True)
    stride, centre = -(-max(images.shape[2:]) // LARGEST_SIDE), images.mean(axis=0)
    means = []
    for start in range(0, len(images), IMAGES_AT_ONCE):
        chunk = images[start : start + IMAGES_AT_ONCE] - centre
        padded = np.pad(chunk, ((0, 0), (0, 0), (1, 1), (1, 1)))
        patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
        found = np.tensordot(patches[:, :, ::stride, ::stride], filters, ((1, 4, 5), (0, 1, 2)))
        halves = np.array_split(np.abs(found, out=found), 2, axis=1)
        quarters = [each for half in halves for each in np.array_split(half, 2, axis=2)]
        means.append(np.stack([each.sum(axis=(1, 2)) for each in quarters], axis=1))
    return np.concatenate(means)

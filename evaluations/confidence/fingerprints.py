"""Recognising the rows that a score was fitted to, without keeping them.

A row's outputs are projected onto four directions and rounded to the cell of a grid. Only a hash
of that cell and the row's label is kept. A query looks in the 16 nearest cells, so that a row is
still found when another batch size or device has changed its last digits.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc, pdtr

from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.io.classifier_outputs import Split

DIRECTIONS = 4
CELL_WIDTHS = 2.0 ** -np.arange(6, 17)
"""To choose from, as shares of the projections' size. The finest is above float32's noise."""

LEAST_LOG_PROBABILITY = -80
"""Below this, a float32 probability may have been rounded to 0."""

LEVEL = 0.001
"""Of the tests of whether chance explains the rows that match."""

MOST_AMBIGUOUS_SHARE = 0.05

_CORNERS = np.array(list(itertools.product((0, 1), repeat=DIRECTIONS)))


class Overlap(NamedTuple):
    """Which rows were fitted.

    Attributes:
        is_evident: Whether those are more than could be a coincidence.
        is_ambiguous: Whether many of the others match training rows, as new rows would too.
        is_hidden: Whether only one of the two sets is rounded, so that fitted rows may not match.
    """

    is_fitted: Array
    is_evident: bool
    is_ambiguous: bool = False
    is_hidden: bool = False


class Fingerprints(NamedTuple):
    """Of a set of rows.

    Attributes:
        directions: (columns, 4), in units of a cell's width.
        hashes: One for each row, in rising order.
        twin_share: The share of the rows that match another one. A new row is as likely to match.
        rounding: Of the outputs, as `_rounding` gives it.
    """

    directions: Array
    hashes: Array
    twin_share: Array
    rounding: Array

    @classmethod
    def of(cls, values: Array, labels: Array, rounding: int) -> Self:
        """With the widest cells that tell the rows apart, even when eight times as wide."""
        directions = derive_rng("fingerprints").normal(size=(values.shape[1], DIRECTIONS))
        directions /= np.median(np.abs(values @ directions)) or 1
        places = values @ directions

        def cells(width: float) -> int:
            return len(np.unique(_hashes(np.floor(places / width), labels)))

        most = cells(CELL_WIDTHS[-1])
        width = next((w for w in CELL_WIDTHS if cells(8 * w) >= 0.99 * most), CELL_WIDTHS[-1])
        hashes = np.sort(_hashes(np.floor(places / width), labels))
        twins = _matches(hashes, places / width, labels) - 1
        return cls(directions / width, hashes, np.array(np.mean(twins > 0)), np.array(rounding))

    def overlap(self, values: Array, labels: Array, is_right: Array) -> Overlap:
        """Find the fitted rows among these.

        A forest or a tree gives many inputs the same output, so that new rows match by chance.
        Such matches count as new rows, unless there are more of them than chance explains.
        """
        places, rows = values @ self.directions, len(labels)
        own = _hashes(np.floor(places), labels)
        matches, twins = (_matches(each, places, labels) for each in (self.hashes, np.sort(own)))
        twins -= 1
        # Fitted rows also have twins if they were oversampled. These rows then have none.
        chance = min(float(self.twin_share), twins.mean() * len(self.hashes) / max(rows - 1, 1))
        is_fitted = matches > 0
        is_evident = bdtrc(is_fitted.sum() - 1, rows, min(chance + 1 / len(self.hashes), 1)) < LEVEL
        is_evident = bool(is_evident or self._is_subset(own, matches))
        if chance * rows >= 1:
            # A row that may be new keeps its error, and loses its success.
            is_fitted &= is_evident & (is_right | (matches + twins == 1))
        counted = np.mean((matches > 0) & ~is_fitted)
        return Overlap(is_fitted, is_evident, bool(counted > MOST_AMBIGUOUS_SHARE))

    def _is_subset(self, hashes: Array, matches: Array) -> bool:
        """Whether no output occurs more often than it was fitted, which is unlikely by chance."""
        _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        fitted = np.unique(self.hashes, return_counts=True)[1]
        chance = pdtr(fitted, fitted * len(hashes) / len(self.hashes)).prod()
        return bool((counts <= matches[first]).all() and chance < LEVEL)


class FittedRows(NamedTuple):
    """The fingerprints of each split that was fitted, under names such as `train.outputs`."""

    fingerprints: Mapping[str, Fingerprints]

    @classmethod
    def of(cls, splits: Mapping[str, Split]) -> Self:
        return cls(
            {
                f"{name}.{view}": Fingerprints.of(values, split.labels, _rounding(split))
                for name, split in splits.items()
                for view, values in _views(split).items()
            }
        )

    def overlap(self, split: Split) -> Overlap:
        """Features tell rows apart best, so they are compared if both sets of rows have them."""
        views, is_right = _views(split), split.outputs.predicted == split.labels
        found = {}
        for key, known in self.fingerprints.items():
            name, _, view = key.partition(".")
            if name not in found and view in views and len(known.directions) == len(views[view].T):
                found[name] = known.overlap(views[view], split.labels, is_right)
        is_fitted = np.zeros(len(is_right), bool)
        for each in found.values():
            is_fitted |= each.is_fitted
        return Overlap(
            is_fitted,
            any(each.is_evident for each in found.values()),
            "train" in found and found["train"].is_ambiguous,
            any(each.rounding * _rounding(split) < 0 for each in self.fingerprints.values()),
        )

    def arrays(self) -> dict[str, Array]:
        """To save. `fitted` lists the names, in their order."""
        return {"fitted": np.array(list(self.fingerprints), str)} | {
            f"fitted.{key}.{field}": values
            for key, each in self.fingerprints.items()
            for field, values in each._asdict().items()
        }

    @classmethod
    def pop_from(cls, arrays: dict[str, Array]) -> Self | None:
        """Take what `arrays` gave out of a saved scorer's arrays. None if it holds none."""
        if "fitted" not in arrays:
            return None
        keys: Sequence[str] = arrays.pop("fitted").tolist()
        fields = Fingerprints._fields
        return cls(
            {k: Fingerprints(*(arrays.pop(f"fitted.{k}.{name}") for name in fields)) for k in keys}
        )


def _rounding(split: Split) -> int:
    """1 for rounded outputs, −1 for those in full precision, and 0 if that does not show."""
    return {True: 1, False: -1, None: 0}[split.outputs.is_rounded]


def _views(split: Split) -> dict[str, Array]:
    """The rows as numbers that are the same for logits and for their probabilities."""
    logits, features = split.outputs.logits, split.outputs.features
    outputs = logits - logits.max(axis=1, keepdims=True)
    if split.outputs.from_probs:
        outputs = outputs.clip(LEAST_LOG_PROBABILITY)
    if features is None:
        return {"outputs": outputs}
    return {"features": np.hstack([outputs, features]), "outputs": outputs}


def _matches(hashes: Array, places: Array, labels: Array) -> Array:
    """For each row, how many of the sorted hashes lie in its nearest cells."""
    lowest, counts = np.floor(places - 0.5), np.zeros(len(places), int)
    for corner in _CORNERS:
        own = _hashes(lowest + corner, labels)
        counts += hashes.searchsorted(own, "right") - hashes.searchsorted(own)
    return counts


def _hashes(cells: Array, labels: Array) -> Array:
    """A 64-bit multiplicative hash. Saved scorers rely on it, so it must never change."""
    hashes = labels.astype(np.uint64)
    for column in cells.clip(-(2.0**62), 2.0**62).astype(np.int64).view(np.uint64).T:
        hashes = (hashes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes = (hashes ^ (hashes >> np.uint64(29))) + column
    hashes *= np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(hashes ^ (hashes >> np.uint64(29)))

"""Operations on arrays of rows: flattening them to columns, and numbering their classes."""

import numpy as np

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array


def is_labels(variable: Array) -> bool:
    """Whether a bare array, such as a task's sample, holds labels: those have an integer dtype."""
    return variable.dtype.kind in "biu"


def columns(variable: Array) -> Array:
    """(N, d), whatever the shape of one row."""
    return variable.reshape(len(variable), -1)


def class_codes(variable: Array) -> Array:
    """Numbers from 0 for the distinct rows.

    >>> class_codes(np.array([[5, 1], [2, 2], [5, 1]]))
    array([1, 0, 1])
    """
    flat = columns(variable)
    if flat.shape[1] == 1:
        ((order,), (line,)), codes = sorted_lines(flat.T), np.zeros(len(flat), int)
        is_new = line[1:] != line[:-1]
        codes[order[1:]] = np.arange(1, len(line)) if is_new.all() else is_new.cumsum()
        return codes
    return np.unique(flat, axis=0, return_inverse=True)[1].ravel()


def sorted_lines(lines: Array) -> tuple[Array, Array]:
    """The order that sorts each row of a matrix, and the sorted rows.

    NumPy sorts floats several times faster than it finds their order. So each float's position
    goes into its last bits, which seldom decide the order.
    """
    count, length = lines.shape
    starts = length * np.arange(count)[:, None]
    if lines.dtype == np.float64 and 1000 < length < 2**17 and np.isfinite(lines).all():
        last_bits = 2 ** length.bit_length() - 1
        orders = lines.view(np.int64) & ~last_bits | np.arange(length)
        orders.view(float).sort()
        orders &= last_bits
        found = lines.take(orders + starts)
        if (found[:, 1:] >= found[:, :-1]).all():
            return orders, found
    return (orders := lines.argsort()), lines.take(orders + starts)


def repeating_codes(variable: Array, name: str) -> Array:
    """`class_codes`, unless most rows are alone in their class and so teach nothing about it."""
    codes = class_codes(variable)
    sizes = np.bincount(codes)
    if (alone := np.count_nonzero(sizes == 1)) > len(codes) / 2:
        raise UnsupportedError(
            f"{name} does not repeat as labels do; if it holds ids, leave it out "
            f"(its {len(sizes)} classes have sizes from {sizes.min()} to {sizes.max()}, "
            f"and {alone} of {len(codes)} rows are alone in theirs)"
        )
    return codes


def row_hashes(table: Array, seed: int) -> Array:
    """64 bits for each row, equal for equal rows."""
    weights, step = hash_weights(table.shape[1], seed), 1 + 2**15 // (1 + table.shape[1])
    hashes = np.empty(len(table), np.uint64)
    for start in range(0, len(table), step):
        bits = np.add(table[start : start + step], 0.0, dtype=float).view(np.uint64)  # −0 is 0.
        bits ^= bits >> np.uint64(32)
        bits *= weights
        bits ^= bits >> np.uint64(29)
        hashes[start : start + step] = bits @ weights
    return hashes


def hash_weights(count: int, seed: int) -> Array:
    """Odd 64-bit numbers, by which a weighted sum of whole numbers is a hash of them."""
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def one_hot(labels: Array, like: Array) -> Array:
    """An indicator for each value that each column has in `like`."""
    pairs = zip(columns(labels).T, columns(like).T, strict=True)
    return np.hstack([own[:, None] == np.unique(known) for own, known in pairs], dtype=float)


class Classes:
    """The classes of training labels, with their frequencies."""

    def __init__(self, labels: Array) -> None:
        self.codes = class_codes(labels)
        _, first, self.counts = np.unique(self.codes, return_index=True, return_counts=True)
        self.values = columns(labels)[first]
        self.log_prior: Array = np.log(self.counts / len(labels))

    def __len__(self) -> int:
        return len(self.counts)

    def lookup(self, labels: Array) -> Array:
        """The codes of new labels, with −1 for a class that training never saw."""
        joint = class_codes(np.vstack([self.values, columns(labels)]))
        own = np.full(joint.max() + 1, -1)
        own[joint[: len(self)]] = np.arange(len(self))
        return np.asarray(own[joint[len(self) :]])

"""The joint critic's later layers for a CPU, with products that skip each zero of a ReLU.

Half of a new critic's activations are zero, and most of a trained one's. A product adds one row of
weights for each activation that is not, which a bit mask lists. The weight gradient does the same
with the masks transposed.

All matrices are stored as panels of `LANES` columns: (panels, rows, LANES), flattened. A square of
`LANES` rows of one panel then stays in the first-level cache while a tile of pairs passes it.
"""

from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.cpython.unsafe.numbers import trailing_zeros

from mibench.core.compiling import compiled
from mibench.core.types import Array
from mibench.estimators.neural.fast.vectors import (
    LANES,
    active_bits,
    add,
    load,
    load_repeated,
    multiply_add,
    nonzero_bits,
    relu,
    repeated,
    store,
    through_relu,
    total,
)

TILE = 128
"""Pairs at once. Their activations and a layer's weights fit in the second-level cache."""

HAS_WIDE_REGISTERS = bool(get_host_cpu_features().get("avx512f"))
"""A vector then fills only four, so a second sum is needed to keep the processor busy."""

_ONE = np.uint64(1)
_inlined: Any = numba.njit(inline="always")
_lowest_bit: Any = trailing_zeros


@compiled
def forward(
    from_x: Array,
    from_y: Array,
    pairs: Array,
    weights: Array,
    biases: Array,
    hidden: Array,
    masks: Array,
    scores: Array,
) -> None:
    """Score one tile, without the last bias.

    Args:
        from_x, from_y: (rows, width), the two parts of the first layer.
        pairs: (TILE, 2), with the row of each.
        weights: For each square layer, its (inputs, outputs) matrix in panels.
        biases: One row for each square layer, and then the last layer's weights.
        hidden, masks: For each layer, they receive the activations and which of them are active.
    """
    panels, everywhere = from_x.shape[1] // LANES, np.ones_like(masks[0])
    for panel in range(panels):
        for pair in range(TILE):
            at = panel * LANES
            x, y = pairs[pair, 0] * panels * LANES + at, pairs[pair, 1] * panels * LANES + at
            store(hidden[0], (panel * TILE + pair) * LANES, add(load(from_x, x), load(from_y, y)))
    for layer in range(len(hidden)):
        own, bits = hidden[layer], masks[layer]
        for place in range(panels * TILE):
            values = relu(load(own, place * LANES))
            store(own, place * LANES, values)
            bits[place] = active_bits(values)
        if layer < len(weights):
            _product(own, bits, weights[layer], biases[layer], hidden[layer + 1], everywhere)
    last, vector = hidden[-1], biases[-1]
    for pair in range(TILE):
        sums = repeated(np.float32(0))
        for panel in range(panels):
            values = load(last, (panel * TILE + pair) * LANES)
            sums = multiply_add(values, load(vector, panel * LANES), sums)
        scores[pair] = total(sums)


@compiled
def backward(
    score_grads: Array,
    pairs: Array,
    transposed: Array,
    biases: Array,
    hidden: Array,
    masks: Array,
    deltas: Array,
    x_grad: Array,
    y_grad: Array,
    weight_grads: Array,
    bias_grads: Array,
) -> None:
    """Add one tile's gradients, each laid out as `forward` takes its quantity.

    Args:
        transposed: For each square layer, its (outputs, inputs) matrix in panels.
        deltas: Room for two layers' gradients.
    """
    panels, zeros = x_grad.shape[1] // LANES, np.zeros(x_grad.shape[1], np.float32)
    delta, earlier, last = deltas[0], deltas[1], hidden[-1]
    for panel in range(panels):
        vector, sums = load(biases[-1], panel * LANES), load(bias_grads[-1], panel * LANES)
        for pair in range(TILE):
            place, grad = panel * TILE + pair, repeated(score_grads[pair])
            sums = multiply_add(load(last, place * LANES), grad, sums)
            store(delta, place * LANES, multiply_add(vector, grad, repeated(np.float32(0))))
            if score_grads[pair] == 0:
                masks[:, place] = 0
        store(bias_grads[-1], panel * LANES, sums)
    for layer in range(len(transposed), 0, -1):
        own, bias_grad = hidden[layer], bias_grads[layer - 1]
        for panel in range(panels):
            sums = load(bias_grad, panel * LANES)
            for at in range(panel * TILE * LANES, (panel + 1) * TILE * LANES, LANES):
                values = through_relu(load(delta, at), load(own, at))
                store(delta, at, values)
                sums = add(sums, values)
            store(bias_grad, panel * LANES, sums)
        _add_outer(
            hidden[layer - 1], masks[layer - 1], delta, masks[layer], weight_grads[layer - 1]
        )
        _product(delta, masks[layer], transposed[layer - 1], zeros, earlier, masks[layer - 1])
        delta, earlier = earlier, delta
    first = hidden[0]
    for panel in range(panels):
        for pair in range(TILE):
            at = (panel * TILE + pair) * LANES
            values = through_relu(load(delta, at), load(first, at))
            x, y = (
                (pairs[pair, 0] * panels + panel) * LANES,
                (pairs[pair, 1] * panels + panel) * LANES,
            )
            store(x_grad, x, add(load(x_grad, x), values))
            store(y_grad, y, add(load(y_grad, y), values))


@compiled
def add_sparse_product(left: Array, right: Array, square: Array, outputs: Array) -> None:
    """outputs += left @ right, for plain matrices whose columns are a multiple of `LANES`."""
    (rows, inner), width = left.shape, right.shape[1]
    for block in range(0, inner, LANES):
        for column in range(0, width, LANES):
            for unit in range(LANES):
                store(square, unit * LANES, load(right, (block + unit) * width + column))
            for row in range(rows):
                bits = nonzero_bits(load(left, row * inner + block))
                if bits == 0:
                    continue
                sums = load(outputs, row * width + column)
                sums = _add_rows(sums, bits, left, row * inner + block, 1, square, 0)
                store(outputs, row * width + column, sums)


@compiled
def _product(
    inputs: Array, masks: Array, weights: Array, start: Array, outputs: Array, needed: Array
) -> None:
    """outputs = inputs @ weights + start, but `start` alone where the mask `needed` is 0."""
    panels = len(start) // LANES
    for panel in range(panels):
        for block in range(panels):
            square = (panel * panels + block) * LANES * LANES
            for pair in range(TILE):
                source, target = block * TILE + pair, (panel * TILE + pair) * LANES
                sums = load(outputs, target) if block else load(start, panel * LANES)
                bits = masks[source] if needed[panel * TILE + pair] else np.uint64(0)
                sums = _add_rows(sums, bits, inputs, source * LANES, 1, weights, square)
                store(outputs, target, sums)


@compiled
def _add_outer(inputs: Array, masks: Array, delta: Array, delta_masks: Array, grad: Array) -> None:
    """grad += inputsᵀ @ delta."""
    panels = len(masks) // TILE
    by_unit = masks.copy()
    for first in range(0, len(masks), LANES):
        _transpose_bits(by_unit[first : first + LANES])
    for panel in range(panels):
        for first in range(0, TILE, LANES):
            square, counted = (panel * TILE + first) * LANES, np.uint64(0)
            for row in range(LANES):
                counted |= np.uint64(delta_masks[panel * TILE + first + row] != 0) << np.uint64(row)
            for block in range(panels):
                source = block * TILE + first
                for unit in range(LANES):
                    bits = by_unit[source + unit] & counted
                    if bits == 0:
                        continue
                    target = ((panel * panels + block) * LANES + unit) * LANES
                    sums, at = load(grad, target), source * LANES + unit
                    store(grad, target, _add_rows(sums, bits, inputs, at, LANES, delta, square))


@_inlined  # type: ignore[untyped-decorator]
def _add_rows(
    sums: Any, bits: Any, factors: Array, first: int, step: int, rows: Array, start: int
) -> Any:
    """For each set bit i, add row i after `start`, times the factor at `first + i * step`."""
    others = repeated(np.float32(0))
    while bits != 0:
        i = np.int64(_lowest_bit(bits))
        sums = multiply_add(
            load_repeated(factors, first + i * step), load(rows, start + i * LANES), sums
        )
        bits &= bits - _ONE
        if HAS_WIDE_REGISTERS and bits != 0:
            i = np.int64(_lowest_bit(bits))
            others = multiply_add(
                load_repeated(factors, first + i * step), load(rows, start + i * LANES), others
            )
            bits &= bits - _ONE
    return add(sums, others) if HAS_WIDE_REGISTERS else sums


@compiled
def _transpose_bits(rows: Array) -> None:
    """Of a 64 × 64 matrix, by swapping ever smaller squares across its diagonal."""
    size, low = 32, np.uint64(0xFFFFFFFF)
    while size:
        shift = np.uint64(size)
        for start in range(0, LANES, 2 * size):
            for row in range(start, start + size):
                swapped = (rows[row] >> shift ^ rows[row + size]) & low
                rows[row] ^= swapped << shift
                rows[row + size] ^= swapped
        size >>= 1
        low ^= low << np.uint64(size)

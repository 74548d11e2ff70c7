"""Pairings of a user's own rows whose MI is known."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from mibench.core.errors import MibenchError
from mibench.core.seeds import torch_generator
from mibench.core.types import Array
from mibench.core.units import to_bits, to_nats
from mibench.datasets_gen.coupling import cells
from mibench.datasets_gen.coupling.attributes import fit_attributes
from mibench.datasets_gen.pairing.layouts import Examples
from mibench.datasets_gen.pairing.planting import Planting

SMOOTH_MARGIN = math.log(3)
"""An attribute carries this many nats less than its bins could, so that their edges hold little."""

DRAWN_SHARE = 0.8
"""Of the rows, so that few cells are used up."""

LEAST_AIM_NATS = to_nats(0.5)


class Pairings(NamedTuple):
    """Rows of x and of y, and ways to pair them.

    Attributes:
        truths_nats: In rising order, from 0.
        pair: For a truth, the numbers of the paired rows of x and of y.
        facts: What a reader needs to know of the pairing. `carrier` says it in words.
    """

    x: Array
    y: Array
    truths_nats: list[float]
    pair: Callable[[float, np.random.Generator], tuple[Array, Array]]
    facts: dict[str, Any]


def by_classes(planting: Planting) -> Pairings:
    """Each row is paired with another of its class, for none, half or all of the rows."""
    rows, most, classes = planting.rows, planting.nats(), int(planting.codes.max() + 1)
    carrier = (
        f"{classes} predicted classes, which match {planting.agreement:.0%} of held-out labels"
    )
    return Pairings(
        rows,
        rows,
        [0.0, most / 2, most],
        lambda nats, rng: (np.arange(len(rows)), planting.partners(nats / most, rng)),
        {
            "rows": len(rows),
            "classes": classes,
            "agreement": planting.agreement,
            "carrier": carrier,
        },
    )


def by_components(x: Array, y: Array, aim_nats: float, rng: np.random.Generator) -> Pairings:
    """Coupled cells of leading components, at 0, 0.5, 1 and 1.5 times `aim_nats` if they fit."""
    sides = [_distinct(side) for side in (x, y)]
    fewest, highest = min(map(len, sides)), 1.5 * max(aim_nats, LEAST_AIM_NATS)
    counts = range(1, 1 + min(x[0].size, y[0].size, 4))
    room = {n: n * (math.log(max(1, cells.bin_count(fewest, n))) - SMOOTH_MARGIN) for n in counts}
    count = next((n for n in counts if room[n] >= highest), max(room, key=room.__getitem__))
    if room[count] <= 0:
        needed = 4 * cells.FEWEST_IN_A_CELL
        raise MibenchError(
            f"advice needs {needed} distinct rows on each side, not {fewest}; "
            "give classes as label, and not as y"
        )
    bins, size = cells.bin_count(fewest, count), round(DRAWN_SHARE * fewest)
    pools = [_in_cells(side, count, bins, rng) for side in sides]

    def pair(nats: float, rng: np.random.Generator) -> tuple[Array, Array]:
        drawn = rng.choice(bins**2, (size, count), p=cells.copula_table(nats / count, bins).ravel())
        generator, strides = torch_generator(rng, "cpu"), bins ** np.arange(count)[::-1]
        of_x, of_y = (
            pool.draw_distinct(torch.from_numpy(own @ strides), generator).long().numpy()
            for pool, own in zip(pools, divmod(drawn, bins), strict=True)
        )
        return of_x, of_y

    carrier = "the first principal component" if count == 1 else f"{count} leading components"
    if highest > room[count]:
        carrier += f", in which these rows can carry only {to_bits(room[count]):.2g} bits"
    truths = np.linspace(0, min(highest, room[count]), 4).tolist()
    return Pairings(sides[0], sides[1], truths, pair, {"rows": size, "carrier": carrier})


def _distinct(rows: Array) -> Array:
    first = np.unique(rows.reshape(len(rows), -1), axis=0, return_index=True)[1]
    return np.asarray(rows[np.sort(first)])


def _in_cells(rows: Array, count: int, bins: int, rng: np.random.Generator) -> Examples:
    """The numbers of the rows, by cell."""
    examples = torch.from_numpy(rows - rows.mean(axis=0)).float()
    attributes = fit_attributes("leading", count, examples, rng)(examples).numpy()
    groups = [rng.permutation(each) for each in cells.cut(attributes, bins)]
    return Examples(np.arange(len(rows)), groups, torch.device("cpu"))

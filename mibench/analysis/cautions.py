"""Notes about a user's data that hold for any estimator."""

from collections.abc import Iterator

import numpy as np

from mibench.analysis.notes import Cause, Note
from mibench.core.results import Estimate
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData, Variable
from mibench.estimators.label_entropy import UNLIMITED, label_entropy
from mibench.estimators.scaling import heavy_tailed

RANKED_ROWS = 500
FEWEST_RANKED_ROWS = 12
MOST_COLUMNS_WITH_A_TAIL = 100
"""Among more, one column's scale matters little, and some are always sparse."""

MISFIT_BITS = -0.25
EXCESS_BITS = 0.03
"""An estimate may pass the upper limit of the labels' entropy by this much, as noise."""


def cautions(data: PairedData, estimate: Estimate, outlier_sensitive: bool) -> Iterator[Note]:
    may_agree = data.measured_width > 2 or _are_alike(data.x.codes, data.y.codes)
    in_x, in_y = (_rankings(side) if may_agree else {} for side in data.sides)
    if shared := [order for order in in_x if order in in_y]:
        yield Cause.FUNCTION.note(first=in_x[shared[0]], second=in_y[shared[0]])
    sides = data.sides if outlier_sensitive else ()
    if heavy := [_name(side, found[0]) for side in sides if (found := _heavy_tailed_columns(side))]:
        yield Cause.EXTREME_ROWS.note(columns=" and of ".join(heavy))
    if (bits := estimate.bits) is None:
        return
    labelled = (side.codes for side in data.sides if side.is_labels)
    entropy, most = map(to_bits, min(map(label_entropy, labelled), default=UNLIMITED))
    if bits > most + EXCESS_BITS:
        yield Cause.ABOVE_ENTROPY.note(bits=entropy)
    if bits < 0:
        yield (Cause.MISFIT if bits < MISFIT_BITS else Cause.NEGATIVE).note()


def _are_alike(a: Array, b: Array) -> bool:
    """Whether their correlation is beyond ±0.9."""
    a, b = (each[:: 1 + len(each) // RANKED_ROWS] for each in (a, b))
    a, b = a - a.sum() / len(a), b - b.sum() / len(b)
    return bool((a @ b) ** 2 > 0.81 * (a @ a) * (b @ b))


def _name(variable: Variable, index: int) -> str:
    """By its column's name, or by its variable's if the columns are only numbered."""
    if not (name := variable.names[index]).isdecimal():
        return f"column {name!r}"
    return variable.name if variable.width == 1 else f"{variable.name} column {name}"


def _rankings(variable: Variable) -> dict[bytes, str]:
    """The name of each continuous column, by the order (or reverse order) of some of its rows."""
    if variable.is_labels or len(variable) < FEWEST_RANKED_ROWS:
        return {}
    rows = variable.columns[:: 1 + len(variable) // RANKED_ROWS]
    rankings = {}
    for index, column in enumerate(rows.T):
        values, ranks = np.unique(column, return_inverse=True)
        if len(values) > len(rows) / 2:
            rankings[min(ranks.tobytes(), (len(values) - 1 - ranks).tobytes())] = _name(
                variable, index
            )
    return rankings


def _heavy_tailed_columns(variable: Variable) -> list[int]:
    is_checked = not variable.is_labels and variable.width <= MOST_COLUMNS_WITH_A_TAIL
    return heavy_tailed(variable.columns) if is_checked else []

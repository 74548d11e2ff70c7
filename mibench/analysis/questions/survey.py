"""Many quick estimates, each on its own complete rows, as the rows of one table."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mibench.analysis.estimating import Request
from mibench.analysis.preparation import choose_labels, for_estimator
from mibench.core.errors import DivergedError, MibenchError, one_line
from mibench.core.stages import with_progress_bar
from mibench.core.threads import in_threads
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators.conditioning import require_condition_support
from mibench.estimators.permutation.significance import permutation_test

logger = logging.getLogger(__name__)

T = TypeVar("T")

FEWEST_ROWS = 4
FALSE_DISCOVERY_RATE = 0.05


class Answer(NamedTuple):
    """One row of the table. What could not be found is NaN, and the note says why."""

    bits: float = np.nan
    p_value: float = np.nan
    null_low_bits: float = np.nan
    null_high_bits: float = np.nan
    rows: int = 0
    note: str = ""


def survey(
    items: Sequence[T],
    pair: Callable[[T], PairedData],
    request: Request,
    title: str,
    stops_early: bool = True,
) -> pd.DataFrame:
    """A row for each item, with the fields of `Answer`, `q_value` and `correlation`.

    An item that cannot be estimated gets a note. If none can, that is an error.

    Args:
        pair: Gives an item's data. It is called when needed, so that memory stays small.
        stops_early: As in `permutation_test`.
    """

    def answer(index: int) -> Answer:
        try:
            return _answer(pair(items[index]), request, request.rng(index), stops_early)
        except (MibenchError, DivergedError) as error:
            return Answer(note=one_line(error))

    answers = in_threads(answer, range(len(items)), request.estimator.runs_in_threads)
    table = pd.DataFrame(list(with_progress_bar(answers, len(items), title)))
    if table["bits"].isna().all():
        raise MibenchError(table["note"].iloc[0])
    return table.assign(
        q_value=_q_values(table["p_value"]), correlation=correlation_scale(table["bits"])
    )


def _answer(
    data: PairedData, request: Request, rng: np.random.Generator, stops_early: bool
) -> Answer:
    estimator, rows = request.estimator, len(data)
    require_condition_support(estimator, data)
    if rows < FEWEST_ROWS:
        return Answer(rows=rows, note=f"too few rows have all of their values: {rows}")
    if constant := [side.names[0] for side in data.sides if side.is_constant]:
        p_value = 1.0 if request.permutations else np.nan
        return Answer(0.0, p_value, rows=rows, note=f"column {constant[0]} is constant")
    try:
        data = for_estimator(data, choose_labels(data, request.labels, estimator.reads_labels))
        estimate = estimator.estimate_quickly(data, rng)
        if estimate.bits is None:
            return Answer(rows=rows, note=estimate.reason or estimate.status)
        if not request.permutations:
            return Answer(estimate.bits, rows=rows, note="; ".join(estimate.warnings))
        test = permutation_test(
            estimator, data, request.permutations, rng, stops_early=stops_early, uses_threads=False
        )
    except MibenchError as error:
        return Answer(rows=rows, note=one_line(error))
    low, high = map(to_bits, np.quantile(test.null_nats, [0.025, 0.975]))
    note = "; ".join((*estimate.warnings, *test.warnings))
    return Answer(estimate.bits, test.p_value, low, high, rows, note)


def correlation_scale(bits: Any) -> Any:
    """The correlation of a Gaussian pair with this much MI, from 0 to 1 (Linfoot, 1957).

    >>> correlation_scale(np.array([-0.01, 0.5])).round(3)
    array([0.   , 0.707])
    """
    return np.sqrt(1 - 4.0 ** -np.maximum(bits, 0))


def _q_values(p_values: "pd.Series[float]") -> "pd.Series[float]":
    """Benjamini and Hochberg's adjusted p-values, over the tests that could be made."""
    if not len(tested := p_values.dropna()):
        return p_values
    from scipy.stats import false_discovery_control  # It takes a second to load.

    return pd.Series(false_discovery_control(tested.to_numpy()), tested.index)


def resolution_warnings(table: pd.DataFrame, permutations: int) -> list[str]:
    """Warn if the least possible p-value is reached, and still does not make a discovery."""
    is_least = table["p_value"] <= 1 / (permutations + 1)
    if not (is_least & (table["q_value"] > FALSE_DISCOVERY_RATE)).any():
        return []
    needed = round(table["p_value"].count() / FALSE_DISCOVERY_RATE)
    return [
        f"{permutations:,} permutations are too few for a q-value under {FALSE_DISCOVERY_RATE} "
        f"among {table['p_value'].count():,} tests; {needed:,} are enough"
    ]


def with_warnings(table: pd.DataFrame, warnings: Iterable[str]) -> pd.DataFrame:
    """Log the warnings, and keep them in the table's `attrs`."""
    table.attrs["warnings"] = list(dict.fromkeys(warnings))
    for warning in table.attrs["warnings"]:
        logger.warning("Warning: %s.", warning)
    return table

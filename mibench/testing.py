"""Checks that any estimator of dependence should pass."""

import itertools
import math
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mibench.api import task
from mibench.core.errors import MibenchError, one_line
from mibench.core.estimator import Estimator
from mibench.core.seeds import derive_rng
from mibench.core.types import Array
from mibench.core.units import to_bits
from mibench.core.variables import PairedData
from mibench.estimators.building import build_estimator

__all__ = ["Check", "check_estimator"]

ROWS = 2000
TOLERANCE_BITS = 0.1


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def check_estimator(estimator: Any) -> list[Check]:
    """Check a spec, a function or a dataclass, on the first kind of data that it accepts:
    two measurements, a measurement and a label, or two labels."""
    _, built = build_estimator(estimator)
    trials = [_Trial(built, kind) for kind in ("measurements", "y labels", "labels")]
    refusals = []
    for trial in trials:
        try:
            trial.bits(*trial.data())
        except Exception as error:
            refusals.append(_located(error))
        else:
            return [Check("runs", True, f"on {trial.kind}"), *map(trial.attempt, _CHECKS)]
    return [Check("runs", False, refusals[0])]


@dataclass(frozen=True)
class _Trial:
    estimator: Estimator
    kind: str

    def data(self, bits: float = 0.6) -> tuple[Array, Array]:
        name = "gaussian" if self.kind == "measurements" else "mixture"
        x, y, _ = task(f"{name}:dim=2,bits={bits}").sample(ROWS)
        return (x.round().astype(int) if self.kind == "labels" else x.astype(float)), y

    def bits(self, x: Array, y: Array) -> float:
        estimate = self.estimator.estimate(PairedData.of(x, y), derive_rng("check"), interval=False)
        if estimate.nats is None:
            raise MibenchError(f"{estimate.status}: {estimate.reason}")
        return to_bits(estimate.nats)

    def attempt(self, check: "Callable[[_Trial], tuple[bool, str]]") -> Check:
        name = check.__name__.strip("_").replace("_", " ")
        try:
            return Check(name, *check(self))
        except Exception as error:
            return Check(name, False, _located(error))


def _located(error: Exception) -> str:
    """With the line that raised it, in the first file that is not mibench's."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("mibench.")
    ]
    if isinstance(error, MibenchError) or not places:
        return one_line(error)
    file = places[0][0]
    return f"{one_line(error)} ({Path(file).name}, line {dict(places)[file]})"


def _determinism(trial: _Trial) -> tuple[bool, str]:
    first, again = trial.bits(*trial.data()), trial.bits(*trial.data())
    same = math.isclose(first, again, abs_tol=1e-9)
    shown = f"one seed gives {first:.6f} and {again:.6f} bits"
    return same, shown if same else f"{shown}; draw only from rng"


def _untouched_inputs(trial: _Trial) -> tuple[bool, str]:
    given = trial.data()
    trial.bits(*given)
    changed = [
        n for n, a, b in zip("xy", given, trial.data(), strict=True) if not np.array_equal(a, b)
    ]
    return not changed, f"it wrote to {' and '.join(changed) or 'neither'}"


def _independence(trial: _Trial) -> tuple[bool, str]:
    bits = trial.bits(*trial.data(0))
    return abs(bits) <= TOLERANCE_BITS, f"{bits:z.3f} bits where there are 0"


def _scale_invariance(trial: _Trial) -> tuple[bool, str]:
    x, y = trial.data()
    before = trial.bits(x, y)
    after = trial.bits(1000 * x, y / 1000 if trial.kind == "measurements" else y)
    return abs(
        after - before
    ) <= TOLERANCE_BITS / 2, f"{before:.3f} bits, and {after:.3f} in other units"


def _monotonicity(trial: _Trial) -> tuple[bool, str]:
    levels = [trial.bits(*trial.data(bits)) for bits in (0.1, 0.5, 0.9)]
    shown = ", ".join(f"{bits:.3f}" for bits in levels)
    return all(a < b for a, b in itertools.pairwise(levels)), f"{shown} bits for 0.1, 0.5, 0.9"


def _units(trial: _Trial) -> tuple[bool, str]:
    """Bits that are taken for nats read 1.44 times too high, at every level."""
    ratios = [trial.bits(*trial.data(bits)) / bits for bits in (0.5, 0.9)]
    is_in_bits = all(math.isclose(ratio, to_bits(1), rel_tol=0.1) for ratio in ratios)
    shown = f"{ratios[0]:z.2f} and {ratios[1]:z.2f} times the truth"
    if is_in_bits:
        shown += "; it overestimates, or gives bits for nats"
    return not is_in_bits, shown


def _data_processing(trial: _Trial) -> tuple[bool, str]:
    """Half the rows of x are swapped for others, which can only lose information."""
    x, y = trial.data()
    before = trial.bits(x.copy(), y.copy())
    x[::2] = np.random.default_rng(0).permutation(x[::2])
    after = trial.bits(x, y)
    return after < before, f"{before:.3f} bits, and {after:.3f} after damage to x"


_CHECKS = (
    _determinism,
    _untouched_inputs,
    _independence,
    _scale_invariance,
    _monotonicity,
    _units,
    _data_processing,
)

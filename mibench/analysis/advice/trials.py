"""Trying estimators on planted MI, for as long as a budget of time allows."""

import contextlib
import itertools
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mibench.analysis.advice.deadlines import TimedWorker
from mibench.analysis.advice.designs import Pairings, by_classes, by_components
from mibench.analysis.answer import Request
from mibench.analysis.context import AlignedInputs, RowOptions
from mibench.analysis.conversion import to_variable
from mibench.analysis.questions.estimating import estimate_one
from mibench.core.errors import MibenchError
from mibench.core.registry import build
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.specs import parse_spec
from mibench.core.units import to_nats
from mibench.datasets_gen.pairing.planting import Planting
from mibench.estimators import ESTIMATORS, shannon_estimators

logger = logging.getLogger(__name__)

MOST_ROUNDS = 3
MOST_COUPLED_ROWS = 3000
USUAL = (
    *("cca", "auto", "ksg", "kde"),
    *(f"{name}:critic=separable" for name in ("infonce", "mine", "smile", "nwj")),
    "pmi",
)


class Round(NamedTuple):
    """An estimate for each of the design's truths, and their time in all."""

    estimates: list[Estimate]
    seconds: float


@dataclass
class Trial:
    """`failure` ends an estimator's trial. One with neither that nor a round ran out of time."""

    spec: str
    rounds: list[Round] = field(default_factory=list)
    failure: Estimate | None = None


class Tried(NamedTuple):
    """`estimate_bits` is that of the user's own pairing of x and y, if there is one."""

    design: Pairings
    trials: list[Trial]
    estimate_bits: float | None


def usual_estimators() -> list[str]:
    """The built-ins in their quick forms, with plug-ins after the first three."""
    plugins = [name for name in shannon_estimators() if name not in ESTIMATORS.builtins]
    return [*USUAL[:3], *plugins, *USUAL[3:]]


def require_shannon(specs: Sequence[str]) -> None:
    for spec in specs:
        if (quantity := build(ESTIMATORS, *parse_spec(spec)).quantity) != "shannon_mi":
            raise MibenchError(f"{spec} estimates {quantity}, which has no planted truth")


def try_estimators(
    x: Any, y: Any, label: Any, specs: Sequence[str], budget: float, seed: int, device: str
) -> Tried:
    """The arguments are those of `mibench.advise`."""
    if not 0 < budget < math.inf:
        raise MibenchError(f"the budget is a positive number of seconds, not {budget:g}")
    if y is not None and label is not None:
        raise MibenchError("give y or label, and not both")
    deadline, rng, own = time.monotonic() + budget, derive_rng("planting", seed), None
    require_shannon(specs := specs or usual_estimators())
    other = next(each for each in (label, y, x) if each is not None)
    a, b = map(to_variable, AlignedInputs(RowOptions(block=1), x=x, y=other).tables, "xy")
    if len(a) != len(b) or a.is_constant:
        raise MibenchError("the features must vary, and both sides need the same number of rows")
    if label is not None:
        planting = Planting.of(a.as_measurements().values, b.as_labels().values[:, 0], rng)
        design = by_classes(planting)
    else:
        rows = np.sort(rng.permutation(len(a))[:MOST_COUPLED_ROWS])
        of_x, of_y = (side.take(rows).as_measurements().values for side in (a, b))
        if y is not None:
            request = Request.of("auto", "auto", 0, seed)
            own = estimate_one(of_x, of_y, RowOptions(), request, drop_missing=False).bits
        design = by_components(of_x, of_y, 1.0 if own is None else to_nats(own), rng)
    return Tried(design, _run_trials(design, specs, deadline, seed, device), own)


def _run_trials(
    design: Pairings, specs: Sequence[str], deadline: float, seed: int, device: str
) -> list[Trial]:
    """Every estimator gets a round before any gets a second.

    A first round may take two thirds of the time that is left. The last estimator may take all
    of it, and so may `auto`, whose value the user most wants to have checked.

    Args:
        deadline: On the clock of `time.monotonic`.
    """
    trials = [Trial(spec) for spec in dict.fromkeys(specs)]
    with contextlib.closing(TimedWorker((design.x, design.y), device)) as worker:
        for repeat, trial in itertools.product(range(MOST_ROUNDS), trials):
            needed = 1.2 * trial.rounds[-1].seconds if trial.rounds else 1
            if trial.failure or len(trial.rounds) < repeat or time.monotonic() + needed > deadline:
                continue
            logger.info("Round %d of %s", repeat + 1, trial.spec)
            worker.start()
            share = 1 if repeat or trial is trials[-1] or trial.spec == "auto" else 2 / 3
            seconds = share * (deadline - time.monotonic())
            _play(trial, design, worker, seed + repeat, seconds)
    return trials


def _play(trial: Trial, design: Pairings, worker: TimedWorker, seed: int, limit: float) -> None:
    estimates, spent = [], 0.0
    for index, nats in enumerate(reversed(design.truths_nats)):  # The slowest to learn first.
        partners = design.pair(nats, derive_rng("planting", seed, index))
        # One that will not finish is found out early: a level gets at most two thirds of the rest.
        seconds = (limit - spent) * (2 / 3 if nats else 1)
        if not (answer := worker.estimate(trial.spec, partners, seed, seconds)):
            return
        if answer[0].status != "ok":
            trial.failure = answer[0]
            return
        estimates.append(answer[0])
        spent += answer[1]
    trial.rounds.append(Round(estimates[::-1], spent))

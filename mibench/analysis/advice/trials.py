"""Trying estimators on planted MI, for as long as a budget of time allows."""

import contextlib
import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mibench.analysis.advice.deadlines import TimedWorker
from mibench.core.errors import MibenchError
from mibench.core.registry import build
from mibench.core.results import Estimate
from mibench.core.seeds import derive_rng
from mibench.core.specs import parse_spec
from mibench.datasets_gen.pairing.planting import Planting
from mibench.estimators import ESTIMATORS, shannon_estimators

logger = logging.getLogger(__name__)

LEVELS = (1.0, 0.0, 0.5)
"""Shares of the most that can be planted. The slowest to learn comes first."""

MOST_ROUNDS = 3
USUAL = (
    *("cca", "ksg", "auto", "kde"),
    *(f"{name}:critic=separable" for name in ("infonce", "mine", "smile", "nwj")),
    "pmi",
)


class Round(NamedTuple):
    """An estimate for each of `LEVELS`, and their time in all."""

    estimates: list[Estimate]
    seconds: float


@dataclass
class Trial:
    """`failure` ends an estimator's trial. One with neither that nor a round ran out of time."""

    spec: str
    rounds: list[Round] = field(default_factory=list)
    failure: Estimate | None = None


class Tried(NamedTuple):
    planting: Planting
    trials: list[Trial]


def usual_estimators() -> list[str]:
    """The built-ins in their quick forms, with plug-ins after `auto`."""
    plugins = [name for name in shannon_estimators() if name not in ESTIMATORS.builtins]
    return [*USUAL[:3], *plugins, *USUAL[3:]]


def require_shannon(specs: Sequence[str]) -> None:
    for spec in specs:
        if (quantity := build(ESTIMATORS, *parse_spec(spec)).quantity) != "shannon_mi":
            raise MibenchError(f"{spec} estimates {quantity}, which has no planted truth")


def run_trials(
    planting: Planting, specs: Sequence[str], deadline: float, seed: int, device: str
) -> Tried:
    """Every estimator gets a round before any gets a second.

    A first round may take two thirds of the time that is left, and the last estimator's all of it.

    Args:
        deadline: On the clock of `time.monotonic`.
    """
    trials = [Trial(spec) for spec in dict.fromkeys(specs)]
    with contextlib.closing(TimedWorker(planting.rows, device)) as worker:
        for repeat, trial in itertools.product(range(MOST_ROUNDS), trials):
            needed = 1.2 * trial.rounds[-1].seconds if trial.rounds else 1
            if trial.failure or len(trial.rounds) < repeat or time.monotonic() + needed > deadline:
                continue
            logger.info("Round %d of %s", repeat + 1, trial.spec)
            worker.start()
            share = 1 if repeat or trial is trials[-1] else 2 / 3
            seconds = share * (deadline - time.monotonic())
            _play(trial, planting, worker, seed + repeat, seconds)
    return Tried(planting, trials)


def _play(trial: Trial, planting: Planting, worker: TimedWorker, seed: int, limit: float) -> None:
    estimates, spent = [], 0.0
    for index, level in enumerate(LEVELS):
        partners = planting.partners(level, derive_rng("planting", seed, index))
        # One that will not finish is found out early: a level gets at most two thirds of the rest.
        seconds = (limit - spent) * (1 if level == LEVELS[-1] else 2 / 3)
        if not (answer := worker.estimate(trial.spec, partners, seed, seconds)):
            return
        if answer[0].status != "ok":
            trial.failure = answer[0]
            return
        estimates.append(answer[0])
        spent += answer[1]
    trial.rounds.append(Round(estimates, spent))

"""False positives and power of the permutation test, and the power of tigramite's CMIknn.

python benchmarks/calibration.py nulls      # 500 data sets of each kind
python benchmarks/calibration.py power      # needs the benchmarks extra
python benchmarks/calibration.py series     # power on series
python benchmarks/calibration.py ccmi       # auto on CCMI's model I

Words after the part choose the rows whose names hold one of them.
Set OMP_NUM_THREADS=1, since the data sets already run on all cores.
"""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mibench
from mibench.questions_api import FAST_ESTIMATOR

ROWS = 300
PERMUTATIONS = 59
LEVEL = 0.05


def estimate(x, y, given=None, **options):
    return partial(mibench.estimate, x, y, given=given, interval=False, **options)


def transfer(source, target, **options):
    return partial(mibench.transfer_entropy, source, target, **options)


def from_task(spec: str, rng):
    return estimate(*mibench.task(spec).sample(ROWS, rng))


def autoregressions(rng, coefficient: float, rows: int = ROWS):
    return lfilter([1], [1, -coefficient], rng.normal(size=(2, rows + 200)))[:, 200:]


def walks(rng, drift: float = 0.0):
    return (drift + rng.normal(size=(2, 500))).cumsum(axis=1)


def seasons(rng, period: float, rows: int):
    """Two series that share a cycle with two harmonics, and nothing else."""
    angles = 2 * np.pi * (np.arange(rows) / period + rng.random())
    return 2 * np.sin(angles) + np.cos(2 * angles) + autoregressions(rng, 0.6, rows)


def dated(series, step: str):
    index = pd.date_range("2020-01-01", periods=series.shape[1], freq=step)
    return [pd.Series(each, index) for each in series]


def chain(rng, states: int = 3, stay: float = 0.9, rows: int = 500):
    return rng.integers(states, size=rows + 1)[np.cumsum(rng.random(rows) > stay)]


def noisy_copy(rng, labels, share: float = 0.3):
    return np.where(rng.random(len(labels)) < share, rng.permutation(labels), labels)


def copy_of_a_chain(rng, history: int):
    target = chain(rng)
    return transfer(noisy_copy(rng, target), target, history=history)


def driven(rng, memory: float, coupling: float, cycle: float = 0.0):
    """A source with a memory of 0.5, and the target that it drives. Its cycle drives nothing."""
    source, week = autoregressions(rng, 0.5)[0], cycle * np.sin(np.arange(ROWS) * 2 * np.pi / 7)
    drive = coupling * np.roll(source, 1) + rng.normal(size=ROWS)
    return np.array([source + week, lfilter([1], [1, -memory], drive)])


def correlated(rng, coefficient: float, share: float):
    x, y = autoregressions(rng, coefficient)
    return estimate(x, share * x + y)


def common_driver(rng):
    driver, (a, b) = autoregressions(rng, 0.8)[0], rng.normal(size=(2, ROWS))
    return transfer(driver + a / 2, np.roll(driver, 1) + b, given=driver)


def driven_labels(rng):
    source = rng.integers(3, size=500)
    target = np.where(rng.random(500) < 0.12, np.roll(source, 1), chain(rng, stay=0.7))
    return transfer(source, target, history=2)


NULLS = {
    "Independent rows": lambda r: estimate(*r.normal(size=(2, ROWS))),
    "A nonlinear confounder": partial(from_task, "confounded:bits=0,effect=waves"),
    "Labels as the condition": partial(from_task, "confounded:bits=0,effect=classes"),
    "A confounder that sets the spread": partial(from_task, "confounded:bits=0,effect=spread"),
    "A linear confounder in 5 columns": partial(
        from_task, "confounded:bits=0,effect=linear,conditions=5"
    ),
    "AR(1) series, coefficient 0.9, no time given": lambda r: estimate(*autoregressions(r, 0.9)),
    "Random walks, no time given": lambda r: estimate(*walks(r)),
    "Chains of labels, no time given": lambda r: estimate(chain(r), chain(r)),
    "Noisy trends": lambda r: estimate(
        *np.linspace(0, 3, ROWS) + r.normal(size=(2, ROWS)), time=np.arange(ROWS)
    ),
    "A shared week, in days": lambda r: estimate(*dated(seasons(r, 7, ROWS), "D")),
    "A shared year, in days": lambda r: estimate(*dated(seasons(r, 365.25, 730), "D")),
    "Transfer between random walks": lambda r: transfer(*walks(r)),
    "Transfer between walks with a drift": lambda r: transfer(*walks(r, 0.5)),
    "Transfer with a shared day, in hours": lambda r: transfer(*dated(seasons(r, 24, 500), "h")),
    "Transfer with a shared year, no time given": lambda r: transfer(*seasons(r, 365.25, 730)),
    "Transfer given a common driver": common_driver,
    "Transfer between chains of labels": lambda r: transfer(chain(r), chain(r), history=2),
    "Transfer to a chain from its noisy copy": partial(copy_of_a_chain, history=3),
}
ALTERNATIVES = [
    "confounded:bits=0.02,effect=linear",
    "confounded:bits=0.02,effect=waves",
    "confounded:bits=0.02,effect=spread",
    "confounded:bits=0.15,effect=waves,relation=sizes",
    "confounded:bits=0.03,effect=waves,conditions=3",
    "confounded:bits=0,effect=waves,conditions=3",  # Its null twin, to show false positives.
]
DEPENDENT_SERIES = {
    "Correlated AR(1) series, coefficient 0.6": partial(correlated, coefficient=0.6, share=0.25),
    "Correlated AR(1) series, coefficient 0.9": partial(correlated, coefficient=0.9, share=0.5),
    "Transfer to an AR(1) series": lambda r: transfer(*driven(r, 0.5, 0.17)),
    "Transfer to a random walk": lambda r: transfer(*driven(r, 1, 0.17)),
    "Transfer beside a weekly cycle": lambda r: transfer(*dated(driven(r, 0.5, 0.2, 2), "D")),
    "Transfer between labels": driven_labels,
}
CASES = NULLS | DEPENDENT_SERIES | {spec: partial(from_task, spec) for spec in ALTERNATIVES}


def p_value(name: str, estimator: str, seed: int) -> float:
    logging.disable()
    if estimator != "CMIknn":
        ask = CASES[name](np.random.default_rng(seed))
        return ask(estimator, permutations=PERMUTATIONS, seed=seed).p_value
    from tigramite.independence_tests.cmiknn import CMIknn

    test = CMIknn(sig_samples=PERMUTATIONS, sig_blocklength=1, workers=1, seed=seed)
    return test.run_test_raw(*mibench.task(name).sample(ROWS, np.random.default_rng(seed)))[1]


def print_rejections(names, estimators: list[str], count: int, words: list[str]) -> None:
    print(f"| Data | {' | '.join(estimators)} |\n|---|{'--:|' * len(estimators)}")
    with ProcessPoolExecutor() as pool:
        for name in (name for name in names if not words or any(w in name for w in words)):
            tests = (partial(p_value, name, estimator) for estimator in estimators)
            p_values = np.array([list(pool.map(test, range(count))) for test in tests])
            shares = (f"{share:.1%}" for share in np.mean(p_values <= LEVEL, axis=1))
            print(f"| {name} | {' | '.join(shares)} |", flush=True)


def ccmi() -> None:
    print("| Conditions | Rows | Truth (nats) | `auto` | `ksg` |\n|--:|--:|--:|--:|--:|")
    for conditions in (20, 100):
        task = mibench.task("ccmi", conditions=conditions)
        x, y, given = task.sample(rows := 5000)
        found = [estimate(x, y, given)(estimator).nats for estimator in ("auto", "ksg")]
        cells = " | ".join(f"{nats:.3f}" for nats in (task.truth.nats, *found))
        print(f"| {conditions} | {rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=["nulls", "power", "series", "ccmi"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--estimator", default=FAST_ESTIMATOR)
    arguments = parser.parse_args()
    ours, words = arguments.estimator, arguments.words
    {
        "nulls": lambda: print_rejections(NULLS, [ours], 500, words),
        "power": lambda: print_rejections(ALTERNATIVES, [ours, "CMIknn"], 100, words),
        "series": lambda: print_rejections(DEPENDENT_SERIES, [ours], 200, words),
        "ccmi": ccmi,
    }[arguments.part]()

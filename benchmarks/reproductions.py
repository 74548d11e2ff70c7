"""Known values that `fdime`, `infonce_anchor`, `gcmi`, `lnc` and `lmi` reproduce, and their cost.

    OMP_NUM_THREADS=1 python benchmarks/reproductions.py [NAME ...]

Each estimator runs at its defaults with seed 0. Times are CPU times, with the interval.
`gmm`, `flow` and `minde` are only timed here. Their known values are in `generative.py`.
"""

import argparse
import math
import time

import numpy as np

import mibench

ROWS = 10_000
TIMED_TASK = "gaussian:dim=25,bits=4"
TASKS = {
    "fdime": "gaussian:dim=5,bits=6",
    "fdime:divergence=hellinger": "gaussian:dim=5,bits=6",
    "fdime:divergence=kl": "gaussian:dim=5,bits=6",
    "infonce_anchor": "gaussian:dim=5,bits=6",
    "gcmi": "gaussian:dim=20,bits=20,cubic=true",
    "lmi": "gaussian:dim=2,bits=2,lift=200",
}
"""For each estimator, a task of the kind that it was designed for."""

TIMED = ("fdime", "infonce_anchor", "gcmi", "lnc", "lmi", "gmm", "flow", "minde")
LINE_NOISE, LINE_ROWS = 1e-7, 500
PUBLISHED_LNC_NATS = 15.94
"""On that line, in the README of https://github.com/BiuBiuBiLL/NPEET_LNC"""


def print_row(estimator: str, data: str, nats: float, known_nats: float) -> None:
    bits, known_bits = nats / math.log(2), known_nats / math.log(2)
    error = f"{nats / known_nats - 1:+.1%}".replace("-", "−")
    print(f"| `{estimator}` | {data} | {known_bits:.2f} | {bits:.2f} | {error} |", flush=True)


def print_reproductions(names: list[str]) -> None:
    print("| Estimator | Data | Known value, bits | Estimate, bits | Error |\n" + "|---" * 5 + "|")
    for estimator, spec in TASKS.items():
        if estimator.partition(":")[0] in names:
            task = mibench.task(spec)
            x, y, _ = task.sample(ROWS)
            nats = mibench.estimate(x, y, estimator).nats
            print_row(estimator, f"`{spec}`", nats, task.truth.nats)
    if "lnc" in names:
        x, noise = np.random.default_rng(0).random((2, LINE_ROWS))
        nats = mibench.estimate(x, x + LINE_NOISE * noise, "lnc").nats
        print_row("lnc", "The line: its closed form", nats, LINE_NOISE / 2 - math.log(LINE_NOISE))
        print_row("lnc", "The line: the authors' estimate", nats, PUBLISHED_LNC_NATS)


def print_times(names: list[str]) -> None:
    print(f"\n| On {ROWS:,} rows of `{TIMED_TASK}` | CPU seconds | Estimate, bits |\n|---|---|---|")
    x, y, _ = mibench.task(TIMED_TASK).sample(ROWS)
    for name in names:
        began = time.process_time()
        bits = mibench.estimate(x, y, name).bits
        print(f"| `{name}` | {time.process_time() - began:.1f} | {bits:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TIMED)}")
    chosen = parser.parse_args().names or list(TIMED)
    print_reproductions(chosen)
    print_times(chosen)

"""Known values that `fdime`, `infonce_anchor`, `gcmi`, `lnc` and `lmi` reproduce, and their cost.

    OMP_NUM_THREADS=1 python benchmarks/reproductions.py [NAME ...]

Each estimator runs at its defaults with seed 0. Times are CPU times, with the interval.
`gmm`, `flow` and `minde` are only timed here. Their known values are in `generative.py`.
"""

import argparse
import math
import time

import numpy as np
import pandas as pd

import mibench
from mibench.reports.tables.formats import to_markdown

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


def table_row(estimator: str, data: str, nats: float, known_nats: float) -> dict[str, str]:
    return {
        "Estimator": f"`{estimator}`",
        "Data": data,
        "Known value, bits": f"{known_nats / math.log(2):.2f}",
        "Estimate, bits": f"{nats / math.log(2):.2f}",
        "Error": f"{nats / known_nats - 1:+.1%}".replace("-", "−"),
    }


def reproductions_table(names: list[str]) -> pd.DataFrame:
    rows = []
    for estimator, spec in TASKS.items():
        if estimator.partition(":")[0] in names:
            task = mibench.task(spec)
            x, y, _ = task.sample(ROWS)
            nats = mibench.estimate(x, y, estimator).nats
            rows.append(table_row(estimator, f"`{spec}`", nats, task.truth.nats))
    if "lnc" in names:
        x, noise = np.random.default_rng(0).random((2, LINE_ROWS))
        nats = mibench.estimate(x, x + LINE_NOISE * noise, "lnc").nats
        exact_nats = LINE_NOISE / 2 - math.log(LINE_NOISE)
        rows.append(table_row("lnc", "The line: its closed form", nats, exact_nats))
        rows.append(table_row("lnc", "The line: the authors' estimate", nats, PUBLISHED_LNC_NATS))
    return pd.DataFrame(rows)


def times_table(names: list[str]) -> pd.DataFrame:
    x, y, _ = mibench.task(TIMED_TASK).sample(ROWS)
    rows = []
    for name in names:
        began = time.process_time()
        bits = mibench.estimate(x, y, name).bits
        rows.append([f"`{name}`", f"{time.process_time() - began:.1f}", f"{bits:.2f}"])
    headings = [f"On {ROWS:,} rows of `{TIMED_TASK}`", "CPU seconds", "Estimate, bits"]
    return pd.DataFrame(rows, columns=headings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TIMED)}")
    chosen = parser.parse_args().names or list(TIMED)
    if len(known := reproductions_table(chosen)):
        print(to_markdown(known), end="\n\n", flush=True)
    print(to_markdown(times_table(chosen)))

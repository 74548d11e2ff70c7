"""Ranking, all pairs and a conditional test, beside the fastest peers, on all cores.

It needs the benchmarks extra. Each time is the least of three runs, after one to warm up.
`--memory` ranks 20,000 columns instead, and gives the process's peak memory.
`--screen` finds the strongest pairs among 20,000 columns.
`--growth` gives the time at ten times the rows, and how soon Ctrl-C ends a long ranking.
"""

import contextlib
import resource
import signal
import sys
import time
import timeit
from functools import partial

import numpy as np

import mibench

ROWS = 5000


def contests() -> dict:
    import ennemi
    from sklearn.feature_selection import mutual_info_regression
    from tigramite.independence_tests.cmiknn import CMIknn

    rng = np.random.default_rng(0)
    features = rng.normal(size=(ROWS, 200))
    target = features[:, :5].sum(axis=1) + rng.normal(size=ROWS)
    table = features[:, :30] + features[:, [30]]
    x, y, z = mibench.task("confounded:bits=0.05").sample(1000)
    long, noise = rng.normal(size=(2, 1_000_000, 1))
    outcome = (long + noise)[:, 0]
    test = CMIknn(sig_samples=200, sig_blocklength=1)
    return {
        "Rank 200 columns of 5,000 rows": {
            "mibench": lambda: mibench.rank(features, target),
            "ennemi": lambda: ennemi.estimate_mi(target, features),
            "scikit-learn": lambda: mutual_info_regression(features, target, n_jobs=-1),
        },
        "Rank one column of a million rows": {
            "mibench": lambda: mibench.rank(long, outcome),
            "scikit-learn": lambda: mutual_info_regression(long, outcome, n_jobs=-1),
        },
        "All pairs of 30 columns, 5,000 rows": {
            "mibench": lambda: mibench.pairwise(table),
            "ennemi": lambda: ennemi.pairwise_mi(table),
        },
        "A conditional test, 1,000 rows, 200 permutations": {
            "mibench": lambda: mibench.estimate(x, y, "ksg", given=z, permutations=200),
            "tigramite": lambda: test.run_test_raw(x, y, z),
        },
    }


def speed() -> None:
    print("| Work | mibench | Peers | Times as fast |\n|---|--:|---|--:|")
    for work, calls in contests().items():
        times = {
            name: min(timeit.repeat(call, number=1, repeat=4)[1:]) for name, call in calls.items()
        }
        ours = times.pop("mibench")
        peers = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in times.items())
        print(f"| {work} | {ours:.2f} s | {peers} | {min(times.values()) / ours:.1f} |", flush=True)


def memory() -> None:
    features = np.random.default_rng(0).normal(size=(ROWS, 20_000))
    began = time.perf_counter()
    mibench.rank(features, features[:, :5].sum(axis=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"20,000 columns of {ROWS:,} rows: {time.perf_counter() - began:.0f} s, and a peak of "
        f"{peak / 1e9:.2f} GB, of which the data is {features.nbytes / 1e9:.2f} GB"
    )


def screen(columns: int = 20_000, rows: int = 1000) -> None:
    from sklearn.feature_selection import mutual_info_regression

    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, columns))
    table[:, 1:200:2] += np.square(table[:, 0:200:2]) / 2
    began = time.perf_counter()
    best = mibench.strongest_pairs(table)
    seconds, pairs = time.perf_counter() - began, best.attrs["pairs"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peer = partial(mutual_info_regression, table[:, 1:1001], table[:, 0], n_jobs=-1)
    a_pair = min(timeit.repeat(peer, number=1, repeat=3)) / 1000
    is_planted = (best["a"] % 2 == 0) & (best["b"] == best["a"] + 1) & (best["a"] < 200)
    is_found = best["q_value"] <= 0.05
    print(
        f"{columns:,} columns of {rows:,} rows: {seconds:.0f} s, a peak of {peak / 1e9:.2f} GB, "
        f"and {seconds / pairs * 1e6:.2f} µs a pair, {a_pair * pairs / seconds:,.0f} times as fast "
        f"as scikit-learn. Of 100 planted pairs, {is_planted[:100].sum()} come first, and "
        f"{(is_planted & is_found).sum()} are significant, as are {(is_found & ~is_planted).sum()} "
        "other pairs"
    )


def growth() -> None:
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    sparse_x, sparse_y = np.where(x > 1.645, x, 0), np.where(y > 1.645, y, 0)
    calls = {
        "Rank one column": lambda n: mibench.rank(x[:n], (x + y)[:n]),
        "Transfer entropy between series that are 95% zeros": lambda n: mibench.transfer_entropy(
            sparse_x[:n], sparse_y[:n]
        ),
        "The same with `ksg`": lambda n: mibench.transfer_entropy(
            sparse_x[:n], sparse_y[:n], "ksg"
        ),
    }
    print("| Work | 40,000 rows | 400,000 rows |\n|---|--:|--:|")
    for work, call in calls.items():
        call(1000)
        times = (timeit.timeit(partial(call, n), number=1) for n in (40_000, 400_000))
        print(f"| {work} | {' | '.join(f'{seconds:.1f} s' for seconds in times)} |", flush=True)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    waits = []
    for delay in (0.2, 0.7, 1.2, 1.7, 2.2):
        began = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, delay)
        with contextlib.suppress(KeyboardInterrupt):
            mibench.rank(np.c_[x, y, x - y], x + y)
        waits.append(time.perf_counter() - began - delay)
    print(f"Ctrl-C ends a ranking of a million rows within {max(waits):.1f} s")


if __name__ == "__main__":
    {"--memory": memory, "--growth": growth, "--screen": screen}.get(sys.argv[-1], speed)()

"""Ranking, all pairs and a conditional test, beside the fastest peers, on all cores.

It needs the benchmarks extra. Each time is the least of three runs, after one to warm up.
`--memory` ranks 20,000 columns instead, and gives the process's peak memory.
"""

import resource
import sys
import time
import timeit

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
    test = CMIknn(sig_samples=200, sig_blocklength=1)
    return {
        "Rank 200 columns of 5,000 rows": {
            "mibench": lambda: mibench.rank(features, target),
            "ennemi": lambda: ennemi.estimate_mi(target, features),
            "scikit-learn": lambda: mutual_info_regression(features, target, n_jobs=-1),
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


if __name__ == "__main__":
    memory() if "--memory" in sys.argv else speed()

"""`mibench.network` on random networks whose edges are known, and beside tigramite's PCMCI.

python benchmarks/networks.py accuracy   # 10 series of 2,000 steps
python benchmarks/networks.py null       # The same, without links
python benchmarks/networks.py large      # 50 series
python benchmarks/networks.py tigramite  # Needs the extra `benchmarks`
python benchmarks/networks.py tables

Seeds under 100 were used in tuning.
"""

import argparse
import time

import numpy as np
import pandas as pd

import mibench

LAGS = range(1, 6)
LINKS = (
    lambda x: x,
    lambda x: x,
    lambda x: 2 * np.tanh(x),
    lambda x: 2 * np.minimum(np.abs(x), 3),
    lambda x: 2 * np.sin(2 * x),
)


def random_series(count, steps, seed, links_each=1.5):
    """Autocorrelated series, with links that form chains and common drivers, but no loops."""
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(np.column_stack(np.triu_indices(count, 1)))[: int(links_each * count)]
    links = [(a, b, rng.choice(LAGS), rng.choice(LINKS)) for a, b in pairs]
    values = np.zeros((count, steps + 200))
    for target, row in enumerate(values):
        row += rng.normal(size=len(row)) if target % 2 else rng.laplace(0, 0.7, len(row))
        for source, _, lag, link in (each for each in links if each[1] == target):
            effect = link(values[source] / values[source].std())
            row[lag:] += rng.choice([-1, 1]) * rng.uniform(0.2, 0.5) * effect[:-lag]
        memory = rng.uniform(0, 0.9)
        for step in range(1, len(row)):
            row[step] += memory * row[step - 1]
    return values[:, 200:].T, {link[:3] for link in links}


def random_table(count, rows, seed, links_each=1.5):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(np.column_stack(np.triu_indices(count, 1)))[: int(links_each * count)]
    values = rng.normal(size=(count, rows))
    for source, target in sorted(map(tuple, pairs), key=lambda pair: pair[1]):
        effect = rng.choice(LINKS)(values[source] / values[source].std())
        values[target] += rng.choice([-1, 1]) * rng.uniform(0.3, 0.6) * effect
    return values.T, set(map(frozenset, pairs))


def by_mibench(values, lags=LAGS):
    edges = mibench.network(values, lags)
    if lags is None:
        return set(map(frozenset, edges[["source", "target"]].to_numpy()))
    return set(edges[["source", "target", "lag"]].itertuples(index=False, name=None))


def by_tigramite(values):
    """PCMCI with CMIknn, and 100 shuffles for its 500. An edge needs the least possible p-value."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.pcmci import PCMCI

    test = CMIknn(sig_samples=100, sig_blocklength=1)  # Its own block length fails in NumPy 2.4.
    found = PCMCI(DataFrame(values), test).run_pcmci(tau_min=LAGS[0], tau_max=LAGS[-1])
    edges = np.argwhere(found["p_matrix"] <= 1 / test.sig_samples)
    return {(a, b, lag) for a, b, lag in edges if a != b and lag}


def score(title, method, cases):
    runs = []
    for values, truth in cases:
        began = time.perf_counter()
        found = method(values)
        runs.append(
            (len(found & truth), len(found - truth), len(truth), time.perf_counter() - began)
        )
        print(f"  false: {found - truth or 'none'}; missed: {truth - found or 'none'}", flush=True)
    table = pd.DataFrame(runs, columns=["right", "false", "true", "seconds"])
    right, false, true, seconds = table.sum()
    print(
        f"{title}: {right:.0f} of {true:.0f} edges found, and {false:.0f} false ones in "
        f"{(table['false'] > 0).sum()} of {len(table)} runs; {seconds / len(table):.1f} s a run"
    )
    if true:
        precision, f1 = right / (right + false), 2 * right / (right + false + true)
        print(f"Precision {precision:.1%}, recall {right / true:.1%}, F1 {f1:.3f}", flush=True)


if __name__ == "__main__":
    runs = {"accuracy": 20, "null": 100, "large": 1, "tigramite": 1, "tables": 20}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=runs)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--runs", type=int)
    options = parser.parse_args()
    part = options.part
    seeds = range(options.first_seed, options.first_seed + (options.runs or runs[part]))
    if part == "tables":
        score(
            part, lambda table: by_mibench(table, None), (random_table(10, 1000, s) for s in seeds)
        )
    else:
        count, steps = {"large": (50, 2000), "tigramite": (5, 1000)}.get(part, (10, 2000))
        cases = [random_series(count, steps, seed, 0 if part == "null" else 1.5) for seed in seeds]
        score("mibench", by_mibench, cases)
        if part == "tigramite":
            score("tigramite", by_tigramite, cases)

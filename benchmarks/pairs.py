"""How good the default estimator for two columns is.

python benchmarks/pairs.py accuracy   # RMSE beside KSG's, and how often the intervals hold
python benchmarks/pairs.py unseen     # The same on 38 random laws
python benchmarks/pairs.py power      # Beside Spearman's and distance correlation
python benchmarks/pairs.py ranking    # Weak signals among 200 columns, and Madelon
python benchmarks/pairs.py tails      # Whether p-values below 1/(permutations + 1) are valid
"""

import argparse
import os
from pathlib import Path

import numpy as np
from pair_laws import REPORTED, random_law
from scipy.stats import rankdata

import mibench
from mibench.estimators.neighbours.search import expect_many_searches

SIZES = (50, 200, 1000)
SEED = 2029
COLUMNS_AT_ONCE = 100

EFFECTS = {"Linear": lambda x: x, "Square": np.square, "Sine": lambda x: np.sin(3 * x)}

SHAPES = {
    "Line": (lambda x, r: x, 1.6),
    "Parabola": (lambda x, r: 4 * (x - 0.5) ** 2, 1.2),
    "Cubic": (lambda x, r: 40 * (x - 0.1) * (x - 0.5) * (x - 0.9), 2.0),
    "Sine, two periods": (lambda x, r: np.sin(4 * np.pi * x), 2.2),
    "Sine, eight periods": (lambda x, r: np.sin(16 * np.pi * x), 1.2),
    "Fourth root": (lambda x, r: x**0.25, 0.8),
    "Circle": (lambda x, r: r.choice([-1, 1], len(x)) * np.sqrt(1 - (2 * x - 1) ** 2), 0.7),
    "Step": (lambda x, r: 1.0 * (x > 0.5), 2.4),
}
"""Simon and Tibshirani's eight (2014), each with the standard deviation of its noise."""


def _estimate(x, y, estimator):
    labels = "x" if x.dtype.kind == "i" else "y" if y.dtype.kind == "i" else "auto"
    return mibench.estimate(x, y, estimator, labels=labels, interval=estimator != "ksg")


def unseen(repeats):
    """Random laws that played no part in tuning, without `auto`, whose own models are slow."""
    laws = {f"Random law {seed}": random_law(seed) for seed in range(1000, 1190, 5)}
    accuracy(repeats, laws, ("adaptive",))


def accuracy(repeats, laws=REPORTED, estimators=("adaptive", "auto")):
    headings = " | ".join(f"`{name}`: 50 rows | 200 | 1,000" for name in estimators)
    print(f"| Law | MI (bits) | {headings} |\n|---|--:|{'--:|' * 3 * len(estimators)}")
    ratios, holds = np.empty((2, len(laws), len(estimators), len(SIZES)))
    for i, (name, law) in enumerate(laws.items()):
        for j, rows in enumerate(SIZES):
            rngs = (np.random.default_rng([SEED, i, rows, repeat]) for repeat in range(repeats))
            samples = [law.sample(rows, rng) for rng in rngs]
            found = [[_estimate(*s, e) for s in samples] for e in (*estimators, "ksg")]
            errors = np.array([[each.nats - law.nats for each in own] for own in found])
            rmse = np.sqrt(np.mean(errors**2, axis=1))
            ratios[i, :, j] = rmse[:-1] / rmse[-1]
            holds[i, :, j] = [
                np.mean([_holds(each, law.nats) for each in own]) for own in found[:-1]
            ]
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[i].ravel())
        print(f"| {name} | {law.nats / np.log(2):z.2f} | {cells} |", flush=True)
    means = np.exp(np.log(ratios).mean(axis=0)).ravel()
    print(f"| **Geometric mean** | | {' | '.join(f'{each:.2f}' for each in means)} |")
    print(
        f"| **Intervals that hold** | | {' | '.join(f'{h:.0%}' for h in holds.mean(0).ravel())} |"
    )

    print(
        f"Over all sizes: {np.exp(np.log(ratios).mean(axis=(0, 2))).round(3)}, and above 1.25 in "
        f"{(ratios > 1.25).sum(axis=(0, 2))} of {ratios[:, 0].size} cells"
    )


def _holds(result, nats):
    """Both ends count, also where the result claims only the lower one."""
    return bool(result.interval_nats) and (
        result.interval_nats[0] - 1e-9 <= nats <= result.interval_nats[1]
    )


def _distance_correlation(x, y):
    def centred(values):
        distances = np.abs(values[:, None] - values)
        means = distances.mean(axis=0)
        return distances - means - means[:, None] + means.mean()

    a, b = centred(x), centred(y)
    return np.vdot(a, b) / np.sqrt(np.vdot(a, a) * np.vdot(b, b))


def power(repeats, rows=200):
    """mibench's p-values at the 5% level. The peers' critical values come from permutations."""
    peers = (lambda x, y: abs(np.corrcoef(rankdata(x), rankdata(y))[0, 1]), _distance_correlation)
    print("| Shape | mibench | Spearman | Distance correlation |\n|---|--:|--:|--:|")
    powers = []
    for i, (name, (shape, noise)) in enumerate({**SHAPES, "None": (lambda x, r: 0, 1)}.items()):
        rng = np.random.default_rng([SEED, i])
        ours, theirs, null = [], [], []
        for _ in range(repeats // COLUMNS_AT_ONCE):
            x = rng.random(rows)
            columns = [
                shape(x, rng) + noise * rng.normal(size=rows) for _ in range(COLUMNS_AT_ONCE)
            ]
            ours += mibench.rank(np.transpose(columns), x, permutations=499)["p_value"].tolist()
            theirs += [[peer(x, y) for peer in peers] for y in columns]
            null += [[peer(x, rng.permutation(y)) for peer in peers] for y in columns * 2]
        is_found = np.array(theirs) > np.quantile(null, 0.95, axis=0)
        powers.append([np.mean(np.array(ours) <= 0.05), *is_found.mean(axis=0)])
        print(f"| {name} | {' | '.join(f'{each:.0%}' for each in powers[-1])} |", flush=True)
    means = np.mean(powers[:-1], axis=0)
    print(f"| **Mean of the eight shapes** | {' | '.join(f'{each:.0%}' for each in means)} |")


def weak_signals(effect, seed):
    """How many of ten effects, each with 1/19 of the target's variance, are in the top ten."""
    rng = np.random.default_rng([SEED, seed])
    features = rng.normal(size=(1000, 200))
    effects = effect(features[:, :10])
    target = (effects / effects.std(axis=0)).sum(axis=1) + 3 * rng.normal(size=1000)
    return int(np.sum(mibench.rank(features, target).index[:10] < 10))


def ranking(repeats):
    for name, effect in EFFECTS.items():
        found = [weak_signals(effect, seed) for seed in range(repeats)]
        print(f"{name}: {np.mean(found):.1f} of 10 on average, and at least {min(found)}")
    madelon = np.load(Path(os.environ["MIBENCH_DATA"], "tables/madelon.npz"))
    best = mibench.rank(madelon["features"], madelon["labels"]).index[:20]
    print(f"Madelon: {np.isin(best, madelon['relevant']).sum()} relevant columns in the top 20")


def tails(repeats):
    """The share of independent columns under each level, with 199 permutations."""
    kinds = {
        "Measurements, 50 rows": lambda r, m: r.normal(size=(50, m)),
        "Measurements, 1,000 rows": lambda r, m: r.normal(size=(1000, m)),
        "95% zeros, 600 rows": lambda r, m: (r.normal(size=(600, m)) - 1.645).clip(0),
        "Rare classes, 600 rows": lambda r, m: r.geometric(0.9, size=(600, m)),
    }
    print("| Independent columns | p ≤ 0.05 | p ≤ 0.001 | p ≤ 0.0001 |\n|---|--:|--:|--:|")
    for name, draw in kinds.items():
        p_values = []
        for seed in range(repeats):
            table = draw(np.random.default_rng([SEED, seed]), 1001)
            found = mibench.rank(table[:, 1:], table[:, 0], permutations=199, seed=seed)
            p_values += found["p_value"].tolist()
        shares = (np.mean(np.array(p_values) <= level) for level in (0.05, 1e-3, 1e-4))
        print(f"| {name} | {' | '.join(f'{share:.2g}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    runs = {accuracy: 200, unseen: 60, power: 1500, ranking: 20, tails: 5}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=[run.__name__ for run in runs])
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    expect_many_searches()
    run = next(run for run in runs if run.__name__ == options.measure)
    run(options.repeats or runs[run])

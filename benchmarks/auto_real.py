"""`auto` on real examples with an exact MI, in variants that played no part in its tuning.

OMP_NUM_THREADS=1 python benchmarks/auto_real.py variants    # Needs the data of `real_v1`.
OMP_NUM_THREADS=1 python benchmarks/auto_real.py photographs
OMP_NUM_THREADS=1 python benchmarks/auto_real.py digits
OMP_NUM_THREADS=1 python benchmarks/auto_real.py independent
"""

import argparse
import itertools
import time

import numpy as np
from memory import peak_gigabytes
from scipy.stats import entropy

import mibench
from mibench.datasets_gen.sources.locations import Source

VARIANTS = range(100, 130)
DATASETS = ("mnist", "fashion_mnist", "cifar10", "imdb_minilm", "breast_cancer")


def variants():
    print("| Task | Rows | Truth (bits) | `auto` | Its interval |\n|---|--:|--:|--:|---|")
    shares, holding = [], 0
    for variant, dataset in zip(VARIANTS, itertools.cycle(DATASETS)):
        rng, is_table = np.random.default_rng(variant), dataset == "breast_cancer"
        name = "gains" if variant % 3 == 0 else "coupled"
        count = 1 if is_table else rng.integers(1, 3)
        bits, rows = count * rng.choice([1, 1.5, 2]), 400 if is_table else rng.choice([1000, 2000])
        spec = f"{name}:dataset={dataset},attributes={count},bits={bits:g},variant={variant}"
        result = mibench.estimate(*mibench.task(spec).sample(rows, variant)[:2])
        low, high = result.interval_bits
        shares.append(result.bits / bits)
        holding += low <= bits and (result.lower_bound or bits <= high)
        ends = f"at least {low:.2f}" if result.lower_bound else f"{low:.2f} to {high:.2f}"
        print(f"| `{spec}` | {rows} | {bits:g} | {result.bits:.2f} | {ends} |", flush=True)
    print(
        f"It finds {np.mean(np.clip(shares, 0, 1)):.0%} on average, counting at most 100% a task. "
        f"{np.sum(np.array(shares) > 1.1)} read over 110%, and {holding} intervals hold."
    )


def photographs():
    for rows in (500, 5000):
        x, y, _ = mibench.task("coupled:dataset=cifar10,bits=3,variant=130").sample(rows)
        began = time.process_time()
        bits = mibench.estimate(x, y).bits
        seconds = time.process_time() - began
        print(f"{rows} rows: {bits:.2f} of 3 bits, {seconds:.0f} s, {peak_gigabytes():.1f} GB")


def shuffled_digits(share, rng):
    """The test of Gowri et al. (2024): 5,000 pairs of zeros or of ones, with a share shuffled."""
    pool = Source("mnist").load()
    zeros, ones = (rng.permutation(np.flatnonzero(pool.codes == code)) for code in (0, 1))
    in_x, in_y = np.r_[zeros[:2500], ones[:2500]], np.r_[zeros[2500:5000], ones[2500:5000]]
    shuffled = rng.permutation(5000)[: round(share * 5000)]
    in_y[shuffled] = in_y[rng.permutation(shuffled)]
    order = rng.permutation(5000)
    x, y = (pool.items[rows[order]].reshape(5000, -1).astype(float) for rows in (in_x, in_y))
    x, y = ((side - side.mean(axis=0)) / side.std(axis=0).clip(1e-9) for side in (x, y))
    return x, y, 1 - entropy([share / 2, 1 - share / 2], base=2)


def digits():
    errors = []
    for seed, share in enumerate(np.linspace(0, 1, 30), start=100):
        x, y, ceiling = shuffled_digits(share, np.random.default_rng(seed))
        result = mibench.estimate(x, y)
        errors.append(result.bits - ceiling)
        print(f"{result.bits:.3f} of {ceiling:.3f} bits, by {result.method}", flush=True)
    print(f"RMSE: {np.sqrt(np.mean(np.square(errors))):.3f} bits")


def independent():
    specs = [f"coupled:dataset={name},bits=0" for name in DATASETS]
    specs += [f"gaussian:dim={dim},bits=0" for dim in (1, 5, 20)]
    specs += ["gaussian:dim=3,bits=0,cubic=true", "mixture:dim=2,bits=0"]
    claims = rejections = 0
    for spec, rows, seed in itertools.product(specs, (50, 200), range(200, 210)):
        result = mibench.estimate(*mibench.task(spec).sample(rows, seed)[:2], permutations=19)
        claims += result.interval_bits[0] > 0
        rejections += result.p_value <= 0.05
        if result.interval_bits[0] > 0:
            print(f"`{spec}`, {rows} rows: {result.bits:.2f} bits, p = {result.p_value:.2f}")
    print(f"Of {20 * len(specs)} runs, {claims} claim a dependence and {rejections} reject at 5%.")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (variants, photographs, digits, independent)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()

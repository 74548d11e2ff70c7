"""`auto` on real examples with an exact MI, in variants that played no part in its tuning.

OMP_NUM_THREADS=1 python benchmarks/auto_real.py variants    # Needs the data of `real_v1`.
OMP_NUM_THREADS=1 python benchmarks/auto_real.py photographs
"""

import argparse
import itertools
import time

import numpy as np
from memory import peak_gigabytes

import mibench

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
    x, y, _ = mibench.task("coupled:dataset=cifar10,bits=3,variant=130").sample(5000)
    began = time.process_time()
    bits = mibench.estimate(x, y).bits
    seconds = time.process_time() - began
    print(f"{bits:.2f} of 3 bits, in {seconds:.0f} s and {peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=["variants", "photographs"])
    {"variants": variants, "photographs": photographs}[parser.parse_args().part]()

"""Data outside the suite's studies on which `auto` may lose, beside KSG and CCA."""

import math

import numpy as np
from sklearn.datasets import load_breast_cancer

import mibench
from mibench.core.units import to_bits
from mibench.datasets_gen.pairing.planting import Planting

SEEDS = 3


def noisy_copy(rng: np.random.Generator, rows: int, columns: int, noise: float) -> tuple:
    x = rng.normal(size=(rows, columns))
    return x, x + noise * rng.normal(size=x.shape), columns * math.log(1 + noise**-2) / 2


def planted(rng: np.random.Generator) -> tuple:
    planting = Planting.of(*load_breast_cancer(return_X_y=True), np.random.default_rng(0))
    return planting.rows, planting.rows[planting.partners(0.5, rng)], planting.nats() / 2


CASES = {
    "Gaussian, 10 + 10 columns, 3,000 rows": lambda rng: noisy_copy(rng, 3000, 10, 0.3),
    "Gaussian, 4 + 4 columns, 100 rows": lambda rng: noisy_copy(rng, 100, 4, 1),
    "Planted in scikit-learn's breast cancer data, 30 + 30 columns, 569 rows": planted,
}

if __name__ == "__main__":
    print("| Data | Truth | `auto` | `ksg` | `cca` |\n|---|---|---|---|---|")
    for name, draw in CASES.items():
        samples = [draw(np.random.default_rng(seed)) for seed in range(SEEDS)]
        means = [
            np.mean([mibench.estimate(x, y, spec).bits for x, y, _ in samples])
            for spec in ("auto", "ksg", "cca")
        ]
        cells = [f"{bits:.2f}" for bits in (to_bits(samples[0][2]), *means)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

"""A task of one's own. Run this file, or `mibench run --task my_task:channel ...` beside it."""

import numpy as np

import mibench


@mibench.register_task(truth_nats=lambda noise: 0.5 * np.log(1 + noise**-2))
def channel(n, rng, noise: float = 1.0):
    """A normal signal, and the same with normal noise."""
    x = rng.normal(size=(n, 1))
    return x, x + noise * rng.normal(size=(n, 1))


if __name__ == "__main__":
    grid = {"tasks": ["channel", "channel:noise=0.1"], "estimators": "ksg", "samples": 2000}
    print(mibench.sweep(grid, "results/channel")[["task", "truth_bits", "estimate_bits"]])

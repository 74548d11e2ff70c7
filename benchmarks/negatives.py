"""The time that each number of negatives takes to reach a given accuracy.

    MIBENCH_DATA=... python benchmarks/negatives.py

One single-threaded training on each core learns for a fixed time. After any step, its estimate is
the one that a run of that length would report. It has arrived once that stays near the truth.
"""

import argparse
import itertools
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from speed import CORES, CPU

import mibench
from mibench.core.units import to_bits
from mibench.estimators.neural.stream import training_steps
from mibench.estimators.neural.variants import Js, Smile
from mibench.estimators.traces import level_estimates

TRUTH_BITS, TOLERANCE_BITS = 4, 0.4
TASKS, NEGATIVES, SEEDS = ("gaussian", "mnist"), (63, 15, 3, 1), range(3)


def trial(task: str, negatives: int, seed: int, seconds: float) -> list[float]:
    """The ms of a step. Then for each estimator, the seconds to arrive and the last estimate."""
    torch.set_num_threads(1)
    draw = mibench.task(task, bits=TRUTH_BITS).sampler(CPU)
    generator = torch.Generator().manual_seed(seed)
    batches = (draw(64, generator)[:2] for _ in itertools.count())
    estimators = [Js(negatives=negatives), Smile(negatives=negatives)]
    steps = training_steps(estimators, batches, np.random.default_rng(seed))
    began, clock, values = time.perf_counter(), [], []
    while not clock or clock[-1] < seconds:
        values.append(next(steps)[1].tolist())
        clock.append(time.perf_counter() - began)
    found = [1e3 * clock[-1] / len(clock)]
    lengths = np.linspace(10, len(clock), 200).astype(int)
    for trace in np.transpose(values):
        nats = [level_estimates(trace[:n], [n])[0].nats for n in lengths]
        bits = to_bits(np.array(nats, dtype=float))
        stays = np.logical_and.accumulate(abs(bits - TRUTH_BITS)[::-1] <= TOLERANCE_BITS)[::-1]
        found += [clock[lengths[stays.argmax()] - 1] if stays.any() else np.inf, bits[-1]]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    print(f"Medians of {len(SEEDS)} seeds; within {TOLERANCE_BITS} of {TRUTH_BITS} bits.")
    print("| Task | Negatives | A step, ms | `js` arrives, s | Bits | `smile` arrives, s | Bits |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        trials = {
            case: [pool.submit(trial, *case, seed, seconds) for seed in SEEDS]
            for case in itertools.product(TASKS, NEGATIVES)
        }
        for (task, negatives), futures in trials.items():
            medians = map(statistics.median, zip(*(f.result() for f in futures), strict=True))
            cells = [
                f"{each:.1f}" if i in (0, 1, 3) else f"{each:.2f}" for i, each in enumerate(medians)
            ]
            row = " | ".join(cells).replace("inf", "never")
            print(f"| `{task}` | {negatives} | {row} |", flush=True)


if __name__ == "__main__":
    main()

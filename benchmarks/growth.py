"""Time and peak memory of a sweep at ten times the work, and of the largest usual inputs.

    MIBENCH_DATA=... python benchmarks/growth.py

Each case has a new process and one thread. Times leave out imports and the loading of data;
peaks include them.
"""

import logging
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from memory import peak_gigabytes

import mibench
from mibench.evaluations.execution.work import FindFloors

Grid = dict[str, Any]
SMALL = "infonce:critic=separable,width=64"


def grid(task: str, estimator: str, **size: int) -> Grid:
    return {"tasks": task, "estimators": estimator, **size}


TENFOLD = {
    "Steps: 2,000": lambda k: grid("gaussian", SMALL, steps=2000 * k),
    "Dimension: 1,000, joint critic": lambda k: grid(f"gaussian:dim={1000 * k}", "dv", steps=60),
    "Sample: 10,000, `infonce`": lambda k: grid("gaussian", SMALL, samples=10_000 * k),
    "Sample: 10,000, `auto`": lambda k: grid("gaussian", "auto", samples=10_000 * k),
    "Sample: 100,000 × 2, `ksg`": lambda k: grid("gaussian:dim=1", "ksg", samples=100_000 * k),
    "Jobs: 50": lambda k: grid("gaussian", SMALL, steps=10, seeds=50 * k),
}
LARGEST = {
    "Batch 1,024, joint critic": grid("mnist", "infonce:batch_size=1024", steps=2),
    "224 × 224": grid("mnist:size=224", "infonce", steps=20),
    "224 × 224 with nuisance": grid("mnist:size=224,nuisance=0.5", "infonce", steps=20),
}


def measure(study: Grid) -> tuple[float, float]:
    torch.set_num_threads(1)
    logging.disable()
    FindFloors.missing_from = lambda *_: None  # A floor costs the same whatever the sweep.
    with tempfile.TemporaryDirectory() as folder:
        mibench.sweep(grid(study["tasks"], SMALL, steps=1), f"{folder}/first", jobs=1, device="cpu")
        began = time.perf_counter()
        results = mibench.sweep(study, folder, jobs=1, device="cpu")
        assert set(results["status"]) == {"ok"}, results["reason"]
        return time.perf_counter() - began, peak_gigabytes()


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print("| Usual work | Seconds | At ten times | Peak GB | At ten times |\n|" + "---|" * 5)
        for name, case in TENFOLD.items():
            (usual, low), (large, high) = pool.map(measure, [case(1), case(10)])
            times = f"{usual:.1f} | {large:.1f} ({large / usual:.1f}×)"
            print(f"| {name} | {times} | {low:.2f} | {high:.2f} |", flush=True)
        for name, study in LARGEST.items():
            seconds, peak = pool.submit(measure, study).result()
            print(f"{name}: {peak:.2f} GB, {seconds / study['steps']:.2f} s a step", flush=True)

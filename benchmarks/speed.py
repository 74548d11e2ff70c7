"""Time mibench on the CPU beside the plain implementation, torch-mist and the hardware's limit.

    MIBENCH_DATA=... python benchmarks/speed.py

Each contender has a process for every core. They take turns, so that a busy machine slows all
alike. A turn times one training in both ways to use the machine: one job on all cores, and a
single-threaded job on each core. Times are medians of machine time, so two jobs at once that take
50 ms a step count as 25 ms. The limit is the step's necessary FLOPs at the best rate of any
timed matrix product, by MKL or by oneDNN, in either way.
"""

import argparse
import functools
import importlib.util
import os
import platform
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import contenders
import torch
from contenders import Batches, Step
from memory import peak_gigabytes

from mibench.core.networks.adam import keep_freed_memory
from mibench.estimators.neural.fast.probe import has_native_bf16
from mibench.estimators.neural.fast.products import product

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WAYS = {"a job on each core": (CORES, 1), "one job on all cores": (1, CORES)}
"""Jobs at once, and the threads of each."""

SHAPES = [(256, 256, 4096), (2048, 2048, 2048)]
PRODUCTS = [(times, *shape) for times in (torch.mm, product) for shape in SHAPES]
TURN_SECONDS = 0.35
BF16 = "mibench, bf16"
CPU = torch.device("cpu")

_steps: list[Step] = []


def products(batches: Batches) -> Iterator[Step]:
    for times, rows, inner, columns in PRODUCTS:
        yield functools.partial(times, torch.randn(rows, inner), torch.randn(inner, columns))


MAKERS = {
    "limit": products,
    "mibench": contenders.ours,
    BF16: functools.partial(contenders.ours, precision="bf16"),
    "plain": contenders.plain,
    "torch-mist": contenders.mist,
}


def prepare(name: str, task: str) -> tuple[int, float]:
    """In a worker. Gives the number of trainings, and the peak GB while there was only one."""
    torch.set_num_threads(1)
    keep_freed_memory()  # For the rivals too, whose page faults would otherwise be down to luck.
    peaks = []
    for step in MAKERS[name](contenders.stream(task, CPU)):
        for _ in range(1 if _steps else 3):
            step()
        _steps.append(step)
        peaks.append(peak_gigabytes())
    return len(_steps), peaks[0]


def timed_turn(index: int, threads: int) -> float:
    torch.set_num_threads(threads)
    return mean_seconds(_steps[index])


def mean_seconds(step: Step) -> float:
    """A first step wins the caches back from the rival, and counts only if it fills the turn."""
    began = time.perf_counter()
    step()
    if (spent := time.perf_counter() - began) > TURN_SECONDS:
        return spent
    began, count = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < TURN_SECONDS:
        step()
        count += 1
    return spent / count


def race(task: str, names: list[str], turns: int) -> list[str]:
    """The rows of the table for one task."""
    pools = {
        name: [ProcessPoolExecutor(1, get_context("spawn")) for _ in range(CORES)] for name in names
    }
    counts, peaks = {}, {}
    for name, own in pools.items():
        counts[name], peaks[name] = max(
            f.result() for f in [p.submit(prepare, name, task) for p in own]
        )
    times: dict[tuple[str, str, int], list[float]] = defaultdict(list)
    for turn in range(turns):
        for way, (jobs, threads) in WAYS.items():
            for name, own in pools.items():
                for index in range(len(PRODUCTS)) if name == "limit" else [turn % counts[name]]:
                    futures = [pool.submit(timed_turn, index, threads) for pool in own[:jobs]]
                    times[name, way, index].append(1 / sum(1 / each.result() for each in futures))
    for own in pools.values():
        for pool in own:
            pool.shutdown()

    rates = [
        2 * rows * inner * columns / min(statistics.median(times["limit", w, index]) for w in WAYS)
        for index, (_, rows, inner, columns) in enumerate(PRODUCTS)
    ]
    rate, usual = max(rates), max(rates[: len(SHAPES)])
    x, y = next(contenders.stream(task, CPU))
    limit = contenders.necessary_flops(x[0].numel(), y[0].numel()) / rate
    steps = {
        (name, way): statistics.median(t for i in range(counts[name]) for t in times[name, way, i])
        for name in names[1:]
        for way in WAYS
    }
    all_eight = {name: counts[name] * min(steps[name, way] for way in WAYS) for name in names[1:]}
    speeds = f"{rate / 1e9:.0f} GFLOPS (`torch.mm`: {usual / 1e9:.0f})"
    lines = [f"| `{task}` | limit, at {speeds} | {1e3 * limit:.1f} | | | |"]
    for name, seconds in all_eight.items():
        cells = [f"{1e3 * steps[name, way]:.1f}" for way in WAYS]
        if name != BF16:  # The limit is that of float32.
            cells = [
                f"{c} ({limit / steps[name, w]:.0%})" for c, w in zip(cells, WAYS, strict=True)
            ]
        cells += [f"{1e3 * seconds:.0f} ({seconds / all_eight['mibench']:.2f}×)"]
        lines.append(f"| | {name} | {' | '.join(cells)} | {peaks[name]:.2f} |")
    return lines


def draw_share(task: str, turns: int) -> str:
    """On one thread. The step includes its own draw."""
    torch.set_num_threads(1)
    batches = contenders.stream(task, CPU)
    step = next(contenders.ours(batches))
    timed = [(mean_seconds(batches.__next__), mean_seconds(step)) for _ in range(turns)]
    draw, whole = (1e3 * statistics.median(each) for each in zip(*timed, strict=True))
    return f"Drawing a batch of `{task}`: {draw:.1f} ms of {whole:.1f} ms, or {draw / whole:.1%}"


def start_up(command: str) -> str:
    def run() -> None:
        subprocess.run([sys.executable, "-m", "mibench", command], check=True, capture_output=True)

    return f"`mibench {command}`: {statistics.median(mean_seconds(run) for _ in range(5)):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=["gaussian", "mnist", "imdb_bert"])
    parser.add_argument("--turns", type=int, default=12)
    options = parser.parse_args()
    names = list(MAKERS)
    if importlib.util.find_spec("torch_mist") is None:
        print("torch-mist is not installed, and is left out: see docs/results/performance.md.")
        names.remove("torch-mist")
    if not has_native_bf16():
        print("This processor does not have bf16, which is left out.")
        names.remove(BF16)
    print(f"{platform.machine()}, {CORES} cores, torch {torch.__version__}")
    ways = " | ".join(f"A step in ms, {way}" for way in WAYS)
    print(f"| Task | | {ways} | All eight, ms | Peak GB |\n|---|---|---|---|---|---|")
    for task in options.tasks:
        print("\n".join(race(task, names, options.turns)), flush=True)
    for task in ("mnist", "mnist:nuisance=0.5") if "mnist" in options.tasks else ():
        print(draw_share(task, options.turns))
    for command in ("--help", "list"):
        print(start_up(command))


if __name__ == "__main__":
    main()

"""Run the CUDA tests, then time eight estimators × five seeds beside the plain implementation.

    MIBENCH_DATA=... python benchmarks/gpu.py

Without MNIST, `--task digits:size=64` has inputs of the same size. `--device cpu` tries this
script where there is no card.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import contenders
import torch
from contenders import Step

import mibench
from mibench.core.devices import resolve_device
from mibench.estimators.neural.stack import stacked_steps
from mibench.evaluations.execution.protocols.stream import TaskStream
from mibench.evaluations.planning.grid import expand_grid

SEEDS = 5
ENDLESS = 10**9


def one_by_one(trainings: list[Step]) -> Step:
    return lambda: [step() for _ in range(SEEDS) for step in trainings]


def stacked(task: str, device: torch.device, precision: str, cuda_graphs: bool) -> Step:
    tasks = [{"name": task, "bits": 4}]
    jobs = expand_grid({"tasks": tasks, "estimators": "dv", "seeds": SEEDS, "steps": ENDLESS})
    groups = contenders.sharing([replace(each, precision=precision) for each in contenders.EIGHT])
    streams = [TaskStream(job, mibench.task(task, bits=4), device) for job in jobs]
    return stacked_steps(groups, streams, cuda_graphs).__next__


def ways(task: str, device: torch.device) -> dict[str, Callable[[], Step]]:
    batches = contenders.stream(task, device)
    found = {
        "plain": lambda: one_by_one(list(contenders.plain(batches))),
        "mibench, one by one": lambda: one_by_one(list(contenders.ours(batches))),
    }
    for graphs in (False, True) if device.type == "cuda" else (False,):
        for precision in ("float32", "tf32", "bf16"):
            name = f"stack, {precision}" + (", CUDA graph" if graphs else "")
            found[name] = lambda p=precision, g=graphs: stacked(task, device, p, g)
    return found


def seconds(step: Step, repeats: int) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - began) / repeats


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="mnist")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    device, is_gpu, status = resolve_device(options.device), options.device == "cuda", 0
    if is_gpu:
        tests = [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", "-m", "cuda", "tests"]
        status = subprocess.run(tests, cwd=Path(__file__).parents[1]).returncode
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    repeats, steps, peaks = 10 if is_gpu else 1, {}, {}
    for name, make in ways(options.task, device).items():
        if is_gpu:
            torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        steps[name] = make()
        seconds(steps[name], repeats)  # Enough to get past the capture of a graph.
        peaks[name] = f"{(torch.cuda.max_memory_allocated() - held) / 1e9:.1f}" if is_gpu else ""
    turns = [{n: seconds(each, repeats) for n, each in steps.items()} for _ in range(options.turns)]
    medians = {name: statistics.median(turn[name] for turn in turns) for name in steps}
    print("| Way | A step of all 40 jobs, ms | Speed | Peak GB |\n|---|---|---|---|")
    for name, own in medians.items():
        print(f"| {name} | {1e3 * own:.2f} | {medians['plain'] / own:.1f}× | {peaks[name]} |")
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Time the joint critic beside another checkout of mibench, in turns.

    git worktree add ../earlier 7002e8c
    python benchmarks/speed_since.py ../earlier steps     # Needs MIBENCH_DATA.
    python benchmarks/speed_since.py ../earlier samples

Each checkout has a process of its own, and only one of them works at a time.
"""

import argparse
import functools
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

WARM_UP_STEPS, TURNS, STEPS_A_TURN = 30, 6, 5
CRITICS = ("infonce", "nwj", "dv", "mine", "js", "smile")


def start(checkout):
    sys.path[:0] = [str(checkout), str(checkout / "benchmarks")]
    import mibench

    assert Path(mibench.__file__).is_relative_to(checkout)


@functools.cache
def training(task, precision):
    import contenders
    import torch

    step = next(contenders.ours(contenders.stream(task, torch.device("cpu")), precision))
    for _ in range(WARM_UP_STEPS if precision == "float32" else 2):
        step()
    return step


def step_seconds(task, precision, threads):
    import torch

    torch.set_num_threads(threads)
    step, began = training(task, precision), time.perf_counter()
    for _ in range(STEPS_A_TURN):
        step()
    return (time.perf_counter() - began) / STEPS_A_TURN


def job(index):
    """Task `index` of the study `hard`, with the critics in turn: its seconds and error in bits."""
    import torch

    from mibench.evaluations.execution.runner import run_group
    from mibench.evaluations.planning.study import load_study

    torch.set_num_threads(1)
    training("gaussian", "float32")
    chosen = load_study("hard", only=[CRITICS[index % len(CRITICS)]]).jobs[index]
    (level,) = run_group([chosen], torch.device("cpu"))[0].record.levels
    error = abs((level.estimate.bits or 0) - level.truth.bits)
    return f"`{chosen.estimator.label}` on `{chosen.task.label}`", level.seconds, error


def steps(pools):
    print("| Task | Format | Threads | Earlier, ms | Now, ms | Times as fast |")
    print("|---|---|--:|--:|--:|--:|")
    for task in ("gaussian", "mnist", "imdb_bert"):
        for case in (("float32", 1), ("float32", 2), ("bf16", 1)):
            turns = [
                [p.submit(step_seconds, task, *case).result() for p in pools] for _ in range(TURNS)
            ]
            before, now = (1e3 * statistics.median(own) for own in zip(*turns, strict=True))
            cells = f"{case[0]} | {case[1]} | {before:.0f} | {now:.0f} | {before / now:.2f}"
            print(f"| `{task}` | {cells} |", flush=True)


def samples(pools, tasks):
    print("| Job | Earlier, s | Now, s | Earlier error, bits | Error now |\n|---|--:|--:|--:|--:|")
    for index in tasks:
        (name, before, was), (_, now, error) = (p.submit(job, index).result() for p in pools)
        print(f"| {name} | {before:.0f} | {now:.0f} | {was:.2f} | {error:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("earlier", type=Path)
    parser.add_argument("part", choices=["steps", "samples"])
    parser.add_argument("tasks", type=int, nargs="*", default=range(24), help="of `hard`, from 0")
    options = parser.parse_args()
    checkouts = (options.earlier.resolve(), Path(__file__).resolve().parents[1])
    pools = [ProcessPoolExecutor(1, get_context("spawn"), start, (each,)) for each in checkouts]
    steps(pools) if options.part == "steps" else samples(pools, options.tasks)

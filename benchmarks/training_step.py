"""Time a training step of the joint critic beside the plain version, in one run.

    MIBENCH_DATA=... python benchmarks/training_step.py

Both draw their batches from mibench's sampler, inside the timed step, and train InfoNCE in the
published set-up. They take turns, so that a busy machine slows both alike. mibench skips ReLUs
that training has silenced, so it is timed twice: with a new critic, and with a trained one.
"""

import argparse
import itertools
import os
import platform
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from mibench.core.devices import resolve_device
from mibench.core.interfaces import Sampler
from mibench.core.registry import build
from mibench.datasets_gen import TASKS
from mibench.estimators.neural.bounds import infonce
from mibench.estimators.neural.trainer import Trainer
from mibench.estimators.neural.variants import InfoNce

Step = Callable[[], object]
SETUP = InfoNce()
FAST_STEPS_PER_TURN = 5


def fast_step(draw: Sampler, generator: torch.Generator) -> Step:
    x, y, *_ = draw(SETUP.batch_size, generator)
    trainer = Trainer(SETUP.training(), x, y, False, np.random.default_rng(0))
    return lambda: SETUP.value(trainer.step(*draw(SETUP.batch_size, generator)[:2])[0])


def plain_step(draw: Sampler, generator: torch.Generator) -> Step:
    """One MLP over all B² concatenated pairs."""
    size = SETUP.batch_size
    x, y, *_ = draw(size, generator)
    sizes = [x[0].numel() + y[0].numel(), *[SETUP.width] * SETUP.hidden_layers]
    hidden = [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    network = nn.Sequential(*hidden, nn.Linear(SETUP.width, 1)).to(x.device)
    optimizer = torch.optim.Adam(network.parameters(), SETUP.learning_rate)

    def step() -> None:
        x, y = (side.flatten(1) for side in draw(size, generator)[:2])
        pairs = torch.cat([x[:, None].expand(-1, size, -1), y[None].expand(size, -1, -1)], dim=2)
        optimizer.zero_grad()
        (-infonce(network(pairs).squeeze(2))).backward()
        optimizer.step()

    return step


def milliseconds(step: Step, repeats: int, device: torch.device) -> float:
    """The median of `repeats` steps, after one that wins the caches back from the rival."""
    clock = []
    for _ in range(repeats + 1):
        step()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        clock.append(time.perf_counter())
    return 1000 * statistics.median(np.diff(clock))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=["gaussian", "mnist", "imdb_bert"])
    parser.add_argument("--turns", type=int, default=25)
    parser.add_argument("--trained-for", type=int, default=2000, metavar="STEPS")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    device = resolve_device(options.device)
    print(f"{platform.machine()}, {os.cpu_count()} cores, {device}, torch {torch.__version__}")
    print("| Task | Plain | mibench, new critic | mibench, trained critic |\n|---|---|---|---|")
    for name in options.tasks:
        draw = build(TASKS, name, {"bits": 4}).sampler(device)
        generator = torch.Generator(device).manual_seed(0)
        plain = plain_step(draw, generator)
        new, trained = fast_step(draw, generator), fast_step(draw, generator)
        for _ in range(options.trained_for):
            trained()
        rivals = [(plain, 1), (new, FAST_STEPS_PER_TURN), (trained, FAST_STEPS_PER_TURN)]
        turns = [[milliseconds(*rival, device) for rival in rivals] for _ in range(options.turns)]
        plain_ms, *fast_ms = np.median(turns, axis=0)
        cells = " | ".join(f"{ms:.1f} ms, {plain_ms / ms:.1f}×" for ms in fast_ms)
        print(f"| `{name}` | {plain_ms:.1f} ms | {cells} |", flush=True)


if __name__ == "__main__":
    main()

"""The ways to train Lee & Rhee's eight estimators that `speed.py` and `gpu.py` time.

Each gives one function for each of its trainings. A call draws a batch with mibench's sampler,
and takes one step in the published set-up: the joint critic, batch 64, all 63 negatives.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

import mibench
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.neural.stream import training_steps
from mibench.estimators.neural.variants import Dv, InfoNce, Js, Mine, Nwj, Smile

Step = Callable[[], object]
Batches = Iterator[tuple[Tensor, Tensor]]

SETUP = InfoNce()
CLIPS = (1.0, 5.0, math.inf)
EIGHT = [SETUP, Nwj(), Dv(), Mine(), Js(), *(Smile(clip=clip) for clip in CLIPS)]
HIDDEN = [SETUP.width] * SETUP.hidden_layers


def stream(task: str, device: torch.device) -> Batches:
    draw = mibench.task(task, bits=4).sampler(device)
    generator = torch.Generator(device).manual_seed(0)
    while True:
        yield draw(SETUP.batch_size, generator)[:2]


def sharing(estimators: list[NeuralEstimator]) -> list[list[NeuralEstimator]]:
    groups = defaultdict(list)
    for estimator in estimators:
        groups[estimator.critic_config()].append(estimator)
    return list(groups.values())


def necessary_flops(x_dim: int, y_dim: int) -> int:
    """The first layer needs a product for its output and one for its weights' gradient, on each
    row. Each later layer needs a third, for its input's gradient, on each pair."""
    later = sum(before * after for before, after in itertools.pairwise([*HIDDEN, 1]))
    first = (x_dim + y_dim) * SETUP.width
    return 2 * (2 * SETUP.batch_size * first + 3 * SETUP.batch_size**2 * later)


def ours(batches: Batches, precision: str = "float32") -> Iterator[Step]:
    for group in sharing([replace(each, precision=precision) for each in EIGHT]):
        yield training_steps(group, batches, np.random.default_rng(0)).__next__


def plain(batches: Batches) -> Iterator[Step]:
    """One MLP over all B² concatenated pairs, and one training for each estimator."""
    return (_plain_step(estimator, batches) for estimator in EIGHT)


def _plain_step(estimator: NeuralEstimator, batches: Batches) -> Step:
    size, (x, y) = SETUP.batch_size, next(batches)
    sizes = [x[0].numel() + y[0].numel(), *HIDDEN]
    hidden = [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    network = nn.Sequential(*hidden, nn.Linear(SETUP.width, 1)).to(x.device)
    optimizer = torch.optim.Adam(network.parameters(), SETUP.learning_rate)
    objective, memory = estimator.objective(), x.new_full((), torch.nan)

    def step() -> Tensor:
        x, y = (side.flatten(1) for side in next(batches))
        pairs = torch.cat([x[:, None].expand(-1, size, -1), y[None].expand(size, -1, -1)], dim=2)
        scores = network(pairs).squeeze(2)
        optimizer.zero_grad()
        objective.loss(PairScores(scores), memory).backward()
        optimizer.step()
        return estimator.value(PairScores(scores.detach()))

    return step


def mist(batches: Batches) -> Iterator[Step]:
    """torch-mist. It has no DV, for which MINE with no memory stands in. It is spared the cost
    of reading an estimate."""
    from torch_mist import estimators

    makers = [estimators.infonce, estimators.nwj, functools.partial(estimators.mine, gamma=0)]
    makers += [estimators.mine, estimators.js]
    makers += [functools.partial(estimators.smile, tau=clip) for clip in CLIPS]
    return (_mist_step(make, batches) for make in makers)


def _mist_step(make: Callable[..., nn.Module], batches: Batches) -> Step:
    x, y = (side.flatten(1) for side in next(batches))
    negatives = SETUP.batch_size - 1
    model = make(x.shape[1], y.shape[1], HIDDEN, critic_type="joint", neg_samples=negatives)
    optimizer = torch.optim.Adam(model.to(x.device).parameters(), SETUP.learning_rate)

    def step() -> None:
        optimizer.zero_grad()
        model.loss(*(side.flatten(1) for side in next(batches))).backward()
        optimizer.step()

    return step

"""Training a network on fixed rows, with early stopping."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.devices import current_device
from mibench.core.errors import DivergedError
from mibench.core.networks.denormals import without_denormals
from mibench.core.seeds import seeded_torch, torch_generator
from mibench.core.stages import report_stage


class EarlyStopping(NamedTuple):
    """When to check the validation score, and when to stop.

    Attributes:
        patience: Training stops after this many checks without an improvement.
        patience_share: But it waits for at least this share of the checks before the last one
            that improved, since a long training improves slowly.
        least_improvement: A smaller gain in the score does not count as one.
        checks_untrained: Whether the model as it starts is a candidate too.
        to_beat: From half its patience on, training also stops if the score would still be under
            this, after twice the gain of the later half of the training so far.
    """

    max_steps: int
    steps_per_check: int
    patience: int
    patience_share: float = 0.0
    least_improvement: float = 1e-4
    checks_untrained: bool = True
    to_beat: float = -math.inf


class Fit(NamedTuple):
    """The best validation score, and whether training stopped for lack of improvement."""

    score: float
    has_converged: bool


@without_denormals()
def fit(
    model: nn.Module,
    step: Callable[[int], Tensor],
    validate: Callable[[], float],
    stopping: EarlyStopping,
    rng: np.random.Generator | None = None,
) -> Fit:
    """Train `model`, and leave it in evaluation mode with the weights that scored best.

    Args:
        step: Takes the training step with the given number, counted from 1, and returns its loss.
        validate: The model's score on the validation rows. Higher is better.
        rng: Seeds any dropout in the model.
    """

    @torch.no_grad()
    def checked_score() -> float:
        model.eval()
        return float(np.nan_to_num(validate(), nan=-math.inf))

    best = checked_score() if stopping.checks_untrained else -math.inf
    best_state, improved_at, has_converged = copy.deepcopy(model.state_dict()), 0, False
    bests = [best]
    for check, done in enumerate(range(0, stopping.max_steps, stopping.steps_per_check), start=1):
        numbers = range(done + 1, min(done + stopping.steps_per_check, stopping.max_steps) + 1)
        model.train()
        with seeded_torch(rng, current_device()) if rng else contextlib.nullcontext():
            _take_steps(step, numbers)
        report_stage()
        score = checked_score()
        if score > best + stopping.least_improvement:
            improved_at = check
        if score > best:
            best, best_state = score, copy.deepcopy(model.state_dict())
        bests.append(best)
        hope = best + 2 * (best - bests[check // 2])
        is_beaten = 2 * check >= stopping.patience and hope < stopping.to_beat
        patience = max(stopping.patience, stopping.patience_share * improved_at)
        if is_beaten or check - improved_at >= patience:
            has_converged = True
            break
    model.load_state_dict(best_state)
    model.eval()
    return Fit(best, has_converged)


def shuffled_batches(
    n: int, batch_size: int, rng: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    """The row numbers of one batch after another, in a new order for each epoch, without end."""
    size, generator = min(batch_size, n), torch_generator(rng, device)
    while True:
        order = torch.randperm(n, generator=generator, device=device)
        yield from order[: n - n % size].view(-1, size)


def _take_steps(step: Callable[[int], Tensor], numbers: range) -> None:
    """The losses stay on the device, and are fetched together."""
    losses = torch.empty(len(numbers), dtype=torch.float64, device=current_device())
    for index, number in enumerate(numbers):
        with torch.enable_grad():
            losses[index] = step(number).detach()
    if len(broken := np.flatnonzero(~losses.isfinite().cpu().numpy())):
        raise DivergedError(f"the loss stopped being finite at step {numbers[broken[0]]}")

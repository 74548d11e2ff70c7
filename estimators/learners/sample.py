"""A learner on a fixed sample: training, early stopping and the estimate use different rows."""

import copy
import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.devices import current_device
from mibench.core.networks.fitting import EarlyStopping, fit, shuffled_batches
from mibench.core.results import Estimate
from mibench.core.seeds import seeded_torch
from mibench.core.stream import Pairs
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.learners.contract import Learner, SetUp, Tensors
from mibench.estimators.learners.readings import held_out_estimate
from mibench.estimators.splits import take, three_way_split

NOT_CONVERGED = "the model may still be improving; raise max_steps"


def learn_sample(
    set_up: SetUp,
    data: PairedData,
    rng: np.random.Generator,
    *,
    batch_size: int,
    max_steps: int,
    patience: int,
    interval: bool,
) -> Estimate:
    """Train a learner, and average its read-out over the test set."""
    splits = three_way_split(len(data), rng, data.groups)
    train, validation, test = (_on_device(data.take(rows)) for rows in splits)
    steps_per_check = int(np.clip(2 * len(splits[0]) // batch_size, 20, 100))
    stopping = EarlyStopping(max_steps, steps_per_check, patience, patience_share=0.3)
    with seeded_torch(rng, current_device()):
        learner, prepare, warnings = set_up(train, validation, rng)
        if not _train(learner, prepare(*train), prepare(*validation), batch_size, stopping, rng):
            warnings += (NOT_CONVERGED,)
        x, y = prepare(*test)
        values = _in_batches(learner.nats, (x, y), batch_size)
        groups = take(data.groups, splits[2])

        def on_part(rows: Array) -> float:
            return float(_in_batches(learner.nats, (x[rows], y[rows]), batch_size).mean())

        def ends() -> intervals.Interval | None:
            if not interval:
                return None
            if len(values) == len(x):
                return intervals.of_mean(values, groups)
            return intervals.from_parts(float(values.mean()), on_part, len(x), rng, groups, 5)

        return held_out_estimate(values, ends).with_warnings(*warnings)


def _train(
    learner: Learner,
    train: Pairs,
    validation: Pairs,
    batch_size: int,
    stopping: EarlyStopping,
    rng: np.random.Generator,
) -> bool:
    """Returns false if the validation loss was still falling at the last step."""
    x, y = train
    batches = shuffled_batches(len(x), batch_size, rng, x.device)
    noise_rng = rng.spawn(1)[0]

    def step(number: int) -> Tensor:
        rows = next(batches)
        loss = learner.update(x[rows], y[rows])
        return torch.as_tensor(0.0 if loss is None else loss)

    def validate() -> float:
        # A loss that draws noise gets the same noise at each check, so that checks are comparable.
        with seeded_torch(copy.deepcopy(noise_rng), x.device):
            return -float(_in_batches(held_out_loss, validation, batch_size).mean())

    model = learner if isinstance(learner, nn.Module) else nn.Module()
    if hasattr(model, "loss"):
        held_out_loss: Callable[[Tensor, Tensor], Tensor] = getattr(model, "loss")  # noqa: B009
        return fit(model, step, validate, stopping).has_converged
    fit(model, step, itertools.count().__next__, stopping)  # Each check beats the one before.
    return True


@torch.no_grad()
def _in_batches(value: Callable[[Tensor, Tensor], Tensor], rows: Pairs, batch_size: int) -> Array:
    """Split the rows into batches of near-equal size, and join the values of all."""
    x, y = rows
    count = max(1, min(math.ceil(len(x) / batch_size), len(x) // 2))
    batches = zip(x.tensor_split(count), y.tensor_split(count), strict=True)
    return torch.cat([value(*batch).reshape(-1) for batch in batches]).double().cpu().numpy()


def _on_device(data: PairedData) -> Tensors:
    arrays = [data.x.values, data.y.values, *([data.given.measurements] if data.given else [])]
    return tuple(torch.from_numpy(each).to(current_device()) for each in arrays)

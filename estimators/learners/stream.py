"""A learner on a stream: each fresh batch is read out, and then learnt from."""

import itertools

import torch
from torch import Tensor, nn

from mibench.core.devices import current_device
from mibench.core.seeds import seeded_torch
from mibench.core.stream import Pairs, Stream, StreamResult
from mibench.estimators.learners.contract import Learner, SetUp
from mibench.estimators.traces import record_steps

REFERENCE_ROWS = 1024
"""The first rows of a stream show the scale of measurements and the classes of labels."""


def learn_stream(set_up: SetUp, stream: Stream, batch_size: int) -> StreamResult:
    """Carry one learner through all levels, and record its read-out at every step."""
    batches = stream.batches(batch_size)
    first = list(itertools.islice(batches, 1 + (REFERENCE_ROWS - 1) // batch_size))
    first_x, first_y = (torch.cat(side) for side in zip(*first, strict=True))
    with seeded_torch(stream.rng("learner"), current_device()):
        learner, prepare, warnings = set_up((first_x, first_y), None, stream.rng())
        steps = (_step(learner, prepare(x, y)) for x, y in itertools.chain(first, batches))
        result = record_steps(steps, stream.level_steps, stream.progress).result(0)
    levels = [
        level._replace(estimate=level.estimate.with_warnings(*warnings)) for level in result.levels
    ]
    return result._replace(levels=levels)


def _step(learner: Learner, batch: Pairs) -> Tensor:
    """The loss and the read-out, in the (2, 1) shape that `record_steps` takes."""
    with torch.no_grad():
        _set_training(learner, False)
        nats = learner.nats(*batch).double().mean()
    with torch.enable_grad():
        _set_training(learner, True)
        loss = learner.update(*batch)
    loss = torch.as_tensor(0.0 if loss is None else loss).detach().to(nats)
    return torch.stack([loss, nats])[:, None]


def _set_training(learner: Learner, is_training: bool) -> None:
    if isinstance(learner, nn.Module):
        learner.train(is_training)

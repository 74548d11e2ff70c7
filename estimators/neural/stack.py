"""Many trainings as one batched model, since a single small critic leaves a GPU idle."""

import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.func import stack_module_state, vmap

from mibench.core.errors import UnsupportedError
from mibench.core.stream import PairSampler, Stream, StreamResult
from mibench.estimators.neural.base import NeuralEstimator
from mibench.estimators.neural.fast import graphs
from mibench.estimators.neural.precision import products_in
from mibench.estimators.neural.scores import PairScores, layout_for
from mibench.estimators.neural.stream import trainer_for
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.traces import record_steps

logger = logging.getLogger(__name__)


def estimate_stack(
    groups: Sequence[Sequence[NeuralEstimator]], streams: Sequence[Stream], cuda_graphs: bool
) -> list[list[StreamResult]]:
    """The results of each group on the first stream, then the next. Time is split equally."""
    steps = stacked_steps(groups, streams, cuda_graphs)
    try:
        traces = record_steps(steps, streams[0].level_steps, streams[0].progress)
    except graphs.CaptureError as error:
        logger.warning("Training a stack again without a CUDA graph: %s", error)
        return estimate_stack(groups, streams, cuda_graphs=False)
    seconds = [total / (len(groups) * len(streams)) for total in traces.level_seconds]
    traces, numbers = replace(traces, level_seconds=seconds), itertools.count()
    return [
        [traces.result(next(numbers), each.ceiling_nats(each.batch_size)) for each in group]
        for _ in streams
        for group in groups
    ]


def stacked_steps(
    groups: Sequence[Sequence[NeuralEstimator]], streams: Sequence[Stream], cuda_graphs: bool
) -> Iterator[Tensor]:
    """The result of each `Stack.step`. Each seed gets the batches that it would get unstacked."""
    size, estimators = groups[0][0].batch_size, list(itertools.chain(*groups))
    trainers = [trainer_for(estimators, each.batches(size), each.rng())[0] for each in streams]
    stack, generators = Stack(trainers, groups), [each.new_generator() for each in streams]

    def level_steps(draw: PairSampler, length: int) -> Iterator[Tensor]:
        def step() -> Tensor:
            return stack.step([draw(size, generator) for generator in generators])

        spare = streams[0].new_generator()  # The trial draws leave the jobs' batches unchanged.
        if cuda_graphs and not graphs.waits_for_device(lambda: draw(size, spare)):
            return itertools.islice(graphs.replays(step, generators), length)
        return (step() for _ in range(length))

    levels = map(level_steps, streams[0].samplers(), streams[0].level_steps)
    return itertools.chain.from_iterable(levels)


class Stack:
    """One critic for each seed and objective. Weights have the shape (seeds, objectives, ...).

    Adam updates each weight independently, so each critic learns as it would on its own.

    Args:
        trainers: A new trainer for each seed, whose critic gives that seed's initial weights.
        groups: For each objective, the estimators that use its critics. All groups must have the
            same configuration apart from the objective.
    """

    def __init__(
        self, trainers: Sequence[CriticTrainer], groups: Sequence[Sequence[NeuralEstimator]]
    ) -> None:
        critics = [trainer.critic for trainer in trainers]
        if len({tuple(each.shape for each in critic.parameters()) for critic in critics}) > 1:
            raise UnsupportedError("the seeds saw different numbers of classes")
        self._trainers, self._groups, self._model = trainers, groups, trainers[0]
        self._objectives = [group[0].objective() for group in groups]
        self._weights = {
            name: torch.stack([weight.detach()] * len(groups), dim=1).requires_grad_()
            for name, weight in stack_module_state(critics)[0].items()
        }
        device = next(iter(self._weights.values())).device
        self._memories = [torch.full((len(trainers),), torch.nan, device=device) for _ in groups]
        self.optimizer = torch.optim.Adam(
            self._weights.values(),
            self._model.config.learning_rate,
            fused=True,
            capturable=device.type == "cuda",
        )

    def step(self, batches: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Learn from a batch for each seed.

        Returns:
            (2, seeds × estimators): the losses and the values, ordered by seed.
        """
        seeds = list(zip(self._trainers, batches, strict=True))
        x = torch.stack([trainer.prepare_x(x) for trainer, (x, _) in seeds])
        y = torch.stack([trainer.prepare_y(y) for trainer, (_, y) in seeds])
        layout = layout_for(x.shape[1], self._model.config.negatives)

        def for_each_seed(function: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
            batched = vmap(lambda values, *rest: function(PairScores(values, layout), *rest))
            result: Tensor = batched(*arguments)
            return result

        score = vmap(
            vmap(
                lambda *inputs: self._model.score_prepared(*inputs).values, in_dims=(None, None, 0)
            )
        )
        with torch.enable_grad(), products_in(self._model.config.precision, x.device):
            scores = score(x, y, self._cast_weights()).unbind(1)
            losses = [
                for_each_seed(objective.loss, *own)
                for objective, *own in zip(self._objectives, scores, self._memories, strict=True)
            ]
            self.optimizer.zero_grad()
            functools.reduce(torch.add, losses).sum().backward()
        self.optimizer.step()
        columns = [
            torch.stack([loss.detach().double(), for_each_seed(each.value, own.detach()).double()])
            for group, loss, own in zip(self._groups, losses, scores, strict=True)
            for each in group
        ]
        return torch.stack(columns, dim=2).flatten(1)

    def _cast_weights(self) -> dict[str, Tensor]:
        """Cast by hand: under `vmap`, autocast skips biases, which turns activations to float32."""
        if self._model.config.precision != "bf16":
            return self._weights
        return {name: weight.bfloat16() for name, weight in self._weights.items()}

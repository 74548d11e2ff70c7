"""Replaying a training step as a CUDA graph, which spares the launch of each small kernel."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

EAGER_STEPS = 3
"""Ordinary training steps before the capture, which needs all lazy initialisation to be done."""


def replays(step: Callable[[], Tensor], generators: Sequence[torch.Generator]) -> Iterator[Tensor]:
    """Yield the result of `step` again and again. Each result is overwritten by the next.

    Args:
        step: It must not wait for the device, and must keep its state in tensors, in place.
        generators: All the generators that `step` draws from.
    """
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for _ in range(EAGER_STEPS):
        side.wait_stream(main)
        with torch.cuda.stream(side):
            result = step()
        main.wait_stream(side)
        yield result
    graph = torch.cuda.CUDAGraph()
    if torch.__version__ < "2.14":  # From then on, capture finds the generators by itself.
        for generator in generators:
            graph.register_generator_state(generator)
    with torch.cuda.graph(graph, stream=side):
        result = step()
    while True:
        graph.replay()
        yield result

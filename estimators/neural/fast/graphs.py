"""Replaying a training step as a CUDA graph, which spares the launch of each small kernel."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from mibench.core.errors import one_line

EAGER_STEPS = 3
"""Ordinary training steps before the capture, which needs all lazy initialisation to be done."""

_lock = threading.Lock()
"""A process has one debug mode, and can capture one graph at a time."""


class CaptureError(Exception):
    """A capture failed. The step's state and generators may be left unusable."""


def waits_for_device(call: Callable[[], object]) -> bool:
    """Whether `call` waits for the GPU, which no graph may do. A first call warms it up."""
    call()
    warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
    with _lock:
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("error")
        try:
            call()
        except Exception:  # A plug-in may wrap torch's error. Any other recurs in training.
            return True
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return False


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
    try:
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # From then on, capture finds the generators by itself.
            for generator in generators:
                graph.register_generator_state(generator)
        # If the capture fails, `graph` does not switch back to the main stream, but `stream` does.
        with _lock, torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
            result = step()
    except Exception as error:
        raise CaptureError(one_line(error)) from error
    while True:
        graph.replay()
        yield result

"""Reading the layers of a torch model while it runs, without changing the model."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import Tensor, nn

from mibench.core.errors import MibenchError, unknown
from mibench.core.networks.torch_state import TORCH_LOCK

Selector = Callable[[nn.Module, tuple[Any, ...], Any], Any]
"""Given a layer, its inputs and its output, returns the tensor to record, or None to skip it."""


class _AllRecordedError(Exception):
    """Ends a forward pass early."""


def layer_output(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
    """The layer's output, or its first element if the layer returns a tuple, list or dict."""
    while isinstance(output, tuple | list | dict) and output:
        output = next(iter(output.values() if isinstance(output, dict) else output))
    return output


@contextlib.contextmanager
def capture(
    model: nn.Module,
    layers: Iterable[str] = (),
    *,
    select: Selector = layer_output,
    copy: bool = True,
    last_only: bool = False,
    stop_early: bool = False,
) -> Iterator[dict[str, Tensor]]:
    """Put a model in evaluation mode, and record the outputs of the named layers as it runs.

    On leaving the block, also after an error, the hooks are removed and each layer returns to the
    mode (training or evaluation) that it had. Gradients are recorded as usual. Threads take turns
    at such blocks, and each records only its own passes.

    Args:
        layers: Names from `model.named_modules()`. The empty name is the model itself.
        select: Chooses what to record in place of the output, such as the layer's input.
        copy: Protect the recorded tensors from later layers that work in place.
        last_only: Keep only the tensor of the layer that ran last, which saves memory.
        stop_early: Leave the block as soon as every layer is recorded, so no later layer runs.

    Yields:
        A dict that fills with each layer's latest tensor.

    >>> import torch
    >>> model = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 2))
    >>> with capture(model, ["1"]) as recorded:
    ...     logits = model(torch.zeros(4, 3))
    >>> recorded["1"].shape
    torch.Size([4, 5])
    """
    modules = named_layers(model, layers)
    recorded: dict[str, Tensor] = {}
    thread = threading.get_ident()

    def record(name: str, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Tensor | None:
        value = select(layer, inputs, output) if threading.get_ident() == thread else None
        if value is None:
            return None
        if not isinstance(value, Tensor):
            raise MibenchError(f"layer {name!r} gives no tensor, but a {type(value).__name__}")
        if last_only:
            recorded.clear()
        recorded[name] = value.clone() if copy and value is not output else value
        if stop_early and len(recorded) == len(modules):
            raise _AllRecordedError
        # The model continues with the copy, so that gradients reach the recorded tensor.
        return value.clone() if copy and value is output else None

    with TORCH_LOCK, contextlib.ExitStack() as undo, contextlib.suppress(_AllRecordedError):
        for layer in model.modules():
            undo.callback(setattr, layer, "training", layer.training)
        model.eval()
        for name, layer in modules.items():
            undo.enter_context(layer.register_forward_hook(functools.partial(record, name)))
        yield recorded


def named_layers(model: nn.Module, names: Iterable[str]) -> dict[str, nn.Module]:
    """Look up layers by name. An unknown name raises an error that suggests the known ones."""
    known: dict[str, nn.Module] = dict(model.named_modules())
    layers = {}
    for name in names:
        if name not in known:
            raise unknown("layer", name, sorted(filter(None, known), key=lambda n: n.count(".")))
        layers[name] = known[name]
    return layers

"""Finding the axis of a layer's output that holds its channels."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from mibench.core.errors import MibenchError

_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d", "conv_transpose")
_CHANNELS_FIRST = ("batch_norm", "group_norm", "instance_norm", "_pool", "interpolate")
_CHANNELS_LAST = ("linear", "embedding", "attention", "lstm", "gru", "rnn_", "transformer")
_MOVES = ("permute", "transpose", "transpose_", "swapaxes", "swapdims", "movedim", "moveaxis")
_RESHAPES = ("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten")
_PRODUCTS = ("matmul", "__matmul__", "bmm", "baddbmm", "einsum", "__get__")


class ChannelTracker(TorchFunctionMode):
    """While a model runs inside it, it follows each tensor's channel axis through the operations.

    A convolution puts its channels at axis 1, and a linear layer at the last axis.

    >>> import torch
    >>> with ChannelTracker(model := nn.Conv2d(1, 4, 1)) as tracker:
    ...     cube = model(torch.zeros(2, 1, 4, 4)).permute(0, 2, 3, 1).contiguous().relu()
    >>> tracker.axis(cube)
    3
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._axes = WeakIdKeyDictionary()
        self._widths = {length for each in model.parameters() for length in each.shape[:2]}
        self._reads_signals = any(isinstance(each, nn.Conv1d) for each in model.modules())

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*arguments, **(keywords or {}))
        output = result[0] if isinstance(result, tuple | list) and result else result
        if isinstance(output, Tensor) and output.ndim > 2 and not output.is_nested:
            self._axes[output] = self._followed(function, arguments, keywords or {}, output)
        return result

    def axis(self, values: Tensor) -> int | None:
        """The channel axis, or None if it is ambiguous. Failing a trace, the shape may tell."""
        if axis := self._axes.get(values):
            return int(axis)
        last, (first_length, *middle, last_length) = values.ndim - 1, values.shape[1:]
        if values.ndim == 3 and not self._reads_signals:
            return last
        for is_first, is_last in (
            (middle[-1:] == [last_length], middle[:1] == [first_length]),  # Images are square.
            (first_length in self._widths, last_length in self._widths),
        ):
            if is_first != is_last:
                return 1 if is_first else last
        return 1 if first_length == 1 else None

    def _followed(
        self, function: Callable[..., Any], arguments: Any, keywords: Any, output: Tensor
    ) -> int | None:
        name = getattr(function, "__name__", "")
        if name.startswith(_CONVOLUTIONS):
            return 1
        inputs = arguments[0] if arguments and isinstance(arguments[0], list | tuple) else arguments
        source = next((x for x in inputs if isinstance(x, Tensor) and self._axes.get(x)), None)
        if source is None or name in _PRODUCTS:
            if any(part in name for part in _CHANNELS_FIRST):
                return 1
            return output.ndim - 1 if any(part in name for part in _CHANNELS_LAST) else None
        axis: int = self._axes[source]
        if name in _MOVES:  # Move a tensor in which only the channel axis is longer than 1.
            marker = source.new_empty([1 + (each == axis) for each in range(source.ndim)])
            return int(function(marker, *arguments[1:], **keywords).shape.index(2))
        if name in _RESHAPES:  # The axis survives if it has as many entries before and after it.
            place = source.shape[axis], math.prod(source.shape[:axis])
            places = [(n, math.prod(output.shape[:each])) for each, n in enumerate(output.shape)]
            return places.index(place) if place in places else None
        return axis if output.ndim == source.ndim else None


def checked_axis(channel_axis: int, values: Tensor) -> int:
    """The user's `channel_axis`, counted from the front."""
    if channel_axis not in (*range(1, values.ndim), *range(1 - values.ndim, 0)):
        raise MibenchError(
            f"channel_axis is {channel_axis!r}, and a layer gives shape {tuple(values.shape)}"
        )
    return channel_axis % values.ndim


def ambiguity(layer: str, values: Tensor) -> str:
    return (
        f"layer {layer!r} gives shape {tuple(values.shape)}, in which the channels could be first "
        "or last; set channel_axis=1 or channel_axis=-1"
    )

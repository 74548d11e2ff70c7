"""The batches of whatever users keep a model's inputs in."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mibench.core.errors import MibenchError

ROWS_AT_ONCE = 64


def batches_of(data: Any) -> Iterator[tuple[Any, Any]]:
    """Inputs, with their labels or None.

    Args:
        data: A loader, a data set, an array of inputs, or a tuple of inputs and labels.
    """
    if isinstance(data, Dataset) or hasattr(data, "with_format"):
        data = DataLoader(data, ROWS_AT_ONCE)
    elif _is_array(data) or isinstance(data, Mapping):
        data = _in_chunks(data)
    elif _is_labelled(data):
        if _rows(data[0]) != len(data[1]):
            raise MibenchError(f"there are {_rows(data[0])} inputs, and {len(data[1])} labels")
        data = zip(_in_chunks(data[0]), _in_chunks(data[1]), strict=True)
    if not isinstance(data, Iterable) or isinstance(data, str):
        raise MibenchError(f"give a loader or a tensor of inputs, not a {type(data).__name__}")
    is_empty = True
    for batch in data:
        is_empty = False
        if isinstance(batch, Mapping):
            inputs = {key: batch[key] for key in batch if key not in ("labels", "label")}
            yield inputs, batch.get("labels", batch.get("label"))
        elif isinstance(batch, tuple | list):
            yield batch[0], batch[1] if batch[1:] else None
        else:
            yield batch, None
    if is_empty:
        raise MibenchError("there are no inputs")


def _is_array(data: Any) -> bool:
    return isinstance(data, Tensor | np.ndarray)


def _is_labelled(data: Any) -> bool:
    """Whether it is inputs and their labels, and not two batches."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        return False
    has_inputs = _is_array(data[0]) or isinstance(data[0], Mapping)
    return has_inputs and np.shape(data[1])[1:] in ((), (1,)) and not isinstance(data[1], Mapping)


def _rows(data: Any) -> int:
    return len(next(iter(data.values()), ()) if isinstance(data, Mapping) else data)


def _in_chunks(data: Any) -> Iterator[Any]:
    for start in range(0, _rows(data), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        yield {key: data[key][rows] for key in data} if isinstance(data, Mapping) else data[rows]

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
    if isinstance(data, Dataset):
        data = DataLoader(data, ROWS_AT_ONCE)
    elif _is_array(data) or (isinstance(data, tuple) and all(map(_is_array, data))):
        sides = data if isinstance(data, tuple) else (data,)
        if len({len(side) for side in sides}) > 1:
            raise MibenchError(f"there are {len(data[0])} inputs, and {len(data[1])} labels")
        starts = range(0, len(sides[0]) if sides else 0, ROWS_AT_ONCE)
        data = ([side[start : start + ROWS_AT_ONCE] for side in sides] for start in starts)
    elif isinstance(data, Mapping):
        data = [data]
    if not isinstance(data, Iterable) or isinstance(data, str):
        raise MibenchError(f"give a loader or a tensor of inputs, not a {type(data).__name__}")
    is_empty = True
    for batch in data:
        is_empty = False
        if isinstance(batch, Mapping):
            yield {key: batch[key] for key in batch if key != "labels"}, batch.get("labels")
        elif isinstance(batch, tuple | list):
            yield batch[0], batch[1] if batch[1:] else None
        else:
            yield batch, None
    if is_empty:
        raise MibenchError("there are no inputs")


def _is_array(data: Any) -> bool:
    return isinstance(data, Tensor | np.ndarray)

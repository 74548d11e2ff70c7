"""The batches of whatever users keep a model's inputs in."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mibench.core.errors import MibenchError, one_line

ROWS_AT_ONCE = 64
TOKENISE = (
    "the model takes numbers, not text: tokenise it first, as in "
    'tokenizer(texts, padding=True, return_tensors="pt")'
)


def batches_of(data: Any) -> Iterator[tuple[Any, Any]]:
    """Inputs, with their labels or None.

    Args:
        data: A loader, a data set, an array of inputs, or a tuple of inputs and labels.
    """
    if _is_text(data):
        raise MibenchError(TOKENISE)
    if isinstance(data, Dataset) or hasattr(data, "with_format"):
        # A loader draws a seed even if it does not shuffle, by default from the caller's generator.
        data = DataLoader(data, ROWS_AT_ONCE, generator=torch.Generator())
    elif _is_array(data) or isinstance(data, Mapping):
        data = _in_chunks(data)
    elif _is_labelled(data):
        if _rows(data[0]) != len(data[1]):
            raise MibenchError(f"there are {_rows(data[0])} inputs, and {len(data[1])} labels")
        data = zip(_in_chunks(data[0]), _in_chunks(data[1]), strict=True)
    if not isinstance(data, Iterable):
        raise MibenchError(f"give a loader or a tensor of inputs, not a {type(data).__name__}")
    is_empty = True
    for batch in data:
        is_empty = False
        if isinstance(batch, Mapping):
            inputs = {key: batch[key] for key in batch if key not in ("labels", "label")}
            # A tokenised data set often still has its column of text.
            inputs = {key: each for key, each in inputs.items() if not _is_text(each)} or inputs
            yield inputs, batch.get("labels", batch.get("label"))
        elif isinstance(batch, tuple | list):
            yield batch[0], batch[1] if batch[1:] else None
        else:
            yield batch, None
    if is_empty:
        raise MibenchError("there are no inputs")


def input_tensor(values: Any) -> Tensor:
    """One of a model's inputs as a tensor, or an error that says how to make it one."""
    if _is_text(values):
        raise MibenchError(TOKENISE)
    if isinstance(values, list) and values and isinstance(values[0], Tensor):
        return torch.stack(values, dim=1)  # A loader turns rows that are lists into columns.
    try:
        return torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MibenchError(
            f"the model's inputs must be tensors, or numbers in rows of equal length, unlike this "
            f"{type(values).__name__} ({one_line(error)}); preprocess or pad them first"
        ) from error


def _is_text(values: Any) -> bool:
    """Whether it is a string, or a list, array or Series that begins with one."""
    if isinstance(values, list | tuple) or (hasattr(values, "iloc") and values.ndim == 1):
        return len(values) > 0 and _is_text(next(iter(values)))
    if isinstance(values, np.ndarray):
        return values.size > 0 and isinstance(values.flat[0], str)
    return isinstance(values, str)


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

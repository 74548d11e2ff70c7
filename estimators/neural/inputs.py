"""Turning the rows of one variable into the flat float32 input of a network."""

from collections.abc import Callable

import torch
from torch import Tensor


def preparer(reference: Tensor, standardize: bool) -> Callable[[Tensor], Tensor]:
    """The map to a network's input for rows like `reference`. Labels are one-hot encoded."""
    if not reference.is_floating_point():
        return OneHot(reference)
    return Standardizer(reference) if standardize else flatten


class OneHot:
    """An indicator for each value that each column of labels has in `reference`."""

    def __init__(self, reference: Tensor) -> None:
        values = [column.unique() for column in reference.reshape(len(reference), -1).T]
        self._values = torch.cat(values)
        self._columns = torch.cat([torch.full_like(own.long(), i) for i, own in enumerate(values)])

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows.reshape(len(rows), -1)[:, self._columns] == self._values).float()


def flatten(rows: Tensor) -> Tensor:
    return rows.reshape(len(rows), -1).float()


class Standardizer:
    """Centres every feature and scales it to unit variance, by the statistics of `reference`.

    The pixels of an image share one scale: on its own, a pixel that is nearly always black
    would be blown up into a huge outlier.
    """

    def __init__(self, reference: Tensor) -> None:
        flat = reference.reshape(len(reference), -1)
        precise = flat if reference.ndim == 4 else flat.double()  # float32 suffices for pixels.
        variance, self.mean = torch.var_mean(precise, dim=0, correction=0)
        if reference.ndim == 4:
            variance = variance.mean()
        self.scale = torch.where(variance > 0, variance.rsqrt(), 1.0)

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows.reshape(len(rows), -1) - self.mean).mul_(self.scale).float()

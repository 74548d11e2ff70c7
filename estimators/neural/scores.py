"""A critic's scores for one batch, with the places of the positive and the negative pairs."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

Layout = Literal["all_pairs", "positive_first"]


@dataclass(frozen=True)
class PairScores:
    """Row i holds the scores of xᵢ: with its own yᵢ (the positive), and with others (negatives).

    Attributes:
        values: In the layout `all_pairs` it is (B, B), and entry (i, j) scores (xᵢ, yⱼ). In
            `positive_first` it is (B, 1 + negatives), with the positives in the first column.
    """

    values: Tensor
    layout: Layout = "all_pairs"

    @classmethod
    def with_negatives(cls, all_pairs: Tensor, negatives: int | None) -> Self:
        """Keep, of a (B, B) matrix, the positives and the negatives that `partners` names."""
        chosen = partners(len(all_pairs), negatives, all_pairs.device)
        return (
            cls(all_pairs) if chosen is None else cls(all_pairs.gather(1, chosen), "positive_first")
        )

    @property
    def positive(self) -> Tensor:
        return self.values.diagonal() if self.layout == "all_pairs" else self.values[:, 0]

    @property
    def negative(self) -> Tensor:
        """A matrix of all other scores. It is sliced, as a boolean mask would make a GPU wait.

        >>> PairScores(torch.arange(9).view(3, 3)).negative.tolist()
        [[1, 2, 3], [5, 6, 7]]
        """
        if self.layout == "positive_first":
            return self.values[:, 1:]
        size = len(self.values)
        return self.values.flatten()[1:].view(size - 1, size + 1)[:, :-1]

    def with_values(self, values: Tensor) -> Self:
        """Other scores in the same layout."""
        return replace(self, values=values)


def layout_for(rows: int, negatives: int | None) -> Layout:
    return "all_pairs" if negatives is None or negatives >= rows - 1 else "positive_first"


def partners(rows: int, negatives: int | None, device: torch.device) -> Tensor | None:
    """Each row's own number, and those of the next `negatives` rows. None stands for all pairs.

    >>> partners(4, 1, torch.device("cpu")).tolist()
    [[0, 1], [1, 2], [2, 3], [3, 0]]
    """
    if negatives is None or layout_for(rows, negatives) == "all_pairs":
        return None
    numbers = torch.arange(rows, device=device)
    return (numbers[:, None] + numbers[: 1 + negatives]) % rows

"""Planting a known MI in a user's rows, by pairing them with each other.

Where classes overlap, same-class pairing gives only a ceiling. So rows are paired by the class
that a linear model predicts for them. That is a function of the row, which makes the MI exact.
"""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mibench.core.errors import MibenchError
from mibench.core.types import Array

FEWEST_IN_A_CLASS = 5
MOST_FITTED_ROWS = 5000


@dataclass(frozen=True)
class Planting:
    """A user's rows, each with a class that is a known function of the row.

    Attributes:
        rows: The rows whose predicted class is not too rare to pair.
        codes: Their predicted classes, numbered from 0.
        agreement: The share of held-out rows whose predicted class is their label.
    """

    rows: Array
    codes: Array
    agreement: float

    @classmethod
    def of(cls, features: Array, labels: Array, rng: np.random.Generator) -> Self:
        flat, order = features.reshape(len(features), -1), rng.permutation(len(features))
        fitted, held_out = np.split(order, [min(MOST_FITTED_ROWS, len(order) * 3 // 4)])
        if len(np.unique(labels[fitted])) < 2:
            raise MibenchError("the label has only one class, or nearly so")
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            predicted = model.fit(flat[fitted], labels[fitted]).predict(flat)
        kept = np.bincount(predicted)[predicted] >= FEWEST_IN_A_CLASS
        values, codes = np.unique(predicted[kept], return_inverse=True)
        if len(values) < 2:
            raise MibenchError(
                f"the features do not divide the rows into two classes of {FEWEST_IN_A_CLASS} "
                "or more; use more rows, or other columns"
            )
        return cls(features[kept], codes, float((predicted == labels)[held_out].mean()))

    def nats(self, shuffled: float = 0) -> float:
        """The MI when that share of the rows get a partner of a random class."""
        prior = np.bincount(self.codes) / len(self.codes)
        channel = (1 - shuffled) * np.eye(len(prior)) + shuffled * prior
        return max(0.0, float(entr(prior).sum() - prior @ entr(channel).sum(axis=1)))

    def partners(self, share_of_most: float, rng: np.random.Generator) -> Array:
        """For each row the index of its partner, so that the MI is `share_of_most` × `nats()`."""
        wanted, shuffled = share_of_most * self.nats(), 1 - share_of_most
        if 0 < share_of_most < 1:
            shuffled = brentq(lambda share: self.nats(share) - wanted, 0, 1)
        # A row's partner is the next row in a random cycle through its class, and never itself.
        order, partners = rng.permutation(len(self.codes)), np.empty(len(self.codes), int)
        for code in range(self.codes.max() + 1):
            members = order[self.codes[order] == code]
            partners[members] = np.roll(members, 1)
        chosen = rng.permutation(len(partners))[: round(shuffled * len(partners))]
        partners[chosen] = partners[np.roll(chosen, 1)]
        return partners

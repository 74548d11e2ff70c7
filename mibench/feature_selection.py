"""Feature selection for scikit-learn: a score function, and a selector."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mibench.analysis.answer import Request
from mibench.analysis.context import RowOptions
from mibench.analysis.kinds import Labels
from mibench.analysis.questions.ranking import ColumnRanking
from mibench.analysis.questions.selection import select_forward
from mibench.core.types import Array
from mibench.questions_api import FAST_ESTIMATOR

__all__ = ["MISelector", "mutual_info"]


def mutual_info(
    X: Any,
    y: Any,
    *,
    estimator: Any = FAST_ESTIMATOR,
    given: Any = None,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
) -> Array:
    """Each column's MI with the target, as the `score_func` of `SelectKBest`.

    Like scikit-learn's own scores, the values are in nats and never negative. The target may be
    classes or measurements. A column that cannot be estimated scores 0. The options are `rank`'s.
    """
    ranking = ColumnRanking(X, y, RowOptions(given, groups, time, block))
    table = ranking.in_column_order(Request.of(estimator, labels, 0, seed))
    return np.asarray(table["bits"].fillna(0).clip(lower=0).to_numpy() * np.log(2))


class MISelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Adds features one at a time, each for what it tells beyond those already chosen.

    A copy of a chosen feature therefore adds nothing. Columns may hold numbers or text, and may
    have missing values.

    Args:
        n_features_to_select: With `auto`, it goes on while a permutation test finds that another
            feature adds information. It chooses at least one.
        mi_estimator: The spec of an estimator that takes a condition.
        labels, block: As in `mibench.rank`.

    Attributes:
        order_: The positions of the chosen features, in the order of their choice.
        gains_bits_: What each of them added.
        selection_: Both as a DataFrame, by the features' names.
    """

    def __init__(
        self,
        n_features_to_select: int | Literal["auto"] = "auto",
        *,
        mi_estimator: Any = FAST_ESTIMATOR,
        labels: Labels = "auto",
        block: int | None = None,
        seed: int = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.mi_estimator = mi_estimator
        self.labels = labels
        self.block = block
        self.seed = seed

    def fit(
        self, X: Any, y: Any, *, given: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """`given`, `groups` and `time` describe the rows, as in `mibench.rank`."""
        if isinstance(X, pd.DataFrame):  # Its columns may be of kinds that scikit-learn refuses.
            validate_data(self, X, y, skip_check_array=True)
        else:
            settings = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 4}
            X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, **settings)
        ranking = ColumnRanking(X, y, RowOptions(given, groups, time, self.block))
        count = None if self.n_features_to_select == "auto" else self.n_features_to_select
        request = Request.of(self.mi_estimator, self.labels, 0, self.seed)
        chosen = select_forward(ranking, request, count)
        self.selection_ = chosen
        self.order_, self.gains_bits_ = chosen["position"].to_numpy(), chosen["bits"].to_numpy()
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

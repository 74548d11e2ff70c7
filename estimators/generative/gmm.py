"""MI from a Gaussian mixture and its own marginals. On a fixed sample it needs no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mibench.core.columns import is_labels
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate
from mibench.core.settings import Count
from mibench.core.stream import Stream, StreamResult
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals
from mibench.estimators.conditioning import FEWEST_ROWS_TO_LEARN, over_classes
from mibench.estimators.generative.reduction import Reduction, require_measurements
from mibench.estimators.generative.selection import Choice, Rows, choose_mixture
from mibench.estimators.learners.readings import held_out_estimate
from mibench.estimators.splits import take, three_way_split


@dataclass(frozen=True, kw_only=True)
class Gmm(Estimator):
    """The mean of log q(x, y) − log q(x) − log q(y) on held-out rows, for a Gaussian mixture q.

    The marginals are the mixture's own, in closed form. Validation likelihood chooses the number
    of components and how far their covariances are shrunk. With labels, each class has its own
    components. See Czyż et al. on mixtures and pointwise MI: https://arxiv.org/abs/2310.10240

    Settings:
        max_components: The sizes 1, 2, 4, … are tried up to this.
        ranks: Map each column to normal scores first. By default both ways are tried.
        max_columns: A wider variable is reduced to this many principal components.
        batch_size, refit_steps: On a stream, the mixture is fitted anew to the latest 6,400 rows
            after every `refit_steps` batches.
    """

    runs_on_streams = True
    takes_condition = True
    outlier_sensitive = False

    max_components: Count = 32
    ranks: bool | None = None
    max_columns: Count = 100
    batch_size: Count = 64
    refit_steps: Count = 100

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        return over_classes(lambda part: self._estimate(part, rng), data, FEWEST_ROWS_TO_LEARN)

    def _estimate(self, data: PairedData, rng: np.random.Generator) -> Estimate:
        splits = three_way_split(len(data), rng, data.groups)
        x, y, given = data.x.values, data.y.values, np.empty((len(data), 0))
        prepare, warnings = self.inputs(x[splits[0]], y[splits[0]], rng)
        if data.given:
            of_given = Reduction(data.given.measurements[splits[0]], "given", self.max_columns, rng)
            given, warnings = of_given(data.given.measurements), warnings + of_given.warnings

        def inputs(rows: Array) -> Rows:
            measured, other = prepare(x[rows], y[rows])
            return np.hstack([measured, given[rows]]), other

        choice = self.choose(inputs(splits[0]), inputs(splits[1]), rng)
        values = choice.pointwise_nats(*inputs(splits[2]), given.shape[1])
        groups = take(data.groups, splits[2])
        estimate = held_out_estimate(values, lambda: intervals.of_mean(values, groups))
        return estimate.with_warnings(*warnings)

    def estimate_stream(self, group: Sequence[Self], stream: Stream) -> list[StreamResult]:
        from mibench.estimators.generative.gmm_stream import mixture_stream

        return [mixture_stream(self, stream)]

    def inputs(
        self, x: Array, y: Array, rng: np.random.Generator
    ) -> tuple[Callable[[Array, Array], Rows], tuple[str, ...]]:
        """The map from rows like these to a mixture's input, and any warnings about it."""
        require_measurements(x, y)
        if is_labels(x):
            of_y = Reduction(y, "y", self.max_columns, rng)
            return lambda x, y: (of_y(y), x), of_y.warnings
        of_x = Reduction(x, "x", self.max_columns, rng)
        if is_labels(y):
            return lambda x, y: (of_x(x), y), of_x.warnings
        of_y = Reduction(y, "y", self.max_columns, rng)
        return lambda x, y: (of_x(x), of_y(y)), of_x.warnings + of_y.warnings

    def choose(self, train: Rows, validation: Rows, rng: np.random.Generator) -> Choice:
        return choose_mixture(train, validation, self.ranks, self.max_components, rng)

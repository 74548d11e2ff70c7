"""What `mibench.estimate` returns, and how it is printed."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mibench.core.results import COVERED, Covered, Estimate, Quantity
from mibench.core.types import Array

Measure = Literal["mi", "conditional_mi", "transfer_entropy"]

_MEASURES = {
    "conditional_mi": "conditional mutual information",
    "transfer_entropy": "transfer entropy",
}
_QUANTITIES = {
    "shannon_mi": "Shannon mutual information",
    "sliced_mi": "sliced mutual information, which is not comparable with Shannon's",
    "v_information": "V-information, the part of Shannon's that the model can use",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Estimate):
    """An estimate of the information between a user's two variables.

    Attributes:
        bits: The value, also given as `nats`. It is None unless `status` is `ok`, and `reason`
            then says why.
        interval_bits: A 95% interval, if one was asked for and could be found. It is also given
            as `interval_nats`.
        interval_covers: What that is an interval for: the `truth`; a `lower_bound`, so that only
            its lower end holds for the truth; or the estimator's `own_mean`, without its bias.
        p_value: That of a permutation test of independence, if one was asked for.
        null: What the p-value rests on, such as the number and kind of the permutations.
        measure: `mi`, `conditional_mi` or `transfer_entropy`.
        estimator: The estimator's spec.
        method: The method that answered, which `auto` chooses for each data set.
        quantity: `shannon_mi`, `sliced_mi` or `v_information`.
        lower_bound: Whether the value is a lower bound on that quantity, apart from its scatter.
        labels: Which variables were read as labels: `x`, `y`, `both` or `none`.
        pointwise_nats: A value for each row, if the estimator gives them.
        warnings: Reasons to doubt the value.
    """

    estimator: str
    method: str
    quantity: Quantity
    lower_bound: bool
    interval_covers: Covered
    labels: str
    rows: int
    pointwise_nats: Array | None = field(compare=False)
    null: str | None = None
    measure: Measure = "mi"

    def __str__(self) -> str:
        kind = "a lower bound on" if self.lower_bound else "an estimate of"
        read = {"none": "", "both": "; x and y read as labels"}.get(
            self.labels, f"; {self.labels} read as labels"
        )
        is_named = self.method == self.estimator.partition(":")[0]
        lines = [
            self._headline() + ("" if self.nats is None else f" ({self.nats:z.4f} nats)"),
            f"{self.estimator} on {self.rows:,} rows{read}",
            *([] if is_named else [f"Method: {self.method}."]),
            f"It is {kind} {_MEASURES.get(self.measure) or _QUANTITIES[self.quantity]}.",
        ]
        if self.interval_bits:
            low, high = self.interval_bits
            covered = COVERED[self.interval_covers]
            lines.append(f"95% interval: {low:z.4f} to {high:z.4f} bits, {covered}.")
        if self.p_value is not None:
            lines.append(
                f"p-value: {self.p_value:.3g}{f', from {self.null}' if self.null else ''}."
            )
        return "\n".join([*lines, *(f"Warning: {warning}." for warning in self.warnings)])

    def __repr__(self) -> str:
        count = len(self.warnings)
        warned = f", with {count} warning{'s' if count > 1 else ''}" if count else ""
        tested = "" if self.p_value is None else f", p = {self.p_value:.3g}"
        return f"<Result: {self._headline()}{tested}, by {self.estimator}{warned}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython and Jupyter show the whole text, so that no warning is missed."""
        printer.text(str(self))

    def _headline(self) -> str:
        if self.bits is None:
            return f"{self.status}: {self.reason}"
        value = f"{self.bits:z.4f} bits"
        if self.interval_covers != "lower_bound":
            return value
        if self.interval_bits is None:
            return f"at least about {value}"
        return f"at least {max(0, self.interval_bits[0]):z.4f} bits; the estimate is {value}"

"""The table of docs/results/auto.md on unseen tasks, from a store of the study `unseen`.

mibench sweep unseen --out results/unseen
python benchmarks/auto_unseen.py results/unseen
"""

import sys

import numpy as np
import pandas as pd

import mibench
from mibench.core.units import to_bits

LEAST_TOLERANCE_BITS = to_bits(0.05)


def scored(results: pd.DataFrame) -> pd.DataFrame:
    """An estimator that gives no value is scored as if it had said 0, and its interval fails."""
    truth = results["truth_bits"]
    error = (results["estimate_bits"].fillna(0) - truth).abs()
    is_open = results["interval_covers"] == "lower_bound"
    reaches = is_open | (results["interval_high_bits"] >= truth - 1e-9)
    return results.assign(
        error=error,
        within=(error <= np.maximum(LEAST_TOLERANCE_BITS, truth / 10))
        & (results["status"] == "ok"),
        holds=(results["interval_low_bits"] <= truth + 1e-9) & reaches,
        two_sided=results["interval_high_bits"].notna() & ~is_open,
        failed=results["status"] != "ok",
    )


if __name__ == "__main__":
    results = scored(mibench.load_results(sys.argv[1]))
    print("| Estimator | Within | Mean error (bits) | Intervals that hold | Two-sided | No value |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, own in sorted(
        results.groupby("estimator"), key=lambda each: -each[1]["within"].sum()
    ):
        within, *counts = (own[key].sum() for key in ("within", "holds", "two_sided", "failed"))
        print(
            f"| `{name}` | {within} | {own['error'].mean():.2f} | {' | '.join(map(str, counts))} |"
        )
    auto = results[results["estimator"] == "auto"]
    shown = [
        "task",
        "size",
        "truth_bits",
        "estimate_bits",
        "interval_low_bits",
        "interval_high_bits",
    ]
    print("\nWhere auto misses, or its interval does not hold:")
    print(auto[~auto["within"] | ~auto["holds"]][[*shown, "interval_covers"]].round(2).to_string())

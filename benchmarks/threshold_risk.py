"""How often a certified threshold breaks its risk, over simulated validation sets.

Confidence is uniform on [0, 1], and each case gives the probability of an error at each
confidence, so that the true risk of any threshold is known.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

import mibench

SETS, RISK, CONFIDENCE = 500, 0.05, 0.95
GRID = (np.arange(100_000) + 0.5) / 100_000
CASES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Errors fall steeply with confidence": lambda u: 0.5 * (1 - u) ** 3,
    "Errors fall slowly": lambda u: 0.02 + 0.1 * (1 - u),
    "The most confident 2% are often wrong": lambda u: np.where(u > 0.98, 0.3, 0.5 * (1 - u) ** 3),
    "Errors are 5.1% everywhere": lambda u: np.full_like(u, 0.051),
}


def simulate(case: str, rows: int, sets: int = SETS) -> dict[str, float]:
    rng, error_rate = np.random.default_rng(rows), CASES[case]
    true_risks = error_rate(GRID)[::-1].cumsum()[::-1] / np.arange(len(GRID), 0, -1)
    scorer = mibench.fit_scorer("logit_margin", val={"logits": [[0, 3]], "labels": [1]})
    broken, coverages = 0, []
    for _ in range(sets):
        confidence = rng.random(rows)
        labels = (rng.random(rows) >= error_rate(confidence)).astype(int)
        val = {"logits": np.column_stack([-confidence / 2, confidence / 2]), "labels": labels}
        accepted = scorer.threshold(val, RISK, CONFIDENCE).accepts(GRID)
        broken += accepted.any() and true_risks[accepted.argmax()] > RISK
        coverages.append(accepted.mean())
    best = 1 - GRID[true_risks <= RISK].min(initial=1)
    return {"broken": broken / sets, "coverage": float(np.mean(coverages)), "best": best}


if __name__ == "__main__":
    results = {(case, rows): simulate(case, rows) for case in CASES for rows in (500, 5000)}
    print((100 * pd.DataFrame(results).T).round(1).to_string())

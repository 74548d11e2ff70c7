"""How often a certified threshold breaks its risk, over simulated validation sets.

Confidence is uniform on [0, 1], and each case gives the probability of an error at each
confidence, so that the true risk of any threshold is known. A last case certifies `delta_knn` on
rows of which 0% to 100% were fitted, and takes the true risk from 20,000 new rows.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import mibench
from mibench.evaluations.confidence.thresholds import RiskTarget, certify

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


def classified(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    labels, features = rng.integers(2, size=rows), rng.normal(size=(rows, 4))
    features[np.arange(rows), labels] += 1.2
    return {"logits": features[:, :2], "features": features, "labels": labels}


def simulate_overlap(sets: int = SETS, rows: int = 1000, risk: float = 0.15) -> dict[str, float]:
    """`broken_if_all_count` is what a certificate would give that did not recognise the rows."""
    rng, found = np.random.default_rng(0), []
    for share in np.linspace(0, 1, sets):
        if len(found) % 50 == 0:
            fitted, future = classified(rng, rows), classified(rng, 20_000)
            scorer = mibench.fit_scorer("delta_knn:k=5", val=fitted)
            scored = scorer.score(future)
            is_wrong = scored.predicted != future["labels"]
        old = rng.permutation(rows)[: round(share * rows)]
        new = classified(rng, rows - len(old))
        val = {key: np.concatenate([fitted[key][old], new[key]]) for key in new}
        own = scorer.score(val)
        naive = certify(own.confidence, own.predicted == val["labels"], RiskTarget(risk))
        is_accepted = np.zeros(len(is_wrong), bool)
        if len(old) < rows:  # Otherwise it is an error.
            with warnings.catch_warnings(action="ignore"):
                is_accepted = scorer.threshold(val, risk, CONFIDENCE).accepts(scored.confidence)
        is_broken = [
            is_wrong[each].sum() > risk * each.sum()
            for each in (is_accepted, naive.accepts(scored.confidence))
        ]
        found.append([*is_broken, is_accepted.mean()])
    names = ("broken", "broken_if_all_count", "coverage")
    return dict(zip(names, np.mean(found, axis=0).tolist(), strict=True))


if __name__ == "__main__":
    results = {(case, rows): simulate(case, rows) for case in CASES for rows in (500, 5000)}
    print((100 * pd.DataFrame(results).T).round(1).to_string())
    print("\nWith fitted rows:", {k: f"{v:.1%}" for k, v in simulate_overlap().items()})

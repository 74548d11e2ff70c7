"""What each model and view of `auto` adds, on tasks that were used in its tuning.

    OMP_NUM_THREADS=1 python benchmarks/auto_parts.py

Each task is searched once. The answer is then chosen again without the candidates that use a part.
"""

import re
import sys

import numpy as np
import pandas as pd

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.auto.search import search
from mibench.estimators.auto.verdict import verdict
from mibench.estimators.regression.problem import Problem

SEEDS = range(80)
PARTS = {
    "A Gaussian": "Gaussian(?! copula| mixture)",
    "A Gaussian copula": "Gaussian copula",
    "A t copula": "Student t copula",
    "Mixtures": "mixture(?! of ranks)",
    "Mixtures of ranks": "mixture of ranks",
    "Nearest neighbours": "neighbours",
    "Curves": "spline regression and",
    "Regressions": "measured by",
    "Linear discriminants": "linear discriminant",
    "Quadratic discriminants": "quadratic discriminant",
    "Discriminants of ranks": "discriminant of ranks",
    "Logistic regression": "logistic",
    "Boosted trees": "boosted trees",
    "The critic": "critic",
    "Screened columns": r"of the \d+ columns",
    "Sums over groups": "a sum over",
    "Principal components": "principal components",
    "Independent components": "independent components",
    "Learnt projections": "learnt projections",
}


def scores(seed):
    task, rng = mibench.task(f"random:seed={seed}"), np.random.default_rng(seed)
    x, y, _ = task.sample(task.rows, seed)
    problem, truth = Problem.of(PairedData.of(np.asarray(x), np.asarray(y)), rng), task.truth.nats
    found = search(problem, 3000)
    for part, pattern in {"Nothing": "^$", **PARTS}.items():
        kept = [each for each in found.candidates if not re.search(pattern, each.method)]
        estimate = verdict(problem, found._replace(candidates=kept))
        error = abs(estimate.nats - truth) / max(truth, 0.5)
        yield part, error <= 0.1, min(error, 1), estimate.interval_covers == "truth"


if __name__ == "__main__":
    rows = []
    for seed in map(int, sys.argv[1:] or SEEDS):
        rows += scores(seed)
        print(f"Task {seed} is done", file=sys.stderr)
    print("| Without | Within the tolerance | Mean relative error | Two-sided |\n|---|--:|--:|--:|")
    for part, own in pd.DataFrame(rows).groupby(0, sort=False):
        print(f"| {part} | {own[1].sum()} | {own[2].mean():.2%} | {own[3].sum()} |")

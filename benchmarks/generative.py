"""Known values that `gmm`, `flow` and `minde` reproduce or miss, and their cost.

    OMP_NUM_THREADS=1 python benchmarks/generative.py

Each estimator runs at its defaults with seed 0. Times are CPU times.
"""

import time

import numpy as np

import mibench

ESTIMATORS = ("gmm", "flow", "minde")
CASES = [
    ("gaussian:dim=40,bits=28.854", 10_000, (*ESTIMATORS, "minde:form=orthogonal")),
    ("bend_and_mix:shape=x", 5000, ESTIMATORS),
    ("clusters:classes=50,dim=4,separation=8", 2000, ESTIMATORS),
    ("correlated_student:dim=25,dof=3,bits=4", 10_000, ESTIMATORS),
    ("correlated_student:dim=25,dof=3,bits=4", 1000, ESTIMATORS),
]
"""The task, its rows, and the estimators to run. 28.854 bits are 20 nats."""


def main() -> None:
    print("| Task | Rows | Estimator | True nats | Estimate | Error | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for spec, rows, estimators in CASES:
        task = mibench.task(spec)
        x, y, _ = task.sample(rows)
        labels = "y" if y.dtype.kind == "i" else "none"
        for estimator in estimators:
            began = time.process_time()
            result = mibench.estimate(x, y, estimator, labels=labels)
            seconds = time.process_time() - began
            margin = np.ptp(result.interval_nats or [0]) / 2
            error = f"{result.nats / task.truth.nats - 1:+.1%}".replace("-", "−")
            print(
                f"| `{spec}` | {rows:,} | `{estimator}` | {task.truth.nats:.2f} "
                f"| {result.nats:.2f} ± {margin:.2f} | {error} | {seconds:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

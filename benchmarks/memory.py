"""Peak memory of estimators on 100,000 rows in 10 dimensions, each in a new process.

    python benchmarks/memory.py [SPEC ...]

The peak includes Python and its libraries. Trainings are cut short, which leaves it as it is.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import mibench

ROWS = 100_000
MEASUREMENTS, LABELS = "gaussian:dim=10", "mixture:dim=10,classes=10,bits=2"
CASES = [
    ("auto:max_steps=200", MEASUREMENTS),
    *(
        (f"{name}:max_steps=200", MEASUREMENTS)
        for name in ("infonce", "nwj", "dv", "mine", "js", "smile", "club")
    ),
    ("pmi:max_steps=200", MEASUREMENTS),
    ("pmi:critic=joint,max_steps=5,folds=2", MEASUREMENTS),
    *(
        (f"psi:method={m}", task)
        for m in ("gaussian", "binned", "kde")
        for task in (MEASUREMENTS, LABELS)
    ),
    ("pvi", LABELS),
    ("pvi:family=mlp,max_steps=200", LABELS),
    ("cca", MEASUREMENTS),
    ("discrete", MEASUREMENTS),
    *((name, task) for name in ("ksg", "kde") for task in (MEASUREMENTS, LABELS)),
]


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(estimator: str, task: str) -> str:
    x, y, _ = mibench.task(task).sample(ROWS)
    if estimator == "discrete":
        x, y = x > 0, y > 0
    mibench.estimate(x, y, estimator, device="cpu")
    against = "labels" if y.dtype.kind in "bi" else "10 columns"
    return f"| `{estimator}` | {against} | {peak_gigabytes():.2f} |"


if __name__ == "__main__":
    print("| Estimator | Y | Peak GB |\n|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in CASES:
            if case[0] in sys.argv[1:] or not sys.argv[1:]:
                print(pool.submit(measure, *case).result(), flush=True)

"""The time of `auto` on one core: 10,000 rows of up to 100 columns, and a whole small command.

OMP_NUM_THREADS=1 python benchmarks/auto_speed.py
"""

import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np

import mibench

ROWS = 10_000
TASKS = [
    "gaussian:dim=50,bits=20,rotate=true",
    "regression:pad=99/0,bits=1,signal=square",
    "regression:pad=97,bits=1,signal=product,inputs=2,response=label",
    "gaussian:lift=50,bits=4",
    "student:dim=2,dof=1",
    "sparse_normal:dim=25,maps=cdf/spiral",
]


def command_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        rows = np.hstack(mibench.task("bivariate_normal").sample(1000)[:2])
        np.savetxt(file := f"{folder}/rows.csv", rows, delimiter=",", header="a,b", comments="")
        command = [sys.executable, "-m", "mibench", "estimate", file, "--x=a", "--y=b"]
        runs = timeit.repeat(
            lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=5
        )
    return float(np.median(runs))


if __name__ == "__main__":
    print("| Data | Seconds |\n|---|--:|")
    for spec in sys.argv[1:] or TASKS:
        x, y, _ = mibench.task(spec).sample(ROWS)
        began = time.process_time()
        mibench.estimate(x, y)
        print(f"| `{spec}` | {time.process_time() - began:.0f} |", flush=True)
    print(f"| The whole command, on two columns of 1,000 rows | {command_seconds():.1f} |")

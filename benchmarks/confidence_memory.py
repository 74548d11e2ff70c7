"""Peak memory of `mibench confidence` on 50,000 test rows of 1,000 classes, with Gaussian PSI."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CLASSES = 1000
ROWS = {"train": 20_000, "val": 10_000, "test": 50_000}
BASELINES = ["softmax_margin", "max_logit", "logit_margin", "negative_entropy", "negative_gini"]


def main() -> None:
    rng, arrays = np.random.default_rng(0), {}
    for split, rows in ROWS.items():
        labels = rng.integers(CLASSES, size=rows)
        logits = rng.standard_normal((rows, CLASSES), np.float32)
        logits[np.arange(rows), labels] += 4
        arrays |= {f"{split}_logits": logits, f"{split}_labels": labels}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "outputs.npz"), **arrays)
        scores = [f"--score={name}" for name in (*BASELINES, "psi")]
        began = time.perf_counter()
        command = [sys.executable, "-m", "mibench", "confidence", path, "--out", folder, *scores]
        subprocess.run(command, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{peak:.2f} GB at the peak, in {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()

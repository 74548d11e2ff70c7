"""Reading chosen columns of a CSV file, beside `pandas.read_csv` with the same `usecols`.

    python benchmarks/reading.py [--repeats N] [long] [wide]

Each reading runs in a new process. The time is CPU time after the imports, and the least of the
repeats. The memory is the peak of the whole process. The largest file takes 1.5 GB on disk.
"""

import argparse
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = {
    "long": [(100_000, 20), (1_000_000, 20), (10_000_000, 20)],
    "wide": [(200, 7_000), (2_000, 7_000), (200, 70_000)],
}
DISTINCT_CELLS = 500_000


def write_table(path: Path, rows: int, columns: int) -> None:
    """Numbers with four decimals, and a last column of labels. A block of rows is repeated."""
    rng = np.random.default_rng(0)
    block_rows = min(rows, 20_000, 10 * max(1, DISTINCT_CELLS // columns // 10))
    np.savetxt(text := io.StringIO(), rng.normal(size=(block_rows, columns - 1)), "%.4f", ",")
    labels = rng.choice(["low", "high"], block_rows)
    block = [f"{a},{b}\n" for a, b in zip(text.getvalue().splitlines(), labels, strict=True)]
    with path.open("w") as file:
        file.write(",".join([*(f"c{n}" for n in range(columns - 1)), "label\n"]))
        for start in range(0, rows, block_rows):
            file.writelines(block[: rows - start])


def measure(reader: str, path: Path, x: str, y: str) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    if reader == "mibench":
        from mibench.io.tables.reading import Reading, read_file

        began = time.process_time()
        read_file(path, {"x": [x], "y": [y]}, Reading())
    else:
        began = time.process_time()
        pd.read_csv(path, usecols=None if x == "*" else [x, y])
    seconds, unit = time.process_time() - began, 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(path: Path, x: str, y: str, repeats: int) -> str:
    ours, theirs = (
        np.min([in_new_process(measure, reader, path, x, y) for _ in range(repeats)], axis=0)
        for reader in ("mibench", "pandas")
    )
    time_ratio, memory_ratio = ours / theirs
    return (
        f"{ours[0]:.2f} | {theirs[0]:.2f} | {time_ratio:.2f} | "
        f"{ours[1]:,.0f} | {theirs[1]:,.0f} | {memory_ratio:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--most-cells", type=float, default=np.inf)
    options = parser.parse_args()
    print("| Rows × columns | Chosen | Seconds | pandas | Ratio | Peak MB | pandas | Ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for shape in options.shapes:
        choices = {"2 of numbers": ("c1", "c2"), "all": ("*", "label")}
        if shape == "long":
            choices = {"2 of numbers": ("c1", "c2"), "numbers and labels": ("c1", "label")}
        for rows, columns in SHAPES[shape]:
            if rows * columns > options.most_cells:
                continue
            with tempfile.TemporaryDirectory() as folder:
                in_new_process(write_table, path := Path(folder, "table.csv"), rows, columns)
                for name, (x, y) in choices.items():
                    figures = compare(path, x, y, options.repeats)
                    print(f"| {rows:,} × {columns:,} | {name} | {figures} |", flush=True)

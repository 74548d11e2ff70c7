"""Reading chosen columns of a CSV file, beside `pandas.read_csv` without and with `usecols`.

    python benchmarks/reading.py [--repeats N] [long] [wide]

Each reading runs in a new process. The time is CPU time after the imports, and the least of the
repeats. The memory is the peak of the whole process.
"""

import argparse
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = {
    "long": [(100_000, 20), (1_000_000, 20)],
    "wide": [(200, 7_000), (2_000, 7_000), (200, 70_000)],
}
CHOICES = {"2": ("c1", "label"), "all": ("*", "label")}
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


def compare(path: Path, choices: list[str], repeats: int) -> Iterator[str]:
    def best(reader: str, choice: str) -> np.ndarray:
        runs = [in_new_process(measure, reader, path, *CHOICES[choice]) for _ in range(repeats)]
        return np.min(runs, axis=0)

    whole = best("pandas", "all")
    for choice in choices:
        ours, chosen = best("mibench", choice), whole if choice == "all" else best("pandas", choice)
        ratios = " | ".join(f"{ratio:.2f}" for ratio in [*ours / whole, *ours / chosen])
        yield f"{choice} | {ours[0]:.2f} | {ours[1]:,.0f} | {ratios}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    print(
        "| Rows × columns | Chosen | Seconds | Peak MB | Time ÷ `read_csv` | Memory ÷ `read_csv` "
        "| Time ÷ `usecols` | Memory ÷ `usecols` |\n" + "|---" * 8 + "|"
    )
    for shape in options.shapes:
        for rows, columns in SHAPES[shape]:
            with tempfile.TemporaryDirectory() as folder:
                in_new_process(write_table, path := Path(folder, "table.csv"), rows, columns)
                for figures in compare(path, list(CHOICES), options.repeats):
                    print(f"| {rows:,} × {columns:,} | {figures} |", flush=True)

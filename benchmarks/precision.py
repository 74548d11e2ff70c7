"""What TF32 and bf16 do to the estimates, on the same batches and from the same first weights.

    MIBENCH_DATA=... python benchmarks/precision.py DIR

It uses a GPU if there is one. A CPU imitates a format that it lacks. The store in DIR lets it
resume.
"""

import argparse

import pandas as pd

import mibench

STUDY = {
    "steps": 400,
    "seeds": 3,
    "tasks": ["gaussian:bits=6", "mnist:bits=6"],
    "estimators": [{"name": ["infonce", "js", "smile"], "precision": ["float32", "tf32", "bf16"]}],
}


def print_table(results: pd.DataFrame) -> None:
    print("| Task | Estimator | float32, bits | TF32 moves it by | bf16 moves it by |")
    print("|---" * 5 + "|")
    for (task, name), rows in results.groupby(["task_name", "estimator_name"]):
        bits = rows.pivot(index="seed", columns="estimator.precision", values="estimate_bits")
        columns = [bits["float32"], *(bits[each] - bits["float32"] for each in ("tf32", "bf16"))]
        cells = " | ".join(f"{each.mean():z.3f} ± {each.std():.3f}" for each in columns)
        print(f"| `{task}` | `{name}` | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("store", help="the folder in which results are stored")
    options = parser.parse_args()
    print_table(mibench.sweep(STUDY, options.store).fillna({"estimator.precision": "float32"}))


if __name__ == "__main__":
    main()

"""What TF32 and bf16 do to the estimates, on the same batches and from the same first weights.

    MIBENCH_DATA=... python benchmarks/precision.py DIR
    python benchmarks/precision.py DIR --staircase    # bf16 on 20,000 steps.

It uses a GPU if there is one. A CPU imitates a format that it lacks. The store in DIR lets it
resume.
"""

import argparse
import itertools

import pandas as pd

import mibench

SHORT = {
    "steps": 400,
    "seeds": 3,
    "tasks": ["gaussian:bits=6", "mnist:bits=6"],
    "estimators": [{"name": ["infonce", "js", "smile"], "precision": ["float32", "tf32", "bf16"]}],
}
STAIRCASE = {
    "steps": 20_000,
    "seeds": 3,
    "tasks": ["gaussian:bits=2/4/6/8/10"],
    "estimators": [
        {
            "name": ["js", "smile:clip=1", "smile:clip=5", "smile:clip=inf"],
            "width": 64,
            "precision": ["float32", "bf16"],
        }
    ],
}


def print_short(results: pd.DataFrame) -> None:
    print("| Task | Estimator | float32, bits | TF32 moves it by | bf16 moves it by |")
    print("|---" * 5 + "|")
    for (task, name), rows in results.groupby(["task_name", "estimator_name"]):
        bits = rows.pivot(index="seed", columns="estimator.precision", values="estimate_bits")
        columns = [bits["float32"], *(bits[each] - bits["float32"] for each in ("tf32", "bf16"))]
        cells = " | ".join(f"{each.mean():z.3f} ± {each.std():.3f}" for each in columns)
        print(f"| `{task}` | `{name}` | {cells} |")


def print_staircase(results: pd.DataFrame) -> None:
    """The mean absolute change of a level's estimate, by bf16 and by another seed."""
    print("| Estimator | bf16 moves a level by | Another seed moves it by |")
    print("|---" * 3 + "|")
    for (name, clip), rows in results.groupby(["estimator_name", "estimator.clip"], dropna=False):
        bits = rows.pivot(
            index="level", columns=["estimator.precision", "seed"], values="estimate_bits"
        )
        exact = bits["float32"]
        by_seed = pd.concat(exact[a] - exact[b] for a, b in itertools.combinations(exact, 2))
        changes = [(bits["bf16"] - exact).stack(), by_seed]
        cells = " | ".join(f"{each.abs().mean():.3f}" for each in changes)
        print(f"| `{name}{'' if pd.isna(clip) else f':clip={float(clip):g}'}` | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("store", help="the folder in which results are stored")
    parser.add_argument("--staircase", action="store_true", help="the full-length comparison")
    options = parser.parse_args()
    study, show = (STAIRCASE, print_staircase) if options.staircase else (SHORT, print_short)
    show(mibench.sweep(study, options.store).fillna({"estimator.precision": "float32"}))


if __name__ == "__main__":
    main()

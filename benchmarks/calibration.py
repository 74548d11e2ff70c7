"""False positives and power of the permutation test, and the power of tigramite's CMIknn.

python benchmarks/calibration.py nulls      # 500 data sets of each kind
python benchmarks/calibration.py power      # needs the benchmarks extra
python benchmarks/calibration.py ccmi       # auto on CCMI's model I
"""

import argparse

import numpy as np
from scipy.signal import lfilter

import mibench

ROWS = 300
PERMUTATIONS = 59
LEVEL = 0.05


def from_task(spec: str):
    task = mibench.task(spec)
    return lambda seed: task.sample(ROWS, seed)


def plain(seed: int) -> tuple:
    return *mibench.task("gaussian:dim=1,bits=0").sample(ROWS, seed)[:2], None


def series(seed: int) -> tuple:
    noise = np.random.default_rng(seed).normal(size=(2, ROWS + 200))
    return *lfilter([1], [1, -0.9], noise)[:, 200:], None


NULLS = {
    "Independent rows": plain,
    "A nonlinear confounder": from_task("confounded:bits=0,effect=waves"),
    "Labels as the condition": from_task("confounded:bits=0,effect=classes"),
    "Two AR(1) series, coefficient 0.9, with no `block` given": series,
    "A confounder that sets the spread": from_task("confounded:bits=0,effect=spread"),
    "A linear confounder in 5 columns": from_task("confounded:bits=0,effect=linear,conditions=5"),
}
ALTERNATIVES = [
    "confounded:bits=0.02,effect=linear",
    "confounded:bits=0.02,effect=waves",
    "confounded:bits=0.02,effect=spread",
    "confounded:bits=0.15,effect=waves,relation=sizes",
    "confounded:bits=0.03,effect=waves,conditions=3",
    "confounded:bits=0,effect=waves,conditions=3",  # Its null twin, to show false positives.
]


def our_p_value(x, y, given, seed: int) -> float:
    settings = {"given": given, "permutations": PERMUTATIONS, "seed": seed, "interval": False}
    return mibench.estimate(x, y, "ksg", **settings).p_value


def tigramite_p_value(x, y, given, seed: int) -> float:
    from tigramite.independence_tests.cmiknn import CMIknn

    test = CMIknn(sig_samples=PERMUTATIONS, sig_blocklength=1, workers=1, seed=seed)
    return test.run_test_raw(x, y, given)[1]


def rejections(p_value, draw, count: int) -> str:
    return f"{np.mean([p_value(*draw(seed), seed) <= LEVEL for seed in range(count)]):.1%}"


def nulls() -> None:
    print("| Null data | Rejected |\n|---|--:|")
    for name, draw in NULLS.items():
        print(f"| {name} | {rejections(our_p_value, draw, 500)} |", flush=True)


def power() -> None:
    print("| Task | mibench | CMIknn |\n|---|--:|--:|")
    for spec in ALTERNATIVES:
        draw = from_task(spec)
        cells = [rejections(p_value, draw, 100) for p_value in (our_p_value, tigramite_p_value)]
        print(f"| `{spec}` | {' | '.join(cells)} |", flush=True)


def ccmi() -> None:
    print("| Conditions | Rows | Truth (nats) | `auto` | `ksg` |\n|--:|--:|--:|--:|--:|")
    for conditions in (20, 100):
        task = mibench.task("ccmi", conditions=conditions)
        x, y, given = task.sample(rows := 5000)
        found = [
            mibench.estimate(x, y, e, given=given, interval=False).nats for e in ("auto", "ksg")
        ]
        cells = " | ".join(f"{nats:.3f}" for nats in (task.truth.nats, *found))
        print(f"| {conditions} | {rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (nulls, power, ccmi)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()

"""Time KSG and Gaussian PSI beside other implementations, in turns.

pip install ".[benchmarks]" && python benchmarks/estimator_speed.py
"""

import statistics
import time
from collections.abc import Callable

import ennemi
import numpy as np
from scipy import special, stats
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.pointwise.psi import Psi

TURNS = 5
PROJECTIONS = 500


def compare(work: str, rivals: dict[str, Callable[[], float]]) -> None:
    """Each rival returns its estimate in nats, to show that they do the same work."""
    values = {name: run() for name, run in rivals.items()}
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(TURNS):
        for name, run in rivals.items():
            time.sleep(0.5)  # Until the last rival's BLAS threads have stopped spinning.
            began = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        ratio = median / medians["mibench"]
        print(f"| {work} | {name} | {median:.3f} | {ratio:.1f}× | {values[name]:.4f} |", flush=True)


def compare_ksg() -> None:
    x, y, _ = mibench.task("bivariate_normal").sample(100_000)
    compare(
        "KSG, two columns",
        {
            "mibench": lambda: mibench.estimate(x, y, "ksg").nats,
            "ennemi": lambda: ennemi.estimate_mi(y[:, 0], x[:, 0]).item(),
            "scikit-learn": lambda: mutual_info_regression(x, y[:, 0], random_state=0).item(),
        },
    )
    x, y, _ = mibench.task("mixture:dim=1").sample(100_000)
    compare(
        "KSG, a column and a label",
        {
            "mibench": lambda: mibench.estimate(x, y, "ksg").nats,
            "ennemi": lambda: ennemi.estimate_mi(y[:, 0], x[:, 0], discrete_y=True).item(),
            "scikit-learn": lambda: mutual_info_classif(x, y[:, 0], random_state=0).item(),
        },
    )


def compare_psi(dim: int) -> None:
    x, y, _ = mibench.task(f"mixture:dim={dim},classes=10,bits=2").sample(60_000)
    train, labels, test = x[:50_000], y[:50_000, 0], x[50_000:]
    own = np.arange(10_000), y[50_000:, 0]

    def ours() -> float:
        scorer = Psi(projections=PROJECTIONS).fit(
            PairedData.of(train, labels), np.random.default_rng(0)
        )
        return scorer.all_classes(test)[own].mean()

    def loop() -> float:
        members = [np.flatnonzero(labels == label) for label in range(10)]
        log_prior = np.log(np.bincount(labels) / len(labels))[:, None]
        total = 0
        for direction in np.random.default_rng(0).standard_normal((dim, PROJECTIONS)).T:
            seen, new = train @ direction, test @ direction
            logs = np.array([stats.norm.logpdf(new, *stats.norm.fit(seen[m])) for m in members])
            total += logs - special.logsumexp(logs + log_prior, axis=0)
        return total.T[own].mean() / PROJECTIONS

    compare(
        f"Gaussian PSI, {dim} features", {"mibench": ours, "loop with `scipy.stats.norm`": loop}
    )


if __name__ == "__main__":
    print("| Work | Implementation | Seconds | Against mibench | Nats |\n|---|---|---|---|---|")
    compare_ksg()
    compare_psi(10)
    compare_psi(128)

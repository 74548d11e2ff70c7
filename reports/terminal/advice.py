"""The ranking and the verdict of `mibench advise`."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from mibench.analysis.advice.trials import Trial, Tried
from mibench.core.units import to_bits
from mibench.reports.tables.leaderboard import tolerance_bits


def as_json(tried: Tried) -> dict[str, Any]:
    design, trials, own_bits = tried
    truths = np.array(list(map(to_bits, design.truths_nats)))
    rows = [_row(trial, truths) for trial in trials]
    ranked = sorted((row for row in rows if row["status"] == "ok"), key=lambda r: r["error_bits"])
    return {
        **design.facts,
        "columns": design.x[0].size,
        "estimate_bits": own_bits,
        "truth_bits": truths.tolist(),
        "best": ranked[0]["estimator"] if ranked else None,
        "verdict": _verdict(ranked, truths),
        "estimators": ranked + [row for row in rows if row["status"] != "ok"],
    }


def as_table(advice: dict[Any, Any]) -> pd.DataFrame:
    """A row for each estimator that finished, best first. The other facts are in its `attrs`."""
    names = [f"at {bits:.2f}" for bits in advice["truth_bits"]]
    finished = [row for row in advice["estimators"] if row["status"] == "ok"]
    table = pd.DataFrame(
        [[r["error_bits"], *r["estimate_bits"], r["seconds"], r["rounds"]] for r in finished],
        [row["estimator"] for row in finished],
        ["error_bits", *names, "seconds", "rounds"],
    )
    table.attrs.update(advice.items(), question="advise")
    return table


def as_text(advice: dict[Any, Any]) -> str:
    truths = [f"{bits:.2f}" for bits in advice["truth_bits"]]
    setting = (
        f"{advice['rows']:,} of your rows were paired anew, so that they share "
        f"{', '.join(truths[:-1])} or {truths[-1]} bits. The pairing is by {advice['carrier']}. "
        "Stronger dependence, or another kind, may rank the estimators otherwise."
    )
    if advice["estimate_bits"] is not None:
        setting = f"As you paired them, auto finds {advice['estimate_bits']:.2f} bits. {setting}"
    cells = as_table(advice).rename(columns={"error_bits": "mean error"})
    table = cells.to_string(float_format="{:z.2f}".format)
    notes = [
        f"{row['estimator']}: {row['reason']}" for row in advice["estimators"] if row["reason"]
    ]
    blocks = [textwrap.fill(advice["verdict"], 100), textwrap.fill(setting, 100)]
    if len(cells):
        blocks.append(f"{table}\nEstimates and errors are in bits; seconds are for one estimate.")
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def _row(trial: Trial, truths: Any) -> dict[str, Any]:
    row: dict[str, Any] = {"estimator": trial.spec, "status": "ok", "reason": None}
    if trial.failure and not trial.rounds:
        return row | {"status": trial.failure.status, "reason": trial.failure.reason}
    if not trial.rounds:
        return row | {"status": "skipped", "reason": "out of time; raise --budget"}
    bits = np.array([[each.bits for each in own.estimates] for own in trial.rounds], float)
    return row | {
        "error_bits": float(np.abs(bits - truths).mean()),
        "estimate_bits": bits.mean(axis=0).tolist(),
        "seconds": float(np.mean([own.seconds for own in trial.rounds])) / len(truths),
        "rounds": len(trial.rounds),
        "reason": trial.failure and f"a later round failed: {trial.failure.reason}",
    }


def _verdict(ranked: list[dict[str, Any]], truths: Any) -> str:
    if not ranked:
        return "No estimator finished. Raise --budget, or use fewer rows or columns."

    def holds(row: dict[str, Any]) -> bool:
        return bool((np.abs(row["estimate_bits"] - truths) <= tolerance_bits(truths)).all())

    best, trusted = ranked[0], [row for row in ranked if holds(row)]
    name, error = best["estimator"], f"{best['error_bits']:.2f} bits"
    if holds(best):
        sentences = [f"Use {name}: its mean error is {error}."]
        quickest = min(trusted, key=lambda row: row["seconds"])
        if quickest["seconds"] < best["seconds"] / 3:
            sentences.append(f"{quickest['estimator']} is close enough too, and far quicker.")
    else:
        sentences = [
            f"{name} comes closest, but with a mean error of {error}: it reads "
            f"{best['estimate_bits'][-1]:z.2f} of {truths[-1]:.2f} bits. Treat its values as rough."
        ]
    if rash := [row["estimator"] for row in ranked if row["estimate_bits"][0] > tolerance_bits(0)]:
        sentences.append(f"Beware of {', '.join(rash)}, which found dependence where none was.")
    return " ".join(sentences)

"""Stored streams beside the levels of Lee & Rhee's published runs.

`lee_rhee_levels.csv` summarises the traces at github.com/kyungeun-lee/mibenchmark: the mean and
standard deviation, in bits, of the last 2,000 batches of each level of a run with one seed.
"""

import math
from importlib import resources
from typing import Any

import pandas as pd

from mibench.core.specs import format_value
from mibench.core.units import to_bits

FULL_STEPS = 20_000
STAIRCASE = (2, 4, 6, 8, 10)
TOLERANCE_BITS = 0.25
JUDGED_UP_TO_BITS = 8

JS_OFFSET_BITS = to_bits(1 / math.e)
"""Their JS estimate gives log r to a bound that needs 1 + log r, and so is this much too low."""

_RUN = ["schedule", "domain", "sources", "dim", "nuisance", "encoder"]
_RUN += ["critic", "width", "hidden_layers", "bound"]
_AS_PUBLISHED: dict[str, tuple[Any, ...]] = {
    "task.cubic": (False,),
    "task.classes": (("0", "1"),),
    "task.prior": ((),),
    "task.layout": ("mosaic",),
    "task.y": ("example",),
    "task.dataset": ("mnist", "imdb_bert"),
    "task.split": ("train",),
    "task.layer": (),
    "task.pooling": (),
    "estimator.decay": (0.9,),
    "estimator.offset": (0,),
    "estimator.embedding": (32,),
    "estimator.batch_size": (64,),
    "estimator.negatives": (),
    "estimator.precision": ("float32",),
    "estimator.learning_rate": (5e-4,),
    "estimator.standardize": (False,),
}
"""A setting that is present must have one of these values."""


def compare(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each level that has a published twin, with our mean over the seeds that are `ok`.

    `agrees` is missing for a level that is not judged: above 8 bits, or of another length.
    """
    keys = ["task", "estimator", "size"]
    streams = results[results["protocol"] == "stream"]
    runs = streams.drop_duplicates(keys).to_dict("records")
    setups = [[*(run[key] for key in keys), *setup] for run in runs if (setup := _setup(run))]
    levels = streams.groupby([*keys, "truth_bits", "truth_kind"], sort=False)["estimate_bits"]
    ours = levels.agg(estimate_bits="mean", seeds="count").reset_index()
    ours = ours.merge(pd.DataFrame(setups, columns=[*keys, *_RUN, "offset_bits"]), on=keys)
    table = ours.assign(true_bits=ours["truth_bits"].round(3)).merge(
        _published(), on=[*_RUN, "true_bits"]
    )
    table["published_bits"] = table["mean_bits"] + table["offset_bits"]
    table["difference_bits"] = table["estimate_bits"] - table["published_bits"]
    both_failed = table["estimate_bits"].isna() & table["published_bits"].isna()
    agrees = (table["difference_bits"].abs() <= TOLERANCE_BITS) | both_failed
    is_judged = (table["size"] == FULL_STEPS) & (table["truth_bits"] <= JUDGED_UP_TO_BITS)
    table["agrees"] = agrees.astype("boolean").where(is_judged)
    shown = ["truth_bits", "truth_kind", "seeds", "estimate_bits", "published_bits"]
    shown += ["difference_bits", "agrees"]
    return table[[*keys, *shown]].rename(columns={"size": "steps"})


def verdict(table: pd.DataFrame) -> str:
    judged = table["agrees"].dropna()
    offset = f"For `js`, theirs are raised by their known offset of {JS_OFFSET_BITS:.3f} bits."
    if judged.empty:
        return f"None of these runs has the published {FULL_STEPS:,} steps. {offset}"
    return (
        f"{judged.sum()} of {len(judged)} full-length levels up to {JUDGED_UP_TO_BITS} bits are "
        f"within {TOLERANCE_BITS} bits of Lee & Rhee's. {offset}"
    )


def _published() -> pd.DataFrame:
    with resources.files(__package__).joinpath("lee_rhee_levels.csv").open("rb") as file:
        return pd.read_csv(file).rename(columns={"estimator": "bound"})


def _setup(row: dict[Any, Any]) -> list[Any] | None:
    """The values of `_RUN` and the known offset, unless the job differs in some other way."""
    run = {key: value for key, value in row.items() if not pd.isna(value)}
    domain, bits = run["task_name"], run.get("task.bits", ())
    if any(run[key] not in allowed for key, allowed in _AS_PUBLISHED.items() if key in run):
        return None
    if "estimator.critic" not in run:
        return None
    if domain not in ("gaussian", "mnist", "imdb_bert") or (len(bits) > 1 and bits != STAIRCASE):
        return None
    sources = run.get("task.sources") or run["task.dim"]
    nuisance, encoder = run.get("task.nuisance", 0.0), run.get("task.encoder", "none")
    dim = sources * (768 if domain == "imdb_bert" else 1)
    if domain == "mnist":  # They gave i-RevNet three channels.
        size = run["task.size"] or (0,)
        dim = size[0] * size[-1] * (3 if nuisance or encoder == "irevnet" else 1)
    bound = run["estimator_name"]
    if bound == "smile":
        bound += f"-{format_value(run['estimator.clip'])}"
    critic = [run.get(f"estimator.{key}") for key in ("critic", "width", "hidden_layers")]
    schedule = "stepwise" if len(bits) > 1 else "single"
    offset = JS_OFFSET_BITS * (bound == "js" and "estimator.offset" not in run)
    return [schedule, domain, sources, dim, nuisance, encoder, *critic, bound, offset]

"""Errors against the truth, from the rows of a store."""

import numpy as np
import pandas as pd

from mibench.reports.labels import EXPERIMENT, protocol_text
from mibench.reports.shortfall import is_oracle

STATUSES = ["ok", "diverged", "skipped", "error"]


def accuracy(results: pd.DataFrame) -> pd.DataFrame:
    """Bias, variance and MSE = bias² + variance, for each level, over the seeds that are `ok`.

    The variance is that of one estimate: of one batch's in a stream, and of one sample's, which
    takes two seeds to see. A quantity other than Shannon MI has no bias and no MSE.
    """
    flagged = results.assign(
        failed=results["status"].isin(["diverged", "error"]),
        within=results["batch_sd_bits"] ** 2,
        is_oracle=is_oracle(results),
    )
    groups = flagged.groupby([*EXPERIMENT, "estimator", "quantity", "level"], sort=False)
    table = groups.agg(
        truth_bits=("truth_bits", "first"),
        estimate_bits=("estimate_bits", "mean"),
        within=("within", "mean"),
        ok=("estimate_bits", "count"),
        failed=("failed", "sum"),
    )
    table["is_oracle"] = groups["is_oracle"].first()
    table["variance_bits2"] = groups["estimate_bits"].var(ddof=0) + table["within"].fillna(0)
    table = table.reset_index()
    is_shannon = table["quantity"] == "shannon_mi"
    table["bias_bits"] = (table["estimate_bits"] - table["truth_bits"]).where(is_shannon)
    table["mse_bits2"] = table["bias_bits"] ** 2 + table["variance_bits2"]
    table.loc[table["within"].isna() & (table["ok"] < 2), "variance_bits2"] = np.nan
    return table.drop(columns="within")


def pair_errors(results: pd.DataFrame) -> pd.DataFrame:
    """For estimators that score single pairs, their agreement with the true pointwise MI."""
    keys = ["estimator", "quantity", "truth_bits"]
    scored = results.dropna(subset="pair_rmse_bits").groupby(keys, sort=False)
    return scored[["pair_rmse_bits", "pair_rank_correlation"]].mean().reset_index()


def leaders(levels: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, the best estimators with an error at every level. No oracle counts."""
    rows = []
    for (protocol, size, task), table in levels.groupby(EXPERIMENT, sort=False):
        complete = (
            table[~table["is_oracle"]]
            .groupby("estimator")
            .filter(lambda own: own["mse_bits2"].notna().all() and not own["failed"].any())
        )
        row: dict[str, object] = {"Task": task, "Protocol": protocol_text(protocol, size)}
        for winner, figure, errors in (
            ("Least biased", "Mean |bias| (bits)", complete["bias_bits"].abs()),
            ("Lowest MSE", "Mean MSE (bits²)", complete["mse_bits2"]),
        ):
            means = errors.groupby(complete["estimator"]).mean()
            row |= {winner: means.idxmin() if len(means) else None, figure: means.min()}
        rows.append(row)
    return pd.DataFrame(rows)


def status_counts(results: pd.DataFrame) -> pd.DataFrame:
    """How many levels of each estimator ended in each status."""
    counts = pd.crosstab(results["estimator"], results["status"])
    return counts.reindex(columns=STATUSES, fill_value=0).reset_index()


def run_times(results: pd.DataFrame) -> pd.DataFrame:
    """The median over seeds of a job's seconds, for jobs that ran to their end."""
    whole = results[(results["status"] == "ok").groupby(results["job_key"]).transform("all")]
    keys = [*EXPERIMENT, "estimator", "device"]
    jobs = whole.groupby([*keys, "job_key"], sort=False)["seconds"].sum()
    return jobs.groupby(keys, sort=False).median().reset_index()

"""Errors against the truth, from the rows of a store."""

from typing import get_args

import numpy as np
import pandas as pd

from mibench.core.results import FAILED, Status
from mibench.reports.labels import EXPERIMENT, is_oracle
from mibench.reports.tables.errors import signed_error
from mibench.reports.tables.intervals import t_margin

LEAST_BIASED, MEAN_BIAS = "Least biased", "Mean |bias| (bits)"


def accuracy(results: pd.DataFrame) -> pd.DataFrame:
    """Bias, variance and MSE = bias² + variance, for each level, over the seeds that are `ok`.

    All three describe the estimate that a job reports, across seeds, for every estimator and
    protocol. The scatter of single batches within a stream is apart, as `batch_variance_bits2`.
    A quantity other than Shannon MI has no bias and no MSE. A value between the floor and the
    ceiling has no error, so there the MSE can be below bias² + variance.
    """
    flagged = results.assign(
        failed=results["status"].isin(FAILED),
        squared_error=signed_error(results) ** 2,
        batch_variance=results["batch_sd_bits"] ** 2,
        is_oracle=is_oracle(results),
    )
    groups = flagged.groupby([*EXPERIMENT, "estimator", "quantity", "level"], sort=False)
    table = groups.agg(
        truth_bits=("truth_bits", "first"),
        truth_kind=("truth_kind", "first"),
        floor_bits=("floor_bits", "first"),
        estimate_bits=("estimate_bits", "mean"),
        batch_variance_bits2=("batch_variance", "mean"),
        mse_bits2=("squared_error", "mean"),
        ok=("estimate_bits", "count"),
        failed=("failed", "sum"),
    )
    table["is_oracle"] = groups["is_oracle"].first()
    table["variance_bits2"] = groups["estimate_bits"].var(ddof=0)
    table["bias_margin_bits"] = t_margin(groups["estimate_bits"].std(), table["ok"])
    table = table.reset_index()
    is_shannon = table["quantity"] == "shannon_mi"
    table["bias_bits"] = signed_error(table).where(is_shannon)
    table["mse_bits2"] = table.pop("mse_bits2").where(is_shannon)
    table.loc[table["ok"] < 2, "variance_bits2"] = np.nan
    return table


def pair_errors(results: pd.DataFrame) -> pd.DataFrame:
    """For estimators that score single pairs, their agreement with the true pointwise MI."""
    keys = ["estimator", "quantity", "truth_bits", "truth_kind"]
    scored = results.dropna(subset="pair_rmse_bits").groupby(keys, sort=False)
    return scored[["pair_rmse_bits", "pair_rank_correlation"]].mean().reset_index()


def leaders(levels: pd.DataFrame) -> pd.DataFrame:
    """For each experiment, the best estimators with an error at every level. No oracle counts."""
    keys = [*EXPERIMENT, "estimator"]
    flagged = levels.assign(
        bias=levels["bias_bits"].abs(),
        is_out=levels["mse_bits2"].isna() | (levels["failed"] > 0) | levels["is_oracle"],
    )
    means = flagged.groupby(keys)[["bias", "mse_bits2", "is_out"]].mean().reset_index()
    table = levels[EXPERIMENT].drop_duplicates()
    for column, winner, figure in (
        ("bias", LEAST_BIASED, MEAN_BIAS),
        ("mse_bits2", "Lowest MSE", "Mean MSE (bits²)"),
    ):
        best = _least(means[means["is_out"] == 0], column)[[*keys, column]]
        best = best.rename(columns={"estimator": winner, column: figure})
        table = table.merge(best, on=EXPERIMENT, how="left")
    return table[["task", *table.columns.drop("task")]]


def floor_table(levels: pd.DataFrame) -> pd.DataFrame:
    """For the last level of each experiment that has a floor: the closest estimate beside it."""
    last = levels.groupby(EXPERIMENT)["level"].transform("max")
    floored = levels[(levels["level"] == last) & levels["floor_bits"].notna()]
    rivals = floored.assign(distance=floored["bias_bits"].abs().mask(floored["is_oracle"]))
    closest = _least(rivals.dropna(subset="distance"), "distance")
    table = floored.drop_duplicates(EXPERIMENT)[
        ["task", "protocol", "size", "truth_bits", "floor_bits"]
    ]
    table = table.merge(closest[[*EXPERIMENT, "estimate_bits", "estimator"]], how="left")
    return table.rename(columns={"truth_bits": "Ceiling (bits)", "estimate_bits": "Closest (bits)"})


def _least(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.sort_values(column, kind="stable").drop_duplicates(EXPERIMENT)


def status_counts(results: pd.DataFrame) -> pd.DataFrame:
    """How many levels of each estimator ended in each status."""
    counts = results.groupby(["estimator", "status"]).size().unstack(fill_value=0)
    return counts.reindex(columns=get_args(Status), fill_value=0).reset_index()


def run_times(results: pd.DataFrame) -> pd.DataFrame:
    """The median over seeds of a job's seconds, for jobs that ran to their end."""
    is_timed = (results["status"] == "ok") & results["seconds"].notna()
    whole = results[is_timed.groupby(results["job_key"]).transform("all")]
    keys = [*EXPERIMENT, "estimator", "device"]
    jobs = whole.groupby([*keys, "job_key"], sort=False)["seconds"].sum()
    return jobs.groupby(keys, sort=False).median().reset_index()

"""A sweep's results as plain text."""

from typing import Any

import pandas as pd

from mibench.reports.labels import EXPERIMENT, protocol_text, shorten_estimators, truth_heading
from mibench.reports.tables import leaderboard, rejections
from mibench.reports.tables.contests import Contest, contests, shipped_contests
from mibench.reports.tables.errors import MEASURE
from mibench.reports.tables.published import verdict

MOST_LINES = 300
_CELL = ["level", "status", "estimate_bits"]


def summary_text(results: pd.DataFrame) -> str:
    boards = map(_leaderboard_text, [*contests(results), *shipped_contests(results)])
    return "\n".join([_estimates_text(results), *boards, *_rejections_text(results)])


def _rejections_text(results: pd.DataFrame) -> list[str]:
    if not len(summary := rejections.by_estimator(results)):
        return []
    table = rejections.rejections_table(summary).set_index("Estimator").rename_axis(None)
    return [f"Tests of independence, at p ≤ {rejections.LEVEL}\n{table.to_string()}\n"]


def _leaderboard_text(contest: Contest) -> str:
    table = leaderboard.ranking_table(leaderboard.ranking(contest.rows))
    lines = [
        f"Leaderboard: {contest.title}",
        table.set_index("Estimator").rename_axis(None).to_string(),
    ]
    lines += [leaderboard.SCORE, MEASURE]
    lines.append(f"Within: levels {leaderboard.RULE}, with a 95% Wilson interval over tasks.")
    lines += leaderboard.notes(contest)
    if contest.study:
        lines += leaderboard.own_ranks(contest)
    return "\n".join(lines) + "\n"


def _estimates_text(results: pd.DataFrame) -> str:
    """A table for each experiment: estimators by levels, with the mean over seeds in bits."""
    if not 0 < len(results.drop_duplicates([*EXPERIMENT, "estimator"])) <= MOST_LINES:
        counts = [f"{n} {status}" for status, n in results["status"].value_counts().items()]
        return f"{results['job_key'].nunique()} jobs. Levels: {', '.join(counts) or 'none'}.\n"
    results, shared = shorten_estimators(results)
    blocks = [f"Estimates in bits. {shared}".strip()]
    for (protocol, size, task), rows in results.groupby(EXPERIMENT, sort=False):
        truths = rows.groupby("level")["truth_bits"].first()
        lines = [[truth_heading(rows).lower(), *(f"{bits:.2f}" for bits in truths)]]
        if len(floors := rows.groupby("level")["floor_bits"].first().dropna()):
            lines.append(["floor", *(f"{bits:.2f}" for bits in floors)])
        for (estimator, quantity), own in rows.groupby(["estimator", "quantity"], sort=False):
            name = str(estimator) + ("" if quantity == "shannon_mi" else f" ({quantity})")
            lines.append([name, *(_cell(level) for _, level in own[_CELL].groupby("level"))])
        width = max(len(line[0]) for line in lines)
        text = [f"  {name:<{width}}" + "".join(f" {c:>8}" for c in cells) for name, *cells in lines]
        blocks.append("\n".join([f"{task}, {protocol_text(protocol, size)}", *text]))
    is_ok = results.assign(ok=results["status"] == "ok")
    if is_ok.groupby([*EXPERIMENT, "estimator", "level"])["ok"].nunique().max() > 1:
        blocks.append("* Some seeds failed, and are left out of this mean.")
    return "\n\n".join(blocks) + "\n"


def _cell(seeds: pd.DataFrame) -> str:
    is_ok = seeds["status"] == "ok"
    if not is_ok.any():
        return str(seeds["status"].iloc[0])
    mean = seeds["estimate_bits"].mean()
    return format(mean, ".2f" if abs(mean) < 1e4 else ".1e") + ("*" if not is_ok.all() else "")


def comparison_text(table: pd.DataFrame) -> str:
    blocks = ["Ours in bits, and the difference from the published level. * marks a disagreement."]
    for (task, steps), rows in table.groupby(["task", "steps"], sort=False):
        width = max(rows["estimator"].str.len().max(), len("ceiling"))
        truths = "".join(f"{bits:>8.4g}{'':9}" for bits in rows["truth_bits"].unique())
        lines = [
            f"{task}, {steps:,} steps",
            f"  {truth_heading(rows).lower():<{width}}{truths}".rstrip(),
        ]
        for estimator, own in rows.groupby("estimator", sort=False):
            cells = "".join(map(_compared, own.to_dict("records")))
            lines.append(f"  {estimator:<{width}}{cells}".rstrip())
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, verdict(table)])


def _compared(level: dict[Any, Any]) -> str:
    ours, difference = level["estimate_bits"], level["difference_bits"]
    text = f"{'failed':>8}" if pd.isna(ours) else f"{ours:z8.2f}"
    text += " (n/a)" if pd.isna(difference) else f" ({difference:+z.2f})"
    return f"{text + ('*' if level['agrees'] is False else ''):<17}"

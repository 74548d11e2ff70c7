"""Short names for tasks and estimators, and headings for experiments."""

import re
from collections.abc import Collection

import pandas as pd

EXPERIMENT = ["protocol", "size", "task"]
"""The columns on which results must agree to be compared."""

QUANTITY_NAMES = {"shannon_mi": "MI", "sliced_mi": "Sliced MI", "v_information": "V-information"}

_LABEL = re.compile(r"(.*?)(?::(\w+=.*?))?( \[[0-9a-f]{6}\])?", re.DOTALL)


def shorten_estimators(results: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Take out of the labels what several estimators, and all that have the setting, agree on.

    Returns the relabelled results, and a sentence that states those settings once.
    """
    estimators = results.drop_duplicates("estimator")
    items = dict.fromkeys(
        item for label in estimators["estimator"] for item in split_label(label)[1]
    )
    keys = dict.fromkeys(item.partition("=")[0] for item in items)
    shared = [key for key in keys if _is_shared(estimators, f"estimator.{key}")]
    stated = [item for item in items if item.partition("=")[0] in shared]
    sentence = f"Shared settings: {', '.join(stated)}." if stated else ""
    return results.assign(estimator=without(results["estimator"], shared)), sentence


def without(labels: "pd.Series[str]", keys: Collection[str]) -> "pd.Series[str]":
    """The labels, less some settings.

    >>> without(pd.Series(["mnist:bits=2/4,size=8", "my:Own:size=2"]), ["size"]).tolist()
    ['mnist:bits=2/4', 'my:Own']
    """
    short = {}
    for label in labels.unique():
        name, items, tag = split_label(label)
        own = ",".join(item for item in items if item.partition("=")[0] not in keys)
        short[label] = (f"{name}:{own}" if own else name) + tag
    return labels.map(short)


def protocol_text(protocol: object, size: object) -> str:
    return f"stream of {size:,} steps" if protocol == "stream" else f"sample of {size:,} pairs"


def quoted(name: str) -> str:
    """A name as part of a sentence, where its own commas would confuse the reader."""
    return f"“{name}”" if ", " in name else name


def truth_heading(rows: pd.DataFrame) -> str:
    """What to call the `truth_bits` of these rows, so that a ceiling is never called the truth."""
    is_ceiling = rows["truth_kind"] == "ceiling"
    return "Ceiling" if is_ceiling.all() else "Truth or ceiling" if is_ceiling.any() else "Truth"


def truth_axis_name(rows: pd.DataFrame) -> str:
    return truth_heading(rows).replace("Truth", "True MI") + " (bits)"


def is_oracle(results: pd.DataFrame) -> "pd.Series[bool]":
    if "estimator.critic" not in results:
        return pd.Series(False, results.index)
    return results["estimator.critic"] == "oracle"


def split_label(label: str) -> tuple[str, list[str], str]:
    """The name, each `key=value`, and the tag of a version."""
    name, settings, tag = _LABEL.fullmatch(label).groups("")  # type: ignore[union-attr]
    return name, settings.split(",") if settings else [], tag


def _is_shared(estimators: pd.DataFrame, column: str) -> bool:
    having = estimators.dropna(subset=column) if column in estimators else estimators[:0]
    if having.empty or having["estimator_name"].nunique() < 2 or having[column].nunique() > 1:
        return False
    # Dropping it must not merge `dv:standardize=true` with a `dv` that leaves it unset.
    short = without(estimators["estimator"], [column.partition(".")[2]])
    return short.is_unique

"""Short names for tasks and estimators, and headings for experiments."""

import re
from collections.abc import Collection

import pandas as pd

EXPERIMENT = ["protocol", "size", "task"]
"""The columns on which results must agree to be compared."""

_LABEL = re.compile(r"(.*?)(?::(\w+=.*?))?( \[[0-9a-f]{6}\])?", re.DOTALL)


def shorten_estimators(results: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Take out of the labels what several estimators, and all that have the setting, agree on.

    Returns the relabelled results, and a sentence that states those settings once.
    """
    estimators = results.drop_duplicates("estimator")
    items = dict.fromkeys(item for label in estimators["estimator"] for item in _split(label)[1])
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
        name, items, tag = _split(label)
        own = ",".join(item for item in items if item.partition("=")[0] not in keys)
        short[label] = (f"{name}:{own}" if own else name) + tag
    return labels.map(short)


def protocol_text(protocol: object, size: object) -> str:
    return f"stream of {size:,} steps" if protocol == "stream" else f"sample of {size:,} pairs"


def _split(label: str) -> tuple[str, list[str], str]:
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

"""Short names for estimators, and headings for experiments."""

import pandas as pd

EXPERIMENT = ["protocol", "size", "task"]
"""The columns on which results must agree to be compared."""


def shorten_estimators(results: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Take out of the labels what several estimators, and all that have the setting, agree on.

    Returns the relabelled results, and a sentence that states those settings once.
    """
    estimators = results.drop_duplicates("estimator")
    parts = {}
    for label, name in zip(estimators["estimator"], estimators["estimator_name"], strict=True):
        settings, bracket, tag = label.removeprefix(name).partition(" [")
        parts[label] = name, settings.removeprefix(":").split(","), bracket + tag
    shared = []
    for item in dict.fromkeys(item for _, items, _ in parts.values() for item in items):
        column = f"estimator.{item.partition('=')[0]}"
        having = estimators.dropna(subset=column) if column in estimators else estimators[:0]
        if having["estimator_name"].nunique() > 1 and having[column].nunique() == 1:
            shared.append(item)
    short = {}
    for label, (name, items, tag) in parts.items():
        own = ",".join(item for item in items if item not in shared)
        short[label] = (f"{name}:{own}" if own else name) + tag
    sentence = f"Shared settings: {', '.join(shared)}." if shared else ""
    return results.assign(estimator=results["estimator"].map(short)), sentence


def protocol_text(protocol: object, size: object) -> str:
    return f"stream of {size:,} steps" if protocol == "stream" else f"sample of {size:,} pairs"

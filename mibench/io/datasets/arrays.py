"""Pools in .npz files: users' own, and those in the cache."""

from pathlib import Path

import numpy as np

from mibench.core.errors import MibenchError, one_line
from mibench.io.archives import Arrays, opened_archive
from mibench.io.datasets.pools import NO_LABELS, Pool


def read_labelled_arrays(path: Path, column: str = "", label_column: str = "") -> Pool:
    """The examples and labels in two arrays, which by default are `features` and `labels`."""
    wanted = [column or "features"]
    if label_column != NO_LABELS:
        wanted.append(label_column or "labels")
    with opened_archive(path) as archive:
        if missing := [name for name in wanted if name not in archive]:
            raise MibenchError(
                f"{path} has no array {missing[0]!r}, only {', '.join(archive)}; "
                "set column and label_column"
            )
        features, *labels = (np.asarray(archive[name]) for name in wanted)
    try:
        return Pool.from_arrays(features, labels[0] if labels else None)
    except (TypeError, ValueError) as error:
        raise MibenchError(f"cannot read {path}: {one_line(error)}") from error


def pool_to_arrays(pool: Pool) -> Arrays:
    """The form in which the cache keeps a pool."""
    return {"items": pool.items, "codes": pool.codes, "names": np.array(pool.names)}


def pool_from_arrays(arrays: Arrays) -> Pool:
    """The inverse of `pool_to_arrays`."""
    return Pool(arrays["items"], arrays["codes"], tuple(arrays["names"].tolist()))

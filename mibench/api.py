"""The Python interface. Each function imports what it needs, so that `import mibench` is light."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from mibench.core.interfaces import Task


def task(spec: str) -> Task:
    """The task that a spec describes.

    >>> gaussian = task("gaussian:dim=5,bits=2")
    >>> x, y, pointwise_nats = gaussian.sample(1000, rng=0)
    >>> x.shape, gaussian.truth.bits, gaussian.truth.kind
    ((1000, 5), 2.0, 'exact')
    """
    from mibench.core.registry import build
    from mibench.core.specs import parse_spec
    from mibench.datasets_gen import TASKS

    return build(TASKS, *parse_spec(spec))


def sweep(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    jobs: int | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Run what the store in `out` lacks of a grid, and return the whole grid's results.

    Args:
        study: A shipped study's name, a TOML file, or a dictionary with such a file's keys.
        jobs: How many run at once. By default one a core, or one on a GPU.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
    """
    from mibench.core.devices import resolve_device
    from mibench.evaluations.frames import to_frame
    from mibench.evaluations.grid import expand_grid, read_grid
    from mibench.evaluations.store import Store
    from mibench.evaluations.sweeps import run_sweep

    grid = study if isinstance(study, Mapping) else read_grid(study)
    resolved = resolve_device(device)
    return to_frame(run_sweep(expand_grid(grid), Store(out), resolved, jobs))


def load_results(folder: str | PathLike[str]) -> pd.DataFrame:
    """Everything in a store, with one row for each level of each job."""
    from mibench.evaluations.frames import load_frame
    from mibench.evaluations.store import Store

    return load_frame(Store(folder))

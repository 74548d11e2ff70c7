"""Which mutual-information estimator can I trust, on what data?

The names below, `mibench.feature_selection`, `mibench.losses` and `mibench.testing` are the public
interface. Other submodules are internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mibench.api import advise, estimate, load_results, report, sweep, task
from mibench.confidence_api import compare_scores, fit_scorer, load_scorer, saliency
from mibench.core.errors import MibenchError, UnsupportedError
from mibench.questions_api import (
    lags,
    network,
    pairwise,
    plot,
    probe,
    rank,
    strongest_pairs,
    transfer_entropy,
)
from mibench.registration import (
    register_bound,
    register_critic,
    register_encoder,
    register_estimator,
    register_learner,
    register_task,
)

if TYPE_CHECKING:
    from mibench.analysis.result import Result

__version__ = "0.1.0"

__all__ = [
    "MibenchError",
    "Result",
    "UnsupportedError",
    "advise",
    "compare_scores",
    "estimate",
    "fit_scorer",
    "lags",
    "load_results",
    "load_scorer",
    "network",
    "pairwise",
    "plot",
    "probe",
    "rank",
    "register_bound",
    "register_critic",
    "register_encoder",
    "register_estimator",
    "register_learner",
    "register_task",
    "report",
    "saliency",
    "strongest_pairs",
    "sweep",
    "task",
    "transfer_entropy",
]


def __getattr__(name: str) -> Any:
    """These names need NumPy or more, and so are imported on first use."""
    if name in ("feature_selection", "losses"):
        return importlib.import_module(f"mibench.{name}")
    if name == "Result":
        from mibench.analysis.result import Result

        return Result
    raise AttributeError(f"module 'mibench' has no attribute {name!r}")

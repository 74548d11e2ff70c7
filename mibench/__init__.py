"""Which mutual-information estimator can I trust, on what data?

The names below and `mibench.testing` are the public interface. Other submodules are internal.
"""

from mibench.api import estimate, load_results, sweep, task
from mibench.confidence_api import fit_scorer, load_scorer, saliency
from mibench.core.errors import MibenchError, UnsupportedError
from mibench.registration import (
    register_bound,
    register_critic,
    register_encoder,
    register_estimator,
)

__all__ = [
    "MibenchError",
    "UnsupportedError",
    "estimate",
    "fit_scorer",
    "load_results",
    "load_scorer",
    "register_bound",
    "register_critic",
    "register_encoder",
    "register_estimator",
    "saliency",
    "sweep",
    "task",
]

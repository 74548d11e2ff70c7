"""Which mutual-information estimator can I trust, on what data?

The names below are the public interface. Every submodule is internal.
"""

from mibench.api import load_results, sweep, task
from mibench.core.errors import MibenchError

__all__ = ["MibenchError", "load_results", "sweep", "task"]

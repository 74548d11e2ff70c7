"""Estimators: ways to measure dependence from samples alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Builtin, Registry

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import nn

    from mibench.core.interfaces import Estimator


def _builtin(path: str, summary: str) -> Builtin:
    return Builtin(f"{__name__}.{path}", summary)


def _adapt_estimator(plugin: object) -> type[Estimator]:
    from mibench.estimators.plugins import as_estimator

    return as_estimator(plugin)


ESTIMATORS: Registry[type[Estimator]] = Registry(
    "estimator",
    {
        "auto": _builtin("auto.estimator:Auto", "One configuration for any data; the default"),
        "infonce": _builtin("neural.variants:InfoNce", "Contrastive lower bound, at most log B"),
        "nwj": _builtin("neural.variants:Nwj", "Nguyen–Wainwright–Jordan lower bound"),
        "dv": _builtin("neural.variants:Dv", "Donsker–Varadhan bound"),
        "mine": _builtin("neural.variants:Mine", "DV, trained with a moving average"),
        "js": _builtin("neural.variants:Js", "NWJ bound of a critic trained by Jensen–Shannon"),
        "smile": _builtin("neural.variants:Smile", "Clipped DV value of the same critic as js"),
        "club": _builtin("neural.variants:Club", "Upper bound from a Gaussian model of Y given X"),
        "ksg": _builtin("classical.ksg:Ksg", "Nearest neighbours, for measurements or labels"),
        "kde": _builtin("classical.kde:Kde", "Leave-one-out kernel densities"),
        "cca": _builtin("classical.cca:Cca", "Gaussian MI from canonical correlations"),
        "discrete": _builtin("classical.discrete:Discrete", "Plug-in MI of a table of counts"),
        "pmi": _builtin("pointwise.pmi:Pmi", "Pointwise MI from a learnt density ratio"),
        "psi": _builtin("pointwise.psi:Psi", "Pointwise sliced information"),
        "pvi": _builtin("pointwise.pvi:Pvi", "Pointwise V-information of a classifier"),
    },
    adapt=_adapt_estimator,
)

CRITICS: Registry[Callable[..., nn.Module]] = Registry(
    "critic",
    {
        "joint": _builtin("neural.joint:Joint", "One MLP over the pair (x, y)"),
        "separable": _builtin("neural.critics:Separable", "g(x)·h(y), with two MLPs"),
        "bilinear": _builtin("neural.critics:Bilinear", "xᵀWy"),
        "inner": _builtin("neural.critics:InnerProduct", "x·y, with nothing to train"),
        "conditional": _builtin("neural.critics:Conditional", "A Gaussian log q(y|x), for club"),
        "oracle": _builtin("neural.critics:oracle", "The task's true pointwise MI"),
    },
    adapt=lambda critic: critic,
)


def shannon_estimators() -> list[str]:
    """The names of all that estimate Shannon MI, plug-ins included."""
    return [n for n in ESTIMATORS.summaries() if ESTIMATORS.get(n).quantity == "shannon_mi"]

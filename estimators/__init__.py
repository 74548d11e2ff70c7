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


ESTIMATORS: Registry[type[Estimator]] = Registry(
    "estimator",
    {
        "infonce": _builtin("neural.variants:InfoNce", "Contrastive lower bound, at most log B"),
        "nwj": _builtin("neural.variants:Nwj", "Nguyen–Wainwright–Jordan lower bound"),
        "dv": _builtin("neural.variants:Dv", "Donsker–Varadhan bound"),
        "mine": _builtin("neural.variants:Mine", "DV, trained with a moving average"),
        "js": _builtin("neural.variants:Js", "NWJ bound of a critic trained by Jensen–Shannon"),
        "smile": _builtin("neural.variants:Smile", "Clipped DV value of the same critic as js"),
    },
)

CRITICS: Registry[Callable[..., nn.Module]] = Registry(
    "critic",
    {
        "joint": _builtin("neural.joint:Joint", "One MLP over the pair (x, y)"),
        "separable": _builtin("neural.critics:Separable", "g(x)·h(y), with two MLPs"),
        "bilinear": _builtin("neural.critics:Bilinear", "xᵀWy"),
        "inner": _builtin("neural.critics:InnerProduct", "x·y, with nothing to train"),
    },
)

"""Estimators: ways to measure dependence from samples alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Registry

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import nn

    from mibench.core.estimator import Estimator


def _adapt_estimator(plugin: object) -> type[Estimator]:
    from mibench.estimators.plugins import as_estimator

    return as_estimator(plugin)


ESTIMATORS: Registry[type[Estimator]] = Registry(
    "estimator",
    __name__,
    {
        "auto": ("auto.estimator:Auto", "One configuration for any data; the default"),
        "adaptive": ("pairs.adaptive:Adaptive", "Two columns, at the resolution that they support"),
        "infonce": ("neural.variants:InfoNce", "Contrastive lower bound, at most log B"),
        "nwj": ("neural.variants:Nwj", "Nguyen–Wainwright–Jordan lower bound"),
        "dv": ("neural.variants:Dv", "Donsker–Varadhan bound"),
        "mine": ("neural.variants:Mine", "DV, trained with a moving average"),
        "js": ("neural.variants:Js", "NWJ bound of a critic trained by Jensen–Shannon"),
        "smile": ("neural.variants:Smile", "Clipped DV value of the same critic as js"),
        "club": ("neural.variants:Club", "Upper bound from a Gaussian model of Y given X"),
        "fdime": ("neural.log_ratio:FDime", "Mean log density ratio, learnt by an f-divergence"),
        "infonce_anchor": (
            "neural.log_ratio:InfoNceAnchor",
            "Mean log density ratio, learnt by InfoNCE with an anchor class",
        ),
        "lmi": ("neural.lmi:Lmi", "KSG on learnt low-dimensional codes of X and Y"),
        "ksg": ("neighbours.ksg:Ksg", "Nearest neighbours, for measurements or labels"),
        "lnc": ("neighbours.lnc:Lnc", "KSG, corrected for nearly deterministic relations"),
        "kde": ("classical.kde:Kde", "Leave-one-out kernel densities"),
        "cca": ("classical.cca:Cca", "Gaussian MI from canonical correlations"),
        "gcmi": ("classical.gcmi:Gcmi", "Gaussian MI of the columns' ranks (Gaussian copula)"),
        "discrete": ("classical.discrete:Discrete", "Plug-in MI of a table of counts"),
        "gmm": ("generative.gmm:Gmm", "A Gaussian mixture, against its own marginals"),
        "flow": ("generative.flow:Flow", "Difference of entropies, from a normalising flow"),
        "minde": ("generative.minde:Minde", "Difference of denoising errors, from a diffusion"),
        "pmi": ("pointwise.pmi:Pmi", "Pointwise MI from a learnt density ratio"),
        "psi": ("pointwise.psi:Psi", "Pointwise sliced information"),
        "pvi": ("pointwise.pvi:Pvi", "Pointwise V-information of a classifier"),
    },
    adapt=_adapt_estimator,
)

CRITICS: Registry[Callable[..., nn.Module]] = Registry(
    "critic",
    __name__,
    {
        "joint": ("neural.joint:Joint", "One MLP over the pair (x, y)"),
        "separable": ("neural.critics:Separable", "g(x)·h(y), with two MLPs"),
        "bilinear": ("neural.critics:Bilinear", "xᵀWy"),
        "inner": ("neural.critics:InnerProduct", "x·y, with nothing to train"),
        "conditional": ("neural.critics:Conditional", "A Gaussian log q(y|x), for club"),
        "oracle": ("neural.critics:oracle", "The task's true pointwise MI"),
    },
    adapt=lambda critic: critic,
)


def shannon_estimators() -> list[str]:
    """The names of all that estimate Shannon MI, plug-ins included."""
    return [n for n in ESTIMATORS.summaries() if ESTIMATORS.get(n).quantity == "shannon_mi"]

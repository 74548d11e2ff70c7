"""Confidence scores for a classifier's predictions, and how well each finds its errors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Registry

if TYPE_CHECKING:
    from mibench.evaluations.confidence.scores.contract import Score

KEPT_SHARE = 10 / 196
"""Of a saliency map's cells, for its average drop, as in Wongso, Ghosh and Motani."""

_BUILTINS = {
    "msp": ("scores.baselines:Msp", "The softmax probability of the predicted class"),
    "softmax_margin": ("scores.baselines:SoftmaxMargin", "That probability, less the runner-up's"),
    "max_logit": ("scores.baselines:MaxLogit", "The largest logit"),
    "logit_margin": ("scores.baselines:LogitMargin", "The largest logit, less the runner-up"),
    "negative_entropy": ("scores.baselines:NegativeEntropy", "Minus the entropy of the softmax"),
    "negative_gini": ("scores.baselines:NegativeGini", "Minus the Gini impurity of the softmax"),
    "pnorm": ("scores.pnorm:PNorm", "The largest centred logit, over the logits' p-norm"),
    "delta_knn": ("scores.delta_knn:DeltaKnn", "Distance to past errors, against past successes"),
    "ensemble": ("scores.baselines:Ensemble", "The mean softmax of two networks"),
    "pmi": ("scores.pointwise:PmiScore", "Pointwise mutual information with the predicted class"),
    "psi": ("scores.pointwise:PsiScore", "Pointwise sliced information with the predicted class"),
    "pvi": ("scores.pvi:PviScore", "Pointwise V-information of the predicted class"),
}

SCORES: Registry[type[Score]] = Registry("score", __name__, _BUILTINS)

"""Tasks: distributions whose mutual information is known."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING

from mibench.core.registry import Registry, build

if TYPE_CHECKING:
    from mibench.core.task import Task

_BUILTINS = {
    "gaussian": ("laws.gaussian:Gaussian", "Correlated Gaussians, with an optional cubic map"),
    "bivariate_normal": ("laws.analytic:BivariateNormal", "Two correlated normal numbers"),
    "dense_normal": (
        "laws.analytic:DenseNormal",
        "A Gaussian whose coordinates are all correlated",
    ),
    "sparse_normal": (
        "laws.analytic:SparseNormal",
        "A Gaussian with two correlated pairs of coordinates",
    ),
    "additive_noise": (
        "laws.analytic:AdditiveNoise",
        "A uniform number, and the same with uniform noise",
    ),
    "student": ("laws.analytic:Student", "Heavy tails, with a shared scale"),
    "independent": ("laws.analytic:Independent", "No dependence at all"),
    "mixture": ("laws.mixture:Mixture", "A Gaussian mixture as X, and its component as Y"),
    "correlated_student": ("laws.gaussian:CorrelatedStudent", "Heavy tails, with a target MI"),
    "smoothed_uniform": ("laws.noise:SmoothedUniform", "Uniform noise, with a target MI"),
    "smoothed_discrete": ("laws.noise:SmoothedDiscrete", "A whole number, and the same with noise"),
    "log_gamma": ("laws.noise:LogGamma", "A skewed pair: the log-gamma-exponential law"),
    "quantized": ("laws.discrete:Quantized", "A normal number as X, and its bin as Y"),
    "rare_event": ("laws.discrete:RareEvent", "Two uniform numbers in one shared cell"),
    "noisy_labels": ("laws.discrete:NoisyLabels", "A label, and a noisy copy of it"),
    "counts": ("laws.discrete:Counts", "Two Poisson counts with a shared rate"),
    "regression": ("laws.regression:Regression", "Y as a noisy function of a few columns of X"),
    "mixed_columns": ("laws.regression:MixedColumns", "Measurements, counts and codes together"),
    "clusters": ("laws.clusters:Clusters", "Many or rare classes, with random centres"),
    "bend_and_mix": ("laws.bend_and_mix:BendAndMix", "Gaussian mixtures over X and Y together"),
    "ccmi": ("laws.conditional:Ccmi", "Conditional MI, with many columns in the condition"),
    "confounded": ("laws.conditional:Confounded", "Conditional MI, where Z drives both X and Y"),
    "autoregression": ("laws.series:Autoregression", "Transfer entropy between linear series"),
    "threshold_series": (
        "laws.series:ThresholdSeries",
        "Transfer entropy, switched by a threshold",
    ),
    "random": ("random.task:Random", "A law, transforms and a size, all chosen by a seed"),
    "digits": ("pairing.tasks:Digits", "scikit-learn's 8×8 digits, paired by class; no download"),
    "mnist": ("pairing.tasks:Mnist", "MNIST digits, paired by class"),
    "fashion_mnist": ("pairing.tasks:FashionMnist", "Fashion-MNIST images, paired by class"),
    "cifar10": ("pairing.tasks:Cifar10", "CIFAR-10 images, paired by class"),
    "imdb_bert": ("pairing.tasks:ImdbBert", "BERT embeddings of IMDB reviews, paired by sentiment"),
    "mixed": ("pairing.tasks:Mixed", "Images as X and text embeddings as Y, paired by class"),
    "pairing": ("pairing.tasks:Pairing", "Your own labelled data, paired by class"),
    "coupled": ("coupling.coupled:Coupled", "Any real examples, paired to have an exact MI"),
    "gains": ("coupling.gains:Gains", "Any real examples, scaled to have an exact MI"),
}


def _adapt_task(plugin: object) -> type[Task]:
    from mibench.datasets_gen.plugins import as_task

    return as_task(plugin)


TASKS: Registry[type[Task]] = Registry("task", __name__, _BUILTINS, adapt=_adapt_task)


def build_task(name: str, values: Mapping[str, object]) -> Task:
    """The named task with the given settings. A data set among them may be data in memory."""
    settings = dict(values)
    for key in ("dataset", "y_dataset"):
        if not isinstance(data := settings.get(key, ""), str | PathLike):
            from mibench.datasets_gen.sources.locations import keep_in_cache
            from mibench.io.datasets.pools import NO_LABELS

            column, labels = (
                str(settings.pop(each, "")) if key == "dataset" else ""
                for each in ("column", "label_column")
            )
            has_encoder = key == "dataset" and settings.get("encoder", "none") != "none"
            if not getattr(TASKS.get(name), "needs_labels", True) and not (
                has_encoder and (labels or (isinstance(data, Mapping) and "labels" in data))
            ):
                labels = NO_LABELS
            settings[key] = keep_in_cache(data, column, labels)
    return build(TASKS, name, settings)

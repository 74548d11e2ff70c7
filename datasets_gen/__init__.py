"""Tasks: distributions whose mutual information is known."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Builtin, Registry

if TYPE_CHECKING:
    from mibench.core.interfaces import Task

_BUILTINS = {
    "gaussian": ("gaussian:Gaussian", "Correlated Gaussians, with an optional cubic map"),
    "digits": ("pairing:Digits", "scikit-learn's 8×8 digits, paired by class; no download"),
    "mnist": ("pairing:Mnist", "MNIST digits, paired by class"),
    "fashion_mnist": ("pairing:FashionMnist", "Fashion-MNIST images, paired by class"),
    "cifar10": ("pairing:Cifar10", "CIFAR-10 images, paired by class"),
    "imdb_bert": ("pairing:ImdbBert", "BERT embeddings of IMDB reviews, paired by sentiment"),
    "mixed": ("pairing:Mixed", "Images as X and text embeddings as Y, paired by class"),
    "pairing": ("pairing:Pairing", "Your own labelled data, paired by class"),
}

TASKS: Registry[type[Task]] = Registry(
    "task",
    {name: Builtin(f"{__name__}.{path}", summary) for name, (path, summary) in _BUILTINS.items()},
)

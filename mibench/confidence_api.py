"""The Python interface to confidence scores. Each function imports what it needs."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from mibench.evaluations.confidence import KEPT_SHARE

if TYPE_CHECKING:
    from torch import nn

    from mibench.evaluations.confidence.saliency import Saliency
    from mibench.evaluations.confidence.scorer import Scorer
    from mibench.evaluations.confidence.scores.calibration import Method


def fit_scorer(
    score: str,
    *,
    train: Any = None,
    val: Any = None,
    model: nn.Module | None = None,
    second_model: nn.Module | None = None,
    layer: str = "",
    calibrate: Method | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Scorer:
    """Fit a confidence score to a classifier, to score its predictions on new inputs.

    >>> scorer = fit_scorer("msp", val={"logits": [[2, 0]] * 4, "labels": [0, 0, 0, 1]})
    >>> scorer.score({"logits": [[0, 2]]}).probability.round(2)
    array([0.75])

    Args:
        score: A spec, such as `psi:input=features`.
        train, val: Rows to learn from, and to calibrate on. With a model: a loader, or a tuple of
            inputs and labels. Without: a dictionary of `logits` or `probs`, `labels`, and
            optionally `features` and `second_logits` or `second_probs`.
        model, second_model: They give logits, stay on their devices, and are left as they were.
        layer: The module whose output is the features. By default they are the input of the
            model's last linear layer.
        calibrate: `nll`, `aurc`, `ets` or `none`. By default `nll`, if there are `val` rows.
        device: Where the score's own network trains.
    """
    from mibench.core.devices import using_device
    from mibench.evaluations.confidence.models.inference import Models
    from mibench.evaluations.confidence.scorer import Scorer

    data = {split: rows for split, rows in (("train", train), ("val", val)) if rows is not None}
    with using_device(device):
        return Scorer.fit(score, data, Models(model, second_model, layer), calibrate, seed)


def load_scorer(
    path: str | PathLike[str],
    *,
    model: nn.Module | None = None,
    second_model: nn.Module | None = None,
) -> Scorer:
    """Read what `Scorer.save` wrote. With its models, it scores inputs as well as outputs."""
    from mibench.evaluations.confidence.models.inference import Models
    from mibench.evaluations.confidence.scorer import Scorer

    return Scorer.load(path, Models(model, second_model))


def saliency(
    model: nn.Module,
    *,
    train: Any,
    test: Any,
    layer: str = "",
    kept_share: float = KEPT_SHARE,
    figure: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Saliency:
    """Saliency maps of the `test` images from PMI, PSI, PVI and Grad-CAM, and their average drop.

    Args:
        train, test: Loaders or tensors of images. No labels are needed.
        layer: The module whose maps are read. By default the last convolutional stage.
        kept_share: Of the cells, for the average drop.
        figure: A .png or .pdf file in which to draw the first few maps.
        device: Where the estimators' networks train.
    """
    from mibench.core.devices import using_device
    from mibench.evaluations.confidence.saliency import saliency as compute
    from mibench.reports.confidence.pictures import check_figure_path, save_saliency

    if figure is not None:
        check_figure_path(figure)
    with using_device(device):
        found = compute(model, train, test, layer, kept_share, seed)
    if figure is not None:
        save_saliency(found, figure)
    return found

"""The Python interface to confidence scores. Each function imports what it needs."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from mibench.evaluations.confidence import KEPT_SHARE

if TYPE_CHECKING:
    import pandas as pd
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
    classes: Any = None,
    calibrate: Method | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Scorer:
    """Fit a confidence score to a classifier, to score its predictions on new inputs.

    Examples:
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
        classes: The label of each column of the outputs, if labels are not class numbers from 0.
            By default a `transformers` model's `id2label`.
        calibrate: `nll`, `aurc`, `ets` or `none`. By default `nll`, if there are `val` rows.
        device: Where the score's own network trains.
    """
    from mibench.core.devices import using_device
    from mibench.evaluations.confidence.models.inference import Models
    from mibench.evaluations.confidence.scorer import Scorer

    data = {split: rows for split, rows in (("train", train), ("val", val)) if rows is not None}
    models = Models(model, second_model, layer).named(classes, data)
    with using_device(device):
        return Scorer.fit(score, data, models, calibrate, seed)


def compare_scores(
    *,
    test: Any,
    train: Any = None,
    val: Any = None,
    model: nn.Module | None = None,
    second_model: nn.Module | None = None,
    scores: str | Sequence[str] = (),
    layer: str = "",
    classes: Any = None,
    calibrate: Method | None = None,
    risk: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """How well each confidence score finds a classifier's errors: `mibench confidence` as a table.

    Examples:
        >>> test = {"logits": [[3, 0], [0, 2], [1, 0]] * 20, "labels": [0, 1, 1] * 20}
        >>> compare_scores(test=test, scores="logit_margin")["auroc"].to_dict()
        {'msp': 1.0, 'logit_margin': 1.0}

    Args:
        test: The labelled rows on which the scores are judged, in any form that `fit_scorer` takes.
        scores: Specs of scores to compare with `msp`. By default, all that the rows allow.
        risk, confidence: Also certify each score's threshold for this error rate, on `val`.
        train, val, model, second_model, layer, classes, calibrate, device: As for `fit_scorer`.

    Returns:
        A row for each score, and a column for each metric, as a fraction. `attrs["unavailable"]`
        says what each missing score needs.
    """
    from mibench.core.devices import using_device
    from mibench.evaluations.confidence import SCORES
    from mibench.evaluations.confidence.assessment import Fitter, assess, build_scores
    from mibench.evaluations.confidence.comparison import Comparison
    from mibench.evaluations.confidence.frames import comparison_frame
    from mibench.evaluations.confidence.models.inference import Models, needs_features
    from mibench.evaluations.confidence.scores.fitted import chosen_method
    from mibench.evaluations.confidence.thresholds import RiskTarget

    specs = [scores] if isinstance(scores, str) else list(scores)
    given = {"train": train, "val": val, "test": test}
    data = {split: rows for split, rows in given.items() if rows is not None}
    method = chosen_method(calibrate, data)
    target = None if risk is None else RiskTarget(risk, confidence)
    models = Models(model, second_model, layer, features_optional=True).named(classes, data)
    built = build_scores(specs or SCORES.builtins).values()
    splits = models.splits(data, any(needs_features(score, models) for _, score in built), "test")
    with using_device(device):
        done = assess(splits, specs, method, Fitter(splits.get("train"), seed), target)
    lacking = [f"{spec} {lack}" for spec, lack in done.unavailable.items() if specs]
    for message in (*done.warnings, *lacking):
        warnings.warn(message, stacklevel=2)
    return comparison_frame(Comparison.of([done], seed))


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
    channel_axis: int | None = None,
    kept_share: float = KEPT_SHARE,
    figure: str | PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Saliency:
    """Saliency maps of the `test` images from PMI, PSI, PVI and Grad-CAM, and their average drop.

    Args:
        train, test: Loaders or tensors of images. No labels are needed.
        layer: The module whose maps are read. By default the last stage that has maps.
        channel_axis: 1 or −1, if the layout of `layer`'s maps is ambiguous.
        kept_share: The share of the most salient cells that is kept for the average drop.
        figure: A .png or .pdf file in which to draw the first few maps.
        device: Where the estimators' networks train.
    """
    from mibench.core.devices import using_device
    from mibench.evaluations.confidence.saliency import saliency as compute
    from mibench.reports.confidence.pictures import check_figure_path, save_saliency

    if figure is not None:
        check_figure_path(figure)
    with using_device(device):
        found = compute(model, train, test, layer, kept_share, seed, channel_axis=channel_axis)
    if figure is not None:
        save_saliency(found, figure)
    return found

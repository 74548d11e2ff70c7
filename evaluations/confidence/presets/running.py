"""Running a preset: train what the store lacks, and then score each seed's network."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from mibench.core.errors import MibenchError
from mibench.evaluations.confidence.assessment import build_scores
from mibench.evaluations.confidence.comparison import Comparison, over_seeds
from mibench.evaluations.confidence.presets import experiments
from mibench.evaluations.confidence.presets.recipes import Recipe
from mibench.evaluations.confidence.presets.stored import open_classifier, train_networks
from mibench.evaluations.confidence.saliency import Saliency
from mibench.evaluations.confidence.scores.calibration import Method
from mibench.evaluations.confidence.thresholds import RiskTarget
from mibench.evaluations.storage.store import Store
from mibench.evaluations.sweeps import EngineMaker

logger = logging.getLogger(__name__)

Extra = Literal["variants", "saliency", "umap"]


class Pictures(NamedTuple):
    """The saliency maps and the UMAP projection of the first seed."""

    saliency: Saliency | None = None
    projection: experiments.Projection | None = None


def run_preset(
    recipe: Recipe,
    seeds: range,
    store: Store,
    make_engine: EngineMaker,
    specs: Sequence[str] = (),
    method: Method = "nll",
    extras: Collection[Extra] = (),
    target: RiskTarget | None = None,
) -> tuple[Comparison, Pictures]:
    build_scores(specs)  # Validate the settings before any training starts.
    if "umap" in extras:
        experiments.require_umap()
    if "saliency" in extras and recipe.architecture == "mlp":
        raise MibenchError("saliency maps need a convolutional network, unlike the mlp")
    if "saliency" in extras and recipe.backbone:
        raise MibenchError("saliency maps need feature maps, and a frozen backbone's are pooled")
    runs, pictures = [], Pictures()
    tables: dict[str, list[experiments.Values]] = defaultdict(list)
    for first, second in train_networks(recipe, seeds, store, make_engine):
        logger.info("Scoring seed %d", first.seed)
        classifier = open_classifier(first, second, store)
        runs.append(done := classifier.assess(specs, method, target))
        tables["ensemble_scaling"].append(experiments.ensemble_scaling(classifier))
        tables["margins"].append(experiments.margin_correlations(classifier, done))
        if "variants" in extras:
            tables["variants"].append(experiments.variants(classifier, method))
        if "saliency" in extras:
            maps = experiments.saliency_of(classifier)
            drops = {name: {"average_drop": drop} for name, drop in maps.average_drop.items()}
            tables["saliency"].append(drops)
            pictures = pictures._replace(saliency=pictures.saliency or maps)
        if "umap" in extras and not pictures.projection:
            pictures = pictures._replace(projection=experiments.projection(classifier, method))
    comparison = Comparison.of(runs, seeds.start)
    comparison.experiments |= {name: over_seeds(values) for name, values in tables.items()}
    return comparison, pictures

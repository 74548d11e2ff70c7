"""The paper's further experiments on one trained network. Each gives values by score and metric."""

import importlib.util
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from torch import Tensor

from mibench.core.devices import current_device
from mibench.core.errors import MibenchError
from mibench.core.types import Array
from mibench.datasets_gen.sources.images import Images
from mibench.evaluations.confidence.assessment import Assessment
from mibench.evaluations.confidence.comparison import metrics_of
from mibench.evaluations.confidence.presets.stored import StoredClassifier
from mibench.evaluations.confidence.saliency import Saliency, saliency
from mibench.evaluations.confidence.scores.calibration import Method

Values = dict[str, dict[str, float]]

POINTWISE = ("pmi", "psi", "pvi")
SALIENCY_ROWS = {"train": 4096, "test": 1024}
SALIENCY_BATCH = 32


def ensemble_scaling(classifier: StoredClassifier) -> Values:
    """Table 3: ensemble temperature scaling, alone and on top of PVI."""
    methods: tuple[Method, ...] = ("nll", "ets")
    return {
        f"{spec}, {method}": metrics
        for method in methods
        for spec, metrics in metrics_of(classifier.assess(["pvi", "ensemble"], method)).items()
    }


def margin_correlations(classifier: StoredClassifier, done: Assessment) -> Values:
    """Table 5, for the assessed scores and for the raw values of the pointwise ones among them."""
    raw = [f"{name}:softmax=false" for name in POINTWISE if name in done.findings]
    findings = done.findings | (classifier.assess(raw, done.method).findings if raw else {})
    margins = classifier.stored["test_margins"]
    rows = np.isfinite(margins)
    is_enough = rows.sum() > 1
    correlations: dict[str, Callable[..., Any]] = {
        "pearson": stats.pearsonr,
        "spearman": stats.spearmanr,
    }
    with warnings.catch_warnings(action="ignore"):  # A constant score gives NaN, and a warning.
        return {
            spec: {
                key: float(of(margins[rows], each.confidence[rows])[0]) if is_enough else np.nan
                for key, of in correlations.items()
            }
            for spec, each in findings.items()
        }


def variants(classifier: StoredClassifier, method: Method) -> Values:
    """Tables 11 to 13."""
    inputs, switch = ("features", "logits"), ("false", "true")
    grids: dict[str, dict[str, tuple[str, ...]]] = {
        "pmi": {
            "input": inputs,
            "softmax": switch,
            "critic": ("joint", "separable"),
            "method": ("density_ratio", "js"),
        },
        "psi": {
            "input": inputs,
            "softmax": switch,
            "method": ("binned", "gaussian"),
            "projections": ("250", "500", "750", "1000"),
        },
        "pvi": {"calibrated": switch, "softmax": switch, "network": ("same", "second", "features")},
    }
    specs = [
        f"{name}:{','.join(map('{}={}'.format, grid, values))}"
        for name, grid in grids.items()
        for values in itertools.product(*grid.values())
    ]
    return metrics_of(classifier.assess(specs, method))


def saliency_of(classifier: StoredClassifier) -> Saliency:
    """Table 14, on the network's last feature maps, and on evenly spaced images."""
    splits, device = classifier.work.recipe.splits(), current_device()
    network = classifier.work.network(splits["train"], classifier.stored).to(device)

    def batches(images: Images, most: int) -> Iterator[Tensor]:
        rows = np.linspace(0, len(images), min(most, len(images)), endpoint=False, dtype=int)
        for start in range(0, len(rows), SALIENCY_BATCH):
            yield images.batch(rows[start : start + SALIENCY_BATCH], device)

    train, test = (batches(splits[name], most) for name, most in SALIENCY_ROWS.items())
    return saliency(
        network, train, test, "body", seed=classifier.work.seed, names=splits["test"].names
    )


class Projection(NamedTuple):
    """The test rows' features in two dimensions, and values to colour them by."""

    points: Array
    values: dict[str, Array]


def require_umap() -> None:
    if importlib.util.find_spec("umap") is None:
        raise MibenchError("--umap needs UMAP: pip install umap-learn")


def projection(classifier: StoredClassifier, method: Method) -> Projection:
    """Figure 1."""
    from umap import UMAP

    reducer = UMAP(random_state=classifier.work.seed % 2**32, n_jobs=1)
    findings = classifier.assess(POINTWISE, method).findings
    values = {spec: each.confidence for spec, each in findings.items()}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        points = reducer.fit_transform(classifier.stored["test_features"])
    return Projection(points, {"margin": np.nan_to_num(classifier.stored["test_margins"])} | values)

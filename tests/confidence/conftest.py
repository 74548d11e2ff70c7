import numpy as np
import pytest

from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.assessment import assess
from mibench.evaluations.confidence.metrics import failure
from mibench.io.classifier_outputs import as_splits

QUICK = [*(name for name in SCORES.builtins if name != "pmi"), "pmi:max_steps=30"]


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(failure, "REPLICATES", 40)


def model(prior=(0.25,) * 4, splits=("train", "val", "test"), rows=600, sharpness=3):
    """Gaussian classes, and two networks that know them but are overconfident and noisy."""
    rng, arrays = np.random.default_rng(0), {}
    for split in splits:
        labels = rng.choice(len(prior), rows, p=prior)
        features = 2 * np.eye(len(prior))[labels] + rng.normal(size=(rows, len(prior)))
        first, second = (
            sharpness * (2 * features + np.log(prior) + rng.normal(size=features.shape))
            for _ in range(2)
        )
        kinds = {"labels": labels, "features": features, "logits": first, "second_logits": second}
        arrays |= {f"{split}_{kind}": values for kind, values in kinds.items()}
    return arrays


def findings(arrays, specs=QUICK, method=None):
    return assess(as_splits(arrays), specs, method).findings


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def confidence(arrays, *options):
        np.savez(tmp_path / "model.npz", **arrays)
        return cli("confidence", "model.npz", *options)

    return confidence

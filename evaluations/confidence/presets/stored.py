"""A preset's trained classifiers in a store, each paired with a second one from another seed."""

import contextlib
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mibench.core.errors import MibenchError
from mibench.core.seeds import digest
from mibench.core.settings import resolved_settings
from mibench.evaluations.confidence.assessment import Assessment, Fitter, assess
from mibench.evaluations.confidence.presets.recipes import Recipe
from mibench.evaluations.confidence.presets.training import PresetTraining
from mibench.evaluations.confidence.scores.calibration import Method
from mibench.evaluations.confidence.scores.contract import Score
from mibench.evaluations.confidence.thresholds import RiskTarget
from mibench.evaluations.execution.scheduling import carry_out
from mibench.evaluations.storage.store import Store
from mibench.evaluations.sweeps import EngineMaker
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import SPLITS, Split, as_splits

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredClassifier:
    """One seed's trained classifier: its stored weights and outputs, ready for scoring."""

    work: PresetTraining
    stored: Arrays
    splits: dict[str, Split]
    fitter: Fitter

    def assess(
        self, specs: Sequence[str], method: Method | None, target: RiskTarget | None = None
    ) -> Assessment:
        return assess(self.splits, specs, method, self.fitter, target)


def train_networks(
    recipe: Recipe, seeds: range, store: Store, make_engine: EngineMaker
) -> list[tuple[PresetTraining, PresetTraining]]:
    """Train the missing networks. Pair each seed's with the next seed's, for ensembles and PVI."""
    checksums = tuple(recipe.checksums())
    works = [PresetTraining(recipe, checksums, seed) for seed in range(seeds.start, seeds.stop + 1)]
    if missing := [work for work in works if not store.arrays("networks", work.key)]:
        with contextlib.closing(make_engine(len(missing))) as engine:
            logger.info("Training %d of %d networks, on %s", len(missing), len(works), engine.place)
            reasons = [each.reason for each in carry_out(missing, store, engine) if each.reason]
        if reasons:
            raise MibenchError(f"{len(reasons)} of {len(works)} trainings failed: {reasons[0]}")
    return list(itertools.pairwise(works))


def open_classifier(
    first: PresetTraining, second: PresetTraining, store: Store
) -> StoredClassifier:
    stored, other = (store.arrays("networks", work.key) for work in (first, second))
    assert stored
    assert other
    seconds = {f"{split}_second_logits": other[f"{split}_logits"] for split in SPLITS}
    classes = np.arange(stored["test_logits"].shape[1])  # However badly the network has learnt.
    splits = as_splits({**stored, **seconds, "classes": classes})
    return StoredClassifier(first, stored, splits, _StoringFitter(splits["train"], first, store))


class _StoringFitter(Fitter):
    def __init__(self, train: Split, work: PresetTraining, store: Store) -> None:
        super().__init__(train, work.seed)
        self._work, self._store = work, store

    def learn(self, name: str, score: Score) -> Arrays:
        if not score.is_slow_to_learn:
            return super().learn(name, score)
        key = digest(self._work.key, name, resolved_settings(score), score.version)
        if not (learnt := self._store.arrays("scores", key)):
            self._store.write_arrays("scores", key, learnt := super().learn(name, score))
        return learnt

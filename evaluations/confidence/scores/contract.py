"""The contract of a confidence score."""

from abc import ABC
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logsumexp

from mibench.core.errors import UnsupportedError
from mibench.core.types import Array
from mibench.evaluations.confidence.scores.calibration import Calibration
from mibench.io.archives import Arrays
from mibench.io.classifier_outputs import Outputs, Split


class MissingArraysError(UnsupportedError):
    """Each of `ways` lists arrays, by split and kind, that would let a score run."""

    def __init__(self, *ways: Sequence[tuple[str, str]]) -> None:
        self.ways = ways
        super().__init__(self.text())

    def text(self, test: str = "test") -> str:
        """`test` names the split that was scored."""
        named = ([f"{test if s == 'test' else s}_{kind}" for s, kind in way] for way in self.ways)
        return "needs " + "; or ".join(", ".join(dict.fromkeys(names)) for names in named)


class Score(ABC):  # noqa: B024
    """Evidence for every class, read at the class that the model predicted.

    Subclasses are frozen dataclasses of settings.
    """

    @property
    def version(self) -> int:
        """Raise it when what the score learns changes, so that stored fits are made again."""
        return 1

    @property
    def is_tempered(self) -> bool:
        """Whether calibration can change its order of the rows."""
        return True

    @property
    def uses_features(self) -> bool:
        return False

    @property
    def is_slow_to_learn(self) -> bool:
        return False

    @property
    def gives_probabilities(self) -> bool:
        """Whether it is the probability of being right, so that its calibration can be judged."""
        return True

    def resolve(self, available: Mapping[str, Outputs]) -> "Score":
        """The score as it will run on these splits, or a `MissingArraysError`."""
        return self

    def for_learning(self) -> "Score":
        """Without the settings that do not affect what it learns."""
        return self

    def learn(self, train: Split | None, rng: np.random.Generator) -> Arrays:
        """All that it keeps of the training rows. Saved scorers hold these arrays."""
        return {}

    def tuned(self, learnt: Arrays, val: Split, calibration: Calibration) -> tuple["Score", Arrays]:
        """The score and its arrays after any choices that it makes on the validation rows."""
        return self, learnt

    def holds(self, learnt: Arrays, outputs: Outputs) -> Array:
        """For each row, whether the score keeps it as a reference, and so knows its answer."""
        return np.zeros(len(outputs.logits), bool)

    def evidence(self, learnt: Arrays, outputs: Outputs) -> Array:
        """(N, classes) logits, whose softmax is the score's own view of the classes."""
        return outputs.logits

    def class_offsets(self, learnt: Arrays) -> Array | None:
        """What is added to the confidence in each predicted class."""
        return None

    def confidence(self, logits: Array, predicted: Array, calibration: Calibration) -> Array:
        """Any increasing function of the score that keeps its precision near certainty.

        By default that is the log-odds of the predicted class.
        """
        own, others = apart(calibration.log_probs(logits), predicted)
        return np.asarray(own - logsumexp(others, axis=1))


def apart(values: Array, predicted: Array) -> tuple[Array, Array]:
    """Each row's value at its predicted class, and a copy of the rows with −∞ there."""
    rows, others = np.arange(len(values)), values.astype(float)
    own = others[rows, predicted]
    others[rows, predicted] = -np.inf
    return own, others


def require(available: Mapping[str, Outputs], splits: list[str], kind: str) -> None:
    """Raise `MissingArraysError` unless each split has `logits`, `features` or `second`."""
    name = "second_logits" if kind == "second" else kind
    missing = [
        (split, name) for split in splits if getattr(available.get(split), kind, None) is None
    ]
    missing += [(split, "labels") for split in splits if split not in available]
    if missing:
        raise MissingArraysError(missing)


def scored_splits(available: Mapping[str, Outputs]) -> list[str]:
    return [split for split in available if split != "train"]

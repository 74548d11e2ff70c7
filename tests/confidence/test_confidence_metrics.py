import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn import metrics as sk

from mibench.evaluations.confidence.metrics import reliability
from mibench.evaluations.confidence.metrics.failure import Ranking, differences
from mibench.evaluations.confidence.scores.calibration import (
    Calibration,
    fit_aurc,
    fit_ets,
    fit_nll,
)
from mibench.io.probabilities import log_probabilities

ROWS = st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=2, max_size=40)


@given(ROWS)
def test_failure_metrics_match_scikit_learn_and_their_definitions(rows):
    score, right = map(np.array, zip(*rows, strict=True))
    assume(0 < right.sum() < len(right))
    e, auroc, (fpr, tpr, _) = (
        1 - right.mean(),
        sk.roc_auc_score(right, score),
        sk.roc_curve(right, score, drop_intermediate=False),
    )
    kept = [score >= threshold for threshold in np.unique(score)[::-1]]
    risks = [1 - right[each].mean() for each in kept]
    aurc = np.trapezoid([risks[0], *risks], [0, *(each.mean() for each in kept)])
    assert Ranking(score, right).metrics() == pytest.approx(
        {
            "auroc": auroc,
            "aupr_success": sk.average_precision_score(right, score),
            "aupr_error": sk.average_precision_score(~right, -score),
            "fpr95": fpr[tpr >= 0.95].min(),
            "aurc": aurc,
            "e_aurc": aurc - e - (1 - e) * math.log(1 - e),
            "naurc": 1 - (aurc - e) / ((1 - e) * math.log(1 - e)),
            "augrc": (1 - auroc) * e * (1 - e) + e**2 / 2,
        }
    )


@given(ROWS, st.integers(0, 99))
def test_weights_are_a_resample(rows, seed):
    score, right = map(np.array, zip(*rows, strict=True))
    drawn = np.random.default_rng(seed).integers(len(rows), size=len(rows))
    weighted = Ranking(score, right).metrics(np.bincount(drawn, minlength=len(rows)))
    assert weighted == pytest.approx(Ranking(score[drawn], right[drawn]).metrics(), nan_ok=True)


@given(st.permutations([True, True, False, False]))
def test_four_equal_scores_with_two_errors(right):
    assert Ranking(np.ones(4), np.array(right)).metrics()["aurc"] == 0.5


def test_the_bootstrap_is_paired():
    rng = np.random.default_rng(0)
    right = rng.random(500) < 0.8
    score = right + rng.normal(size=500)
    rivals = {"twin": Ranking(2 * score, right), "better": Ranking(score + right, right)}
    base = Ranking(score, right)
    found = differences({name: [each] for name, each in rivals.items()}, [base], 500, rng)
    assert set(found["twin"].values()) == {(0, 0)}
    low, high = found["better"]["auroc"]
    assert 0 < low < rivals["better"].metrics()["auroc"] - base.metrics()["auroc"] < high


@pytest.mark.parametrize(
    ("confidences", "outcomes", "bins", "ece"),
    [([0.95, 1.0], [1, 0], 10, 0.475), ([1, 1, 1, 1, 0], [0, 0, 1, 1, 1], 2, 0.6)],
)
def test_certainty_falls_in_a_bin(confidences, outcomes, bins, ece):
    found = reliability.even_bins(np.array(confidences, float), np.array(outcomes), bins)
    assert found.error() == pytest.approx(ece)


def test_calibration_metrics_match_plain_loops():
    rng = np.random.default_rng(0)
    p, labels = softmax(2 * rng.normal(size=(300, 3)), axis=1), rng.integers(3, size=300)
    hits = np.eye(3)[labels]

    def error(values, outcomes, is_even, power=1):
        groups = np.array_split(np.argsort(values), 15)
        if is_even:
            groups = [np.flatnonzero((15 * values).astype(int) == b) for b in range(15)]
        gaps = [len(g) * abs((values - outcomes)[g].mean()) ** power for g in groups if len(g)]
        return sum(gaps) / len(values)

    def by_class(*options):
        return np.mean([error(p[:, k], hits[:, k], *options) for k in range(3)])

    assert reliability.metrics(np.log(p), p.argmax(1), labels) == pytest.approx(
        {
            "ece": error(p.max(1), p.argmax(1) == labels, True),
            "sce": by_class(True),
            "ada_sce": error(p.ravel(), hits.ravel(), False),
            "cc_ada_sce": by_class(False),
            "cc_ada_sce_rms": by_class(False, 2) ** 0.5,
            "nll": sk.log_loss(labels, p),
            "brier": ((p - hits) ** 2).sum(1).mean(),
        }
    )


def test_the_temperature_has_its_closed_form():
    logits = np.array([[2.0, 0.0]] * 4)
    assert fit_nll(logits, np.array([0, 0, 0, 1])).temperature == pytest.approx(2 / math.log(3))


def test_a_score_that_is_always_wrong_gets_even_probabilities():
    fitted = fit_nll(np.array([[2.0, 0.0]] * 4), np.full(4, 1))
    assert fitted.temperature == 1000
    assert "hit its limit" in fitted.warning


def test_rows_without_an_error_give_laplaces_probability_and_not_certainty():
    fitted = fit_nll(logits := np.array([[2.0, 0.0]] * 18), np.full(18, 0))
    assert np.exp(fitted.log_probs(logits))[0, 0] == pytest.approx(19 / 20)


@given(st.integers(0, 999), st.floats(0.01, 100))
def test_fitting_never_raises_the_nll(seed, scale):
    rng = np.random.default_rng(seed)
    logits, labels = scale * rng.normal(size=(12, 3)), rng.integers(3, size=12)
    fits = (Calibration(), fit_nll(logits, labels), fit_ets(logits, labels))
    plain, scaled, mixed = (-each.log_probs(logits)[range(12), labels].mean() for each in fits)
    assert plain + 1e-9 >= scaled >= mixed - 1e-9


def test_ets_finds_the_share_of_random_labels():
    rng = np.random.default_rng(0)
    logits = 40 * rng.normal(size=(4000, 4))
    labels = np.where(rng.random(4000) < 0.2, rng.integers(4, size=4000), logits.argmax(1))
    fitted = fit_ets(logits, labels)
    assert fitted.weights[2] == pytest.approx(0.2, abs=0.03)
    assert np.exp(fitted.log_probs(logits)).sum(1) == pytest.approx(1)


def test_the_aurc_fit_minimises_it():
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(200, 5))
    labels = (logits + 2 * rng.gumbel(size=logits.shape)).argmax(1)
    right = logits.argmax(1) == labels

    def rank(calibration):
        return log_softmax(logits / calibration.temperature, axis=1).max(1)

    best = Ranking(rank(fit_aurc(logits, labels, right, rank)), right).aurc()
    assert all(best <= Ranking(rank(Calibration(t)), right).aurc() for t in (0.5, 1, 2, 3, 5))


def test_a_few_zeros_for_the_true_class_do_not_flatten_calibrated_probabilities():
    rng = np.random.default_rng(0)
    votes = rng.beta(0.3, 0.3, 2000).round(1)
    labels = (rng.random(2000) < votes.clip(0.03, 0.97)).astype(int)
    logits = log_probabilities(np.c_[1 - votes, votes])
    assert fit_nll(logits, labels).temperature == pytest.approx(1, abs=0.25)

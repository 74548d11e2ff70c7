import numpy as np
import pytest
import torch
from scipy import special, stats
from sklearn.ensemble import RandomForestClassifier

import mibench
from mibench.core.columns import Classes
from mibench.core.variables import PairedData
from mibench.estimators.neural.scores import PairScores
from mibench.estimators.pointwise.pmi import GAINS
from mibench.estimators.pointwise.psi import Psi
from mibench.estimators.pointwise.pvi import Pvi
from mibench.estimators.pointwise.slices import Slices
from mibench.estimators.pointwise.slices_binned import BinnedLabels
from mibench.estimators.pointwise.slices_gaussian import GaussianLabels

SMALL_PMI = "width=32,embedding=8,batch_size=64,learning_rate=0.003,folds=2"
X, Y, TRUE = mibench.task("mixture:dim=3,classes=3,prior=1/2/3,bits=0.8").sample(3000)


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "estimator",
    [
        *(f"pmi:method={m},critic={c},{SMALL_PMI}" for m in GAINS for c in ("separable", "joint")),
        "pvi",
        "pvi:family=mlp,width=32,folds=2",
        "kde",
    ],
)
def test_values_follow_the_true_ones_pair_by_pair(estimator):
    result = mibench.estimate(X, Y, estimator)
    assert result.nats == pytest.approx(result.pointwise_nats.mean())
    assert result.nats == pytest.approx(TRUE.mean(), abs=0.06)
    assert np.sqrt(np.mean((result.pointwise_nats - TRUE) ** 2)) < 0.3
    assert stats.spearmanr(result.pointwise_nats, TRUE).statistic > 0.85


@pytest.mark.parametrize("method", GAINS)
def test_each_pmi_objective_peaks_at_the_true_ratio(method):
    """Classes with frequencies 1/4 and 3/4, where y = x, give ratios of 4 and 4/3."""
    classes = (torch.arange(400) >= 100).long()
    table = torch.zeros(2, 2, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([table], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (value := -GAINS[method](PairScores(table[classes[:, None], classes]))).backward()
        return value

    optimizer.step(loss)
    best = table.detach().diagonal()
    ratios = torch.nn.functional.softplus(best) / np.log(2) if "ratio" in method else best.exp()
    assert ratios.tolist() == pytest.approx([4, 4 / 3], rel=0.02)


@pytest.mark.parametrize(
    ("method", "share", "tolerance"), [("gaussian", 1, 0.005), ("kde", 0.95, 0.02)]
)
def test_psi_equals_a_loop_over_projections(method, share, tolerance):
    """In its far tails our KDE has a floor, which SciPy's lacks."""
    scorer = Psi(method=method, projections=40).fit(PairedData.of(X[:2500], Y[:2500]), rng())
    train, test, labels = X[:2500], X[2500:2600], Y[:2500, 0]
    log_prior = np.log(np.bincount(labels) / 2500)
    density = {"gaussian": lambda t: stats.norm(*stats.norm.fit(t)), "kde": stats.gaussian_kde}
    values = []
    for theta in Slices.random(X, 40, rng()).directions.T:
        logs = np.array(
            [density[method](train[labels == c] @ theta).logpdf(test @ theta) for c in range(3)]
        ).T
        values.append(logs - special.logsumexp(logs + log_prior, axis=1, keepdims=True))
    own = np.arange(100), Y[2500:2600, 0]
    gaps = np.abs(scorer(test, Y[2500:2600]) - np.mean(values, axis=0)[own])
    assert np.quantile(gaps, share) < tolerance


def test_binned_psi_equals_histograms_with_shared_edges():
    scorer = Psi(method="binned", projections=10).fit(PairedData.of(X, Y), rng())
    prior, values = np.bincount(Y[:, 0]) / len(Y), []
    for theta in Slices.random(X, 10, rng()).directions.T:
        edges = np.histogram_bin_edges(X @ theta, 20)
        counts = np.array([np.histogram(X[Y[:, 0] == c] @ theta, edges)[0] for c in range(3)]).T
        posterior = (counts + 3 * prior) / (counts.sum(1, keepdims=True) + 3)
        values.append(np.log(posterior / prior)[np.digitize(X @ theta, edges[1:-1])])
    np.testing.assert_allclose(scorer.all_classes(X), np.mean(values, axis=0), atol=1e-9)


@pytest.mark.parametrize(("method", "least"), [("gaussian", 0.93), ("binned", 0.8), ("kde", 0.87)])
def test_psi_with_both_sides_sliced_gives_the_sliced_mi(method, least):
    """Bins and kernels blur the density, and so lose some of it."""
    x, y, _ = mibench.task("gaussian:dim=2,bits=1").sample(20_000)
    angles = np.linspace(0, np.pi, 999, endpoint=False)
    expected = np.mean(-np.log(1 - 0.5 * np.cos(angles) ** 2) / 2)
    result = mibench.estimate(x, y, f"psi:method={method},folds=2")
    assert result.quantity == "sliced_mi"
    assert least < result.nats / expected < 1.07


def test_psi_stays_finite_far_from_its_training_rows_and_for_new_classes():
    labels = np.vstack([Y[:-1], [[7]]])
    for method in ("gaussian", "binned", "kde"):
        scorer = Psi(method=method, projections=20).fit(PairedData.of(X, labels), rng())
        values = scorer(X[:3] + 1e4, np.array([[0], [7], [8]]))
        assert np.isfinite(values).all()
        assert values[2] == 0


ROTATION = stats.special_ortho_group(3, seed=0).rvs()


@pytest.mark.parametrize("scale", [1e-8, -3, 1e8])
@pytest.mark.parametrize("estimator", ["psi", "psi:method=binned", "psi:method=kde", "pvi", "kde"])
def test_proposition_1_shift_and_scale(estimator, scale):
    before, after = (
        mibench.estimate(x[:600], Y[:600], estimator).pointwise_nats
        for x in (X, scale * (X + np.array([5, -70, 900])))
    )
    np.testing.assert_allclose(after, before, atol=1e-4)


@pytest.mark.parametrize(
    "make", [GaussianLabels.fit, lambda *given: BinnedLabels.fit(*given, 20, False)]
)
def test_proposition_1_rotation_for_psi(make):
    """The directions are uniform, so turning them too leaves their law as it was."""
    directions, turned = Slices.random(X, 50, rng()).directions, X @ ROTATION.T
    before = make(Slices(X, directions), X, Classes(Y))(X, Y)
    after = make(Slices(turned, ROTATION @ directions), turned, Classes(Y))(turned, Y)
    np.testing.assert_allclose(after, before, atol=1e-4)


@pytest.mark.parametrize("matrix", [ROTATION, np.array([[1, 9, 0], [0, 1, 0], [4, 0, 1e3]])])
@pytest.mark.parametrize("estimator", ["pvi:whiten=true", "kde:whiten=true"])
def test_propositions_1_and_2_for_any_invertible_linear_map(estimator, matrix):
    before, after = (
        mibench.estimate(x[:600], Y[:600], estimator).pointwise_nats for x in (X, X @ matrix + 3)
    )
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_psi_lacks_the_invariance_of_proposition_2():
    squashed = X @ (np.eye(3) - 0.99 / 3)  # Shrinks the direction that tells the classes apart.
    assert mibench.estimate(squashed, Y, "psi").nats < mibench.estimate(X, Y, "psi").nats / 3


def test_pvi_depends_on_its_family():
    x = rng().normal(size=(1500, 2))
    y = x[:, 0] * x[:, 1] > 0
    assert mibench.estimate(x, y, "pvi").bits == pytest.approx(0, abs=0.02)
    assert mibench.estimate(x, y, "pvi:family=mlp,width=32,max_steps=500,folds=2").bits > 0.8


def dropout_network(inputs, classes):
    return torch.nn.Sequential(torch.nn.Dropout(0.01), torch.nn.Linear(inputs, classes))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, min_samples_leaf=20),
        "sklearn.naive_bayes:GaussianNB",
        dropout_network,
        dropout_network(3, 3),
    ],
)
def test_pvi_takes_the_users_model_and_leaves_it_untouched(model):
    state = repr(model.state_dict() if isinstance(model, torch.nn.Module) else dir(model))
    estimator = {"name": "pvi", "model": model, "folds": 2, "learning_rate": 0.03, "max_steps": 300}
    first, again = mibench.estimate(X, Y, estimator), mibench.estimate(X, Y, estimator)
    assert first.nats == again.nats == pytest.approx(TRUE.mean(), abs=0.07)
    assert repr(model.state_dict() if isinstance(model, torch.nn.Module) else dir(model)) == state


def test_no_row_is_scored_by_a_fit_that_saw_it_or_its_group():
    class Spy(Pvi):
        def fit(self, data, rng):
            return lambda new, _: np.isin(new[:, 0] // 10, data.x.values[:, 0] // 10) * 1.0

    rows = np.arange(200.0)[:, None]
    assert Spy().estimate(PairedData.of(rows, Y[:200]), rng()).nats == 1
    assert Spy().estimate(PairedData.of(rows, Y[:200], np.arange(200) // 10), rng()).nats == 0


def test_club_gives_its_closed_form():
    x, y, _ = mibench.task("gaussian:dim=2,bits=1").sample(8000)  # ρ² = 1/2: Σ ρ²/(1 − ρ²) = 2.
    assert mibench.estimate(x, y, "club:width=32").nats == pytest.approx(2, abs=0.2)

"""Each law's truth, confirmed from its samples by code that shares nothing with the law's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import mutual_info_score

import mibench
from mibench.core.units import to_bits


def log_likelihood_ratio(x, y, log_joint, log_x, log_y):
    return np.mean(log_joint(np.hstack([x, y])) - log_x(x) - log_y(y))


def ksg_by_pair(x, y):
    """The sum over independent pairs. Each column of Y has an equal share of X's columns."""
    blocks = np.split(x, y.shape[1], axis=1)
    labels = "y" if y.dtype.kind == "i" else "auto"
    pairs = zip(blocks, y.T, strict=True)
    return sum(mibench.estimate(a, b, "ksg", labels=labels).nats for a, b in pairs)


@pytest.mark.parametrize(
    "spec",
    [
        "gaussian:bits=2,dim=2,split=random",
        "correlated_student:bits=1.5,dof=3,maps=asinh",
        "smoothed_uniform:bits=0.3",
        "smoothed_uniform:bits=3,dim=2,split=random",
        "smoothed_discrete:bits=0.4",
        "smoothed_discrete:bits=2.5",
        "log_gamma:bits=0.3",
        "log_gamma:bits=2",
        "quantized:bits=2.2",
        "rare_event:bits=1.7",
        "rare_event:bits=0.5,cells=6",
        "bend_and_mix:shape=x",
        "bend_and_mix:shape=ai",
        "bend_and_mix:shape=inliers,dim=1",
        "bend_and_mix:shape=groups,dim=1",
        "bend_and_mix:shape=concentric,dim=1",
        "clusters:dim=2,classes=30,zipf=1",
    ],
)
def test_ksg_finds_the_truth_in_few_dimensions(spec):
    task = mibench.task(spec)
    x, y, _ = task.sample(8000)
    assert ksg_by_pair(x, y) == pytest.approx(task.truth.nats, abs=0.05)


@pytest.mark.parametrize(
    "spec",
    [
        "counts:bits=0.3",
        "counts:bits=1.5,shape=0.5",
        "noisy_labels:bits=3,classes=40,zipf=1",
        "noisy_labels:bits=2,dim=2,split=random",
    ],
)
def test_a_table_of_counts_finds_the_truth(spec):
    task = mibench.task(spec)
    x, y, _ = task.sample(1_000_000)
    nats = sum(map(mutual_info_score, x.T.astype(int), y.T.astype(int)))
    assert nats == pytest.approx(task.truth.nats, abs=0.015)


SIGNALS = {
    "linear": lambda x: x.sum(1) / np.sqrt(3),
    "square": lambda x: (x**2).sum(1),
    "max": lambda x: x.max(1),
    "product": lambda x: x.prod(1),
    "sine": lambda x: np.sin(2 * np.pi * x.sum(1) / np.sqrt(3)),
}


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize(
    ("response", "bits"), [("mean", 1), ("spread", 0.6), ("count", 1), ("label", 0.4)]
)
def test_a_regression_holds_its_target_in_its_signal(signal, response, bits):
    settings = {"signal": signal, "response": response, "bits": bits}
    task = mibench.task("regression:inputs=3,cycles=2,positives=0.2", **settings)
    x, y, _ = task.sample(200_000)
    s, y = (stats.rankdata(each, "min") * 100 // 200_001 for each in (SIGNALS[signal](x), y[:, 0]))
    assert mutual_info_score(s, y) == pytest.approx(task.truth.nats, abs=0.035)
    assert (response == "label") == (task.sample(2).y.dtype == np.int64)


@pytest.mark.parametrize(("signal", "bits"), [("linear", 12), ("square", 9), ("sine", 6)])
def test_a_nearly_deterministic_regression_survives_float32(signal, bits):
    """I = h(Y) − h(noise), with the noise read from the residuals of the rounded sample."""
    task = mibench.task("regression:inputs=3,cycles=2", signal=signal, bits=bits)
    x, y = (each.astype(np.float32).astype(float) for each in task.sample(100_000)[:2])
    s, y = SIGNALS[signal](x), y[:, 0]
    noise = np.std(y - np.polyval(np.polyfit(s, y, 1), s))
    nats = stats.differential_entropy(y, method="ebrahimi") - stats.norm(scale=noise).entropy()
    assert nats == pytest.approx(task.truth.nats, abs=0.02)


def test_a_label_without_noise_is_the_sign_of_the_product():
    x, y, _ = mibench.task("regression:bits=1,signal=product,inputs=2,response=label").sample(500)
    assert np.array_equal(y[:, 0], x.prod(1) > 0)


@pytest.mark.parametrize("signal", ["product", "sine"])
def test_no_single_column_predicts_the_label_of_an_interaction(signal):
    task = mibench.task("regression:bits=0.9,inputs=2,response=label", signal=signal)
    x, y, _ = task.sample(20_000)
    assert (
        max(mutual_info_score((3 * column).round().astype(int), y[:, 0]) for column in x.T) < 1e-3
    )


def test_a_correlated_student_has_the_density_ratio_of_scipys_t():
    task = mibench.task("correlated_student:bits=20,dim=5,dof=3")
    x, y, _ = task.sample(20_000)
    # Of a t with unit scales, (Y − X)/(Y + X) is Cauchy with the scale √((1 − ρ)/(1 + ρ)).
    scale = np.median(np.abs((y - x) / (y + x)))
    rho = (1 - scale**2) / (1 + scale**2)
    joint = stats.multivariate_t(shape=np.kron([[1, rho], [rho, 1]], np.eye(5)), df=3).logpdf
    margin = stats.multivariate_t(shape=np.eye(5), df=3).logpdf
    assert log_likelihood_ratio(x, y, joint, margin, margin) == pytest.approx(13.863, abs=0.06)


@pytest.mark.parametrize("bits", [5, 16])
def test_log_gamma_and_smoothed_uniform_hold_high_mi_in_float32(bits):
    for law in ("log_gamma", "smoothed_uniform"):
        task = mibench.task(law, bits=bits)
        x, y = (each[:, 0].astype(np.float32).astype(float) for each in task.sample(50_000)[:2])
        noise = y + x if law == "log_gamma" else y - x
        entropies = stats.differential_entropy([y, noise], axis=1, method="ebrahimi")
        assert entropies[0] - entropies[1] == pytest.approx(task.truth.nats, abs=0.03)


def test_mixed_columns_are_floats_whose_pairs_add_up():
    task = mibench.task("mixed_columns:bits=3,split=random")
    x, y, _ = task.sample(6000)
    assert x.dtype == y.dtype == np.float64
    assert (y == y.round()).all(0).tolist() == [False, True, True, True, True]
    assert ksg_by_pair(x, y) == pytest.approx(task.truth.nats, abs=0.07)


def test_hundreds_of_clusters_agree_with_a_fitted_classifier():
    task = mibench.task("clusters:dim=4,classes=200,separation=8")
    x, y, pointwise = task.sample(100_000)
    centres = np.array([x[y[:, 0] == k].mean(0) for k in range(200)])
    logs = special.log_softmax(x[:20_000] @ centres.T - (centres**2).sum(1) / 2, axis=1)
    nats = np.log(200) + np.take_along_axis(logs, y[:20_000], axis=1).mean()
    assert [nats, pointwise.mean()] == pytest.approx([task.truth.nats] * 2, abs=0.025)


def test_the_bent_mixtures_hold_their_truths_once_straightened():
    galaxy = mibench.task("bend_and_mix:shape=galaxy")
    x, y, _ = galaxy.sample(8000)
    turned = (x @ [1, 1j]) * np.exp(-0.5j * (x**2).sum(1))
    assert ksg_by_pair((turned.real + turned.imag)[:, None], y) == pytest.approx(
        galaxy.truth.nats, abs=0.03
    )
    waves = mibench.task("bend_and_mix:shape=waves")
    x, y, _ = waves.sample(8000)
    assert ksg_by_pair(10 * x[:, :1] - 5 * np.sin(6 * x[:, 1:]), y) == pytest.approx(
        waves.truth.nats, abs=0.03
    )


@pytest.mark.parametrize("spec", ["clusters", "bend_and_mix:shape=groups"])
def test_pointwise_values_broadcast_to_all_pairs(spec):
    task = mibench.task(spec)
    batch = task.draw(4, 0)
    x, y = batch.x_latent, batch.y_latent
    one_by_one = [[task.pointwise_nats(a[None], b[None]).item() for b in y] for a in x]
    np.testing.assert_allclose(task.pointwise_nats(x[:, None], y[None]), one_by_one, atol=1e-9)


SOLVED = ["smoothed_uniform", "smoothed_discrete", "log_gamma", "quantized", "rare_event", "counts"]


@given(
    st.sampled_from([*SOLVED, "noisy_labels", "mixed_columns"]), st.floats(0, 2), st.integers(1, 3)
)
def test_any_target_gives_finite_data(law, bits, dim):
    task = mibench.task(law, bits=bits * dim, dim=dim, split="random")
    x, y, _ = task.sample(20)
    assert np.isfinite([x, y]).all()
    assert to_bits(task._shares.sum()) == pytest.approx(bits * dim)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("log_gamma:bits=17", "float32"),
        ("counts:bits=4", "above 3 bits a dimension"),
        ("regression:response=label,positives=0.1", "above 0.468996 bits"),
        ("regression:signal=product,inputs=5", "at most inputs=4"),
        ("correlated_student:bits=0.01", "shared scale"),
        ("bend_and_mix:shape=ai,dim=2", "has no setting dim"),
    ],
)
def test_a_law_refuses_what_it_cannot_give(spec, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.task(spec)

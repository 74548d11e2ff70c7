import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import mibench
from mibench.datasets_gen.transforms.maps import MAPS
from mibench.evaluations.planning.study import load_study

# The true MI in nats of the 40 tasks of Czyż, Grabowski, Vogt, Beerenwinkel and Marx (2023).
TABLE = {
    "bivariate_normal": 0.413339,
    **{
        f"bivariate_normal:maps={maps}": 0.413339
        for maps in ("cdf", "bimodal", "wiggly", "half_cube", "cdf/roll")
    },
    "additive_noise:epsilon=0.1": 1.709438,
    "additive_noise:epsilon=0.75": 0.333333,
    "dense_normal:dim=2": 0.293893,
    "dense_normal:dim=3": 0.413339,
    "dense_normal:dim=5": 0.592812,
    "dense_normal:dim=25": 1.292184,
    "dense_normal:dim=50": 1.624265,
    **{f"sparse_normal:dim={dim}": 1.021651 for dim in (2, 3, 5, 25)},
    **{
        f"sparse_normal:dim={dim},maps={maps}": 1.021651
        for dim in (3, 5, 25)
        for maps in ("cdf", "half_cube", "spiral", "cdf/spiral")
    },
    "student:dim=1,dof=1": 0.224171,
    "student:dim=2,dof=1": 0.431946,
    "student:dim=2,dof=2": 0.193147,
    "student:dim=3,dof=2": 0.290922,
    "student:dim=3,dof=3": 0.178712,
    "student:dim=5,dof=2": 0.448151,
    "student:dim=5,dof=3": 0.298544,
    "student:dim=1,dof=1,maps=asinh": 0.224171,
    "student:dim=2,dof=1,maps=asinh": 0.431946,
    "student:dim=3,dof=2,maps=asinh": 0.290922,
    "student:dim=5,dof=2,maps=asinh": 0.448151,
}


def test_the_study_holds_exactly_the_40_tasks():
    shipped = {mibench.task(job.task.label) for job in load_study("analytic").jobs}
    assert len(shipped) == 40
    assert shipped == set(map(mibench.task, TABLE))


@pytest.mark.parametrize(
    ("spec", "nats"),
    [*TABLE.items(), ("independent:dim=3", 0), ("mixture:classes=3,prior=1/2/5,bits=1", np.log(2))],
)
def test_truth_and_the_mean_pointwise_value(spec, nats):
    task = mibench.task(spec)
    assert task.truth.nats == pytest.approx(nats, abs=1e-5)
    assert task.sample(50_000).pointwise_nats.mean() == pytest.approx(nats, abs=0.02)


@pytest.mark.parametrize(
    "spec", [spec for spec in TABLE if spec.startswith(("biv", "add")) or "dim=1," in spec]
)
def test_the_mapped_samples_hold_that_much(spec):
    x, y, _ = mibench.task(spec).sample(20_000)
    assert mibench.estimate(x, y, "ksg").nats == pytest.approx(TABLE[spec], abs=0.03)


def test_pointwise_values_equal_scipys_densities():
    x, y, pointwise = mibench.task("student:dim=3,dof=2").sample(50)
    joint, margin = (stats.multivariate_t(shape=np.eye(d), df=2).logpdf for d in (6, 3))
    np.testing.assert_allclose(pointwise, joint(np.hstack([x, y])) - margin(x) - margin(y))
    x, y, pointwise = mibench.task("dense_normal:dim=3").sample(50)
    joint, margin = (stats.multivariate_normal(cov=(1 + np.eye(d)) / 2).logpdf for d in (6, 3))
    np.testing.assert_allclose(pointwise, joint(np.hstack([x, y])) - margin(x) - margin(y))


@pytest.mark.parametrize("spec", ["dense_normal", "student", "additive_noise", "mixture", "digits"])
def test_pointwise_values_broadcast_to_all_pairs(spec):
    task = mibench.task(spec)
    batch = task.draw(4, 0)
    x, y = batch.x_latent, batch.y_latent
    one_by_one = [[task.pointwise_nats(a[None], b[None]).item() for b in y] for a in x]
    np.testing.assert_allclose(task.pointwise_nats(x[:, None], y[None]), one_by_one, atol=1e-12)


@given(st.floats(0, 0.9))
def test_a_mixture_holds_its_target(bits):
    task = mibench.task("mixture:dim=1,prior=1/2", bits=bits)
    means, prior = task._positions, np.array([1, 2]) / 3

    def density(t):
        return prior @ np.exp(-((t - means) ** 2) / 2) / np.sqrt(2 * np.pi)

    entropy, _ = integrate.quad(lambda t: -density(t) * np.log(density(t)), -15, 15, epsabs=1e-11)
    assert entropy - stats.norm.entropy() == pytest.approx(task.truth.nats, abs=1e-7)


def test_maps_follow_their_formulas():
    x, y, _ = mibench.task("bivariate_normal:maps=bimodal").sample(100)
    a, b, _ = mibench.task("bivariate_normal").sample(100)
    cdf = stats.norm.cdf
    np.testing.assert_allclose(0.3 * cdf(x) + 0.7 * cdf(x - 5), cdf(a))
    np.testing.assert_allclose(0.5 * cdf(y + 1) + 0.5 * cdf(y - 3), cdf(b))
    line = torch.linspace(-20, 20, 9999)
    assert all((wiggly(line).diff() > 0).all() for wiggly in MAPS["wiggly"])
    rolled = MAPS["roll"][0](torch.tensor([[0.5]]))
    assert rolled[0].tolist() == pytest.approx([-3 * np.pi / 21, 0], abs=1e-6)
    radius = np.sqrt(3 * np.pi / 2)  # A quarter turn.
    spiral_x, spiral_y = MAPS["spiral"]
    x, y = spiral_x(torch.tensor([[radius, 0, 0]])), spiral_y(torch.tensor([[0, radius, 0]]))
    np.testing.assert_allclose(torch.cat([x, y]), [[0, radius, 0], [0, 0, radius]], atol=1e-9)


def test_pairing_can_give_y_as_the_label():
    x, y, _ = mibench.task("digits:sources=2,classes=0/1/7,bits=2,y=label").sample(3000)
    assert (y.shape, y.dtype, y.max()) == ((3000, 2), np.int64, 2)
    assert mibench.estimate(x, y, "pvi").bits == pytest.approx(2, abs=0.2)

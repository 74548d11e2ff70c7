import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

import mibench
from mibench.datasets_gen.channel import Channel
from mibench.datasets_gen.pairing.layouts import add_background, mosaic
from mibench.datasets_gen.pairing.resizing import by_products, resize

LN2 = math.log(2)
real = pytest.mark.real_data


def draw(task, n):
    return task.sampler(torch.device("cpu"))(n, torch.Generator().manual_seed(0))


def test_channel_check_values():
    assert Channel((0.9, 0.1), 0.1).nats / LN2 == pytest.approx(0.211, abs=5e-4)
    assert Channel((0.1,) * 10, 0.1).nats / LN2 == pytest.approx(2.536, abs=5e-4)
    flips = [Channel.carrying(bits * LN2 / 10, (0.5, 0.5)).flip for bits in (2, 4, 6, 8, 10)]
    assert flips == pytest.approx([0.243, 0.146, 0.079, 0.031, 0], abs=5e-4)


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=8), st.floats(0, 1))
def test_a_channel_carries_any_target_up_to_the_entropy(weights, share):
    prior = np.array(weights) / sum(weights)
    target = share * stats.entropy(prior)
    joint = prior[:, None] * Channel.carrying(target, tuple(prior)).matrix
    independent = np.outer(joint.sum(1), joint.sum(0))
    assert stats.entropy(joint.ravel(), independent.ravel()) == pytest.approx(target, abs=1e-9)


@pytest.mark.parametrize("cubic", [False, True])
def test_gaussian_truth_matches_its_covariance_and_its_densities(cubic):
    task = mibench.task(f"gaussian:dim=3,bits=2.5,cubic={cubic}")
    x, y, pointwise = task.sample(200_000)
    y = np.cbrt(y) if cubic else y
    both = np.hstack([x, y])
    logdet = [np.linalg.slogdet(np.cov(part.T))[1] for part in (x, y, both)]
    assert task.truth.bits == pytest.approx(2.5)
    assert (logdet[0] + logdet[1] - logdet[2]) / 2 == pytest.approx(task.truth.nats, abs=0.01)
    assert pointwise.mean() == pytest.approx(task.truth.nats, abs=0.01)
    rho = math.sqrt(1 - 2 ** (-2 * 2.5 / 3))
    joint = stats.multivariate_normal(cov=np.kron([[1, rho], [rho, 1]], np.eye(3)))
    expected = joint.logpdf(both[:99]) - stats.norm.logpdf(both[:99]).sum(1)
    np.testing.assert_allclose(pointwise[:99], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("spec", "bits"),
    [
        ("digits:sources=3", 3),
        ("digits:sources=3,bits=0", 0),
        ("digits:sources=3,bits=1.3", 1.3),
        ("digits:sources=2,prior=9/1,bits=0.422", 0.422),
        ("digits:sources=1,classes=all,bits=2.536", 2.536),
        ("digits:sources=2,classes=3/5/8,prior=1/1/2", 3),
        pytest.param("mnist:sources=2,bits=1.2,size=8", 1.2, marks=real),
        pytest.param("mnist:sources=2,bits=1.2,size=8,nuisance=0.4", 1.2, marks=real),
        pytest.param("fashion_mnist:sources=1,classes=2/4/7,bits=1,size=8", 1, marks=real),
        pytest.param("cifar10:sources=1,classes=cat/ship,bits=0.5,size=8", 0.5, marks=real),
        pytest.param("imdb_bert:sources=2,bits=1.5", 1.5, marks=real),
        pytest.param("mixed:sources=2,bits=0.7,size=8", 0.7, marks=real),
    ],
)
def test_pairing_truth_matches_the_drawn_classes(spec, bits):
    task = mibench.task(spec)
    batch = draw(task, 30_000)
    # The classes of all sources as one variable, so that dependence between sources would show.
    classes = [np.unique(side, axis=0, return_inverse=True)[1].ravel() for side in batch[2:4]]
    assert (task.truth.bits, task.truth.kind) == (pytest.approx(bits), "ceiling")
    assert mutual_info_score(*classes) / LN2 == pytest.approx(bits, abs=0.03)
    assert task.pointwise_nats(*batch[2:4]).mean() / LN2 == pytest.approx(bits, abs=0.03)


def test_each_tile_is_an_independent_example_of_its_class():
    digits = load_digits()
    row_of = {(image / 16).astype("f4").tobytes(): row for row, image in enumerate(digits.images)}
    batch = draw(mibench.task("digits:sources=6,classes=7/2,bits=5"), 2000)
    rows = []
    for images, classes in ((batch.x, batch.x_latent), (batch.y, batch.y_latent)):
        tiles = [images[:, 0, r : r + 8, c : c + 8] for r in (0, 8) for c in (0, 8, 16)]
        rows.append(np.array([[row_of[t.numpy().tobytes()] for t in tile] for tile in tiles]).T)
        assert np.array_equal(digits.target[rows[-1]], np.array([7, 2])[classes])
    assert set(rows[0].ravel()) == set(np.flatnonzero(np.isin(digits.target, [7, 2])))
    assert (rows[0] == rows[1]).mean() < 0.01


@pytest.mark.parametrize(
    "spec",
    [
        "digits:layout=channels",
        pytest.param("mnist:size=16", marks=real),
        pytest.param("mnist:size=12,nuisance=0.4", marks=real),
        pytest.param("mixed:size=16", marks=real),
    ],
)
def test_the_classes_can_be_read_back_from_both_sides(spec):
    batch = draw(mibench.task(f"{spec},sources=2,bits=1"), 2000)
    for rows, classes in ((batch.x, batch.x_latent), (batch.y, batch.y_latent)):
        rows, classes = rows.flatten(1).numpy(), classes[:, 1].numpy()
        probe = LogisticRegression(max_iter=500).fit(rows[:1500], classes[:1500])
        assert probe.score(rows[1500:], classes[1500:]) > 0.96


@pytest.mark.parametrize(
    ("spec", "x_shape", "y_shape"),
    [
        ("digits", (1, 16, 40), None),
        ("digits:size=20/33", (1, 20, 33), None),
        ("digits:layout=channels,sources=3,size=12", (3, 12, 12), None),
        ("digits:layout=vector,sources=3", (192,), None),
        pytest.param("mnist", (1, 64, 64), None, marks=real),
        pytest.param("mnist:nuisance=1", (3, 64, 64), None, marks=real),
        pytest.param("mnist:nuisance=1,layout=channels,sources=2", (6, 64, 64), None, marks=real),
        pytest.param("cifar10:size=224", (3, 224, 224), None, marks=real),
        pytest.param("mixed", (1, 64, 64), (7680,), marks=real),
    ],
)
def test_shapes_and_range(spec, x_shape, y_shape):
    x, y, _ = mibench.task(spec).sample(5)
    assert (x.shape[1:], y.shape[1:]) == (x_shape, y_shape or x_shape)
    assert x.dtype == y.dtype == np.float32
    assert 0 <= x.min() < x.max() <= 1


@given(st.tuples(*[st.integers(2, 70)] * 4))
def test_resizing_equals_pillows_bicubic(sides):
    image = np.random.default_rng(0).random(sides[:2], dtype=np.float32)
    expected = Image.fromarray(image).resize(sides[:1:-1], Image.Resampling.BICUBIC)
    resized = resize(torch.from_numpy(image), sides[2:])
    np.testing.assert_allclose(resized, np.clip(expected, 0, 1), atol=1e-4)


@given(st.tuples(*[st.integers(1, 70)] * 4), st.integers(1, 4))
def test_resizing_by_bands_equals_the_two_full_products(sides, count):
    images = torch.rand(count, 3, *sides[:2], generator=torch.Generator().manual_seed(0))
    expected = by_products(images, *sides[2:]).clamp(0, 1)
    torch.testing.assert_close(resize(images, sides[2:]), expected)


def test_a_mosaic_keeps_colours_and_reading_order():
    tiles = torch.arange(6 * 3 * 2 * 2.0).view(1, 6, 3, 2, 2)
    expected = np.block([[t.numpy() for t in tiles[0, :3]], [t.numpy() for t in tiles[0, 3:]]])
    np.testing.assert_array_equal(mosaic(tiles)[0], expected)


def test_a_background_is_added_in_rgb_and_clipped():
    colour = torch.tensor([0.0, 0.5, 1.0]).view(1, 3, 1, 1).expand(1, 3, 4, 4)
    blended = add_background(torch.full((1, 1, 8, 8), 0.7), colour, 0.4)
    assert blended[0, :, 3, 3].tolist() == pytest.approx([0.7, 0.9, 1.0])


@real
def test_backgrounds_share_nothing():
    x, y, _ = mibench.task("mnist:sources=1,size=8,nuisance=1").sample(5000)
    assert x[:, 2, 0, 0].std() > 0.1
    assert abs(np.corrcoef(x[:, 2, 0, 0], y[:, 2, 0, 0])[0, 1]) < 0.05


@pytest.mark.parametrize("name", ["gaussian", "digits"])
def test_a_staircase_has_levels_that_draw_from_their_seed_alone(name):
    task = mibench.task(f"{name}:bits=1/3")
    assert [level.truth.bits for level in task.levels] == pytest.approx([1, 3])
    with pytest.raises(mibench.MibenchError, match="2 levels"):
        task.sample(4)
    state = torch.get_rng_state()
    first, again, other = (task.levels[0].sample(8, rng=seed).y for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())

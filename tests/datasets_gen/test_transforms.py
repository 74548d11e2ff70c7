import numpy as np
import pytest
import torch
from scipy import stats

import mibench
from mibench.datasets_gen.transforms import columns
from mibench.datasets_gen.transforms.maps import MAPS


def gaussian_nats(x, y):
    x_alone, y_alone, both = (np.linalg.slogdet(np.cov(v.T))[1] for v in (x, y, np.hstack([x, y])))
    return (x_alone + y_alone - both) / 2


def test_a_hundred_bits_survive_padding_rotation_and_float32():
    task = mibench.task("gaussian:bits=100,dim=10,split=random,pad=5/2,rotate=true,maps=exp")
    x, y, pointwise = task.sample(20_000)
    assert (x.shape[1], y.shape[1]) == (15, 12)
    x, y = (np.log(each.astype(np.float32).astype(float)) for each in (x, y))
    assert [gaussian_nats(x, y), pointwise.mean()] == pytest.approx([task.truth.nats] * 2, abs=0.1)


def test_noise_columns_look_like_the_relevant_one_and_tell_nothing():
    x, y, _ = mibench.task("counts:bits=1,pad=20/0").sample(4000)
    correlations = np.sort(np.corrcoef(x.T, y.T)[-1, :-1])
    assert correlations[-1] > 0.8
    assert np.abs(correlations[:-1]).max() < 0.06
    assert stats.kruskal(*x.T).pvalue > 0.01


@pytest.mark.parametrize(
    "function",
    [lambda t: columns.lift(t, 2, "a"), lambda t: columns.lift(t, 200, "b"), MAPS["blob"][0]],
)
def test_a_lift_keeps_all_points_apart(function):
    points = torch.randn(400, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    lifted = function(points).float().double()
    assert (torch.pdist(lifted) / torch.pdist(points)).min() > 0.05


def test_a_lift_is_not_linear():
    x, _, _ = mibench.task("gaussian:dim=2,lift=100").sample(500)
    assert np.linalg.matrix_rank(x - x.mean(0), tol=0.1) > 10


def test_varied_margins_keep_the_order_of_each_column():
    line = torch.linspace(-6, 6, 9999, dtype=torch.float64)[:, None].expand(-1, 500)
    assert all((side(line).float().diff(dim=0) > 0).all() for side in MAPS["varied"])


@pytest.mark.parametrize("spec", ["mixture", "digits:sources=1,y=label", "clusters", "quantized"])
def test_any_task_can_be_transformed_and_keeps_its_labels_and_truth(spec):
    plain, changed = mibench.task(spec), mibench.task(spec, pad=3, lift=80, maps="asinh")
    before, after = plain.sample(50), changed.sample(50)
    assert after.x.shape == (50, 80)
    assert np.array_equal(after.y, before.y)
    assert np.array_equal(after.pointwise_nats, before.pointwise_nats)
    assert changed.truth == plain.truth
    assert np.array_equal(changed.preview()[0], plain.preview()[0])


def test_the_variant_and_not_the_seed_of_the_data_fixes_the_transforms():
    def rotation(variant, seed):
        batch = mibench.task("gaussian:rotate=true", variant=variant).draw(30, seed)
        return np.linalg.lstsq(batch.x_latent, batch.x)[0]

    np.testing.assert_allclose(rotation(0, 0), rotation(0, 1), atol=1e-5)
    assert not np.allclose(rotation(0, 0), rotation(1, 0), atol=0.1)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gaussian:lift=5", "there are 10 columns"),
        ("gaussian:pad=1/2/3", "one for X and one for Y"),
        ("gaussian:dim=2,maps=spiral", "three in Y"),
        ("gaussian:maps=blob", "needs two columns"),
        ("gaussian:maps=exp/cdf", "losing MI"),
        ("log_gamma:maps=exp", "losing MI"),
        ("student:maps=cdf", "losing MI"),
    ],
)
def test_a_transform_that_would_lose_information_is_refused(spec, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.task(spec).sample(2)

import numpy as np
import pytest

import mibench
from mibench.estimators.neighbours.lnc import FALSE_ALARM_RATE, alpha, log_volume_ratios


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def lnc(x, y, **options):
    return mibench.estimate(x, y, "lnc", labels="none", **options)


def test_a_nearly_deterministic_line_that_saturates_ksg():
    x, noise = np.random.default_rng(0).random((2, 500))
    result = lnc(x, x + 1e-7 * noise)
    assert result.nats == pytest.approx(-np.log(1e-7), rel=0.03)
    assert result.interval_nats[0] < result.nats < result.interval_nats[1]
    assert mibench.estimate(x, x + 1e-7 * noise, "ksg").nats < 6


@pytest.mark.parametrize("noise", [1e-3, 1])
def test_several_columns_a_side(noise):
    x, errors = normals(2, 1000, 2)
    assert lnc(x, x + noise * errors).nats == pytest.approx(np.log(1 + noise**-2), rel=0.12)


@pytest.mark.parametrize(
    "sample",
    [
        normals(2, 1000, 7),
        normals(2, 1000, 1) + 0.01 * normals(2, 1000, 2, seed=1),
        (8 * normals(2, 1000, 1)).round(),
    ],
    ids=["wide", "collinear within each side", "rounded"],
)
def test_independent_variables_get_no_correction(sample):
    assert lnc(*sample).nats == pytest.approx(0, abs=0.07)


def test_the_volume_ratio_of_a_tilted_rectangle():
    corners = np.array([[3, 1], [3, -1], [-3, 1], [-3, -1]]) @ np.array([[1, 1], [-1, 1]]) / 2**0.5
    assert np.exp(log_volume_ratios(corners[None], 1)) == pytest.approx(3 * 1 / (4 / 2**0.5) ** 2)


@pytest.mark.parametrize(("k", "widths"), [(5, (1, 1)), (9, (2, 2))])
def test_alpha_has_its_false_alarm_rate_on_new_draws(k, widths):
    offsets = np.random.default_rng(1).uniform(-1, 1, (20_000, k, sum(widths)))
    rate = np.mean(np.exp(log_volume_ratios(offsets, widths[0])) < alpha(k, *widths))
    assert rate == pytest.approx(FALSE_ALARM_RATE, rel=0.35)


def test_rows_of_one_group_are_not_neighbours():
    """Each group lies on a short diagonal line of its own, and the groups are independent."""
    x, y = np.repeat(normals(2, 100), 10, axis=1) + 1e-3 * normals(1000, seed=1)
    assert lnc(x, y).nats > 10
    assert lnc(x, y, block=10).nats == pytest.approx(0, abs=0.3)


def test_labels_go_to_ksg():
    x, y, _ = mibench.task("mixture").sample(300)
    result = mibench.estimate(x, y, "lnc")
    assert (result.nats, result.method) == (mibench.estimate(x, y, "ksg").nats, "ksg")


@pytest.mark.parametrize(
    ("spec", "shape", "cause"),
    [
        ("lnc:k=4", (50, 2), "k above 4"),
        ("lnc", (50, 40), "up to 60 columns"),
        ("lnc", (9, 2), "more than 9 rows"),
    ],
)
def test_refusals_name_their_cause(spec, shape, cause):
    with pytest.raises(mibench.UnsupportedError, match=cause):
        mibench.estimate(*normals(2, *shape), spec)


@pytest.mark.parametrize("name", ["lnc", "gcmi"])
def test_it_imports_no_torch(python, name):
    script = (
        "import sys, numpy, mibench; x, y = numpy.random.default_rng(0).random((2, 99));"
        f"print(mibench.estimate(x, y, '{name}').status, 'torch' in sys.modules)"
    )
    assert python("-c", script).out.split() == ["ok", "False"]

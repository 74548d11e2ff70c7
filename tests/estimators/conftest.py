import numpy as np
import pytest

QUICK = "auto:max_steps=10"


def normals(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_right(result, truth):
    """Within max(0.05 nats, 10%), with an interval that holds what it claims."""
    low, high = result.interval_nats
    assert result.nats == pytest.approx(truth, rel=0.1, abs=0.05)
    assert low <= result.nats <= high
    assert low <= truth
    assert truth <= high + 1e-9 or result.interval_covers == "lower_bound"

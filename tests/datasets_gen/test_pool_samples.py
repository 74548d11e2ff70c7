"""A sample of a pairing task says when it measures the pool, and not new examples."""

import re

import numpy as np
import pytest

import mibench


def noise_with_random_labels(rows, columns):
    rng = np.random.default_rng(0)
    return {"features": rng.normal(size=(rows, columns)), "labels": rng.integers(2, size=rows)}


def test_an_estimate_on_a_small_pool_of_noise_is_warned(tmp_path):
    task = {"name": "pairing:sources=1,y=label", "dataset": noise_with_random_labels(400, 300)}
    grid = {"tasks": [task], "estimators": "pvi", "samples": 400, "floors": False}
    (warnings,) = mibench.sweep(grid, tmp_path, jobs=1)["warnings"]
    assert "about 63% of the examples" in str(warnings)
    assert "measures this pool" in str(warnings)


def test_the_stated_share_is_that_of_a_sample():
    task = mibench.task("pairing:sources=3,prior=9/1", dataset=noise_with_random_labels(20_000, 2))
    _, counts = np.unique(task.sample(2000).x.reshape(-1, 2), axis=0, return_counts=True)
    stated = int(re.search(r"(\d+)%", task.sample_warnings(2000)[0])[1])
    assert stated == pytest.approx(100 * counts[counts > 1].sum() / counts.sum(), abs=2)
    assert task.sample_warnings(100) == ()

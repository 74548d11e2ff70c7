"""Results do not depend on the caller's torch settings, and a GPU that cannot work is not used."""

import contextlib
import random

import numpy as np
import pytest
import torch

import mibench
from mibench import MibenchError
from mibench.core import devices

X, Y, _ = mibench.task("gaussian:dim=2,bits=1").sample(200)
SMALL = "infonce:width=16,max_steps=40"


@contextlib.contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@contextlib.contextmanager
def rough_products():
    torch.set_float32_matmul_precision("medium")
    try:
        yield
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


STATES = {
    "autocast": lambda: torch.autocast("cpu"),
    "inference": torch.inference_mode,
    "no_grad": torch.no_grad,
    "float64": float64_by_default,
    "tf32": rough_products,
    "meta": lambda: torch.device("meta"),
}


def answers(folder):
    grid = {"steps": 8, "tasks": "mixture", "estimators": "smile:width=8"}
    return [
        mibench.estimate(X, Y, SMALL).nats,
        mibench.estimate(X, Y, "flow:max_steps=5,width=8").nats,
        mibench.estimate(X, Y[:, 0] > 0, "pvi:max_steps=20").nats,
        mibench.task("student:dim=2,maps=wiggly,rotate=true").sample(5).x.tolist(),
        mibench.sweep(grid, folder, jobs=1)["estimate_bits"][0],
    ]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return answers(tmp_path_factory.mktemp("usual"))


@pytest.mark.parametrize("state", STATES)
def test_the_callers_settings_change_no_result(state, usual, tmp_path):
    with STATES[state]():
        assert answers(tmp_path) == usual


def test_tf32_is_switched_off_inside():
    def precision(x, y):
        return float(torch.backends.cuda.matmul.fp32_precision == "tf32")

    with rough_products():
        assert mibench.estimate(X, Y, precision).nats == 0


def test_the_callers_random_states_are_left_alone(tmp_path):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before = states()
    answers(tmp_path)
    for estimator in ("auto", "gmm", "lmi:max_steps=5"):
        mibench.estimate(X, Y, estimator, permutations=3 * (estimator == "auto"))
    assert states() == before


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs CUDA to fail")
@pytest.mark.parametrize(("starts", "cause"), [(False, "driver"), (True, "cannot run on the GPU")])
def test_a_gpu_that_cannot_work_is_explained(monkeypatch, caplog, starts, cause):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    devices._warn_once.cache_clear()
    assert devices.resolve_device("auto").type == "cpu"
    assert cause in caplog.text
    with pytest.raises(MibenchError, match=cause):
        devices.resolve_device("cuda")


def test_an_apple_gpu_falls_back_with_a_word(caplog):
    devices._warn_once.cache_clear()
    assert mibench.estimate(X, Y, "cca", device="mps").status == "ok"
    assert "Apple" in caplog.text


def test_tensors_that_numpy_cannot_read_are_accepted_everywhere():
    """As with CUDA tensors, `np.asarray` fails on those that need a gradient."""
    x, groups = torch.tensor(X, requires_grad=True), (torch.arange(200.0) // 2).requires_grad_()
    expected = mibench.estimate(X, Y, "cca", groups=np.arange(200) // 2)
    assert mibench.estimate(list(x), Y, "cca", groups=groups) == expected
    pool = {"features": x, "labels": list(groups % 2)}
    assert mibench.task("pairing:sources=1", dataset=pool).sample(3).x.shape == (3, 2)

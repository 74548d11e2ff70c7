import json
import math

import numpy as np
import pytest
import torch

import mibench
from mibench.core.variables import PairedData
from mibench.estimators.neural import fitting, sample
from mibench.estimators.neural.inputs import Standardizer
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.estimators.neural.variants import Dv, InfoNce
from mibench.estimators.traces import level_estimates

BOUNDS = ["infonce", "nwj", "dv", "mine", "js", "smile"]
SMALL = "width=32,hidden_layers=2,learning_rate=0.003"


@pytest.fixture
def run(cli):
    def records(task, estimator, *arguments):
        result = cli("run", "--task", task, "--estimator", estimator, *arguments, "--json")
        assert result.status == 0, result
        return json.loads(result.out)

    return records


@pytest.mark.parametrize("critic", ["joint", "separable"])
@pytest.mark.parametrize("bound", BOUNDS)
def test_a_stream_tracks_a_staircase(run, bound, critic):
    estimator = f"{bound}:critic={critic},{SMALL},standardize=true"
    levels = run("digits:sources=2,bits=0.5/1.5", estimator, "--steps", 600)
    assert [level["truth_bits"] for level in levels] == [0.5, 1.5]
    assert [level["estimate_bits"] for level in levels] == pytest.approx([0.5, 1.5], abs=0.17)
    for level in levels:
        assert level["interval_bits"][0] < level["estimate_bits"] < level["interval_bits"][1]
        assert (level["status"], level["warnings"]) == ("ok", [])


@pytest.mark.parametrize("bound", BOUNDS)
def test_a_fixed_sample_gives_the_truth(run, bound):
    (level,) = run(
        "digits:sources=1", f"{bound}:critic=separable,{SMALL},max_steps=400", "--samples", 2000
    )
    assert level["estimate_bits"] == pytest.approx(1, abs=0.1)


def test_the_bilinear_critic_learns_and_the_inner_one_needs_no_training(run):
    task = "gaussian:dim=4,bits=1"
    (bilinear,) = run(task, "infonce:critic=bilinear,learning_rate=0.01", "--steps", 400)
    (inner,) = run(task, "infonce:critic=inner", "--steps", 400)
    assert 0.3 < inner["estimate_bits"] < bilinear["estimate_bits"] < 1


def test_infonce_warns_at_its_ceiling(run):
    (level,) = run("gaussian:dim=2,bits=12", f"infonce:batch_size=8,{SMALL}", "--steps", 400)
    assert 2.7 < level["estimate_bits"] <= 3
    assert "ceiling" in level["warnings"][0]


@pytest.mark.parametrize("size", [("--steps", 400), ("--samples", 500)])
def test_divergence_is_a_result_with_its_step(run, size):
    levels = run("gaussian:bits=4/8", "nwj:critic=separable,learning_rate=1", *size)
    assert [(each["status"], each["estimate_bits"]) for each in levels] == [("diverged", None)] * 2
    assert 2 <= int(levels[0]["reason"].rpartition("at step ")[2]) <= 5


def test_a_level_is_read_from_its_end_and_survives_a_later_divergence():
    trace = np.concatenate([np.arange(10.0), np.ones(4), np.full(6, np.nan)])
    first, second = level_estimates(trace, [10, 10])
    assert (first.nats, first.batch_sd_nats) == (7, pytest.approx(math.sqrt(2)))
    assert (second.status, second.reason[-7:]) == ("diverged", "step 15")
    assert level_estimates(np.arange(10_000.0) / 1000, [10_000])[0].nats == pytest.approx(8.9995)
    (wild,) = level_estimates(np.array([1, 1, 1, 2e3, -4e3, 9e3]), [6])
    assert (wild.status, wild.reason[-6:]) == ("diverged", "step 4")


def test_fitting_selection_and_the_value_use_different_rows(monkeypatch):
    seen = {CriticTrainer: set(), fitting: set(), sample: set()}

    def spy(owner, name):
        original = getattr(owner, name)

        def recording(first, rows, *rest):
            seen[owner] |= set(getattr(rows, "x", rows)[:, 0].tolist())
            return original(first, rows, *rest)

        monkeypatch.setattr(owner, name, recording)

    spy(CriticTrainer, "step")
    spy(fitting, "batch_values")
    spy(sample, "batch_values")
    rows = np.arange(200.0)[:, None]
    estimate = InfoNce(width=8, max_steps=30).estimate(
        PairedData.of(rows, rows), np.random.default_rng(0)
    )
    parts = seen.values()
    assert [len(part) for part in parts] == [120, 30, 50]
    assert len(set().union(*parts)) == 200
    assert "raise max_steps" in estimate.warnings[-1]


def test_an_estimate_depends_on_its_generator_alone():
    x, y, _ = mibench.task("gaussian:dim=2").sample(300)
    state = torch.get_rng_state()
    estimator = Dv(width=8, max_steps=20)
    first, again, other = (
        estimator.estimate(PairedData.of(x, y), np.random.default_rng(s)) for s in (1, 1, 2)
    )
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_standardizing_is_off_for_a_stream_unless_asked_for(run):
    default, off, on = (
        run("digits:sources=2", f"infonce:{SMALL}{setting}", "--steps", 30)[0]["estimate_bits"]
        for setting in ("", ",standardize=false", ",standardize=true")
    )
    assert default == off != on


def test_columns_are_standardized_one_by_one_and_pixels_together():
    columns = torch.tensor([[1e9, 5, 0], [1e9 + 2, 5, 1e-9]], dtype=torch.float64)
    assert Standardizer(columns)(columns).tolist() == [[-1, 0, -1], [1, 0, 1]]
    images = torch.tensor([[0.0, 0.0], [2.0, 14.0]]).view(2, 1, 1, 2)
    torch.testing.assert_close(Standardizer(images)(images)[1], torch.tensor([0.2, 1.4]))


@pytest.mark.cuda
@pytest.mark.parametrize("size", [("--steps", 600), ("--samples", 4000)])
@pytest.mark.parametrize("task", ["gaussian:dim=2,bits=1", "digits:sources=1,size=12"])
def test_a_gpu_finds_the_truth(run, task, size):
    (level,) = run(task, f"mine:{SMALL}", *size, "--device", "cuda")
    assert level["estimate_bits"] == pytest.approx(1, abs=0.15)


@pytest.mark.cuda
@pytest.mark.parametrize("size", [("--steps", 600), ("--samples", 4000)])
@pytest.mark.parametrize("estimator", ["fdime", "infonce_anchor", "gmm", "flow", "minde"])
def test_log_ratios_and_generative_models_find_the_truth_on_a_gpu(run, estimator, size):
    (level,) = run("gaussian:dim=2,bits=1", estimator, *size, "--device", "cuda")
    assert level["estimate_bits"] == pytest.approx(1, abs=0.25)


@pytest.mark.cuda
def test_lmi_finds_the_truth_on_a_gpu(run):
    (level,) = run("gaussian:dim=2,bits=1,lift=20", "lmi", "--samples", 4000, "--device", "cuda")
    assert level["estimate_bits"] == pytest.approx(1, abs=0.25)


@pytest.mark.cuda
def test_a_step_on_a_gpu_never_synchronises():
    draw = mibench.task("digits:bits=3,size=12").sampler(torch.device("cuda"))
    generator = torch.Generator("cuda").manual_seed(0)
    trainer = CriticTrainer(
        Dv().critic_config(), *draw(64, generator)[:2], True, np.random.default_rng(0)
    )
    trainer.step(*draw(64, generator)[:2])
    torch.cuda.set_sync_debug_mode("error")
    try:
        value = Dv().value(trainer.step(*draw(64, generator)[:2])[0])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert value.isfinite()

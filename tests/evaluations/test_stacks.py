"""Trainings that share one batched model, against the same trainings apart."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import mibench
from mibench.estimators.neural.fast import graphs
from mibench.estimators.neural.stack import Stack
from mibench.evaluations.execution.stacks import StackedRuns, stack_up, usual_size
from mibench.evaluations.execution.work import runs_for
from mibench.evaluations.planning.grid import expand_grid
from mibench.evaluations.storage.store import Store

EIGHT = ["infonce", "nwj", "dv", "mine", "js", "smile:clip=1", "smile:clip=5", "smile:clip=inf"]
STAIRS = "digits:sources=2,bits=1/2"


def grid(task=STAIRS, names=EIGHT, seeds=2, steps=12, **settings):
    estimators = [{"name": names, "width": 16, "batch_size": 16, **settings}]
    return {"tasks": task, "estimators": estimators, "seeds": seeds, "steps": steps}


def assert_same_traces(first, second, tolerance=1e-4):
    first, second = Store(first), Store(second)
    records = first.records()
    assert [each.job for each in records] == [each.job for each in second.records()] != []
    for key in (record.job.key for record in records):
        assert np.isfinite(first.trace_nats(key)).all()
        np.testing.assert_allclose(first.trace_nats(key), second.trace_nats(key), atol=tolerance)


@pytest.fixture(autouse=True)
def no_floors(monkeypatch):
    monkeypatch.setattr(
        "mibench.evaluations.execution.work.FindFloors.missing_from", lambda *_: None
    )


@pytest.fixture
def in_float64(monkeypatch):
    """Some gradients are zero but for rounding, which in float32 Adam blows up to whole steps."""
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    set_dtype = torch.set_default_dtype
    monkeypatch.setattr(torch, "set_default_dtype", lambda _: None)  # Else each job resets it.
    set_dtype(torch.float64)
    yield
    set_dtype(torch.float32)


@pytest.fixture
def stack_steps(monkeypatch):
    """The number of results of each step of any stack."""
    seen, step = [], Stack.step

    def counted(*arguments):
        seen.append((result := step(*arguments)).shape[1])
        return result

    monkeypatch.setattr(Stack, "step", counted)
    return seen


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    "study",
    [
        grid(learning_rate=0.003),
        grid(critic="separable", standardize=True, learning_rate=0.003),
        grid("gaussian:bits=2/4", critic="bilinear", learning_rate=0.01),
        grid("digits:sources=2,y=label", negatives=3, learning_rate=0.003),
        grid("gaussian", names=["club"], learning_rate=0.003),
    ],
)
@pytest.mark.usefixtures("in_float64")
def test_a_stack_equals_separate_trainings(study, device, stack_steps, tmp_path):
    apart = mibench.sweep(study, tmp_path / "apart", jobs=1, device=device, stack=1)
    assert not stack_steps
    mibench.sweep(study, tmp_path / "stack", jobs=1, device=device, stack=25)
    assert stack_steps == [apart["job_key"].nunique()] * 12
    assert_same_traces(tmp_path / "apart", tmp_path / "stack", tolerance=1e-8)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_a_stack_keeps_its_precision(precision, device, tmp_path):
    for name, stack, own in [("a", 1, precision), ("b", 25, precision), ("exact", 25, "float32")]:
        mibench.sweep(grid(precision=own), tmp_path / name, jobs=1, device=device, stack=stack)
    assert_same_traces(tmp_path / "a", tmp_path / "b", tolerance=0.01)
    short, exact = (mibench.load_results(tmp_path / name) for name in ("b", "exact"))
    assert (
        0 < np.abs(np.sort(short["estimate_bits"]) - np.sort(exact["estimate_bits"])).max() < 0.01
    )


def test_one_training_that_diverges_leaves_the_others_alone(tmp_path):
    study = grid("gaussian:bits=4/8", ["nwj", "infonce"], steps=220, learning_rate=3)
    apart, stacked = (mibench.sweep(study, tmp_path / str(n), jobs=1, stack=n) for n in (1, 4))
    assert set(stacked.query("estimator.str.startswith('nwj')")["status"]) == {"diverged"}
    assert set(stacked.query("estimator.str.startswith('infonce')")["status"]) == {"ok"}
    assert list(apart["reason"].dropna()) == list(stacked["reason"].dropna())


@pytest.mark.parametrize("most", [1, 2, 7, 25, 1000])
def test_every_run_is_in_one_stack_of_at_most_the_given_size(most):
    study = grid(seeds=5, critic=["joint", "separable", "inner"])
    runs = runs_for(expand_grid(study))[1:]  # As if one had finished before.
    works = stack_up(runs, most, cuda_graphs=True)
    stacks = [sum(work.seeds, ()) for work in works if isinstance(work, StackedRuns)]
    alone = [work for work in works if not isinstance(work, StackedRuns)]
    assert sorted(run.key for run in [*sum(stacks, ()), *alone]) == sorted(r.key for r in runs)
    assert {run.jobs[0].estimator.settings["critic"] for run in alone} == {"inner"}
    assert stack_up(runs[:1], most, cuda_graphs=False) == runs[:1]
    assert max(map(len, stacks)) == {7: 5, 1000: 25}.get(most, most)


@pytest.mark.parametrize(("runs", "gpus", "size"), [(864, 8, 25), (25, 8, 4), (3, 1, 3), (9, 0, 1)])
def test_the_usual_stack_leaves_no_gpu_idle(runs, gpus, size):
    assert usual_size(runs, gpus) == size


@pytest.mark.parametrize("critic", ["joint", "separable"])
@pytest.mark.parametrize("stack", [1, 25])
def test_bf16_activations_stay_short(critic, stack, monkeypatch, tmp_path):
    seen, forward = set(), torch.nn.Linear.forward

    def watched(layer, inputs):
        seen.add((outputs := forward(layer, inputs)).dtype)
        return outputs

    def watched_product(left, right):
        seen.add((outputs := left @ right).dtype)
        return outputs

    monkeypatch.setattr(torch.nn.Linear, "forward", watched)
    monkeypatch.setattr("mibench.estimators.neural.fast.all_pairs.product", watched_product)
    mibench.sweep(grid(critic=critic, precision="bf16", steps=4), tmp_path, jobs=1, stack=stack)
    assert seen == {torch.bfloat16}


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "it ran out of memory"),
        (RuntimeError("no such kernel"), "RuntimeError: no such kernel"),
    ],
)
def test_a_stack_that_fails_runs_one_by_one(error, cause, monkeypatch, caplog, tmp_path):
    def fail(*_):
        raise error

    mibench.sweep(grid(), tmp_path / "apart", jobs=1, stack=1)
    monkeypatch.setattr(Stack, "step", fail)
    mibench.sweep(grid(), tmp_path / "stack", jobs=1, stack=25)
    assert f"one by one: {cause}" in caplog.text
    assert_same_traces(tmp_path / "apart", tmp_path / "stack", tolerance=0)


@pytest.mark.parametrize(
    ("option", "cause"), [("--cuda-graphs", "need a GPU"), ("--stack=0", "from 1 up, not 0")]
)
def test_bad_options_are_named(cli, option, cause, tmp_path):
    result = cli("sweep", "demo", "--out", tmp_path, "--device", "cpu", option)
    assert result.status == 2
    assert cause in result.err


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it replays the recorded kernels on the recorded tensors, and no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert func is not torch.ops.aten._local_scalar_dense.default, "a value was read back"
        result = func(*args, **(kwargs or {}))
        self.calls.append((func, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, kept in self.calls:
            is_alias = func.is_view or func._schema.is_mutable or "_unsafe_view" in str(func)
            if func.namespace == "aten" and torch.Tag.inplace_view not in func.tags:
                new = func(*args, **kwargs)
                if not is_alias:
                    torch.utils._pytree.tree_map_(torch.Tensor.copy_, kept, new)


def test_a_stacks_step_can_be_replayed_without_python(monkeypatch, tmp_path):
    def replays(step, generators):
        yield step()
        with Tape() as tape:
            result = step()
        while True:
            yield result
            tape.replay()

    study = grid(f"{STAIRS},size=12", learning_rate=0.003)
    mibench.sweep(study, tmp_path / "eager", jobs=1, device="cpu", stack=25)
    monkeypatch.setattr(graphs, "replays", replays)
    monkeypatch.setattr(graphs, "waits_for_device", lambda call: False)
    (stack,) = stack_up(runs_for(expand_grid(study)), 25, cuda_graphs=True)
    stack.keep(stack.run(torch.device("cpu"), lambda _: None), Store(tmp_path / "replayed"))
    assert_same_traces(tmp_path / "eager", tmp_path / "replayed", tolerance=1e-6)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["float32", "tf32", "bf16"])
def test_cuda_graphs_equal_eager_steps(precision, tmp_path):
    study = grid(f"{STAIRS},size=12", steps=24, precision=precision, learning_rate=0.003)
    for name, captured in [("eager", False), ("graphs", True)]:
        mibench.sweep(study, tmp_path / name, jobs=1, device="cuda", cuda_graphs=captured)
    assert_same_traces(tmp_path / "eager", tmp_path / "graphs")

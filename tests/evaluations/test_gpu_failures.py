"""What goes wrong on a GPU, played by stand-ins on the CPU. None of this has run on a card."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import mibench
from mibench.core.devices import using_device
from mibench.datasets_gen import TASKS
from mibench.estimators.neural.precision import products_in
from mibench.estimators.neural.stack import Stack
from mibench.evaluations.execution.engines import health, local
from mibench.evaluations.execution.stacks import stack_up
from mibench.evaluations.execution.work import runs_for
from mibench.evaluations.planning.grid import expand_grid

CPU, GPU = torch.device("cpu"), torch.device("cuda")


class Card(TorchDispatchMode):
    """The streams, graphs and debug mode of `torch.cuda`. Its captures fail when they end."""

    def __init__(self):
        super().__init__()
        self.current, self.mode, self.captures = self.Stream(), 0, 0

    class Stream:
        def wait_stream(self, other):
            pass

    class CUDAGraph:
        def register_generator_state(self, generator):
            pass

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if self.mode == "error" and func is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing CUDA operation")
        return func(*args, **(kwargs or {}))

    def current_stream(self):
        return self.current

    def get_sync_debug_mode(self):
        return self.mode

    def set_sync_debug_mode(self, mode):
        self.mode = mode

    @contextlib.contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextlib.contextmanager
    def graph(self, graph, stream):
        """Like torch's, it then stays on the capture's stream."""
        self.current, self.captures = stream, self.captures + 1
        yield
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture")


@pytest.fixture
def card(monkeypatch):
    card = Card()
    modes = ("get_sync_debug_mode", "set_sync_debug_mode")
    for name in ("Stream", "CUDAGraph", "current_stream", "stream", "graph", *modes):
        monkeypatch.setattr(torch.cuda, name, getattr(card, name))
    return card


def stacked_traces(task, cuda_graphs):
    grid = {"tasks": task, "estimators": "mine:width=4,batch_size=8", "seeds": 2, "steps": 5}
    (stack,) = stack_up(runs_for(expand_grid(grid)), 25, cuda_graphs)
    traces = [outcome.trace_nats.tolist() for outcome in stack.run(CPU, lambda _: None)]
    assert np.shape(traces) == (2, 5)
    return traces


@pytest.mark.parametrize("task", ["log_gamma", "counts:bits=1", "mixed_columns:bits=1", "mine"])
def test_a_task_that_waits_for_the_device_is_never_captured(task, card, monkeypatch, caplog):
    monkeypatch.setattr(TASKS, "registered", {})

    @mibench.register_task(truth_nats=0)
    def mine(n, rng):
        return rng.random(n), rng.random(n)

    with card:
        traces = stacked_traces(task, cuda_graphs=True)
    assert (card.captures, card.mode, caplog.text) == (0, 0, "")
    assert traces == stacked_traces(task, cuda_graphs=False)


def test_after_a_failed_capture_the_stream_is_restored_and_the_results_are_the_same(card, caplog):
    main = card.current
    with card:
        traces = stacked_traces("gaussian", cuda_graphs=True)
    assert (card.captures, card.current) == (1, main)
    assert "without a CUDA graph: RuntimeError: CUDA error" in caplog.text
    assert traces == stacked_traces("gaussian", cuda_graphs=False)


def test_a_cuda_error_moves_a_sweep_to_a_new_process_each_time(tmp_path):
    def breaks_gpu(x, y):
        raise RuntimeError(f"CUDA error: an illegal memory access in process {os.getpid()}")

    def fails(x, y):
        raise ValueError(f"a bug in process {os.getpid()}")

    grid = {"samples": 9, "tasks": "gaussian", "estimators": ["breaks_gpu", "fails"], "seeds": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mibench.estimators.ESTIMATORS, "registered", {})
        for plugin in (breaks_gpu, fails):
            mibench.register_estimator(plugin)
        results = mibench.sweep(grid, tmp_path, jobs=1).sort_values(["seed", "estimator"])
    ours, first, again, second = (int(reason.split()[-1]) for reason in results["reason"])
    assert ours == os.getpid()
    assert first == again  # An ordinary error costs no worker.
    assert len({ours, first, second}) == 3


@pytest.mark.parametrize("works", [True, False])
def test_a_trial_finds_a_cuda_error_that_was_caught(works, monkeypatch):
    def rand(size, device):
        if not works:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")
        return torch.zeros(size)

    monkeypatch.setattr(health, "seeded_torch", lambda *_: contextlib.nullcontext())
    monkeypatch.setattr(torch, "rand", rand)
    assert health.is_spoilt(GPU) is not works


def test_the_jobs_of_a_stack_that_breaks_the_gpu_run_in_a_new_process(monkeypatch, tmp_path):
    broken, handed_over = [], []

    def step(self, batches):
        broken.append(self)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    class NewProcess(local.InProcess):
        def start(self, work):
            handed_over.append(work.run_count)
            self._work = work

    monkeypatch.setattr(Stack, "step", step)
    monkeypatch.setattr(local, "is_spoilt", lambda *_: bool(broken))
    monkeypatch.setattr(local, "Workers", lambda devices, timeout: NewProcess(devices[0]))
    grid = {"tasks": "gaussian", "estimators": "js:width=4", "seeds": 3, "steps": 2}
    assert list(mibench.sweep(grid, tmp_path, jobs=1, stack=25)["status"]) == ["ok"] * 3
    assert handed_over == [1, 1, 1]


MATMUL = torch.backends.cuda.matmul
WIDE_AND_NARROW = (torch.backends, MATMUL, torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv)
CHOICES = {
    "none": lambda: None,
    "high": lambda: torch.set_float32_matmul_precision("high"),
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "allow_tf32": lambda: setattr(MATMUL, "allow_tf32", True),
    "fp32_precision": lambda: setattr(MATMUL, "fp32_precision", "tf32"),
    "all backends": lambda: setattr(torch.backends, "fp32_precision", "tf32"),
}


def precisions():
    """By both interfaces. torch refuses to read the older one after some uses of the newer."""
    older = None
    with contextlib.suppress(RuntimeError):
        older = torch.get_float32_matmul_precision(), MATMUL.allow_tf32
    return older, [each.fp32_precision for each in WIDE_AND_NARROW]


@pytest.fixture(params=CHOICES)
def chosen(request):
    CHOICES[request.param]()
    yield precisions()
    torch.set_float32_matmul_precision("highest")
    for each in WIDE_AND_NARROW:
        each.fp32_precision = "none"


class Reads(torch.nn.Linear):
    """It reads the older interface, as cuBLAS and `torch.compile` do."""

    def forward(self, x):
        assert (MATMUL.allow_tf32, MATMUL.fp32_precision) == (False, "ieee")
        assert torch.get_float32_matmul_precision() == "highest"
        return x


def test_a_model_runs_under_any_choice_of_precision_which_then_returns(chosen):
    x = np.random.default_rng(0).normal(size=(200, 2))
    model = torch.nn.Sequential(Reads(2, 2))
    found = mibench.probe(model, (torch.tensor(x).float(), x[:, 0] > 0), estimator="ksg")
    assert found["bits"].iloc[0] > 0.8
    val = torch.tensor(x).float(), x.argmax(1)
    scorer = mibench.fit_scorer("msp", model=model, val=val, calibrate="none")
    assert scorer.score(torch.tensor(x).float()).predicted.tolist() == x.argmax(1).tolist()
    assert precisions() == chosen


def test_tf32_that_is_asked_for_sets_both_interfaces(chosen):
    with using_device("cpu"):
        with products_in("tf32", GPU):
            assert (MATMUL.allow_tf32, MATMUL.fp32_precision) == (True, "tf32")
        assert (MATMUL.allow_tf32, MATMUL.fp32_precision) == (False, "ieee")
    assert precisions() == chosen


def test_a_call_that_ends_leaves_the_precision_of_another_threads_call_alone(chosen):
    inside, may_end = threading.Event(), threading.Event()

    def other():
        with using_device("cpu"):
            inside.set()
            assert may_end.wait(30)
            return MATMUL.allow_tf32

    with ThreadPoolExecutor(1) as pool:
        with using_device("cpu"):
            future = pool.submit(other)
            assert inside.wait(30)
        may_end.set()
        assert future.result() is False
    assert precisions() == chosen

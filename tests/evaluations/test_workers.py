"""Crashes, hangs, limits, pipes and locks. Each costs at most one job, and names its cause."""

import errno
import json
import os
import subprocess
import sys

import pytest
import torch

import mibench
from mibench import MibenchError
from mibench.core.results import Estimate
from mibench.evaluations.execution.engines.worker import Worker

PLUGINS = """
import ctypes, os, re, sys

def crashes(x, y):
    return ctypes.string_at(0)

def hangs(x, y):
    return re.match("(a+)+b", "a" * 99)  # No other thread of Python can run meanwhile.

def exits(x, y):
    sys.exit(0)

def chatters(x, y):
    os.write(1, b"from the descriptor")
    ctypes.CDLL(None).printf(b"from C")
    return 0.5
"""
GRID = {"samples": 50, "tasks": "gaussian:dim=1", "estimators": "cca"}


@pytest.fixture(autouse=True)
def plugins(tmp_path):
    (tmp_path / "faulty.py").write_text(PLUGINS)
    (tmp_path / "rows.csv").write_text("a,b\n" + "".join(f"{n}.5,{n % 7}.{n}\n" for n in range(40)))


def test_a_crash_and_a_hang_cost_one_job_each_with_one_worker(python, tmp_path):
    estimators = ["faulty:crashes", "faulty:hangs", "faulty:exits", "cca"]
    grid = f'samples = 50\ntasks = "gaussian:dim=1"\nestimators = {estimators}'
    (tmp_path / "grid.toml").write_text(grid)
    done = python("-m", "mibench", "sweep", "grid.toml", "--out=out", "--jobs=1", "--timeout=5")
    results = mibench.load_results(tmp_path / "out").set_index("estimator").loc[estimators]
    assert (done.status, list(results["status"])) == (1, ["error", "error", "error", "ok"])
    assert "SIGSEGV" in results["reason"]["faulty:crashes"]
    assert "faulty:hangs failed on gaussian" in done.err
    assert "timeout of 5 s" in results["reason"]["faulty:hangs"]


def test_a_worker_ends_when_its_parents_end_of_the_pipe_closes():
    worker = Worker()
    sleeping = worker.submit(os.read, 0, 0)
    sleeping.result()
    worker._connection.close()
    assert worker.submit(subprocess.call, ["sleep", "5"]).exception() is not None
    worker.close()


def test_a_plugin_cannot_corrupt_json_or_end_the_command_quietly(python):
    command = ["-m", "mibench", "estimate", "rows.csv", "--x=a", "--y=b", "--json", "--estimator"]
    noisy = python(*command, "faulty:chatters")
    assert json.loads(noisy.out)["status"] == "ok"
    assert "from C" in noisy.err
    ended = python(*command, "faulty:exits")
    assert (ended.status, ended.out) == (2, "")
    assert "sys.exit(0)" in ended.err


def test_output_survives_a_closed_pipe_and_a_narrow_encoding():
    command = [sys.executable, "-m", "mibench", "list"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=True)
    os.close(writer)
    assert done.stderr == b""
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"8x8 digits" in subprocess.run(command, env=narrow, capture_output=True).stdout


def test_a_plugins_helper_may_be_defined_later(tmp_path):
    @mibench.register_estimator
    def early(x, y):
        return helper()

    def helper():
        return 0.25

    assert mibench.estimate([1.5, 2, 3], [3.5, 1, 2], "early").nats == 0.25
    del mibench.estimators.ESTIMATORS.registered["early"]


def test_a_setting_beside_a_spec_replaces_the_specs_own(tmp_path):
    twice, (x, y, _) = {"name": "ksg:k=3", "k": 5}, mibench.task("gaussian:dim=1").sample(50)
    swept = mibench.sweep(GRID | {"estimators": twice}, tmp_path, jobs=1)
    assert swept["estimator"][0] == mibench.estimate(x, y, twice).estimator == "ksg:k=5"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": 10**9}, "seeds is 1,000,000,000, above the limit of 100,000"),
        ({"seeds": range(10**9)}, "number of seeds"),
        ({"seeds": 10**4, "samples": list(range(1, 1001))}, "number of jobs is 10,000,000"),
        ({"tasks": {"name": "gaussian", "dim": range(9999), "bits": range(9999)}}, "of tasks"),
        ({"samples": 10**8}, "samples is 100,000,000"),
        ({"tasks": "mnist:size=100000"}, "mnist: size is 100,000, above the limit of 2,048"),
        ({"estimators": "infonce:width=1000000"}, "infonce: width is 1,000,000"),
        ({"estimators": "js:width=16000,hidden_layers=9"}, "lower width or hidden_layers"),
    ],
)
def test_a_sweep_that_is_too_large_is_refused(tmp_path, changes, message):
    with pytest.raises(MibenchError, match=message):
        mibench.sweep(GRID | changes, tmp_path)


def test_limits_are_checked_before_torch_loads(python):
    arguments = ["run", "--task=mnist", "--estimator=infonce:width=1000000", "--samples=9"]
    code = f"import sys, mibench.cli.main as m; print(m.main({arguments}), 'torch' in sys.modules)"
    assert python("-c", code).out == "2 False\n"


def test_a_sample_with_too_many_cells_is_refused():
    with pytest.raises(MibenchError, match="10,000,000 rows × 2,000 columns"):
        mibench.task("gaussian:dim=1000").sample(10**7)


def test_running_out_of_memory_names_what_to_lower():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**55)
    assert "lower batch_size or width" in Estimate.from_error(raised.value).reason


def test_a_sweep_resumes_on_a_file_system_without_locks(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    key = mibench.sweep(GRID, tmp_path / "first", jobs=1)["job_key"][0]
    (tmp_path / "locks").mkdir()
    (tmp_path / f"locks/{key}.lock").write_text("1\nanother-node\n")
    monkeypatch.setattr("fcntl.flock", refuse)
    assert list(mibench.sweep(GRID, tmp_path, jobs=1)["status"]) == ["ok"]


def test_our_own_ray_has_no_dashboard_stays_on_loopback_and_reuses_workers(monkeypatch):
    import ray

    from mibench.evaluations.execution.engines import cluster

    seen = {}

    def init(**settings):
        seen["address"] = ray.util.get_node_ip_address()
        seen["statistics"] = os.environ["RAY_USAGE_STATS_ENABLED"]
        ray._private.node.Node.start_api_server(None)  # The real one would fail on this argument.

    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "put", lambda value: value)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2, "GPU": 1})
    engine = cluster.Cluster("auto", None, 60)
    assert seen == {"address": "127.0.0.1", "statistics": "0"}
    assert engine._remote._default_options["max_calls"] == 0

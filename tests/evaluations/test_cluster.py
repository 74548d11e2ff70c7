"""A real Ray cluster of two nodes on loopback, driven from a process of its own."""

import importlib
import json
import os
import subprocess
import sys

import pytest

import mibench
from mibench.evaluations.execution.engines import plugin_transfer

PLUGINS = """
import os, signal
from pathlib import Path

def fragile(x, y, rng, folder=""):
    if os.environ.get("ON_A_NODE"):
        with open(Path(folder, "places"), "a") as file:
            file.write(f"{os.environ.get('CUDA_VISIBLE_DEVICES') or None}\\n")
        try:
            Path(folder, "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return float(x.mean() + rng.random())

def breaks_gpu(x, y):
    if os.environ.get("GPU_IS_BROKEN"):
        raise ValueError("this worker was used again")
    os.environ["GPU_IS_BROKEN"] = "1"
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""
DRIVER = """
import logging, os, sys
from ray.cluster_utils import Cluster
from mibench.evaluations.execution.engines.cluster import confined_to_this_machine

node = {"num_cpus": 1, "num_gpus": 1, "node_ip_address": "127.0.0.1"}
os.environ["ON_A_NODE"] = "1"
with confined_to_this_machine():
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    cluster.add_node(**node)
cluster.wait_for_nodes()
del os.environ["ON_A_NODE"]
os.environ["RAY_ADDRESS"] = cluster.address

import mibench

logging.basicConfig(level="INFO")

@mibench.register_estimator
def in_script(x, y):
    return float(y.std())

try:
    mibench.sweep(sys.argv[1], "ray", engine="ray", device="cpu")
    on_gpu = {"samples": 9, "tasks": "gaussian", "estimators": f"far:fragile:folder={os.getcwd()}"}
    broken = {**on_gpu, "estimators": "far:breaks_gpu", "seeds": 3}  # More jobs than workers.
    mibench.sweep({"grid": [on_gpu, broken]}, "gpu", engine="ray")
finally:
    cluster.shutdown()
mibench.sweep(sys.argv[1], "local", jobs=1, device="cpu")
"""
GRID = """
seeds = 3
tasks = ["gaussian:dim=2,bits=1/2"]
[[grid]]
samples = 100
estimators = ["ksg", "in_script", "far:fragile:folder={folder}"]
[[grid]]
steps = 20
tasks = ["digits:sources=2"]
estimators = ["js:width=8", "smile:width=8"]
"""


def content(folder):
    """Every file of a store, less the times."""
    files = {}
    for path in [*folder.glob("records/*"), *folder.glob("traces/*"), *folder.glob("floors/*")]:
        files[path.relative_to(folder)] = path.read_bytes()
        if path.parent.name == "records":
            files[path.relative_to(folder)] = record = json.loads(path.read_bytes())
            for level in record["levels"]:
                del level["seconds"], level["processor_seconds"]
    return files


def test_a_worker_takes_up_an_edited_module(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugin_transfer, "_installed", {})
    for value in (1, 2):
        plugin_transfer.install((("carried.py", f"value = {value}".encode()),))
        assert importlib.import_module("carried").value == value
    del sys.modules["carried"]


def test_a_cluster_that_loses_a_worker_gives_the_records_of_a_local_run(tmp_path):
    pytest.importorskip("ray")
    (tmp_path / "study").mkdir()  # No node has this folder on its path.
    (tmp_path / "study/far.py").write_text(PLUGINS)
    (tmp_path / "study/grid.toml").write_text(GRID.format(folder=tmp_path))
    (tmp_path / "driver.py").write_text(DRIVER)
    # Without this file in its home, Ray asks the clouds' metadata services where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    own = {"HOME": str(tmp_path), "OMP_NUM_THREADS": "1", "RAY_worker_niceness": "0"}
    done = subprocess.run(
        [sys.executable, "driver.py", "study/grid.toml"],
        cwd=tmp_path,
        env={**os.environ, **on_loopback, **own},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    assert "on Ray, with 2 CPUs" in done.stderr
    assert (tmp_path / "killed").exists()
    gpus = (tmp_path / "places").read_text().split()
    assert len(gpus) == 3 * 2 + 1 + 1  # Two levels for each seed, the killed call, and `on_gpu`.
    assert gpus[-1] == "0"  # Each node declares one GPU, whether or not it has any.
    errors = mibench.load_results(tmp_path / "gpu")["reason"].dropna()
    assert [error[:24] for error in errors] == ["RuntimeError: CUDA error"] * 3
    assert len(content(tmp_path / "local")) == 15 + 6 + 1
    assert content(tmp_path / "ray") == content(tmp_path / "local")

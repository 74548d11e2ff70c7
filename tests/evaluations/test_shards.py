import pandas as pd
import pytest
import torch

import mibench
from mibench.estimators.classical.kde import Kde
from mibench.evaluations.execution.engines.local import worker_devices

GRID = {
    "samples": 60,
    "seeds": 2,
    "tasks": ["gaussian:dim=1"],
    "estimators": ["ksg", "kde", "js:width=4,max_steps=2", "smile:width=4,max_steps=2"],
    "plot": {"x": "truth"},
}
SAME = ["job_key", "estimate_bits", "status", "shared_by"]


@pytest.mark.parametrize("numbers", [range(4), range(1, 5)], ids=["from 0", "from 1"])
def test_shards_divide_a_sweep_and_merge_into_it(tmp_path, cli, numbers):
    whole = mibench.sweep(GRID, tmp_path / "whole", jobs=1)
    parts = [mibench.sweep(GRID, tmp_path / str(i), jobs=1, shard=f"{i}/4") for i in numbers]
    assert sorted(pd.concat(parts)["job_key"]) == sorted(whole["job_key"])
    assert all(1 <= len(part) <= 4 for part in parts)
    assert (
        cli("merge", *(tmp_path / str(i) for i in numbers), "--out", tmp_path / "all").status == 0
    )
    pd.testing.assert_frame_equal(mibench.load_results(tmp_path / "all")[SAME], whole[SAME])
    assert len(list(tmp_path.glob("all/p[lr]*/*"))) == 2  # The plot and the preview.


def test_shards_on_one_folder_keep_their_parts_and_may_be_empty(tmp_path):
    sizes = [len(mibench.sweep(GRID, tmp_path, jobs=1, shard=f"{i}/8")) for i in range(8)]
    assert sum(sizes) == len(mibench.load_results(tmp_path)) == 8
    assert sizes[-2:] == [0, 0]


def test_a_merge_replaces_an_error_and_never_brings_one_back(tmp_path, cli, monkeypatch):
    grid = {**GRID, "estimators": "kde"}
    mibench.sweep(grid, tmp_path / "good", jobs=1)
    monkeypatch.setattr(Kde, "estimate", lambda *a, **k: 1 / 0)
    mibench.sweep(grid, tmp_path / "bad", jobs=1)
    cli("merge", *(tmp_path / name for name in ("bad", "good", "bad")), "--out", tmp_path / "all")
    assert set(mibench.load_results(tmp_path / "all")["status"]) == {"ok"}
    assert "no store" in cli("merge", tmp_path / "typo", "--out", tmp_path / "all").err


@pytest.mark.parametrize("shard", ["3/2", "1/0", "-1/2", "1", "a/b"])
def test_a_bad_shard_is_refused(tmp_path, shard):
    with pytest.raises(mibench.MibenchError, match="shard is I/N"):
        mibench.sweep(GRID, tmp_path, shard=shard)


def test_workers_are_spread_over_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr("mibench.core.devices._gpu_problem", lambda device: None)
    assert [each.index for each in worker_devices("auto", None)] == [0, 1, 2]
    assert [each.index for each in worker_devices("cuda", 5)] == [0, 1, 2, 0, 1]
    assert [each.index for each in worker_devices("cuda:2", 2)] == [2, 2]
    assert {each.type for each in worker_devices("cpu", 2)} == {"cpu"}


@pytest.mark.cuda
def test_encoders_and_floors_run_on_every_gpu(tmp_path):
    encoders = ["realnvp", "maf", "irevnet", "resnet10"]
    tasks = [{"name": "digits:sources=2,encoder_steps=100", "encoder": encoders}]
    results = mibench.sweep({"steps": 600, "tasks": tasks, "estimators": "infonce"}, tmp_path)
    assert "cpu" not in set(results["device"])
    assert results[["estimate_bits", "floor_bits"]].min(axis=None) > 1.7

"""What earlier versions stored must open, and trouble with the disk must lose none of it."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.evaluations.storage.formats import FORMAT_VERSION
from mibench.evaluations.storage.store import Store

FIXTURES = sorted(Path(__file__).parents[1].glob("fixtures/format*"))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_format_version_has_its_fixture():
    assert {path.name for path in FIXTURES} == {f"format{n + 1}" for n in range(FORMAT_VERSION)}


def test_a_store_opens_whole(stored):
    expected = pd.read_csv(stored / "results.csv", dtype=str)
    found = mibench.load_results(stored / "store")
    assert {"ok", "diverged", "skipped"} == set(found["status"])
    assert len(found) == len(expected)
    rows = found.assign(level=found["level"].astype(str)).set_index(["job_key", "level"])
    for key, row in expected.set_index(["job_key", "level"]).iterrows():
        for column, text in row.dropna().items():
            value = rows.loc[key, column]
            assert str(value) == text or value == pytest.approx(float(text), rel=1e-12), column
    store = Store(stored / "store")
    assert [plot.title for plot in store.plots()] == ["By task"]
    traced = [record for record in store.records() if record.trace_steps]
    assert [len(store.trace_nats(record.job.key)) for record in traced] == [40, 40]


def test_its_sweep_has_nothing_left_to_do(stored, cli):
    before = contents(stored)
    result = cli("sweep", stored / "study.toml", "--out", stored / "store")
    assert result.status == 0
    assert "13 jobs: 13 stored, 0 to do in 0 runs\n" in result.err
    assert before.items() <= contents(stored).items()


def test_saved_scorers_score_as_they_did(stored):
    expected = dict(np.load(stored / "scored.npz"))
    names = [name for name in expected if name.startswith("test_")]
    test = {name.removeprefix("test_"): expected.pop(name) for name in names}
    assert len(expected) >= 6
    for name, confidence in expected.items():
        scored = mibench.load_scorer(stored / f"scorers/{name}.npz").score(test)
        np.testing.assert_allclose(scored.confidence, confidence, atol=1e-4, err_msg=name)


def test_a_presets_networks_are_not_trained_again(stored, cli, monkeypatch):
    monkeypatch.chdir(stored)
    before, expected = contents(stored), json.loads((stored / "preset.json").read_text())
    result = cli(*expected["arguments"])
    assert "Training" not in result.err
    assert before.items() <= contents(stored).items()
    for name, metrics in expected["scores"].items():
        found = json.loads(result.out)["scores"][name]
        assert [found[key] for key in metrics] == pytest.approx(list(metrics.values()), abs=1e-4)


@pytest.mark.parametrize("kind", ["records", "floors", "plots"])
def test_a_newer_format_is_refused_and_left_alone(stored, cli, kind):
    path = min(stored.glob(f"store/{kind}/*.json"))
    path.write_text(json.dumps({"format_version": 99, "unheard_of": True}))
    before = contents(stored)
    for command in (["report"], ["sweep", stored / "study.toml", "--out"]):
        status, _, err = cli(*command, stored / "store")
        assert status == 2
        assert f"{path.name} has format version 99" in err
        assert "upgrade mibench" in err
    assert before.items() <= contents(stored).items()


def fails_to_write(stored, arguments, cause, wrapper=(), **options):
    before = contents(stored)
    command = [*wrapper, sys.executable, "-B", "-m", "mibench", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"mibench: error: cannot write {stored}")
    assert done.stderr.endswith(f"{cause}\n")
    after = contents(stored)
    assert before.items() <= after.items()
    assert not [path for path in after if path.suffix == ".tmp"]


def test_a_disk_that_fills_in_the_middle_of_a_file_loses_nothing(stored, cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    sweep = ["sweep", stored / "study.toml", "--out", stored / "store"]
    cli(*sweep)  # Writes the preview that the fixture lacks.
    (stored / "one.toml").write_text(
        'steps = 40\ntasks = "gaussian:dim=2,bits=1/2"\nestimators = "dv"'
    )
    sweep[1] = stored / "one.toml"
    fails_to_write(stored, sweep, "File too large", preexec_fn=limit)
    assert "0 stored" in cli(*sweep).err
    assert mibench.load_results(stored / "store")["job_key"].nunique() == 14


def test_a_read_only_store_is_named_before_any_work(stored, cli):
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if wrapper and not shutil.which("setpriv"):
        pytest.skip("root writes anywhere")
    sweep = ["sweep", stored / "study.toml", "--out", stored / "store"]
    cli(*sweep)
    min(stored.glob("store/records/*")).unlink()
    for folder in [stored / "store", *stored.glob("store/*")]:
        folder.chmod(0o555)
    fails_to_write(stored, sweep, "store: Permission denied", wrapper)


def test_a_record_that_cannot_be_read_is_not_taken_for_damaged(stored, cli):
    (stored / "store/records/unreadable.json").mkdir()
    assert "unreadable.json: Is a directory" in cli("report", stored / "store").err


def test_a_store_may_lie_under_the_home_folder(stored, monkeypatch):
    monkeypatch.setenv("HOME", str(stored))
    assert len(mibench.load_results("~/store")) == len(pd.read_csv(stored / "results.csv"))

import json
import shlex

import pytest

from mibench.datasets_gen import TASKS
from mibench.estimators import CRITICS, ESTIMATORS


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run --task mnist:sources=4,bits=6 --estimator dv --steps 9", "sources=4"),
        ("run --task gaussian --estimator dv:widht=3 --steps 9", "'width'"),
        ("run --task gaussian --estimator infonce:batch_size=1 --steps 9", "batch_size=1"),
        ("run --task gaussian --estimator dv --steps 9 --device cuda", "no CUDA GPU"),
        ("run --task gaussian --estimator dv --steps 9 --device tpu", "unknown device"),
        ("run --task gaussian --estimator dv --steps 0", "steps"),
        ("run --task gaussian --estimator dv", "--steps --samples"),
        ("sweep nothing.toml --out out", "no file nothing.toml"),
        ("sweep demi --out out", "'demo'"),
        ("sweep broken.toml --out out", "line 2"),
        ("sweep demo --out out --jobs 0", "at least 1"),
        ("sweep demo --out broken.toml", "cannot write"),
        ("report out", "no results"),
        ("list mnsit", "'mnist'"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_gets_one_line(cli, command, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    (tmp_path / "broken.toml").write_text("steps = 3\ntasks = gaussian\n")
    status, out, err = cli(*shlex.split(command))
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize("registry", [TASKS, ESTIMATORS, CRITICS], ids=lambda each: each.kind)
def test_everything_is_listed_and_described(cli, registry):
    overview = cli("list").out
    for name, summary in registry.summaries().items():
        assert summary in overview
        assert len(cli("list", name).out.splitlines()) > 2


def test_run_gives_the_number_that_a_sweep_stores(cli, python, tmp_path):
    (tmp_path / "grid.toml").write_text(
        'steps = 10\nseeds = [3]\ntasks = ["gaussian"]\nestimators = ["dv:width=8"]\n'
    )
    command = "run --task gaussian --estimator dv:width=8 --steps 10 --seed 3"
    (level,) = json.loads(python("-m", "mibench", *command.split(), "--json").out)
    assert {"truth_bits", "estimate_bits", "interval_bits", "status", "warnings", "seconds"} <= {
        *level
    }
    assert f"{level['estimate_bits']:.3f}" in cli(*command.split()).out
    assert (
        f"{level['estimate_bits']:.2f}"
        in cli("sweep", tmp_path / "grid.toml", "--out", tmp_path).out
    )


def test_run_refuses_all_estimators_at_once(cli):
    result = cli("run", "--task", "gaussian", "--estimator", "all", "--samples", 100)
    assert (result.status, "takes one estimator" in result.err) == (2, True)

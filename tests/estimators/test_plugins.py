import dataclasses
import functools
import json
import math
import sys
import textwrap
import typing
from pathlib import Path

import numpy as np
import pytest

import mibench
from mibench.estimators import CRITICS, ESTIMATORS
from mibench.testing import check_estimator

EXAMPLES = Path(__file__).parents[2] / "examples"
X, Y, _ = mibench.task("bivariate_normal").sample(500)


@pytest.fixture(autouse=True)
def clean_registries(monkeypatch):
    for registry in (ESTIMATORS, CRITICS):
        monkeypatch.setattr(registry, "registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))


def linear(x, y):
    return -np.log(1 - np.corrcoef(x[:, 0], y[:, 0])[0, 1] ** 2) / 2


def test_a_function_gets_settings_from_its_arguments():
    @mibench.register_estimator("mine-2", quantity="sliced_mi")
    def own(x, y, *, rng, times: int = 1, shift=0, unit="nats"):
        return times * linear(x, y) + shift + 0 * rng.random()

    result = mibench.estimate(X, Y, "mine-2:times=2,shift=0.5")
    assert (result.nats, result.quantity) == (pytest.approx(2 * linear(X, Y) + 0.5), "sliced_mi")
    assert own(X, Y, rng=np.random.default_rng(0)) == linear(X, Y)
    with pytest.raises(mibench.MibenchError, match=r"times=1\.5"):
        mibench.estimate(X, Y, "mine-2:times=1.5")
    assert "takes no groups" in mibench.estimate(X, Y, "mine-2", block=5).warnings[0]


def test_a_dataclass_works_by_name_and_as_an_object():
    @mibench.register_estimator
    @dataclasses.dataclass
    class Rows:
        level: float = 1.0

        def estimate(self, x, y):
            return self.level + x[:, 0]

    by_name, by_object = mibench.estimate(X, Y, "rows:level=3"), mibench.estimate(X, Y, Rows(3))
    np.testing.assert_allclose(by_name.pointwise_nats, 3 + X[:, 0])
    assert by_name.nats == by_object.nats == pytest.approx(3 + X.mean())


def test_a_name_is_taken_once():
    for _ in range(2):  # As when a notebook's cell runs again.
        mibench.register_estimator(linear)
    for name in ("linear", "ksg"):
        with pytest.raises(mibench.MibenchError, match="is taken"):
            mibench.register_estimator(name)(lambda x, y: 0)


@pytest.mark.parametrize("answer", [None, "much", (1, 2)])
def test_a_wrong_answer_is_explained(answer):
    with pytest.raises(mibench.MibenchError, match="returns nats"):
        mibench.estimate(X, Y, lambda x, y: answer)


def test_nan_is_divergence():
    assert mibench.estimate(X, Y, lambda x, y: np.nan).status == "diverged"


def test_an_entry_point_is_listed_and_runs(cli, tmp_path, monkeypatch):
    (tmp_path / "their_module.py").write_text("def half(x, y):\n    return 0.5\n")
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text(
        "[mibench.estimators]\ntheirs = their_module:half\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "their_module:half" in cli("list").out
    assert "their_module" not in sys.modules
    assert mibench.estimate(X, Y, "theirs").nats == 0.5


def test_plug_ins_from_a_script_run_in_workers_and_an_edit_reruns_them(python, tmp_path):
    script = """
        import os, torch, mibench

        @mibench.register_estimator
        def where(x, y, die: bool = False):
            return os._exit(1) if die else os.getpid() + 0

        @mibench.register_bound
        def flat(scores, level: float = 2.0):
            return 0 * scores.sum() + level

        @mibench.register_critic
        class Scaled(torch.nn.Module):
            def __init__(self, x_dim, y_dim):
                super().__init__()
                self.scale = torch.nn.Parameter(torch.ones(()))

            def forward(self, x, y):
                return self.scale * x @ y.T

        estimators = ["where:die=true", "where", "flat:critic=scaled,level=3"]
        grid = {"samples": 100, "tasks": "gaussian", "estimators": estimators}
        results = mibench.sweep(grid, "out", jobs=2).set_index("estimator")
        print((results["estimate_bits"] * 0.6931471805599453).round().to_json(), os.getpid())
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    result = python("script.py")
    assert result.status == 0, result.err
    nats, parent = map(json.loads, result.out.split())
    assert nats["flat:critic=scaled,level=3"] == 3
    assert nats["where"] not in (None, parent)
    assert sorted(mibench.load_results(tmp_path / "out")["status"]) == ["error", "ok", "ok"]

    (tmp_path / "script.py").write_text(textwrap.dedent(script).replace("+ 0", "* 0"))
    assert json.loads(python("script.py").out.split()[0])["where"] == 0


def test_the_example(python, tmp_path):
    result = python("-m", "mibench", "sweep", EXAMPLES / "sweep.toml", "--out", "out", "--jobs", 2)
    assert result.status == 0, result.err
    results = mibench.load_results(tmp_path / "out").query("task_name == 'gaussian'")
    copula = results.query("estimator == 'my_estimators:copula'")
    assert copula["estimate_bits"].tolist() == pytest.approx(
        copula["truth_bits"].tolist(), abs=0.12
    )
    own = results[results["estimator"].str.contains("two_way|Distance")]
    assert own["estimator"].nunique() == 3
    assert (own["estimate_bits"] / own["truth_bits"]).between(0.4, 1.1).all()
    assert set(results.query("estimator == 'pvi'")["status"]) == {"skipped"}


def test_check_finds_a_module_in_the_working_folder(cli, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    status, out, _ = cli("check", "my_estimators:copula")
    assert (status, out.count("pass")) == (0, 8)
    assert "no attribute 'copla'" in cli("check", "my_estimators:copla").err
    assert cli("check", "smile:critic=oracle").status == 1


SMALL = {
    "width": 32,
    "hidden_layers": 1,
    "batch_size": 64,
    "learning_rate": 0.003,
    "max_steps": 300,
}


@pytest.mark.parametrize(
    "spec", [*ESTIMATORS.builtins, "psi:method=binned", "psi:method=kde", "pvi:family=mlp"]
)
def test_every_built_in_passes(spec):
    is_trained = hasattr(ESTIMATORS.get(spec.partition(":")[0]), "width")
    quick = SMALL if is_trained else {"max_steps": 10} if spec == "auto" else {}
    if spec in ("flow", "minde"):  # They start from a Gaussian fit, which needs no steps.
        quick = {"width": 16, "max_steps": 5}
    checks = check_estimator({"name": spec, **quick, **({"folds": 2} if spec == "pmi" else {})})
    assert len(checks) == 8
    assert [check for check in checks if not check.passed] == []


def unseeded(x, y):
    return linear(x, y) + np.random.default_rng().normal() * 1e-3


def overwriting(x, y):
    x -= x.mean()
    return linear(x, y)


@pytest.mark.parametrize(
    ("estimator", "failures"),
    [
        (linear, []),
        (unseeded, ["determinism"]),
        (overwriting, ["untouched inputs"]),
        (lambda x, y: linear(x, y) + 0.2, ["independence"]),
        (lambda x, y: 2 * linear(x, y) / np.log(2), ["units"]),
        (lambda x, y: linear(x, y) * x.std(), ["scale invariance"]),
        (lambda x, y: -linear(x, y), ["monotonicity", "data processing"]),
        (lambda x, y: 1 / 0, ["runs"]),
    ],
)
def test_each_check_catches_its_fault(estimator, failures):
    assert [check.name for check in check_estimator(estimator) if not check.passed] == failures


def test_a_failed_check_names_the_line():
    def faulty(x, y):
        return np.linalg.det(x)

    (check,) = check_estimator(faulty)
    assert check.detail.endswith(f"(test_plugins.py, line {faulty.__code__.co_firstlineno + 1})")


@pytest.mark.parametrize(
    ("hint", "default", "given", "expected"),
    [
        (typing.Literal[1, 2], 1, "2", 2),
        (tuple[int, ...] | None, None, "8/8", (8, 8)),
        (int | None, 3, "none", None),
        (int | str, "auto", "8", 8),
        (str, "a", "8", "8"),
        (typing.Callable, max, min, min),
        (dict | None, None, {"a": 1}, {"a": 1}),
        (None, (4, 4), "8/0.5", (8, 0.5)),
        (None, 1, "0.5", 0.5),
        (None, np.ones(2), [3], [3]),
    ],
)
def test_a_setting_arrives_as_its_signature_asks(hint, default, given, expected):
    seen = []

    def own(x, y, setting=default):
        return seen.append(setting) or 0

    own.__annotations__ = {"setting": hint} if hint else {}
    mibench.register_estimator(own)
    mibench.estimate(X, Y, {"name": "own", "setting": given})
    assert (seen[0], type(seen[0])) == (expected, type(expected))


def test_wrappers_and_partials_run_their_own_code():
    def scaled(x, y, times=1):
        return times * linear(x, y)

    mibench.register_estimator(scaled)
    doubled = functools.wraps(scaled)(lambda x, y, times=1: 2 * scaled(x, y))
    for estimator in (doubled, functools.partial(scaled, times=2)):
        assert mibench.estimate(X, Y, estimator).nats == pytest.approx(2 * linear(X, Y))


def test_a_changed_closure_is_rerun(tmp_path):
    def constant(nats):
        return lambda x, y: nats

    for bits in (1, 2):
        mibench.register_estimator("own")(constant(bits * math.log(2)))
        results = mibench.sweep({"samples": 9, "tasks": "gaussian", "estimators": "own"}, tmp_path)
        assert results["estimate_bits"].item() == pytest.approx(bits)

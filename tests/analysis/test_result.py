"""What `mibench.estimate` returns, and the package's version."""

import re

import numpy as np
import pytest

import mibench
from mibench.cli.main import main
from mibench.estimators import intervals

X, NOISE = np.random.default_rng(0).normal(size=(2, 400))
Y = X + NOISE


def test_the_version_is_the_same_in_python_and_on_the_command_line(capsys):
    assert re.fullmatch(r"\d+\.\d+\.\d+", mibench.__version__)
    with pytest.raises(SystemExit) as stopped:
        main(["--version"])
    assert stopped.value.code == 0
    assert capsys.readouterr().out == f"mibench {mibench.__version__}\n"


def test_an_estimate_is_a_result():
    assert type(mibench.estimate(X, Y, "cca")) is mibench.Result
    with pytest.raises(AttributeError, match="Results"):
        _ = mibench.Results


def test_a_bare_result_shows_bits():
    coin = ["heads", "tails"] * 100
    assert repr(mibench.estimate(coin, coin, "discrete")) == "<Result: 1.0000 bits, by discrete>"
    constant = mibench.estimate(X, 0 * X, "ksg:k=5")
    assert repr(constant) == "<Result: 0.0000 bits, by ksg:k=5, with 1 warning>"


def test_a_result_without_a_value_shows_why():
    def undefined(x, y):
        return np.nan

    result = mibench.estimate(X, Y, undefined)
    assert repr(result).startswith(f"<Result: diverged: {result.reason}")


def test_a_notebook_shows_the_warnings_too():
    class Printer(list):
        text = list.append

    result, printer = mibench.estimate(X, 0 * X, "ksg"), Printer()
    result._repr_pretty_(printer, cycle=False)
    assert printer == [str(result)]
    assert "0.0000 bits" in printer[0]
    assert "Warning: y is constant" in printer[0]


@pytest.mark.parametrize(
    "estimator",
    [
        *("ksg", "lnc", "kde", "cca", "gcmi", "gmm:max_components=2", "psi:projections=5"),
        *("infonce:width=8,max_steps=10", "flow:width=8,max_steps=5"),
    ],
)
def test_leaving_out_the_interval_keeps_the_value(estimator):
    whole, bare = (mibench.estimate(X, Y, estimator, interval=each) for each in (True, False))
    assert whole.interval_bits is not None
    assert (bare.nats, bare.interval_bits) == (whole.nats, None)
    assert "interval" not in str(bare)


@pytest.mark.parametrize("estimator", ["ksg", "lnc", "gcmi"])
def test_leaving_out_the_interval_saves_its_fits(estimator, monkeypatch):
    calls = []
    monkeypatch.setattr(intervals, "from_parts", lambda *arguments: calls.append(arguments))
    mibench.estimate(X, Y, estimator, interval=False)
    assert len(calls) == 0
    mibench.estimate(X, Y, estimator)
    assert len(calls) == 1


def test_the_method_that_answered_belongs_to_the_estimate():
    assert mibench.estimate(X, Y, "ksg:k=5").method == "ksg"
    counted = mibench.estimate(X > 0, Y > 0, "ksg")
    assert (counted.estimator, counted.method) == ("ksg", "discrete")
    assert "Method: discrete." in str(counted)

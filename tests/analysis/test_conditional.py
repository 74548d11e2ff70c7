"""Conditional MI, and the tasks whose truth it is."""

import math

import ennemi
import numpy as np
import pandas as pd
import pytest

import mibench
from mibench import MibenchError

LN2 = math.log(2)


def confounded(n, rho, seed=0):
    rng = np.random.default_rng(seed)
    z, a, b = rng.normal(size=(3, n))
    return z + a, 2 * z + rho * a + math.sqrt(1 - rho**2) * b, z


def partial_nats(x, y, z):
    basis = np.column_stack([np.ones(len(x)), z])
    residuals = [v.ravel() - basis @ np.linalg.lstsq(basis, v.ravel())[0] for v in (x, y)]
    return -math.log(1 - np.corrcoef(*residuals)[0, 1] ** 2) / 2


@pytest.mark.parametrize("k", [3, 6])
def test_ksg_matches_ennemi(k):
    x, y, z = (each / each.std() for each in confounded(800, 0.6))
    theirs = ennemi.estimate_mi(y, x, cond=z, k=k, preprocess=False).item()
    assert mibench.estimate(x, y, f"ksg:k={k}", given=z).nats == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("estimator", ["auto", "ksg", "cca", "gcmi", "gmm"])
@pytest.mark.parametrize("rho", [0, 0.8])
def test_a_confounder_is_removed(estimator, rho):
    x, y, z = confounded(2000, rho)
    result = mibench.estimate(x, y, estimator, given=z)
    assert result.nats == pytest.approx(-math.log(1 - rho**2) / 2, abs=0.06)
    assert result.measure == "conditional_mi"
    assert "conditional mutual information" in str(result)


@pytest.mark.parametrize("estimator", ["flow:max_steps=500", "minde:max_steps=600"])
def test_networks_take_a_condition(estimator):
    x, y, z = confounded(2000, 0.8)
    assert mibench.estimate(x, y, estimator, given=z).nats == pytest.approx(0.51, abs=0.15)


def test_cca_gives_the_partial_correlation():
    x, y, z = confounded(500, 0.5)
    assert mibench.estimate(x, y, "cca", given=z).nats == pytest.approx(partial_nats(x, y, z))


@pytest.mark.parametrize("estimator", ["auto", "ksg", "discrete"])
def test_a_condition_can_reveal_a_dependence(estimator):
    x, z = np.random.default_rng(0).integers(2, size=(2, 1000))
    given = np.where(z, "yes", "no")
    assert mibench.estimate(x, x ^ z, estimator, given=given).bits == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("estimator", ["auto", "ksg", "cca", "gcmi"])
def test_the_condition_may_mix_labels_and_measurements(estimator):
    x, y, z = confounded(2000, 0.7)
    is_north = np.random.default_rng(1).random(2000) < 0.5
    given = pd.DataFrame({"z": z, "site": np.where(is_north, "north", "south")})
    flipped = np.where(is_north, y, -y) + 4 * is_north
    result = mibench.estimate(x + 3 * is_north, flipped, estimator, given=given)
    assert result.nats == pytest.approx(-math.log(0.51) / 2, abs=0.06)


@pytest.mark.parametrize("estimator", ["auto", "ksg", "gcmi", "gmm"])
def test_a_label_that_depends_on_the_condition_alone_holds_nothing(estimator):
    x, y, z = confounded(1500, 0)
    assert mibench.estimate(x, y > 0, estimator).bits > 0.15
    assert mibench.estimate(x, y > 0, estimator, given=z).bits == pytest.approx(0, abs=0.05)


def test_a_constant_condition_changes_nothing():
    x, y, _ = confounded(300, 0.5)
    assert mibench.estimate(x, y, "ksg", given=np.ones(300)) == mibench.estimate(x, y, "ksg")


def test_a_plug_in_gets_the_condition_if_it_asks():
    x, y, z = confounded(200, 0.5)
    result = mibench.estimate(x, y, lambda x, y, given: partial_nats(x, y, given), given=z)
    assert result.nats == pytest.approx(partial_nats(x, y, z))


@pytest.mark.parametrize("estimator", ["infonce", "kde", lambda x, y: 0.0])
def test_a_condition_is_never_ignored(estimator):
    x, y, z = confounded(100, 0.5)
    with pytest.raises(MibenchError, match="takes no condition"):
        mibench.estimate(x, y, estimator, given=z)


def test_missing_values_are_refused_or_dropped_and_counted():
    x, y, z = confounded(300, 0.5)
    whole = mibench.estimate(x[15:], y[15:], "cca", given=z[15:])
    x[:10], z[5:15] = np.nan, np.nan
    with pytest.raises(MibenchError, match=r"10 NaN values.*drop_missing"):
        mibench.estimate(x, y, "cca")
    result = mibench.estimate(x, y, "cca", given=pd.Series(z), drop_missing=True)
    assert (result.nats, result.rows) == (whole.nats, 285)
    assert "15 of 300 rows were left out" in result.warnings[-1]
    with pytest.raises(MibenchError, match="given has 7 rows"):
        mibench.estimate(y, y, given=y[:7])


def test_auto_solves_ccmi():
    task = mibench.task("ccmi")
    x, y, z = task.sample(2000)
    assert task.truth.nats == pytest.approx(math.log(101) / 2)
    assert mibench.estimate(x, y, given=z).nats == pytest.approx(task.truth.nats, rel=0.1)


@pytest.mark.parametrize(
    "spec",
    [
        "ccmi:conditions=3",
        "ccmi:model=2,conditions=3,bits=1",
        "confounded:effect=linear,conditions=4,bits=0.7",
        "autoregression:bits=0.7",
        "autoregression:bits=0,memory=0.5",
    ],
)
def test_a_linear_truth_is_the_partial_correlation(spec):
    task = mibench.task(spec)
    assert partial_nats(*task.sample(30_000)) == pytest.approx(task.truth.nats, abs=0.015)


@pytest.mark.parametrize(
    "spec",
    [
        "confounded:effect=waves",
        "confounded:effect=spread",
        "confounded:effect=classes",
        "confounded:effect=linear,relation=sizes,bits=0.3",
        "threshold_series:bits=0.599",
    ],
)
def test_a_nonlinear_truth_is_confirmed_by_neighbours(spec):
    task = mibench.task(spec)
    x, y, z = task.sample(20_000)
    found = mibench.estimate(x, y, "ksg", given=z, block=1, interval=False)
    assert found.bits == pytest.approx(task.truth.bits, abs=0.04)


def test_a_sweep_reports_error_false_positives_and_power(tmp_path):
    @mibench.register_task(truth_nats=lambda rho: -math.log(1 - rho**2) / 2, conditional=True)
    def shared_cause(n, rng, rho: float = 0.0):
        return confounded(n, rho, rng)

    tasks = ["shared_cause", "shared_cause:rho=0.7", "autoregression:bits=1"]
    grid = {"tasks": tasks, "estimators": ["cca", "kde"], "samples": 200, "seeds": 3}
    untested = mibench.sweep(grid, tmp_path, jobs=1)
    results = mibench.sweep({**grid, "permutations": 19}, tmp_path, jobs=1)
    assert untested["p_value"].isna().all()
    assert set(results.query("estimator == 'kde'")["status"]) == {"skipped"}
    (row,) = mibench.report(tmp_path).tables["rejections"].to_dict("records")
    assert (row["null_samples"], row["dependent_samples"]) == (3, 6)
    assert row["power"] == 1 > row["false_positive_rate"]
    assert row["error_bits"] < 0.1


def test_a_conditional_task_has_no_stream(tmp_path):
    grid = {"tasks": "ccmi", "estimators": "infonce", "steps": 5}
    assert mibench.sweep(grid, tmp_path, jobs=1)["status"].tolist() == ["skipped"]

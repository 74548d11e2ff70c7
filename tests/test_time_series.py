"""`lags` and `transfer_entropy`."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mibench
from mibench import MibenchError


def delayed(n=600, lag=3, seed=0):
    source, noise = np.random.default_rng(seed).normal(size=(2, n))
    return source, np.roll(source, lag) + noise


def shared_series(name):
    return np.loadtxt(Path(os.environ["MIBENCH_DATA"]) / "series" / name, comments="%").T


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("theiler", "forward", "backward"), [(0, 0.3058006, -0.0029744), (10, 0.2930714, -0.0387031)]
)
def test_transfer_entropy_matches_jidt(theiler, forward, backward):
    first, second = shared_series("coupled_noise.txt")[:2]
    for source, target, nats in ((first, second, forward), (second, first, backward)):
        found = mibench.transfer_entropy(source, target, theiler=theiler)
        assert found.nats == pytest.approx(nats, abs=1e-6)


@pytest.mark.real_data
def test_breath_drives_heart_rate_more_than_the_reverse():
    heart, breath = shared_series("santa_fe.txt")[:2, 2349:3550]
    forward, backward = (
        mibench.transfer_entropy(*pair, history=2, source_history=2).nats
        for pair in ((breath, heart), (heart, breath))
    )
    assert (forward, backward) == pytest.approx((0.047, 0.003), abs=0.015)


@pytest.mark.parametrize("estimator", ["ksg:k=4", "auto", "gcmi"])
def test_transfer_entropy_has_a_direction(estimator):
    source, target = delayed(1500, lag=1)
    forward = mibench.transfer_entropy(source, target, estimator)
    assert 0.3 < forward.interval_bits[0] < 0.5 < forward.interval_bits[1]
    assert "transfer entropy" in str(forward)
    assert mibench.transfer_entropy(target, source, estimator).bits == pytest.approx(0, abs=0.05)


def test_histories_and_the_lag_reach_back():
    source, target = delayed(1500)
    bits = [
        mibench.transfer_entropy(source, target, "cca", **settings).bits
        for settings in ({"source_history": 2}, {"source_history": 3}, {"lag": 3})
    ]
    assert bits == pytest.approx([0, 0.5, 0.5], abs=0.05)


def test_a_common_driver_can_be_given():
    driver, target = delayed(1000, lag=1)
    source = driver + 0.5 * np.random.default_rng(1).normal(size=1000)
    assert mibench.transfer_entropy(source, target, permutations=39).p_value == 1 / 40
    assert mibench.transfer_entropy(source, target, given=driver, permutations=39).p_value > 0.05


def test_series_of_labels():
    source = np.random.default_rng(0).choice(["rain", "sun"], 500)
    result = mibench.transfer_entropy(source, np.roll(source, 1) == "sun", history=2)
    assert result.bits == pytest.approx(1, abs=0.02)


def test_the_lag_curve_peaks_outside_its_band():
    table = mibench.lags(*delayed(), range(-1, 5), permutations=119)
    assert table["bits"].idxmax() == 3
    assert list(table.index[table["q_value"] <= 0.05]) == [3]
    assert table["bits"][3] > table["null_high_bits"][3] > 0 > table["null_low_bits"][3]
    assert table["rows"].tolist() == [599, 600, 599, 598, 597, 596]
    assert mibench.lags(*delayed()[::-1], range(-4, 5))["bits"].idxmax() == -3


def test_unrelated_smooth_series_get_a_window_and_a_warning():
    x, y = lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=(2, 2000)))
    table = mibench.lags(x, y, 0)
    assert table["bits"][0] < mibench.lags(x, y, 0, theiler=0)["bits"][0] / 2
    assert "their own past" in table.attrs["warnings"][0]


def test_no_lag_reaches_across_trials():
    source, target = np.random.default_rng(0).normal(size=(2, 900))
    trials = np.arange(900) // 3
    target[3::3] = source[2:-1:3]
    assert mibench.lags(source, target, 1)["bits"][1] > 0.5
    within = mibench.lags(source, target, 1, groups=trials)
    assert within["rows"][1] == 600
    assert abs(within["bits"][1]) < 0.06
    mixed = np.argsort(np.arange(900) % 3, kind="stable")
    interleaved = mibench.lags(source[mixed], target[mixed], 1, groups=trials[mixed])
    assert interleaved["bits"][1] == pytest.approx(within["bits"][1])


def test_a_gap_leaves_the_other_steps_in_place():
    source, target = delayed(lag=1)
    source[::10] = np.nan
    result = mibench.transfer_entropy(source, target, "cca")
    assert result.bits == pytest.approx(0.5, abs=0.1)
    assert "60 of 599 rows were left out" in result.warnings[-1]


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (mibench.lags, {"lags": [0.5]}, "whole numbers"),
        (mibench.lags, {"lags": []}, "empty"),
        (mibench.lags, {"lags": range(10**12)}, "lag 600 reaches beyond"),
        (mibench.transfer_entropy, {"history": 0}, "history"),
        (mibench.transfer_entropy, {"history": 700}, "longer than the 700 steps"),
        (mibench.transfer_entropy, {"theiler": 600}, "needs more than 4 rows"),
    ],
)
def test_bad_settings_are_named(function, settings, message):
    with pytest.raises(MibenchError, match=message):
        function(*delayed(), **settings)


def test_the_command_gives_transfer_entropy_and_draws(cli, tmp_path):
    source, target = delayed(300, lag=2)
    pd.DataFrame({"wind": source, "waves": target}).to_csv(file := tmp_path / "sea.csv")
    arguments = ["lags", file, "--source=wind", "--target=waves", "--history=1", "--lags=1..2,4"]
    drawn = cli(*arguments, "--permutations=19", "--json", "--plot", tmp_path / "lags.svg")
    rows = {row["lag"]: row for row in json.loads(drawn.out)["results"]}
    assert list(rows) == [1, 2, 4]
    assert rows[2]["bits"] == pytest.approx(mibench.transfer_entropy(source, target, lag=2).bits)
    assert "Null band" in (tmp_path / "lags.svg").read_text()
    assert "Transfer entropy from wind to waves" in cli(*arguments).out
    assert "such as 0..10" in cli(*arguments, "--lags=1-3").err

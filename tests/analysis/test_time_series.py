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
from mibench.feature_selection import MISelector, mutual_info
from mibench.questions_api import FAST_ESTIMATOR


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
        found = mibench.transfer_entropy(source, target, "ksg:k=4", theiler=theiler)
        assert found.nats == pytest.approx(nats, abs=1e-6)


@pytest.mark.real_data
def test_breath_drives_heart_rate_more_than_the_reverse():
    heart, breath = shared_series("santa_fe.txt")[:2, 2349:3550]
    forward, backward = (
        mibench.transfer_entropy(*pair, "ksg:k=4", history=2, source_history=2).nats
        for pair in ((breath, heart), (heart, breath))
    )
    assert (forward, backward) == pytest.approx((0.047, 0.003), abs=0.015)


@pytest.mark.parametrize("estimator", [FAST_ESTIMATOR, "ksg:k=4", "auto", "gcmi"])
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
    source = driver + 0.5 * np.random.default_rng(2).normal(size=1000)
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
    assert table["bits"][3] > table["null_high_bits"][3] > table["null_low_bits"][3] >= 0
    assert table["rows"].tolist() == [599, 600, 599, 598, 597, 596]
    assert mibench.lags(*delayed()[::-1], range(-4, 5))["bits"].idxmax() == -3


@pytest.mark.parametrize("coefficient", [0.99, 1])
@pytest.mark.parametrize("seed", range(4))
def test_unrelated_smooth_series_show_no_dependence_in_any_question(coefficient, seed):
    x, y = lfilter([1], [1, -coefficient], np.random.default_rng(seed).normal(size=(2, 1000)))
    raw = mibench.estimate(x, y, FAST_ESTIMATOR, block=1).bits
    result = mibench.estimate(x, y, FAST_ESTIMATOR, permutations=19)
    assert raw > 0.2
    assert (result.bits, result.p_value, result.interval_bits[0]) == (0, 1, 0)
    tables = [mibench.rank(x, y), mibench.lags(x, y, 0), mibench.pairwise(np.c_[x, y])]
    assert [tables[0]["bits"][0], tables[1]["bits"][0], tables[2][0][1]] == [0, 0, 0]
    for warning in [result.warnings[0], *(table.attrs["warnings"][0] for table in tables)]:
        assert "no dependence is shown" in warning
        assert f"{raw:.3f} bits; set block=1" in warning
    assert mibench.lags(x, y, 0, block=1)["bits"][0] == pytest.approx(raw)
    assert mutual_info(x[:, None], y)[0] == MISelector(1).fit(x[:, None], y).gains_bits_[0] == 0


@pytest.mark.parametrize("estimator", ["auto", "cca", "kde"])
def test_drift_withdraws_the_value_of_any_estimator_also_beside_a_condition(estimator):
    x, y, z = np.random.default_rng(0).normal(size=(3, 600)).cumsum(axis=1)
    assert mibench.estimate(x, y, estimator).bits == 0
    assert mibench.estimate(x, y, "cca", given=z).bits == 0


def test_smooth_series_that_are_related_keep_their_value():
    x, own = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(2, 2000)))
    ranked = mibench.rank(x, x + own)
    assert ranked["bits"][0] == mibench.rank(x, x + own, block=1)["bits"][0]
    assert ranked["bits"][0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.real_data
def test_the_air_pressure_of_two_years_is_unrelated():
    pressure = np.load(Path(os.environ["MIBENCH_DATA"]) / "series/pressure_and_maps.npz")[
        "pressure"
    ]
    assert (mibench.lags(*pressure.T, [0, 24])["bits"] == 0).all()


@pytest.mark.parametrize("drift", [0, 1, 10])
@pytest.mark.parametrize("estimator", [FAST_ESTIMATOR, "auto"])
def test_a_target_that_sums_its_input(drift, estimator):
    source, steps = delayed(1000, lag=1)
    result = mibench.transfer_entropy(source, np.cumsum(steps + drift), estimator, permutations=19)
    assert result.bits == pytest.approx(0.5, abs=0.15 if estimator == "auto" else 0.08)
    assert result.interval_bits[0] < 0.5 < result.interval_bits[1]
    assert result.p_value == 1 / 20


@pytest.mark.parametrize("history", [2, 4])
def test_labels_with_a_longer_history(history):
    rng = np.random.default_rng(1)
    x, other = rng.integers(4, size=(2, 1000))
    y = np.where(rng.random(1000) < 0.6, np.roll(x, 1), other)
    assert mibench.transfer_entropy(x, y, history=history).bits == pytest.approx(0.643, abs=0.06)
    assert mibench.transfer_entropy(y, x, history=history).bits == pytest.approx(0, abs=0.04)


def test_several_other_series_can_be_given():
    *z, a, b = np.random.default_rng(0).normal(size=(6, 1000))
    x = sum(z) / 2 + a
    found = mibench.transfer_entropy(x, np.roll(x, 1) + b, given=np.transpose(z))
    assert found.bits == pytest.approx(0.5, abs=0.08)


def walks(rng):
    return *rng.normal(size=(2, 300)).cumsum(axis=1), {}


def chain_and_its_copy(rng):
    y = rng.integers(3, size=301)[np.cumsum(rng.random(300) > 0.9)]
    return np.where(rng.random(300) < 0.3, rng.permutation(y), y), y, {"history": 3}


def test_long_runs_of_labels_are_no_copies():
    x, y, options = chain_and_its_copy(np.random.default_rng(0))
    result = mibench.transfer_entropy(x, y, **options)
    assert abs(result.bits) < 0.04
    assert "copies" not in str(result)


def shared_week(rng):
    x, y = 2 * np.sin(np.arange(300) * 2 * np.pi / 7) + rng.normal(size=(2, 300))
    return x, y, {"time": pd.date_range("2024-01-01", periods=300)}


def shared_week_of_labels(rng):
    x, y, options = shared_week(rng)
    return x > 0, y > 0, options


@pytest.mark.parametrize("draw", [walks, chain_and_its_copy, shared_week, shared_week_of_labels])
def test_p_values_of_transfer_entropy_are_spread_evenly_without_a_transfer(draw):
    samples = (draw(np.random.default_rng(seed)) for seed in range(25))
    p_values = np.array(
        [mibench.transfer_entropy(x, y, permutations=19, **more).p_value for x, y, more in samples]
    )
    assert np.count_nonzero(p_values <= 0.05) <= 4
    assert 0.35 < p_values.mean() < 0.7


@pytest.mark.real_data
@pytest.mark.parametrize("has_dates", [False, True])
def test_temperatures_of_different_years_share_only_the_season(has_dates):
    file = Path(os.environ["MIBENCH_DATA"]) / "tables/seattle-weather.csv"
    weather = pd.read_csv(file, index_col="date", parse_dates=True)
    source, target = weather["temp_max"]["2014":], weather["temp_min"][:730]
    pair = (source, target) if has_dates else (source.to_numpy(), target.to_numpy())
    assert mibench.transfer_entropy(*pair, permutations=99).p_value > 0.05
    assert mibench.lags(*pair, 0, permutations=99)["p_value"][0] > 0.05
    same_days = weather["temp_max"], weather["temp_min"]
    assert mibench.transfer_entropy(*same_days, permutations=99).p_value == 0.01


def test_the_null_band_includes_what_a_shared_cycle_gives():
    x, y, options = shared_week(np.random.default_rng(0))
    row = mibench.lags(x, y, 0, permutations=99, **options).loc[0]
    assert 0.1 < row["null_low_bits"] < row["bits"] < row["null_high_bits"]


TRUE_BITS = np.log2(5) / 2


def dated(step="D", rows=1000, seed=0, **settings):
    x, noise = np.random.default_rng(seed).normal(size=(2, rows))
    index = pd.date_range("1950-01-01", periods=rows, freq=step, **settings)
    return pd.DataFrame({"x": x, "y": np.roll(x, 3) + noise / 2}, index)


def assert_peak_at_3(table):
    assert table["bits"][3] == pytest.approx(TRUE_BITS, abs=0.12)
    assert table["bits"].drop(3).max() < 0.15


@pytest.mark.parametrize("step", ["D", "h", "W", "MS", "ME", "QS", "250ms"])
def test_a_date_index_puts_rows_in_order_and_respects_gaps(step):
    table = dated(step, tz="Europe/Berlin")
    for rows in (table[::-1], table.sample(frac=0.7, random_state=0)):
        assert_peak_at_3(mibench.lags(rows.x, rows.y, range(-3, 5)))


@pytest.mark.parametrize(
    "written",
    [
        lambda d: d,
        lambda d: d.strftime("%Y/%m/%d"),
        lambda d: d.to_period("D"),
        lambda d: d.date,
        lambda d: (d - d.min()).days / 10,
    ],
)
def test_times_may_be_dates_text_periods_or_numbers(written):
    table = dated().sample(frac=0.7, random_state=0)
    found = mibench.lags(*table.to_numpy().T, [2, 3], time=written(table.index))
    assert found.equals(mibench.lags(table.x, table.y, [2, 3]))


def test_a_lag_may_be_a_span_of_time():
    table = dated("2h")
    assert_peak_at_3(found := mibench.lags(table.x, table.y, ["4h", pd.Timedelta(hours=6)]))
    assert found.attrs["step"] == "2 hours"
    assert mibench.transfer_entropy(table.x, table.y, lag="6h").bits > 1
    with pytest.raises(MibenchError, match="not a whole number of steps of 2 hours"):
        mibench.lags(table.x, table.y, "10min")


def test_series_that_lack_different_days_are_matched_by_date():
    table = dated(rows=1500)
    x, y = (table[name].sample(frac=0.8, random_state=n) for n, name in enumerate("xy"))
    assert_peak_at_3(mibench.lags(x, y, [0, 3]))


def test_business_days_are_consecutive_steps():
    table = dated("B")
    assert_peak_at_3(mibench.lags(table.x, table.y, [1, 3]))


def test_a_parquet_files_date_index_counts_as_given(cli, tmp_path):
    dated()[::-1].to_parquet(file := tmp_path / "newest_first.parquet")
    printed = cli("lags", file, "--x=x", "--y=y", "--lags=3", "--json").out
    assert json.loads(printed)["results"][0]["bits"] > 1


def test_series_that_were_filled_forward_are_copies():
    table = dated("10D", rows=60).resample("D").ffill()
    ranked = mibench.rank(table.x, table.y, permutations=19).iloc[0]
    assert (ranked["bits"] < 0.15, ranked["p_value"] > 0.05) == (True, True)
    assert "copies" in ranked["note"]


def test_drift_is_found_in_growing_counts_and_across_short_groups():
    rng, time = np.random.default_rng(0), np.arange(400)
    counts, steps = rng.poisson(0.3, (2, 400)), rng.normal(size=(2, 400))
    assert mibench.rank(*counts.cumsum(axis=1), time=time)["bits"][0] == 0
    assert mibench.rank(*steps.cumsum(axis=1), time=time, groups=time // 10)["bits"][0] == 0


def test_trials_of_two_steps_are_exchanged():
    pair = delayed(lag=1)
    assert (
        mibench.transfer_entropy(*pair, groups=np.arange(600) // 2, permutations=19).p_value == 0.05
    )


def test_repeated_times_need_groups(cli, tmp_path):
    parts = [dated(rows=250, seed=seed).assign(station=f"s{seed}") for seed in range(4)]
    table = pd.concat(parts).sort_index()
    for question in (mibench.lags, mibench.transfer_entropy, mibench.estimate, mibench.rank):
        with pytest.raises(MibenchError, match=r"the times repeat.*groups"):
            question(table.x, table.y)
    assert_peak_at_3(expected := mibench.lags(table.x, table.y, range(6), groups=table.station))
    table[::-1].to_csv(file := tmp_path / "stations.csv", index_label="day")
    arguments = ["lags", file, "--x=x", "--y=y", "--time=day", "--lags=3D"]
    assert "the times repeat" in cli(*arguments).err
    (row,) = json.loads(cli(*arguments, "--groups=station", "--json").out)["results"]
    assert row["bits"] == pytest.approx(expected["bits"][3])
    assert "in steps of 1 day" in cli(*arguments, "--groups=station").out


def test_uneven_times_serve_an_estimate_and_no_lag():
    rng = np.random.default_rng(0)
    time, (x, noise) = rng.random(400), rng.normal(size=(2, 400))
    result = mibench.estimate(x, x + noise, "kde", time=time, permutations=19)
    assert "circular shifts" in result.null
    assert result.pointwise_nats == pytest.approx(
        mibench.estimate(x, x + noise, "kde").pointwise_nats, abs=0.5
    )
    with pytest.raises(MibenchError, match="not evenly spaced"):
        mibench.lags(x, noise, time=time)


def test_dropping_missing_values_in_a_command_moves_no_step(cli, tmp_path):
    table = dated()
    table.iloc[::3, 0] = np.nan
    table.to_csv(file := tmp_path / "gaps.csv")
    printed = cli("lags", file, "--x=x", "--y=y", "--lags=3", "--drop-missing", "--json").out
    assert json.loads(printed)["results"][0]["bits"] == pytest.approx(TRUE_BITS, abs=0.12)


def test_no_lag_reaches_across_trials():
    source, target = np.random.default_rng(0).normal(size=(2, 900))
    trials = np.arange(900) // 3
    target[3::3] = source[2:-1:3]
    assert mibench.lags(source, target, 1)["bits"][1] > 0.5
    within = mibench.lags(source, target, 1, groups=trials)
    assert within["rows"][1] == 600
    assert abs(within["bits"][1]) < 0.1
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

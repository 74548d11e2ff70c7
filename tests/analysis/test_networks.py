import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mibench


def edges_of(network):
    if "lag" in network:
        return set(network[["source", "target", "lag"]].itertuples(index=False, name=None))
    return {"".join(sorted(ends)) for ends in network[["source", "target"]].to_numpy()}


def chain(rows=400):
    """a drives b through a square, and b and c drive d."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, rows))
    b += a**2
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d + b + 1.5 * c})


def delayed(rows=500):
    wind, waves = np.random.default_rng(0).normal(size=(2, rows))
    return pd.DataFrame({"wind": wind, "waves": waves + np.roll(wind, 2)})


def test_the_demonstration_network_of_idtxl_is_recovered_with_its_lags():
    x, c = np.random.default_rng(0).normal(size=(1100, 5)), 2**0.5 / 4
    for t in range(3, len(x)):
        x[t, 0] += 0.95 * 2**0.5 * x[t - 1, 0] - 0.9025 * x[t - 2, 0]
        x[t, 1] += 0.5 * x[t - 2, 0] ** 2
        x[t, 2] -= 0.4 * x[t - 3, 0]
        x[t, 3] += -0.5 * x[t - 2, 0] ** 2 + c * x[t - 1, 3] + c * x[t - 1, 4]
        x[t, 4] += -c * x[t - 1, 3] + c * x[t - 1, 4]
    found = edges_of(mibench.network(x[100:], range(1, 6)))
    assert found == {(0, 1, 2), (0, 2, 3), (0, 3, 2), (3, 4, 1), (4, 3, 1)}


def test_a_table_gives_its_direct_edges_whatever_the_order_of_its_columns():
    found = mibench.network(table := chain())
    assert edges_of(found) == {"ab", "bd", "cd"}
    pd.testing.assert_frame_equal(mibench.network(table[list("cdba")]), found)
    assert nx.from_pandas_edgelist(found, edge_attr=True).has_edge("d", "b")
    for edge in found.itertuples():
        given = table[edge.given.split(", ")] if edge.given else None
        alone = mibench.estimate(table[edge.source], table[edge.target], "adaptive", given=given)
        assert edge.bits == pytest.approx(alone.bits)


def test_labels_zeros_and_gaps_with_a_common_cause_have_no_edges_between_them():
    cause, *noise = np.random.default_rng(1).normal(size=(4, 800))
    table = pd.DataFrame({"a": cause, "b": np.maximum(cause + noise[0] - 0.5, 0)})
    table["c"] = np.where(cause + noise[1] > 0, "yes", "no")
    table["d"] = pd.Series(np.maximum(cause + noise[2], 0) ** 3).mask(table.index % 9 == 0)
    assert edges_of(mibench.network(table)) == {"ab", "ac", "ad"}


def test_a_column_in_other_units_hides_no_edge_and_is_named():
    table = chain()[["a", "b"]].assign(e=lambda own: 3 * own["b"] + 1, f=1.0)
    found = mibench.network(table)
    assert edges_of(found) == {"ab"}
    assert found.attrs["warnings"] == [
        "e was left out: it repeats b",
        "f was left out: it is constant",
    ]


def test_a_derived_column_has_no_edge_to_what_its_source_drives():
    table = chain()[["b", "d"]].assign(e=lambda own: own["b"] > 1)
    assert edges_of(mibench.network(table)) == {"bd", "be"}


def test_a_mostly_missing_column_hides_no_edge():
    table = delayed().assign(early=lambda own: own["waves"].shift(-1)[:40])
    found = mibench.network(table, [1, 2])
    assert edges_of(found) == {("wind", "waves", 2)}
    assert "only 40 of the 500 rows" in found.attrs["warnings"][0]


def test_a_running_total_keeps_its_input():
    rain, noise = np.random.default_rng(0).exponential(size=(2, 400))
    table = pd.DataFrame({"rain": rain, "total": np.cumsum(np.roll(rain, 1) + 0.3 * noise)})
    assert edges_of(mibench.network(table, [1])) == {("rain", "total", 1)}


def test_a_pair_that_cannot_be_tested_is_named():
    found = mibench.network(chain()[["a", "b"]], labels="both")
    assert "could not be tested" in found.attrs["warnings"][0]


def test_a_shared_season_and_trend_are_no_edge():
    days, noise = np.arange(700), np.random.default_rng(2).normal(size=(700, 3))
    shared = 2 * np.sin(2 * np.pi * days / 7) + days / 100
    table = pd.DataFrame(noise + shared[:, None], pd.date_range("2020-01-01", periods=700))
    found = mibench.network(table, [1, "2D"])
    assert found.empty
    assert "No direct" in mibench.plot(found).axes[0].get_title()


def test_times_order_the_rows_and_no_lag_reaches_across_trials():
    table = delayed().assign(trial=np.arange(500) // 100, step=np.arange(500) % 100)
    table = table.sample(frac=1, random_state=0)
    found = mibench.network(
        table[["wind", "waves"]], range(1, 4), time=table["step"], groups=table["trial"]
    )
    assert edges_of(found) == {("wind", "waves", 2)}
    assert found["rows"][0] == 5 * 97
    assert found["bits"][0] == pytest.approx(0.5, abs=0.1)


def test_a_few_groups_that_differ_by_chance_are_no_edge():
    rng, groups = np.random.default_rng(3), np.arange(300) // 20
    values = rng.normal(size=(15, 3))[groups] + 0.2 * rng.normal(size=(300, 3))
    table = pd.DataFrame(values, columns=list("abc"))
    table["c"] = table["a"] + 0.1 * rng.normal(size=300)
    assert edges_of(mibench.network(table, groups=groups)) == {"ac"}


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (np.ones((50, 201)), {}, "number of columns"),
        (chain(10), {}, "needs 20 rows"),
        (chain()[["a"]], {}, "two usable columns"),
        (chain(), {"lags": [0, 1]}, "at least 1 step"),
        (chain().assign(day=pd.date_range("2020", periods=400)), {"lags": 1}, "day holds dates"),
        (chain(), {"level": 5}, "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(table, options, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.network(table, **options)


def test_the_command_prints_and_draws_the_edges(cli, tmp_path):
    table = delayed().assign(date=pd.date_range("2020-01-01", periods=500, freq="6h"))
    table.to_csv(path := tmp_path / "sea.csv", index=False)
    arguments = "network", path, "--time", "date", "--lags", "6h,12h"
    assert "Edges among 2 columns: 1" in cli(*arguments, "--plot", tmp_path / "graph.svg").out
    assert (tmp_path / "graph.svg").stat().st_size > 1000
    (edge,) = json.loads(cli(*arguments, "--json").out)["results"]
    assert (edge["source"], edge["target"], edge["lag"]) == ("wind", "waves", 2)


@pytest.mark.real_data
def test_one_experiment_of_sachs_gives_seven_accepted_edges_and_at_most_two_others():
    folder = Path(os.environ["MIBENCH_DATA"]) / "tables"
    found = edges_of(mibench.network(pd.read_csv(folder / "sachs.csv")[:853]))
    accepted = edges_of(pd.read_csv(folder / "sachs_edges.csv"))
    assert len(found & accepted) >= 7
    assert len(found - accepted) <= 2

"""`coupled` and `gains`: an exact MI on any pool of examples."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest, multivariate_normal, norm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import mutual_info_score

import mibench
from mibench.datasets_gen.coupling import cells

KINDS = ["leading", "minor", "direction", "energy", "texture", "network"]


def told_bits(task, rows=1500):
    """From the attributes alone, as they are read back from the rows."""
    x, y, _ = task.sample(rows)
    a, b = task.read_attributes(torch.from_numpy(x), torch.from_numpy(y))
    return mibench.estimate(a.numpy(), b.numpy(), "gcmi").bits


def row_numbers(rows):
    return np.unique(rows.reshape(len(rows), -1), axis=0, return_inverse=True)[1]


def test_counting_the_pairs_of_examples_gives_the_truth_of_coupled_cells():
    """Each distinct row counts as a label, so that nothing is known of cells or attributes."""
    pool = np.random.default_rng(0).normal(size=(80, 3))
    task = mibench.task("coupled:bits=1.2,attributes=1", dataset={"features": [*pool, *pool[:9]]})
    x, y, pointwise = task.sample(200_000)
    assert task.truth.kind == "exact"
    assert mutual_info_score(row_numbers(x), row_numbers(y)) == pytest.approx(
        task.truth.nats, abs=0.03
    )
    assert pointwise.mean() == pytest.approx(task.truth.nats, abs=0.01)
    counts = np.bincount(row_numbers(x))
    assert counts == pytest.approx([2500] * 80, abs=4 * 2500**0.5)  # Four standard deviations.


def test_the_table_is_that_of_a_normal_pair_in_quantile_bins():
    table, edges = cells.copula_table(0.3, 2), norm.ppf([0.5, 0.5])
    rho = math.sin(2 * math.pi * (table[0, 0] - 0.25))  # Sheppard's formula.
    normal = multivariate_normal(cov=[[1, rho], [rho, 1]])
    assert normal.cdf(edges) == pytest.approx(table[0, 0], abs=1e-4)
    wide = cells.copula_table(0.5, 48)
    scores = norm.ppf((np.arange(48) + 0.5) / 48)
    assert scores @ wide @ scores / scores.var() == pytest.approx(
        (1 - math.exp(-1)) ** 0.5, abs=0.01
    )


@given(st.floats(0, 0.99), st.integers(2, 12))
def test_a_table_has_even_margins_and_the_wanted_mi(share, bins):
    table = cells.copula_table(nats := share * math.log(bins), bins)
    assert table.min() >= 0
    np.testing.assert_allclose([table.sum(0), table.sum(1)], 1 / bins)
    shown = table[table > 0]
    assert shown @ np.log(shown * bins**2) == pytest.approx(nats, abs=1e-7)


def test_the_peaks_of_a_gains_task_are_correlated_as_its_truth_says():
    x, y, pointwise = mibench.task("gains:dataset=digits,bits=3").sample(1500)
    peaks = [(side.reshape(-1, 8, 2, 4).max(axis=(1, 3)) - 0.25) / 0.75 for side in (x, y)]
    assert kstest(peaks[0].ravel(), "uniform").pvalue > 0.01
    rho = np.corrcoef(*norm.ppf(peaks), rowvar=False)[:2, 2:]
    assert -np.log2(1 - rho.diagonal() ** 2).sum() / 2 == pytest.approx(3, abs=0.15)
    assert abs(rho[0, 1]) < 0.08
    assert pointwise.mean() / math.log(2) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    "spec",
    [
        *(f"coupled:dataset=digits,attribute={kind},attributes=1" for kind in KINDS),
        "coupled:dataset=digits,y_dataset=breast_cancer,attributes=1,variant=3",
        "gains:dataset=breast_cancer,attribute=norm,attributes=3",
        "gains:dataset=diabetes,y_dataset=digits,variant=2",
        pytest.param(
            "coupled:dataset=digits,nuisance=0.6,attributes=1", marks=pytest.mark.real_data
        ),
        pytest.param("gains:dataset=digits,nuisance=0.6", marks=pytest.mark.real_data),
    ],
)
def test_the_attributes_of_the_rows_hold_the_whole_mi(spec):
    assert told_bits(mibench.task(spec, bits=1.5)) == pytest.approx(1.5, rel=0.12)


@pytest.mark.parametrize("name", ["coupled", "gains"])
def test_no_bits_give_independent_rows_and_a_sample_repeats_no_example(name):
    task = mibench.task(name, dataset="digits", bits=0, attributes=1)
    assert abs(told_bits(task)) < 0.01
    x = task.sample(700).x
    assert row_numbers((x / x.max(axis=(1, 2, 3), keepdims=True)).round(4)).max() == 699
    assert not task.sample_warnings(700)
    assert "also in another row" in task.sample_warnings(2500)[0]


def test_coupled_rows_are_the_users_own_from_memory_or_from_any_file(tmp_path):
    table = load_breast_cancer(as_frame=True).data
    np.savez(tmp_path / "rows.npz", features=table)
    messy = pd.concat([table, table[:1] * np.nan]).assign(ward="north", ticket=[*range(569), "A/5"])
    messy.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    table.to_parquet(tmp_path / "rows.parquet")
    sources = [{"features": table}, *(tmp_path / f"rows.{s}" for s in ("npz", "csv", "parquet"))]
    samples = [mibench.task("coupled:bits=2", dataset=each).sample(50).x for each in sources]
    for each in samples[1:]:
        np.testing.assert_array_equal(each, samples[0])
    assert set(map(bytes, samples[0])) <= set(map(bytes, table.to_numpy(np.float32).copy()))


def test_a_folder_of_images_needs_no_classes(tmp_path):
    from PIL import Image

    for number, image in enumerate(load_digits().images[:50]):
        Image.fromarray((15 * image).astype(np.uint8)).save(tmp_path / f"{number}.png")
    assert mibench.task("gains", dataset=tmp_path).sample(5).x.shape == (5, 1, 8, 8)


def test_a_sample_that_is_larger_than_its_pool_invents_no_dependence():
    task = mibench.task("gains:dataset=diabetes,bits=0")
    assert abs(mibench.estimate(*task.sample(1500)[:2], "ksg", interval=False).bits) < 0.1
    assert task.sample_warnings(450)


def test_odd_numbers_in_a_pool_are_used_or_named():
    rows = np.c_[np.random.default_rng(0).normal(size=(300, 3)), np.full(300, 1.7e9)]
    assert len(mibench.task("coupled", dataset={"features": rows.astype(">f8")}).sample(9).x) == 9
    for features in (rows * 1e25, rows[:0]):
        with pytest.raises(mibench.MibenchError, match="needs examples, with values under"):
            mibench.task("gains", dataset={"features": features}).sample(9)


def test_variants_differ_and_repeat():
    first, again, other = (
        mibench.task("coupled:dataset=digits", variant=variant).sample(20).x
        for variant in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_encoders_features_take_the_place_of_the_examples():
    task = mibench.task("coupled:dataset=digits,attributes=1,bits=1.5,encoder=torch.nn:Flatten")
    assert task.sample(3).x.shape == (3, 64)
    assert told_bits(task) == pytest.approx(1.5, rel=0.12)


def test_a_sweep_runs_both_on_streams_and_samples_and_keeps_own_rows_out(tmp_path):
    own = {"features": load_digits().data}
    tasks = ["gains:dataset=digits,bits=1/2,rotate=true", {"name": "coupled", "dataset": "digits"}]
    tasks[1]["y_dataset"] = str(mibench.task("coupled", dataset=own).dataset)
    grid = {"tasks": tasks, "steps": 200, "samples": 1000, "estimators": "js:critic=oracle"}
    results = mibench.sweep(grid, tmp_path, jobs=1)
    assert results["estimate_bits"].tolist() == pytest.approx(results["truth_bits"], abs=0.35)
    assert len(list(tmp_path.glob("previews/*"))) == 1


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("coupled:dataset=diabetes,bits=4", "not below the 4 bits"),
        ("coupled:dataset=diabetes,attributes=5", "needs 640 distinct examples"),
        ("coupled:dataset=diabetes,attribute=texture", "only images have a texture"),
        ("coupled:dataset=diabetes,nuisance=0.5", "nuisance needs grey or RGB images"),
        ("coupled:dataset=digits,nuisance=0.5,encoder=torch.nn:Flatten", "use one of the two"),
        ("gains:dataset=digits,nuisance=0.5,attribute=norm", "changes the norm"),
        ("gains:dataset=diabetes,attributes=11", "too small"),
        ("gains:dataset=digits,attributes=64", "every example is zero"),
        ("gains:dataset=digits,bits=30", "raise attributes"),
    ],
)
def test_settings_that_would_lose_the_truth_are_refused(spec, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.task(spec).sample(5)


def test_pairing_still_needs_labels():
    with pytest.raises(mibench.MibenchError, match="labels"):
        mibench.task("pairing", dataset={"features": np.eye(9)})

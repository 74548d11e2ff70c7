"""Samples are exported, estimated outside mibench, and imported."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import mibench
from mibench.evaluations.storage.store import Store

STUDY = """
estimators = "ksg"
seeds = 2
samples = 150
tasks = ["gaussian:dim=2,bits=1/2", "gains:dataset=digits", "mixture:dim=1"]
"""


def correlation_of_sums(x, y):
    x, y = (np.reshape(side, (len(side), -1)).sum(axis=1, dtype=float) for side in (x, y))
    return -np.log(1 - np.corrcoef(x, y)[0, 1] ** 2) / 2


def read(path):
    if path.suffix == ".csv":
        table = pd.read_csv(path)
        return table.filter(like="x_").to_numpy(), table.filter(like="y_").to_numpy()
    arrays = loadmat(path) if path.suffix == ".mat" else np.load(path)
    return arrays["x"], arrays["y"]


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def estimated(cli, study, file_format="npz"):
    folder = study.parent / "samples"
    assert cli("export", study, "--out", folder, "--format", file_format).status == 0
    index = pd.read_csv(folder / "samples.csv")
    return index.assign(nats=[correlation_of_sums(*read(folder / file)) for file in index["file"]])


def imported(cli, study, table, name="ours", **options):
    table.to_csv(file := study.parent / "mine.csv", index=False, **options)
    return cli("import", study, file, "--name", name, "--out", study.parent / "store")


@pytest.mark.parametrize("file_format", ["npz", "csv", "mat"])
def test_imported_estimates_equal_those_of_a_sweep(cli, study, file_format):
    table = estimated(cli, study, file_format)
    assert len(table) == 8
    assert imported(cli, study, table).status == 0
    inside = mibench.sweep(
        study, study.parent / "sweep", jobs=1, only=f"{__name__}:correlation_of_sums"
    )
    outside = mibench.load_results(study.parent / "store")
    same = ["task", "size", "seed", "level", "truth_bits", "task_key"]
    pd.testing.assert_frame_equal(outside[same], inside[same])
    np.testing.assert_allclose(outside["estimate_bits"], inside["estimate_bits"], atol=1e-6)


def test_a_file_as_a_spreadsheet_saves_it_joins_every_table(cli, study, monkeypatch):
    table = estimated(cli, study).sample(frac=1, random_state=0)
    table = table.assign(Bits=table.pop("nats") / np.log(2), file="samples/" + table["file"])
    table.loc[0, "Bits"] = np.nan
    options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "na_rep": "NA"}
    assert imported(cli, study, table, **options).status == 0
    mibench.sweep(study, store := study.parent / "store", jobs=1)
    mine = mibench.load_results(store).query("estimator == 'ours'")
    assert sorted(mine["estimate_bits"].dropna()) == pytest.approx(sorted(table["Bits"].dropna()))
    assert mine["status"].value_counts().to_dict() == {"ok": 7, "diverged": 1}
    monkeypatch.setattr("mibench.reports.pages.page.MOST_PANELS", 0)
    tables = mibench.report(store).tables
    assert set(tables["leaderboard-sample"]["estimator"]) == {"ours", "KSG"}
    assert tables["leaderboard-sample"].set_index("estimator")["seconds"].isna()["ours"]
    assert len(tables["tests-sample"]) == 1


def test_a_faulty_file_names_its_row_and_stores_nothing(cli, study):
    table = estimated(cli, study)
    first = table["file"][0].removesuffix(".npz")
    faults = {
        f"missing: {first}": table[1:],
        f"repeated: {first}": pd.concat([table, table[:1]]),
        "its data: other": pd.concat([table, table[:1].assign(file="other.npz")]),
        "line 2: 'failed' is not a number": table.assign(nats=["failed", *table["nats"][1:]]),
        "one column named nats or bits": table.assign(bits=1),
    }
    for cause, faulty in faults.items():
        result = imported(cli, study, faulty)
        assert (result.status, cause in result.err) == (2, True), result.err
    assert "is a built-in" in imported(cli, study, table, name="ksg").err
    assert not (study.parent / "store").exists()


def test_a_full_disk_leaves_no_half_import(cli, study, monkeypatch):
    table, write, calls = estimated(cli, study), Store.write, []

    def failing(self, *arguments):
        if len(calls) == 3:
            raise OSError("No space left on device")
        calls.append(write(self, *arguments))

    monkeypatch.setattr(Store, "write", failing)
    assert imported(cli, study, table).status == 2
    assert not Store(study.parent / "store").records()


def test_neither_command_overwrites_earlier_estimates(cli, study):
    table = estimated(cli, study)
    assert "may hold your estimates" in cli("export", study, "--out", study.parent / "samples").err
    for each in (table, table, table.assign(nats=0.5)):
        imported(cli, study, each)
    assert mibench.load_results(study.parent / "store")["estimator"].nunique() == 2

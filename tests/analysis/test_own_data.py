import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mibench
from mibench.estimators.intervals import from_parts
from mibench.estimators.splits import split
from mibench.io.tables.columns import read_column
from mibench.io.tables.options import Reading

_a, _b = np.random.default_rng(0).normal(size=(2, 120))
TABLE = pd.DataFrame(
    {
        "dose": (1000 + 300 * _a).round(2),
        "effect": (_a + _b).round(4),
        "site": np.where(_a + _b / 2 > 0, "Zürich", "None"),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
GERMAN = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


@pytest.fixture
def run(cli, tmp_path):
    def estimate(content, *arguments, name="data.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        usual = ["--estimator", "ksg", "--json"]
        for option, column in (("--x", "dose"), ("--y", "effect")):
            usual += [] if option in arguments else [option, column]
        return cli("estimate", tmp_path / name, *usual, *arguments)

    return estimate


def bits(result):
    assert result.status == 0, result.err
    return json.loads(result.out)["estimate_bits"]


@pytest.mark.parametrize(
    "wrap",
    [list, tuple, torch.tensor, pd.Series, pd.DataFrame, lambda v: v[:, None].tolist()],
)
def test_every_container_gives_the_same(wrap):
    assert mibench.estimate(wrap(_a), wrap(_a + _b), "ksg") == mibench.estimate(_a, _a + _b, "ksg")


def test_labels_of_every_type_give_the_same():
    flags = _a + _b > 0
    forms = [flags, flags * 1.0, flags * 7 - 3, flags.astype(str), pd.Categorical(flags)]
    results = [mibench.estimate(torch.tensor(_a, requires_grad=True), y, "ksg") for y in forms]
    assert {result.labels for result in results} == {"y"}
    assert [result.nats for result in results] == pytest.approx([results[0].nats] * 5)


def test_text_and_times_can_stand_among_measurements():
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE["dose"], unit="D")
    mixed = pd.DataFrame({"when": times, "site": TABLE["site"], "constant": 1})
    by_hand = np.column_stack([TABLE["dose"], TABLE["site"] == "None"])
    assert mibench.estimate(mixed, _b, "ksg").nats == pytest.approx(
        mibench.estimate(by_hand, _b, "ksg").nats
    )


def test_a_result_says_its_unit_and_its_kind():
    text = str(mibench.estimate(_a, TABLE["site"], "pvi"))
    for part in (" bits (", " nats)", "y read as labels", "a lower bound on V-information", "95%"):
        assert part in text


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("dose", "Dose"),
        CLEAN.replace("\n", "\n\n,,\n", 5) + ",,\n\n",
        CLEAN.replace("\n", ",\n"),
        "Trial 7: dose, effect and site\n\nExported, today\n" + CLEAN,
        "sep=;\nTrial 7;;\n;;\n" + GERMAN,
        CLEAN.replace("\n", "\ndose,effect,site\n", 3),
        TABLE.to_csv(decimal=","),
        TABLE.assign(dose=TABLE["dose"].map("${:,.2f}".format)).to_csv().replace("-", "−"),
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it_gives_the_clean_result(run, content):
    for y in ("effect", "site"):
        expected = mibench.estimate(TABLE["dose"], TABLE[y], "ksg").bits
        assert bits(run(content, "--y", y)) == pytest.approx(expected, abs=1e-9)


def test_parquet_npz_and_wildcards(run, tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"both": list(TABLE.iloc[:, :2].to_numpy()), "site": TABLE["site"]}).to_parquet(
        tmp_path / "b.parquet"
    )
    np.savez(tmp_path / "a.npz", both=TABLE.iloc[:, :2], site=TABLE["site"].to_numpy(str))
    results = [
        run(CLEAN, "--x", "dose, eff*", "--y", "site"),
        run(None, "--x", "dose,effect", "--y", "site", name="a.parquet"),
        run(None, "--x", "both", "--y", "site", name="b.parquet"),
        run(None, "--x", "both", "--y", "site", name="a.npz"),
        run(CLEAN.partition("\n")[2], "--x", "1,2", "--y", "3", "--no-header"),
    ]
    expected = mibench.estimate(TABLE.iloc[:, :2], TABLE["site"], "ksg").bits
    assert list(map(bits, results)) == pytest.approx([expected] * 5)


AMBIGUOUS = "dose;effect\n" + "".join(f"{n},250;{n % 7}\n{n};{n % 5}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "cause", "cure"),
    [
        (AMBIGUOUS, "line 2: '1,250' is 1250 or 1.25", ["--decimal", ","]),
        (CLEAN.encode("cp1252"), "not utf-8", ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), "not utf-8", ["--encoding", "utf-16"]),
        (
            CLEAN + "5,NA,None\n",
            "'effect' lacks 1 of its values, first in line 122",
            ["--drop-missing"],
        ),
        ("dose,effect\n" + "1.5,1\n2.5,2\n3.5,3+\n" * 9, "line 4: '3+'", ["--labels", "y"]),
    ],
    ids=range(5),
)
def test_a_doubtful_file_names_the_cause_and_the_option(run, content, cause, cure):
    status, out, err = run(content)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert cure[0] in err
    assert np.isfinite(bits(run(content, *cure)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "dose,effect\n", "0 rows"),
        ("a.csv", CLEAN.replace("effect", "efect"), "did you mean 'efect'"),
        ("a.csv", CLEAN.replace("site", "dose"), "2 columns are named 'dose'"),
        ("a.csv", CLEAN + "1,5,2,5,None\n", "line 122 has 5 fields"),
        ("a.csv", CLEAN + "inf,2,None\n", "'dose' has 1 infinite"),
        ("a.csv", CLEAN + f"{TABLE['dose'].sum():.2f},1,Total\n", "is marked 'Total'"),
        ("a.xlsx", "PK", "save it as CSV"),
        ("a.npz", "text", "not an NPZ"),
        ("a.parquet", "text", "as Parquet"),
        ("absent.csv", None, "no file"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_one_line(run, name, content, cause):
    status, _, err = run(content, name=name)
    assert (status, len(err.splitlines())) == (2, 1)
    assert cause in err


def test_likely_slips_in_labels_are_pointed_out(run):
    assert bits(
        run(CLEAN.replace("None", "No\xa0ne", 3).replace("None", "No ne"), "--y", "site")
    ) == bits(run(CLEAN, "--y", "site"))
    assert "--label-case" in run(CLEAN.replace("None", "none", 2), "--y", "site").err


def test_accountants_negatives():
    cells = pd.Series(["(1.5)", "2.5-", "-$3"], dtype=object)
    assert read_column(cells, Reading()).tolist() == [-1.5, -2.5, -3]
    assert read_column(pd.Series(["40%", "(5%)"]), Reading()).tolist() == [0.4, -0.05]


def test_an_archive_is_never_unpickled(run, tmp_path):
    np.savez(tmp_path / "a.npz", dose=np.array([{}, {}]), effect=[1, 2])
    assert "never unpickled" in run(None, name="a.npz").err


def test_groups_come_from_a_column(run):
    content = TABLE.assign(subject=[f"s{n // 6}" for n in range(120)]).to_csv()
    by_name = run(content, "--groups", "subject", "--estimator", "psi")
    expected = mibench.estimate(
        TABLE["dose"], TABLE["effect"], "psi", groups=[f"s{n // 6}" for n in range(120)]
    )
    assert bits(by_name) == pytest.approx(expected.bits)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_grouped_numbers_read_back(cents, marks):
    written = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    values = read_column(pd.Series(written, dtype=object), Reading())
    assert values.tolist() == pytest.approx([n / 100 for n in cents])


@given(
    st.lists(st.integers(0, 9), min_size=1), st.lists(st.floats(0.01, 1), min_size=1, max_size=5)
)
def test_a_split_is_a_partition_that_keeps_groups_whole(groups, shares):
    groups, shares = np.array(groups), shares[: len(set(groups))]
    parts = split(len(groups), shares, np.random.default_rng(0), groups)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert all(len(part) for part in parts)
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


def test_labelled_data_in_memory_becomes_a_task(tmp_path):
    import datasets

    features, labels = np.eye(3).repeat(2, axis=0), ["a", "a", "b", "b", "c", "c"]
    table = datasets.Dataset.from_dict({"vector": features.tolist(), "kind": labels})
    arrays = {"features": torch.tensor(features), "labels": labels}
    for settings in (
        {"dataset": arrays},
        {"dataset": table, "column": "vector", "label_column": "kind"},
    ):
        task = mibench.task("pairing:sources=2", **settings)
        x, y, _ = task.sample(3000)
        assert task.truth.nats == pytest.approx(2 * np.log(3))
        assert mibench.estimate(x, y, "discrete").nats == pytest.approx(task.truth.nats, abs=0.01)
    entry = {"name": "pairing", "dataset": arrays, "sources": 1}
    results = mibench.sweep({"samples": 3000, "tasks": entry, "estimators": "discrete"}, tmp_path)
    assert results["estimate_bits"].item() == pytest.approx(np.log2(3), abs=0.01)


@pytest.mark.parametrize("marks", [{40: '"hi'}, {40: '"', 41: '"'}])
def test_a_stray_quote_loses_no_rows_silently(run, marks):
    rows = [f"{line},{marks.get(n, 'note')}" for n, line in enumerate(CLEAN.splitlines())]
    assert "line 41 opens a quote" in run("\n".join(rows)).err
    assert bits(run(TABLE.assign(note="two\nlines, 2").to_csv())) == bits(run(CLEAN))


def test_a_named_row_of_means_is_refused(run):
    assert "line 122 is marked 'Mean'" in run(CLEAN + "1000,0.1,Mean\n").err


def test_a_wildcard_leaves_out_y(run):
    assert bits(run("# " + CLEAN, "--x", "*", "--y", "site")) == bits(
        run(CLEAN, "--x", "dose,effect", "--y", "site")
    )


def test_repeated_options_add_up_and_admit_a_comma_in_a_name(run):
    renamed = TABLE.rename(columns={"effect": "effect, mg"}).to_csv()
    expected = mibench.estimate(TABLE.iloc[:, :2], TABLE["site"], "ksg").bits
    repeated = run(renamed, "--x", "dose", "--x", "effect, mg", "--y", "site")
    assert bits(repeated) == pytest.approx(expected)
    assert "dose, 'effect, mg', site" in run(renamed, "--y", "outcome").err


DATED = TABLE.assign(dose=pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE["dose"] // 1, "D"))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S+02:00"])
def test_dates_in_a_file_are_times(run, form):
    expected = mibench.estimate(DATED["dose"], DATED["effect"], "ksg").bits
    assert bits(run(DATED.to_csv(date_format=form))) == pytest.approx(expected, abs=0.01)


def test_doubtful_dates_are_pointed_out(run):
    assert bits(run(DATED.to_csv(date_format="%d.%m.%y"))) == bits(run(DATED.to_csv()))
    for cell in ("2021-02-30", "2021"):
        wrong = run(DATED.to_csv(index=False) + f"{cell},1,None\n")
        assert f"line 122: '{cell}' is not a date" in wrong.err


def test_parts_that_all_agree_give_no_interval():
    found = from_parts(0.5, lambda rows: 0.0, 200, np.random.default_rng(0), None)
    assert found is None


def test_declared_labels_are_compared_as_text(run):
    assert bits(run("dose,effect\n" + "a,1.1\nb,1.10\n" * 9, "--labels", "y")) == pytest.approx(1)

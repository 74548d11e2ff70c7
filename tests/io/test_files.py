"""Users' files give the clean table's values, or a message that names the cause."""

import csv
import gzip
import io
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from mibench import MibenchError
from mibench.io.tables.reading import Reading, read_file

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(50, 9, 40).round(2), "b": RNG.normal(5, 1, 40).round(2)})
CLEAN = TABLE.to_csv(index=False)
HEADER, _, BODY = CLEAN.partition("\n")
WANTED = {"x": ["a"], "y": ["b"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, wanted=WANTED, **options):
    return pd.concat(read_file(path, wanted, Reading(**options)).values(), axis=1)


@pytest.fixture
def read_text(tmp_path):
    def run(text, wanted=WANTED, **options):
        (path := tmp_path / "table.csv").write_bytes(text.encode())
        return read(path, wanted, **options)

    return run


@pytest.fixture
def read_cells(read_text):
    def run(cells, **options):
        text = pd.DataFrame({"a": cells * 4, "b": 1.5}).to_csv(index=False)
        return read_text(text, **options)["a"].tolist()[: len(cells)]

    return run


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export/table.csv", CLEAN)


def parquet_folder(path):
    path.mkdir()
    TABLE[:15].to_parquet(path / "part-0.parquet")
    TABLE[15:].to_parquet(path / "part-1.parquet")
    (path / "_SUCCESS").touch()


def workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="Read me", index=False)
        TABLE.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Trial results"


WRITERS = {
    "table.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "table.tsv.xz": lambda path: TABLE.to_csv(path, sep="\t"),
    "table.zip": zipped,
    "table.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "table.feather": TABLE.to_feather,
    "parts": parquet_folder,
    "table.npy": lambda path: np.save(path, TABLE.to_records(index=False)),
    "table.mat": lambda path: scipy.io.savemat(path, TABLE.to_dict("list")),
    "table.xlsx": workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_values_and_damage_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    np.testing.assert_array_equal(read(path), TABLE)
    file = path / "part-1.parquet" if path.is_dir() else path
    file.write_bytes(file.read_bytes()[:150])
    with pytest.raises(MibenchError):
        read(path)


def test_a_sheet_can_be_named(tmp_path):
    workbook(path := tmp_path / "book.xlsx")
    np.testing.assert_array_equal(read(path, sheet="data"), TABLE)
    with pytest.raises(MibenchError, match="unknown sheet 'Dta'; choose from Read me, Data"):
        read(path, sheet="Dta")


def test_standard_input_is_read_and_the_files_warnings_reach_the_json(cli, monkeypatch):
    text = TABLE.assign(b=["<0.5", "0.5-1", ">1.5", "<0.5"] * 10).to_csv(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    record = json.loads(cli("estimate", "-", "--x=a", "--y=b", "--estimator=ksg", "--json").out)
    assert record["rows"] == 40
    assert "count as labels" in record["warnings"][0]


@pytest.mark.parametrize("name", ["a.sav", "a.pkl", "a.json"])
def test_other_formats_are_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x80\x04\xff")
    with pytest.raises(MibenchError, match=f"cannot read {name[1:]} files; save it as CSV"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(sep="\t", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
        TABLE.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
        TABLE.to_string(index=False),
        "\ufeffTrial 7\r\n\r\n" + TABLE.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        CLEAN.upper().replace("\n", ",\r"),
        "\n".join([HEADER, *BODY.split()[:9], "", HEADER, *BODY.split()[9:], ","]),
    ],
    ids=["r_tabs", "r_spaces", "aligned", "european", "trailing", "joined"],
)
def test_tables_as_people_save_them(read_text, text):
    np.testing.assert_array_equal(read_text(text), TABLE)


def test_a_title_is_not_taken_for_the_header(read_text):
    text = "marker_study results\n" + TABLE.add_prefix("marker_").to_csv(index=False)
    np.testing.assert_array_equal(read_text(text, {"x": ["marker_*"]}), TABLE)


def test_seven_thousand_columns(read_text):
    genes = pd.DataFrame(RNG.normal(size=(8, 7000))).add_prefix("gene")
    np.testing.assert_array_equal(read_text(genes.to_csv(index=False), {"x": ["gene*"]}), genes)


@pytest.mark.parametrize("summary", [{"Total": "sum", "N": "count"}, {"Mean": "mean", "SD": "std"}])
def test_summary_rows_are_named_and_can_be_dropped_or_kept(read_text, summary):
    rows = TABLE.agg(list(summary.values())).round(2).set_axis(list(summary))
    text = pd.concat([TABLE, rows]).to_csv()
    with pytest.raises(MibenchError, match="--summary-rows drop to leave out lines 42 to 43"):
        read_text(text)
    np.testing.assert_array_equal(read_text(text, summary_rows="drop"), TABLE)
    assert len(read_text(text, summary_rows="keep")) == 42


def test_a_sample_that_happens_to_say_mean_can_be_kept(read_text):
    text = TABLE.assign(mood=["kind"] * 39 + ["mean"]).to_csv(index=False)
    np.testing.assert_array_equal(read_text(text, summary_rows="keep"), TABLE)


def test_a_row_of_units_is_named_and_can_be_skipped(cli, tmp_path):
    (tmp_path / "units.csv").write_text(f"{HEADER}\nmg,years\n{BODY}")
    command = ["estimate", "units.csv", "--x=a", "--y=b", "--estimator=cca", "--json"]
    assert "--skip-lines 2" in cli(*command).err
    assert json.loads(cli(*command, "--skip-lines=2").out)["rows"] == 40


def test_a_column_of_ids_must_be_left_out(cli):
    TABLE.assign(patient=[f"P{n}" for n in range(40)]).to_csv("ids.csv", index=False)
    assert "leave it out" in cli("estimate", "ids.csv", "--x=a,patient", "--y=b").err


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["4", "4-", "3"], "negative number or a label"),
        (["5%", "7", "8"], "not in the unit"),
        (["$5", "€5", "¥5"], "not in the unit"),
        (["01/02/2024", "03/04/2024"], "day and month could swap; set --date-order"),
    ],
)
def test_cells_with_two_readings_are_refused(read_cells, cells, message):
    with pytest.raises(MibenchError, match=message):
        read_cells(cells)


@pytest.mark.parametrize(
    ("cells", "values"), [(["35 mg", "7.5 mg"], [35, 7.5]), (["5:50", "12:01"], [350, 721])]
)
def test_units_and_clock_times_become_numbers(read_cells, cells, values):
    assert read_cells(cells) == values


@pytest.mark.parametrize(
    "form", ["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%B %d, %Y", "%d-%b-%Y %H:%M"]
)
def test_dates_become_times(read_cells, form):
    days = pd.to_datetime(["2024-10-02", "2024-12-25", "2023-06-22"], utc=True)
    assert read_cells(list(days.strftime(form))) == list(days)


def test_the_order_of_a_date_can_be_given(read_cells):
    assert read_cells(["01/02/2024", "03/04/2024"], date_order="dmy")[0].month == 2


@settings(max_examples=80)
@given(
    numbers=st.lists(st.floats(-1e7, 1e7), min_size=2, max_size=25),
    words=st.lists(st.sampled_from(["red", "a b", "x,y", 'say "hi"', "é;ü", "p|q"]), min_size=1),
    digits=st.integers(0, 4),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from(["", "\ufeff", "Results of 2024\n\n"]),
)
def test_a_random_table_in_a_random_dialect_is_read_rightly_or_refused(
    tmp_path_factory, numbers, words, digits, separator, marks, line_end, quoting, above
):
    labels = [words[row % len(words)] for row in range(len(numbers))]
    spelling = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [f"{number:,.{digits}f}".translate(spelling) for number in numbers]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("A", "B"), *zip(cells, labels, strict=True)])
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes((above + text.getvalue()).encode())
    try:
        table = read(path)
    except MibenchError as error:
        assert "--decimal" in str(error) or "--summary-rows" in str(error)  # noqa: PT017
        return
    assert table["A"].tolist() == [float(f"{number:.{digits}f}") for number in numbers]
    assert table["B"].tolist() == labels


@pytest.mark.parametrize("name", ["long.csv", "long.xlsx"])
def test_more_lines_than_the_head_can_be_skipped(tmp_path, name):
    long = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 2)).round(3))
    (long.to_csv if name.endswith("csv") else long.to_excel)(name, header=False, index=False)
    options = {"has_header": False, "skipped_lines": (range(1, 601),)}
    found = read(tmp_path / name, {"x": ["1"], "y": ["2"]}, **options)
    np.testing.assert_allclose(found, long[600:])


def test_comments_above_a_table_without_a_header_are_skipped(read_text):
    text = "% Heart rate, and breath\n%\n# As published\n" + BODY.replace(",", " ")
    np.testing.assert_allclose(read_text(text, {"x": ["1"], "y": ["2"]}, has_header=False), TABLE)

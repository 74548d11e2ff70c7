"""Files that once gave a wrong value, took too much time or memory, or were lost."""

import gzip
import json
import logging
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mibench
from mibench import MibenchError
from mibench.core.files import protecting, write_whole
from mibench.core.limits import LONGEST_LINE
from mibench.io.tables.reading import Reading, read_file
from mibench.io.tables.workbooks import Sheet
from mibench.reports.figures.style import figure_style

_A, _E = np.random.default_rng(0).normal(size=(2, 60))
TABLE = pd.DataFrame({"a": _A, "b": _A + _E}).round(4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, x="a", y="b", **options):
    found = read_file(Path(name), {"x": [x], "y": [y]}, Reading(keeps_missing=True, **options))
    return pd.concat(found.values(), axis=1)


def read_cells(cells, **options):
    pd.DataFrame({"a": cells, "b": 1.5}).to_csv("cells.csv", index=False)
    return read("cells.csv", **options)["a"]


def answer(cli, *arguments):
    result = cli(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("word", ["NA", "NULL", "#N/A", "?", "#DIV/0!"])
@pytest.mark.parametrize("labels", ["auto", "both"])
def test_a_word_for_a_missing_value_is_no_class(cli, word, labels):
    table = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (1000, 2)), columns=["a", "b"])
    table.iloc[::5] = word
    table.to_csv("r.csv", index=False)
    command = ["estimate", "r.csv", "--x=a", "--y=b", "--estimator=discrete", "--labels", labels]
    assert "--drop-missing" in cli(*command).err
    found = answer(cli, *command, "--drop-missing")
    assert (found["rows"], found["estimate_bits"]) == (800, pytest.approx(0, abs=0.01))
    assert answer(cli, "rank", "r.csv", "--y=b")["results"][0]["bits"] < 0.01
    assert answer(cli, *command, "--na=label")["estimate_bits"] == pytest.approx(0.72, abs=0.01)


def test_na_among_codes_of_two_letters_needs_a_choice():
    with pytest.raises(MibenchError, match=r"line 3: 'NA' could be a code.*--na label"):
        read_cells(regions := ["EU", "NA", "AS"])
    assert read_cells(regions, na="label").tolist() == regions
    assert read_cells(regions, na="missing").isna().tolist() == [False, True, False]


def test_words_that_are_also_labels_stay_labels():
    labels = ["None", "Na", "-", "+", "#1", "#FF0000"]
    assert read_cells(labels).tolist() == labels


@pytest.mark.parametrize("word", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "n.a.", "N.A.", "NONE"])
def test_errors_among_numbers_and_dates_are_missing(cli, word):
    assert read_cells(["2024-03-01", word, "2024-03-05"]).isna().tolist() == [False, True, False]
    spoilt = TABLE.mask(TABLE > 1.5)
    spoilt.to_csv("words.csv", index=False, na_rep=word)
    spoilt.assign(c=1).to_csv("gaps.csv", index=False)
    found, clean = (answer(cli, "rank", n, "--x=a", "--y=b") for n in ("words.csv", "gaps.csv"))
    assert found["results"] == clean["results"]


def days(first, last):
    """Shuffled, with the first and the last."""
    every = pd.Series(pd.date_range(f"{first}-01-01", f"{last}-12-31", 300, tz="UTC").normalize())
    return every.sample(frac=1, random_state=0)


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m-%d-%y %H:%M", "%d-%b-%y", "%B %d, %y"])
@pytest.mark.parametrize("years", [(1950, 1999), (1940, 1985), (1985, 2024), (2001, 2030)])
def test_two_digit_years_within_half_a_century_are_as_with_four(form, years):
    assert read_cells(days(*years).dt.strftime(form)).tolist() == days(*years).tolist()


def test_two_digit_years_follow_the_others_in_their_column():
    assert read_cells(["25/03/1931", "25/03/35", "1940-01-01"]).dt.year.tolist()[1] == 1935
    assert read_cells(["99/03/25", "01/03/25"], date_order="ymd").dt.year.tolist() == [1999, 2001]


def test_two_digit_years_of_a_longer_span_need_the_century(cli):
    written = days(1930, 2010).dt.strftime("%d/%m/%y")
    with pytest.raises(MibenchError, match=r"no century.*--first-year"):
        read_cells(written)
    assert read_cells(written, first_year=1930).tolist() == days(1930, 2010).tolist()
    assert cli("pairwise", "cells.csv", "--first-year=1930").status == 0
    assert "four digits" in cli("pairwise", "cells.csv", "--first-year=30").err


MONTHS = pd.Series(pd.date_range("1992-07", periods=200, freq="MS", tz="UTC"))


@pytest.mark.parametrize("form", ["%b-%y", "%b %Y", "%Y-%m", "%B %Y", "%m/%Y", "%Y %b", "%b '%y"])
def test_months_are_times(form):
    months = MONTHS.sample(frac=1, random_state=0)
    assert read_cells(months.dt.strftime(form)).tolist() == months.tolist()


@pytest.mark.parametrize("form", ["%b %Y", "%Y-%m"])
def test_months_in_a_data_frame_are_times(form):
    y = np.arange(200) + np.random.default_rng(0).normal(0, 20, 200)
    written, typed = (mibench.estimate(x, y, "cca") for x in (MONTHS.dt.strftime(form), MONTHS))
    assert written.bits == pytest.approx(typed.bits)


def test_a_month_and_a_small_number_are_years_only_in_order_or_on_request():
    assert read_cells(["Nov-12", "Dec-12", "Jan-13"]).dt.year.tolist() == [2012, 2012, 2013]
    with pytest.raises(MibenchError, match="a day or a year"):
        read_cells(unclear := ["Jan-30", "Jan-31", "Feb-01"])
    assert read_cells(unclear, first_year=2000).dt.year.tolist() == [2030, 2031, 2001]


@pytest.mark.parametrize(
    "labels", [["2010-11", "2011-12", "2012-13"], ["Decile 10", "Junior 12"], ["45-67-89"] * 2]
)
def test_labels_that_resemble_dates_stay_labels(labels):
    assert read_cells(labels).tolist() == labels


def test_labels_that_differ_in_case_need_a_choice():
    labels = ["AA", "Aa", "aa", "b"]
    with pytest.raises(MibenchError, match=r"line 3: 'Aa' differs from 'AA'.*--label-case"):
        read_cells(labels)
    assert read_cells(labels, label_case="keep").tolist() == labels
    assert read_cells(labels, label_case="ignore").tolist() == ["AA", "AA", "AA", "b"]


def test_a_wildcard_leaves_out_ids_unless_they_are_named():
    TABLE.to_csv("ids.csv", index_label="id")
    assert list(read("ids.csv", x="*")) == ["a", "b"]
    assert list(read("ids.csv", x="id,a")) == ["id", "a", "b"]


def workbook(**strays):
    book = openpyxl.Workbook()
    for row in [list(TABLE), *TABLE.to_numpy().tolist()]:
        book.active.append(row)
    for cell, value in strays.items():
        book.active[cell] = value
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(caplog, state):
    book = workbook()
    (old := book.create_sheet("Old", 0)).sheet_state = state
    old.append(["a", "b"])
    old.append([1, 2])
    book.create_sheet("Empty")
    book.active = 1
    book.save("book.xlsx")
    np.testing.assert_array_equal(read("book.xlsx"), TABLE)
    np.testing.assert_array_equal(read("book.xlsx", sheet="1"), TABLE)
    assert not caplog.text
    assert len(read("book.xlsx", sheet="Old")) == 1


def test_without_a_columns_name_only_one_sheet_may_hold_a_table(cli):
    book = workbook()
    (notes := book.create_sheet("Read me", 0)).append(["Exported in May"])
    book.save("book.xlsx")
    assert list(answer(cli, "pairwise", "book.xlsx")["bits"]) == ["a", "b"]
    notes.append(["a", "the dose"])
    book.save("book.xlsx")
    assert "'Read me', 'Sheet' hold tables; set --sheet" in cli("pairwise", "book.xlsx").err


@pytest.mark.parametrize("cell", ["C1048576", "XFD1", "XFD30", "CV5000"])
def test_a_stray_cell_costs_no_work_for_the_empty_ones(monkeypatch, cell):
    workbook(**{cell: "x"}).save("book.xlsx")
    seen, as_text = [], Sheet._text
    monkeypatch.setattr(Sheet, "_text", lambda *both: seen.append(1) or as_text(*both))
    np.testing.assert_array_equal(read("book.xlsx"), TABLE)
    assert len(seen) < 5 * TABLE.size


@pytest.mark.parametrize(
    ("cell", "message"), [("XFD1048576", "cell XFD1048576"), ("A900000", "'a', line 900000")]
)
def test_a_stray_cell_that_stops_the_reading_is_named(cell, message):
    workbook(**{cell: "x"}).save("book.xlsx")
    with pytest.raises(MibenchError, match=message):
        read("book.xlsx")


def test_a_sheets_lines_and_columns_count_from_its_corner():
    TABLE.to_excel("book.xlsx", startrow=3, startcol=2, header=False, index=False)
    found = read("book.xlsx", "3", "4", has_header=False)
    np.testing.assert_array_equal(found, TABLE)
    assert found.index[0] == 4


def test_the_parts_of_a_parquet_table_may_differ_in_type():
    parts = [{"a": [1, 2], "note": [1, 2]}, {"a": [2.5], "b": [7], "note": ["x"]}, {"a": [None]}]
    for year, part in enumerate(parts):
        Path(f"parts/year={year}").mkdir(parents=True)
        pd.DataFrame(part).to_parquet(f"parts/year={year}/0.parquet")
    expected = [[1, np.nan, 0], [2, np.nan, 0], [2.5, 7, 1], [np.nan, np.nan, 2]]
    np.testing.assert_array_equal(read("parts", y="b,year"), expected)
    with pytest.raises(MibenchError, match="note"):
        read("parts", y="note")


def test_text_in_a_parquet_file_is_read_as_in_a_csv_file():
    TABLE.astype(str).to_parquet("text.parquet")
    np.testing.assert_array_equal(read("text.parquet"), TABLE)


def test_labels_under_a_date_index_that_repeats():
    dates = pd.to_datetime(["2024-01-01"] * 2 + ["2024-01-02"]).rename("date")
    pd.DataFrame({"a": ["u", "v", "NA"], "b": 1}, dates).to_parquet("stations.parquet")
    found = read("stations.parquet")
    assert found["a"].fillna("").tolist() == ["u", "v", ""]
    assert found.index.equals(dates)


@pytest.mark.parametrize("name", ["bomb.csv.gz", "bomb.jsonl.gz", "bomb.gz"])
def test_an_endless_line_is_refused_before_it_is_unpacked(name):
    megabyte = gzip.compress(b"1," * 500_000)
    # The damage at the end shows if the reader gets that far.
    Path(name).write_bytes(gzip.compress(b"a,b\n") + megabyte * 500 + megabyte[:50])
    tracemalloc.start()
    try:
        with pytest.raises(MibenchError, match="a line of the file is longer than the limit"):
            read(name)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("rows_above", [0, 300])
def test_an_endless_line_in_a_plain_file_is_refused(rows_above):
    Path("long.csv").write_text("a,b\n" + "1,2\n" * rows_above + "1," * LONGEST_LINE)
    with pytest.raises(MibenchError, match="longer than the limit"):
        read("long.csv")


@pytest.mark.parametrize("command", [["pairwise"], ["rank", "--y=b"], ["lags", "--x=a", "--y=b"]])
@pytest.mark.parametrize("plot", ["data.png", "new/../data.png", "soft.png", "hard.png"])
def test_a_plot_never_overwrites_the_input(cli, command, plot):
    (data := Path("data.png")).write_text(TABLE.to_csv())
    Path("soft.png").symlink_to(data)
    Path("hard.png").hardlink_to(data)
    for name in (data.resolve(), "soft.png"):
        result = cli(*command, name, "--plot", plot)
        assert (result.status, result.out) == (2, "")
        assert "would overwrite the input" in result.err
    assert data.read_text() == TABLE.to_csv()


@pytest.mark.parametrize("name", ["reviews/train.npz", "reviews"])
def test_embeddings_never_overwrite_their_texts(cli, name):
    Path("reviews").mkdir()
    np.savez("reviews/train.npz", text=["good", "bad"], label=[1, 0])
    assert "would overwrite the input" in cli("embed", name, "--out=reviews/train.npz").err


def test_no_writer_overwrites_an_input():
    write_whole(path := Path("samples.csv"), b"mine")
    with protecting([path, "absent"]), pytest.raises(MibenchError, match="would overwrite"):
        write_whole(path.resolve(), b"lost")
    assert path.read_bytes() == b"mine"
    write_whole(path, b"new")


def test_a_name_in_another_script_gets_at_most_one_note(cli):
    TABLE.assign(c=_E).set_axis(["体重", "वजन", "\U00013000"], axis=1).to_csv("a.csv", index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        result = cli("pairwise", "a.csv", "--plot=a.png")
    assert result.status == 0
    assert len([line for line in result.err.splitlines() if "font" in line]) == 1
    assert Path("a.png").exists()


def test_other_warnings_pass_through_a_figure(caplog):
    caplog.set_level(logging.WARNING)
    with pytest.warns(UserWarning, match="another"), figure_style():
        warnings.warn("another", stacklevel=1)
    assert not caplog.text

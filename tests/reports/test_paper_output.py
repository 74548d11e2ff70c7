"""`mibench.report`: display names, figure sizes, ceilings, and LaTeX that compiles and fits."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import mibench
from mibench.evaluations.storage.naming import Naming
from mibench.evaluations.storage.store import Store
from mibench.reports.names import DisplayNames
from mibench.reports.tables.formats import to_cells
from mibench.reports.tables.latex import ONE_COLUMN_EM, to_latex

ODD_NAME = "Czyż's η & <b>50%_$"
STUDY = {
    "samples": 60,
    "floors": False,
    "tasks": ["gaussian:dim=1,bits=1/2", "additive_noise:epsilon=0.5", "digits:sources=1,bits=1"],
    "names": {"ksg:k=5": ODD_NAME, "cca": "Linear", "additive_noise:epsilon=0.5": "Noisy"},
    "grid": [
        {"estimators": ["cca", "ksg", "ksg:k=5"], "seeds": 2, "plot": {"x": "task"}},
        {"estimators": ["kde", "discrete", "psi:projections=2"]},
    ],
}
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on the PATH")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    mibench.sweep(STUDY, folder := tmp_path_factory.mktemp("store"), jobs=1)
    return folder


@pytest.fixture(scope="module")
def report(store):
    return mibench.report(store, names={"cca": "Canonical"}, columns=2)


def compile_tables(folder, tables, preamble):
    """Returns LaTeX's complaints."""
    body = "\n\n".join(tables)
    source = rf"{preamble}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
    log = (folder / "paper.log").read_text(encoding="latin-1")
    assert done.returncode == 0, log[-2000:]
    return re.findall(r"^(?:Overfull|Missing character).*", log, re.MULTILINE)


def test_the_objects_are_what_the_files_hold(report, store):
    folder = report.path.parent
    assert report.path == store / "report/index.html"
    assert set(report.figures) == {path.stem for path in folder.glob("figures/*.pdf")}
    assert set(report.tables) == {path.stem for path in folder.glob("tables/*.csv")}
    assert report.latex == {p.stem: p.read_text(encoding="utf-8") for p in folder.glob("*/*.tex")}
    assert isinstance(report.figures["critical-difference-sample"], Figure)
    assert len(report.tables["tests-sample"]) == 5 * 4 / 2
    cells = report.tables["estimates-sample"].query("task == 'Noisy'").set_index("estimator")
    results = mibench.load_results(store).query(
        "task_name == 'additive_noise' and estimator == 'ksg'"
    )
    assert cells.loc["KSG", "mean_bits"] == pytest.approx(results["estimate_bits"].mean())
    assert set(report.tables["estimates-sample-sliced-mi"]["estimator"]) == {"PSI, 2 projections"}


def test_the_best_is_bold_in_html_and_latex(report):
    best = sum(report.tables[f"{m}-sample"]["is_best"].sum() for m in ("estimates", "errors"))
    assert best == 2 * 4
    assert report.path.read_text(encoding="utf-8").count('class="number"><b>') == best
    assert "".join(report.latex.values()).count(r"\textbf") == best


def test_names_come_from_the_sweep_file_and_the_call(report, store, cli, tmp_path):
    names = set(report.tables["leaderboard-sample"]["estimator"])
    assert names == {ODD_NAME, "Canonical", "KSG", "KDE", "Discrete"}
    assert "&lt;b&gt;50%" in report.path.read_text(encoding="utf-8")
    assert "ksg:k=5" in set(report.tables["results"]["estimator"])
    assert report.tables["names"].set_index("Name")["Spec"][ODD_NAME] == "ksg:k=5"
    cli("merge", store, "--out", tmp_path)
    assert Store(tmp_path).naming().names == STUDY["names"]


@pytest.mark.parametrize(
    ("naming", "expected"),
    [
        (Naming(), ["KSG", "KSG, k = 9", "my:Own", "MNIST, 10 sources, η = 0.5"]),
        (Naming({"ksg": "K"}), ["K", "K, k = 9"]),
        (Naming({"ksg:k=9.0": "Nine", "ksg": "K"}), ["K", "Nine"]),
        (Naming({"ksg:k=3": "Default"}), ["Default", "KSG, k = 9"]),
        (Naming({"ksg": "Same", "ksg:k=9": "Same"}), ["Same (ksg)", "Same (ksg:k=9)"]),
        (Naming({"mnist:sources=10": "Ten"}), ["KSG", "KSG, k = 9", "my:Own", "Ten, η = 0.5"]),
    ],
)
def test_the_most_specific_name_applies_and_no_two_are_alike(naming, expected):
    results = pd.DataFrame({"estimator": ["ksg", "ksg:k=9", "my:Own"], "estimator.k": [3, 9, None]})
    results["task"] = "mnist:sources=10,nuisance=0.5"
    names = DisplayNames([results], naming)
    shown = [*names.of("estimator", results["estimator"]), names.of("task", results["task"])[0]]
    assert shown[: len(expected)] == expected


def test_naming_each_task_does_not_split_a_curve_into_panels():
    labels = pd.Series(["mnist:size=8", "mnist:size=16"])
    naming = Naming({"mnist:size=8": "Small"}, titles={"mnist:size=16": "Large"})
    names = DisplayNames([pd.DataFrame({"task": labels, "estimator": "ksg"})], naming)
    assert names.of("task", labels).tolist() == ["Small", "Large"]
    assert names.of("task", labels, pd.Series(["mnist"] * 2)).tolist() == ["MNIST"] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": {"kgs": "K"}}, "unknown task or estimator to name 'kgs'"),
        ({"names": {"ksg:k=4": "K"}}, "did you mean 'ksg:k=5'"),
        ({"names": {"ksg": 3}}, "must be text"),
        ({"names": ["ksg"]}, "names maps specs"),
        ({"columns": 3}, "columns is 1 or 2"),
    ],
)
def test_mistakes_are_named(store, options, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.report(store, **options)


def test_a_misspelt_name_in_a_sweep_file_is_refused(tmp_path):
    with pytest.raises(mibench.MibenchError, match="did you mean 'ksg'"):
        mibench.sweep({**STUDY, "names": {"ksgg:k=5": "K"}}, tmp_path)


def test_two_column_figures_have_that_width_and_legible_type(report):
    for name, figure in report.figures.items():
        assert figure.get_figwidth() == 6.75
        assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 6.5, name
        drawn = figure.get_tightbbox()
        assert -0.02 < drawn.x0 < drawn.x1 < 6.77, name


def test_a_ceiling_is_never_called_the_truth_and_the_flag_sets_the_width(cli, tmp_path):
    (tmp_path / "a.toml").write_text(
        'samples = 50\nfloors = false\ntasks = "digits:sources=2,bits=1/2"\nestimators = "ksg"\n'
        'plot = { title = "Levels", x = "truth" }'
    )
    printed = cli("sweep", tmp_path / "a.toml", "--out", tmp_path, "--jobs=1").out
    printed += cli("run", "--task=digits:sources=1,bits=1", "--estimator=ksg", "--samples=50").out
    assert len(re.findall(r"^ *ceiling ", printed, re.MULTILINE)) == 2
    assert "truth" not in printed
    written = mibench.report(tmp_path)
    texts = [text.get_text() for f in written.figures.values() for text in f.findobj(Text)]
    for shown in (" ".join(texts), " ".join(written.latex.values())):
        assert "Ceiling" in shown
        assert not re.search("Truth|True MI", shown)
    assert cli("report", tmp_path, "--columns=1").status == 0
    for path in tmp_path.glob("report/figures/*.pdf"):
        assert b"/MediaBox [ 0 0 234 " in path.read_bytes()  # 3.25 inches, in points.


def awkward_table():
    rng = np.random.default_rng(0)
    columns = {f"WWW Estimator number {i}": 1e3 * rng.normal(size=70) for i in range(12)}
    texts = [
        "M" * 90,
        "[x] * ~^\\ {|} #1 αβΩ ≤ ż ą é ß 😀 猫\t\x00",
        "a reason, in words " * 9,
        "",
        "%",
    ]
    table = pd.DataFrame({"Name": texts * 14, "x" * 60: texts[::-1] * 14, **columns})
    return to_cells(table, bold={(row, 2) for row in range(70)})


@needs_latex
@pytest.mark.parametrize("size", ["10pt", "11pt", "12pt"])
def test_every_table_compiles_in_article_and_fits(report, tmp_path, size):
    tables = [*report.latex.values(), to_latex(awkward_table(), "η\n\\end{document}")]
    assert compile_tables(tmp_path, tables, rf"\documentclass[{size}]{{article}}") == []


@needs_latex
def test_the_confidence_tables_compile_and_fit(cli, tmp_path):
    outputs = Path(__file__).parents[1] / "fixtures/format1/scored.npz"
    assert cli("confidence", outputs, "--score=negative_entropy", "--out", tmp_path).status == 0
    tables = [path.read_text(encoding="utf-8") for path in tmp_path.glob("report/tables/*.tex")]
    assert len(tables) == 3
    assert compile_tables(tmp_path, tables, r"\documentclass{article}") == []


@needs_latex
def test_a_narrow_table_fits_one_column(tmp_path):
    table = to_latex(awkward_table(), "", ONE_COLUMN_EM)
    assert compile_tables(tmp_path, [table], r"\documentclass[twocolumn]{article}") == []


def test_a_table_that_is_split_loses_no_cell():
    table = pd.DataFrame(np.arange(1000, 2500).reshape(50, 30)).add_prefix("c")
    table.insert(0, "Task", [f"t{row}" for row in range(50)])
    latex = to_latex(to_cells(table), "")
    assert sorted(map(int, re.findall(r"\d{4}", latex))) == list(range(1000, 2500))
    rows = re.findall(r"^t(\d+) & (\d+)", latex, re.MULTILINE)
    assert len(rows) > 50
    assert all((int(first) - 1000) // 30 == int(row) for row, first in rows)

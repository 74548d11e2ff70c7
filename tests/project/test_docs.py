import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

import mibench
from mibench import testing
from mibench.cli.main import _parser
from mibench.evaluations.planning.study import load_study
from mibench.evaluations.studies import shipped_studies

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITHOUT_TUTORIALS = [page for page in PAGES if page.parent.name != "tutorials"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in WITHOUT_TUTORIALS if blocks(p, "python")], ids=lambda p: p.name
)
def test_a_pages_python_runs(page, python, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    result = python("page.py")
    assert result.status == 0, result.err
    assert result.out


def test_the_sweep_files_are_valid():
    texts = blocks(ROOT / "docs/sweeps.md", "toml")
    assert [len(load_study(tomllib.loads(text)).jobs) for text in texts] == [2 * 3 * 3 * 9, 3 * 2]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.name)
def test_a_pages_commands_are_valid(page):
    script = "\n".join(blocks(page, "sh")).replace("\\\n", "")
    for command in re.findall(r"\bmibench (\w[^#&>\n]*)", script):
        words = shlex.split(command + "'" * (command.count("'") % 2))
        assert _parser().parse_args(words).handler


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "mibench|datasets_gen|estimators|evaluations|reports|tests|benchmarks|examples"
    paths = re.findall(
        rf"[` ]((?:{folders})/[a-z0-9_/]*(?:\.py|\.toml|/))[` \n]", page.read_text("utf-8")
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("name", shipped_studies())
def test_a_listed_study_is_a_file_to_copy(cli, name):
    assert tomllib.loads(cli("list", name).out) == tomllib.loads(shipped_studies()[name])


def test_the_generated_reference_is_current_and_explains_every_setting():
    for name, text in runpy.run_path(ROOT / "docs/scripts/write_reference.py")["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text(encoding="utf-8") == text
        assert not re.findall(r".*\|  \|$", text, re.MULTILINE)


def test_the_python_reference_has_every_public_name():
    page = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    documented = re.findall(r"^::: .*\.(\w+)$", page, re.MULTILINE)
    modules = mibench, mibench.losses, mibench.feature_selection, testing
    assert {name for module in modules for name in module.__all__} <= set(documented)

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "mibench/core": {"core"},
    "mibench/io": {"core", "io"},
    "datasets_gen": {"core", "io", "datasets_gen"},
    "estimators": {"core", "io", "estimators"},
    "evaluations": {"core", "io", "datasets_gen", "estimators", "evaluations"},
    "mibench/analysis": {"core", "io", "datasets_gen", "estimators", "evaluations", "analysis"},
    "reports": {"core", "io", "evaluations", "analysis", "reports"},
}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "mibench")


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        assert set(imported_layers(path)) <= MAY_IMPORT[folder], path


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        "mibench." + ".".join(path.parent.relative_to(ROOT).parts)
        for folder in ("mibench", "datasets_gen", "estimators", "evaluations", "reports")
        for path in (ROOT / folder).rglob("*.py")
    }
    assert {name.replace("mibench.mibench", "mibench") for name in found} == set(listed)


@pytest.mark.parametrize("argument", ["list", "--help"])
def test_listing_and_help_import_nothing_heavy(python, argument):
    result = python("-X", "importtime", "-m", "mibench", argument)
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.status == 0
    assert "mibench.cli.main" in imported
    assert not imported & {"torch", "datasets", "pandas", "matplotlib", "scipy", "numpy"}

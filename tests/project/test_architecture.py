import ast
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ("mibench", "datasets_gen", "estimators", "evaluations", "reports")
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


def test_nothing_outside_auto_imports_from_it():
    paths = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.py")]
    users = [path for path in paths if "mibench.estimators.auto" in path.read_text("utf-8")]
    assert users
    assert all(path.is_relative_to(ROOT / "estimators/auto") for path in users)


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        "mibench." + ".".join(path.parent.relative_to(ROOT).parts)
        for folder in SOURCE_FOLDERS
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


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ClassDef):
                    places[node.name].append(str(path.relative_to(ROOT)))
    assert "Estimator" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


ESTIMATE_AND_LIST_MODULES = """
import sys
from mibench.cli.main import main
status = main(["estimate", "rows.csv", "--x=a", "--estimator=ksg", *sys.argv[1:]])
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""


@pytest.mark.parametrize(
    ("options", "printed"),
    [
        (["--y=b"], "95% interval"),
        (["--y=label", "--groups=subject", "--json"], '"labels": "y"'),
        (["--y=cubed"], "the true MI may be infinite"),
    ],
)
def test_an_estimate_from_a_file_imports_nothing_heavy(python, tmp_path, options, printed):
    a, noise = np.random.default_rng(0).normal(size=(2, 1000))
    table = {"a": a, "b": a + noise, "cubed": a**3, "label": np.where(a > noise, "yes", "no")}
    pd.DataFrame({**table, "subject": np.arange(1000) % 50}).to_csv(tmp_path / "rows.csv")
    result = python("-c", ESTIMATE_AND_LIST_MODULES, *options)
    imported = set(result.err.split())
    assert result.status == 0, result.err
    assert printed in result.out
    assert "mibench.analysis.rows.copies" in imported
    assert not imported & {"torch", "sklearn", "scipy.stats", "matplotlib", "datasets"}

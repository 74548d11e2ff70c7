"""The built wheel, in a new environment, in a folder whose files have our folders' names."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("mibench", "datasets_gen", "estimators", "evaluations", "reports")
SHORT_DEMO = """
from mibench.cli.main import main
from mibench.evaluations.planning import study

demo = study.read_file("demo")
study.read_file = lambda name: {**demo, "estimators": demo["estimators"][-2:]}  # One training.
raise SystemExit(main(["demo"]))
"""


def run(*command, folder=None):
    unset = ("MIBENCH_DATA", "PYTHONPATH")
    env = {key: value for key, value in os.environ.items() if key not in unset}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_wheel(folder):
    ignore = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "results")
    source = shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignore)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index"]
    run(*pip, "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def install(wheel, folder):
    """The libraries are borrowed from this environment, whose editable install is not."""
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-index", wheel)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


def source_files():
    for top in FOLDERS:
        for path in (ROOT / top).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield Path("mibench", top.removeprefix("mibench"), path.relative_to(ROOT / top))


def test_the_wheel_is_whole_and_runs_the_demo_a_study_and_a_plugin(tmp_path):
    wheel = build_wheel(tmp_path)
    packed = {Path(name) for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == set(source_files())
    assert Path("mibench/py.typed") in packed

    scripts, folder = install(wheel, tmp_path / "env"), tmp_path / "work"
    folder.mkdir()
    shutil.copy(ROOT / "examples/my_estimators.py", folder / "estimators.py")
    for name in ("datasets_gen", "evaluations", "reports"):
        (folder / f"{name}.py").write_text("raise SystemExit('a file of the user was imported')")
    python = scripts / "python"
    where = run(python, "-c", "import mibench; print(mibench.__file__)", folder=folder)
    assert where.startswith(str(tmp_path / "env"))

    lines = run(python, "-c", SHORT_DEMO, folder=folder).splitlines()
    assert lines[-1] == f"Report: {folder.resolve()}/mibench-demo/report/index.html"
    rows = [line.split()[1:] for line in lines if "smile:clip=5" in line]
    assert [float(cell) for row in rows for cell in row] == pytest.approx([2, 4, 6, 8] * 2, abs=1)

    for command, expected in (
        ("sweep convergence --shard 1/400 --out study", "truth"),
        ("run --task gaussian:dim=1,bits=1 --estimator estimators:copula --samples 5000", " ok"),
    ):
        assert expected in run(scripts / "mibench", *command.split(), folder=folder)

"""The time to resume and to report on a store of 20,000 records, as the command line takes it.

One small job really runs. The other records are copies of it with noise, under the keys of a grid.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mibench.evaluations.execution.runner import run_group
from mibench.evaluations.planning.study import load_study
from mibench.evaluations.storage.store import Store

STEPS = 20_000
SHAPES = {  # Tasks, critic widths for each of eight estimators, and seeds.
    "many tasks": (500, 1, 5),
    "many estimators": (5, 250, 2),
}
STUDY = """
steps = {steps}
seeds = {seeds}
tasks = [{{ name = "gaussian", bits = "2/4/6/8/10", dim = {dims} }}]
plot = {{ x = "task.dim", y = "error" }}
[[estimators]]
name = ["infonce", "nwj", "dv", "mine", "js", "smile:clip=1", "smile:clip=5", "smile:clip=inf"]
width = {widths}
"""


def fill(folder: Path, tasks: int, widths: int, seeds: int) -> Path:
    study = folder / "study.toml"
    dims, sizes = list(range(2, 2 + tasks)), list(range(8, 8 + widths))
    study.write_text(STUDY.format(steps=STEPS, seeds=seeds, dims=dims, widths=sizes))
    jobs, store, rng = load_study(study).jobs, Store(folder), np.random.default_rng(0)
    ((model, _),) = run_group([replace(jobs[0], size=50)], torch.device("cpu"))
    truths = np.repeat([level.truth.nats for level in model.levels], STEPS // 5)
    trace = truths + rng.normal(0, 0.3, STEPS)
    os.fsync = lambda descriptor: None  # Filling is not what is timed.
    for job in jobs:
        levels = tuple(
            replace(
                level,
                steps=STEPS // 5,
                estimate=replace(level.estimate, nats=rng.normal(level.truth.nats, 0.3)),
            )
            for level in model.levels
        )
        store.write(replace(model, job=job, levels=levels, trace_steps=STEPS), trace)
    os.sync()
    return study


def seconds(*arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "mibench", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    for name in parser.parse_args().shapes:
        with tempfile.TemporaryDirectory() as folder:
            study = fill(Path(folder), *SHAPES[name])
            seconds("sweep", study, "--out", folder)  # Writes the previews, as a first run does.
            resume, report = seconds("sweep", study, "--out", folder), seconds("report", folder)
            records = len(list(Path(folder).glob("records/*")))
            print(f"{name}: {records} records, resume {resume:.1f} s, report {report:.1f} s")


if __name__ == "__main__":
    main()

"""Sweeps in processes of their own, which are killed, or run side by side."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import mibench

PLUGIN = """
import os, time
from pathlib import Path

def noted(x, y, job=0):
    with open("started", "a") as file:
        file.write(f"{job} {os.getppid()} {os.getpid()}\\n")
    while job >= 4 and Path("hold").exists():
        time.sleep(0.05)
    return 1 / 0 if job == 7 and Path("fail").exists() else job
"""
GRID = """
samples = 20
tasks = ["gaussian"]
estimators = [{ name = "plugin:noted", job = [0, 1, 2, 3, 4, 5, 6, 7] }]
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "grid.toml").write_text(GRID)
    (tmp_path / "hold").touch()
    (tmp_path / "started").touch()
    processes = []

    def run(jobs):
        command = [sys.executable, "-m", "mibench", "sweep", "grid.toml", "--out", "out"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(
            subprocess.Popen(
                [*command, f"--jobs={jobs}"],
                cwd=tmp_path,
                process_group=0,
                # A shell's background job, such as these tests, may inherit that it is ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **pipes,
            )
        )
        return processes[-1]

    yield run
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def starts(folder):
    return Counter(int(line.split()[0]) for line in (folder / "started").read_text().splitlines())


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_killed_sweep_loses_nothing_and_a_cut_record_is_redone(tmp_path, start):
    first = start(jobs=2)
    wait_until(lambda: {4, 5} <= starts(tmp_path).keys())
    first.kill()
    first.communicate(timeout=60)  # It returns once the workers, which share its pipes, have gone.
    finished = mibench.load_results(tmp_path / "out").set_index("estimator.job")
    assert sorted(finished.index) == [0, 1, 2, 3]

    cut = tmp_path / "out/records" / f"{finished.loc[2, 'job_key']}.json"
    cut.write_bytes(cut.read_bytes()[:100])
    (tmp_path / "hold").rename(tmp_path / "fail")
    second = start(jobs=1)
    _, err = second.communicate(timeout=180)
    assert second.returncode == 1
    assert f"{cut.name} is damaged" in err
    assert "job=7 failed on gaussian:bits=2, seed 0: ZeroDivisionError" in err
    assert starts(tmp_path) == {0: 1, 1: 1, 2: 2, 3: 1, 4: 2, 5: 2, 6: 1, 7: 1}
    statuses = mibench.load_results(tmp_path / "out")["status"]
    assert statuses.tolist().count("ok") == 7


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_stops_a_sweep_and_the_same_command_resumes(tmp_path, start, jobs):
    process = start(jobs)
    wait_until(lambda: {4, 3 + jobs} <= starts(tmp_path).keys())
    os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in err
    (tmp_path / "hold").unlink()
    assert "8 jobs: 4 stored, 4 to do" in start(jobs=1).communicate(timeout=180)[1]
    assert mibench.load_results(tmp_path / "out")["status"].tolist() == ["ok"] * 8


def test_two_sweeps_on_one_folder_share_the_work(tmp_path, start):
    both = [start(jobs=1), start(jobs=1)]
    wait_until(lambda: {4, 5} <= starts(tmp_path).keys())  # Each now holds one of these.
    (tmp_path / "hold").unlink()
    tables = [process.communicate(timeout=180)[0] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert tables[0] == tables[1]
    assert starts(tmp_path) == dict.fromkeys(range(8), 1)
    assert len(mibench.load_results(tmp_path / "out")) == 8

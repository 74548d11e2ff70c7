"""Whether the truths of `real_v1` can be reached by an estimator that is told the attributes.

    python benchmarks/real_truths.py    # Needs the study's data.

The attributes are computed from each sample's rows, and `auto` estimates the MI between them.
"""

import numpy as np

import mibench
from mibench.evaluations.exchange import sample_study
from mibench.evaluations.execution.protocols.sample import draw_sample
from mibench.evaluations.execution.runner import task_of
from mibench.reports.tables.leaderboard import tolerance_bits


def told_bits(job, task):
    x, y = task.read_attributes(*draw_sample(job, task, 0)[:2])
    return mibench.estimate(x.numpy(), y.numpy(), "auto:max_steps=1", interval=False).bits


if __name__ == "__main__":
    study = sample_study("real_v1", None)
    print("| Task | Truth (bits) | Mean of three seeds | Within the tolerance |\n|---|--:|--:|---|")
    for label, note in study.notes.items():
        jobs = [job for job in study.jobs if job.task.label == label]
        task = task_of(jobs[0].task)
        bits, truth = np.mean([told_bits(job, task) for job in jobs]), task.truth.bits
        is_within = abs(bits - truth) <= tolerance_bits(truth)
        print(f"| {note.title} | {truth:g} | {bits:.2f} | {is_within} |", flush=True)

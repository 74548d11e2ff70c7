"""`random:seed=N` is frozen, and the study `hard` covers its kinds of data."""

import numpy as np
import pytest
import torch

import mibench
from mibench.core.seeds import digest
from mibench.datasets_gen.random.recipes import KINDS
from mibench.datasets_gen.random.task import rows_needed
from mibench.evaluations.planning.study import load_study, read_file

PINNED = {
    3: (
        "Hidden latents, 1,000 rows: gaussian:lift=51/344,variant=3,bits=3.95,dim=5,split=random",
        2.7379,
    ),
    11: ("Spread only, 2,000 rows: student:dim=17,variant=11,dof=1", 1.3738),
    16: (
        "Interactions, 2,000 rows: "
        "regression:pad=2/0,variant=16,bits=1,signal=product,inputs=2,response=label",
        0.6931,
    ),
    17: ("Fine structure, 1,000 rows: rare_event:pad=3/0,variant=17,bits=5.7", 3.9509),
    20: (
        "Subpopulations, 2,000 rows: bend_and_mix:pad=11/0,maps=varied,variant=20,shape=galaxy",
        0.4943,
    ),
    32: ("High MI, 500 rows: log_gamma:variant=32,bits=22,dim=17", 15.2492),
    37: (
        "Rare classes, 5,000 rows: "
        "clusters:maps=varied,variant=37,dim=9,classes=18,zipf=2.1,separation=7.1",
        1.2562,
    ),
}


@pytest.fixture(scope="module")
def tasks():
    return [mibench.task("random", seed=seed) for seed in range(60)]


@pytest.mark.parametrize("seed", PINNED)
def test_a_seed_keeps_its_task_and_its_truth(seed):
    task, (description, nats) = mibench.task("random", seed=seed), PINNED[seed]
    assert task.description == description
    assert task.truth.nats == pytest.approx(nats, abs=1e-3)


def test_no_recipe_has_changed(tasks):
    assert {task.kind for task in tasks} == set(KINDS)
    assert digest([task.description for task in tasks]) == "8e62f05960613c182e18d310"


def test_each_task_is_its_spec_at_a_feasible_size(tasks):
    for task in tasks:
        x, y, _ = task.sample(20)
        twin = mibench.task(task.spec)
        assert np.array_equal(x, twin.sample(20).x)
        assert np.isfinite(np.hstack([x, y]).astype(np.float32)).all()
        assert task.truth == twin.truth
        assert max(200, rows_needed(task.truth.nats, 0)) <= task.rows <= 10_000


def test_a_sweep_runs_each_task_at_its_own_size_and_as_a_stream(tmp_path):
    tasks = {"name": "random", "seed": [1, 28]}
    grid = {"tasks": [tasks], "estimators": "infonce:width=4,max_steps=2", "samples": "own"}
    results = mibench.sweep({**grid, "steps": 3}, tmp_path, jobs=1)
    assert sorted(results["size"]) == [3, 3, 200, 300]
    assert set(results["status"]) == {"ok"}
    with pytest.raises(mibench.MibenchError, match="gaussian has none"):
        load_study({**grid, "tasks": "gaussian"})


def test_hard_names_its_tasks_and_covers_each_kind_of_dependence():
    content = read_file("hard")
    study = load_study({**content, "estimators": "ksg"})
    assert list(study.notes) == [grid["tasks"] for grid in content["grid"]]
    assert len({note.title for note in study.notes.values()}) == len(study.jobs) == 24
    kinds = {note.kind for note in study.notes.values()}
    assert kinds == set(KINDS) - {"Moderate MI", "No dependence"}
    for job in study.jobs:
        task = mibench.task(job.task.label)
        assert np.isfinite(task.sample(5).x).all()
        assert rows_needed(task.truth.nats, 0) <= job.size <= 10_000, job


@pytest.mark.cuda
def test_each_task_draws_on_a_gpu(tasks):
    device = torch.device("cuda")
    for task in tasks:
        draw = task.sampler(device)
        first, again = (draw(50, torch.Generator(device).manual_seed(0)) for _ in range(2))
        assert first.x.is_cuda, task.description
        assert first.y.is_cuda, task.description
        assert torch.equal(first.x, again.x)
        assert first.x.isfinite().all()

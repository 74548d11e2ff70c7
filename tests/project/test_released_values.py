"""A seeded job of each built-in keeps its key and its value, until its `version` is raised.

Equal keys mean that a store from the release resumes with nothing to do.
`python tests/project/test_released_values.py` adds the jobs that `fixtures/values.json` lacks.
"""

import json
import tempfile
from pathlib import Path

import pytest

import mibench

VALUES = Path(__file__).parents[1] / "fixtures/values.json"

SMALL = "width=16,max_steps=60"
BOUNDS = [f"{name}:{SMALL}" for name in ("infonce", "nwj", "dv", "mine", "js", "smile", "club")]
VARIANTS = [
    *(f"infonce:{SMALL},critic={name}" for name in ("separable", "bilinear", "inner", "oracle")),
    f"smile:{SMALL},negatives=4",
]
LAWS = [
    "bivariate_normal:maps=cdf/roll",
    "bivariate_normal:maps=bimodal",
    "dense_normal:maps=wiggly/asinh",
    "sparse_normal:dim=3,maps=spiral/half_cube",
    "additive_noise",
    "student",
    "independent",
    "gaussian:cubic=true",
    "mixture",
    "digits:sources=2",
    "coupled:dataset=diabetes,attribute=direction,attributes=1",
    "gains:dataset=diabetes",
    "digits:sources=1,encoder=realnvp,layer=block2",
]
POINTWISE = [f"pmi:{SMALL},method={method}" for method in ("js", "classifier", "density_ratio")]
POINTWISE += [f"psi:projections=20,method={method}" for method in ("gaussian", "binned", "kde")]
GRIDS = {
    "tasks": {"tasks": LAWS, "estimators": "ksg", "samples": 200},
    "streams": {
        "tasks": "gaussian:dim=2,bits=1/2",
        "estimators": ["auto", *BOUNDS, *VARIANTS],
        "steps": 40,
    },
    "measurements": {
        "tasks": "gaussian:dim=4,bits=2",
        "estimators": ["auto:max_steps=50", "kde", "cca", *BOUNDS, *VARIANTS, *POINTWISE],
        "samples": 400,
    },
    "labels": {
        "tasks": "mixture",
        "estimators": ["auto:max_steps=50", "kde", "pvi", f"pvi:family=mlp,{SMALL}", *POINTWISE],
        "samples": 400,
    },
    "generative": {
        "tasks": ["student", "mixture"],
        "estimators": ["gmm", "flow:width=16,max_steps=20", "minde:width=16,max_steps=20"],
        "samples": 400,
    },
    "ranks_codes_and_ratios": {
        "tasks": ["gaussian:dim=4,bits=2", "mixture"],
        "estimators": [
            *("gcmi", "lnc", f"lmi:{SMALL},embedding=1", f"infonce_anchor:{SMALL}"),
            *(f"fdime:{SMALL},divergence={name}" for name in ("gan", "hellinger", "kl")),
        ],
        "samples": 400,
    },
    "counts": {
        "tasks": "digits:sources=1,size=1,y=label",
        "estimators": "discrete",
        "samples": 900,
    },
}
COLUMNS = ["estimate_bits", "interval_low_bits", "interval_high_bits", "pair_rmse_bits"]


def values_of(grid, folder):
    results = mibench.sweep({**grid, "floors": False}, folder, jobs=1, device="cpu")
    return {
        f"{estimator} on {task}": {
            "key": rows["job_key"].iloc[0],
            "interval_covers": list(rows["interval_covers"]),
            "bits": rows[COLUMNS].fillna(0).round(6).to_numpy().ravel().tolist(),
        }
        for (task, estimator), rows in results.groupby(["task", "estimator"])
    }


@pytest.mark.parametrize("name", GRIDS)
def test_a_seeded_job_gives_its_released_value(name, tmp_path):
    released = json.loads(VALUES.read_text(encoding="utf-8"))[name]
    present = values_of(GRIDS[name], tmp_path)
    assert present.keys() == released.keys()
    for job, record in released.items():
        assert present[job] == {**record, "bits": pytest.approx(record["bits"], abs=5e-3)}, job


if __name__ == "__main__":
    recorded = json.loads(VALUES.read_text(encoding="utf-8")) if VALUES.exists() else {}
    for name, grid in GRIDS.items():
        with tempfile.TemporaryDirectory() as folder:
            recorded[name] = values_of(grid, folder) | recorded.get(name, {})
    VALUES.write_text(json.dumps(recorded, indent=1) + "\n", encoding="utf-8")

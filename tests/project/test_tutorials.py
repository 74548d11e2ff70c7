"""Each tutorial runs in a process of its own, and its results must support what its text says."""

import io
import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"


def printed_table(output):
    return pd.read_csv(io.StringIO(re.sub(r" to |% ", "_", output)), sep=r"\s+")


def check_benchmark(variables, outputs):
    assert all(check.passed for check in variables["checks"])
    errors = variables["errors"]
    wide = "gaussian:bits=3,dim=5"
    assert errors["histogram"].drop(wide).max() < 0.5
    assert errors["histogram"][wide] > 2.4
    assert errors["gcmi"].filter(like="regression").min() > 0.8
    assert "Ours" in outputs[-1]
    assert not variables["report"].tables["tests-sample"]["is_significant"].any()


def check_spreadsheet(variables, outputs):
    ranked, given, selected = map(printed_table, outputs[:3])
    assert list(ranked.index[:3]) == ["bmi", "triglycerides", "cholesterol_ratio"]
    assert ranked["q_value"]["ldl"] < 0.05 < ranked["q_value"]["sex"]
    assert given["q_value"].min() > 0.05
    assert set(given.index[given["p_value"] < 0.05]) == {"blood_pressure", "sex"}
    assert list(selected.index[:2]) == ["bmi", "triglycerides"]
    assert float(outputs[3].split()[0]) == pytest.approx(0.45, abs=0.02)
    assert "Gaussian" in outputs[3]


def check_time_series(variables, outputs):
    assert max(map(abs, variables["correlations"])) < 0.2
    assert (variables["lagged"]["bits"] > 0.1).sum() >= 3
    by_lag = printed_table(outputs[2].partition("\n")[2]).set_index("lag")
    assert by_lag["bits"].idxmax() == 2
    assert list(by_lag.index[by_lag["bits"] > 2 * by_lag["null_high_bits"]]) == [2]
    assert list(by_lag.index[by_lag["q_value"] < 0.05]) == [1, 2, 3]
    assert variables["forward"].p_value == 0.005
    assert variables["backward"].p_value > 0.05
    edges = variables["edges"][["source", "target", "lag"]].to_numpy().tolist()
    assert sorted(edges) == [["temperature", "fan", 1], ["temperature", "power", 2]]


def check_probe(variables, outputs):
    bits = variables["table"]["bits"]
    assert bits["wide"] > 3
    assert 0.35 < bits["bottleneck"] / bits["wide"] < 0.65
    assert bits["head"] < bits["bottleneck"] + 0.2
    assert variables["found"] >= 24


def check_threshold(variables, outputs):
    assert "No score has a clearly lower AURC" in outputs[1]
    assert variables["accepted"].mean() > 0.6
    assert variables["wrong"][variables["accepted"]].mean() < 0.05


@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorials/*.md")), ids=lambda page: page.stem)
def test_a_tutorial_gives_the_results_that_it_describes(page, python, tmp_path):
    result = python(__file__, page)
    assert result.status == 0, result.err
    for picture in re.findall(r"\]\(([\w-]+\.png)\)", page.read_text(encoding="utf-8")):
        assert list(tmp_path.rglob(picture))


if __name__ == "__main__":
    page = Path(sys.argv[1])
    text, variables = runpy.run_path(DOCS / "scripts/run_tutorials.py")["run_page"](page)
    outputs = re.findall(r"```text\n(.*?)```", text, re.DOTALL)
    globals()[f"check_{page.stem.replace('-', '_')}"](variables, outputs)

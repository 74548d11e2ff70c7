"""What was released keeps working.

`fixtures/public.txt` lists the public names, and `fixtures/released.json` their defaults, the
attributes of returned objects, the columns of tables and the keys of JSON output. An entry leaves
them only with an upgrade step in `CHANGELOG.md`. Running this file adds what is new.
"""

import argparse
import contextlib
import dataclasses
import inspect
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import mibench
import mibench.testing
from mibench.cli.main import _parser, main
from mibench.core.settings import default_of
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.encoders import ENCODERS
from mibench.estimators import CRITICS, ESTIMATORS
from mibench.evaluations.confidence import SCORES
from mibench.evaluations.confidence.presets import PRESETS

ROOT = Path(__file__).parents[2]
PUBLIC = ROOT / "tests/fixtures/public.txt"
RELEASED = ROOT / "tests/fixtures/released.json"
MODULES = (mibench, mibench.testing, mibench.feature_selection, mibench.losses)
REGISTRIES = (TASKS, ESTIMATORS, CRITICS, ENCODERS, SCORES, PRESETS)


def python_names():
    for module in MODULES:
        for name in module.__all__:
            entry = getattr(module, name)
            parameters = inspect.signature(entry).parameters if inspect.isfunction(entry) else ()
            yield f"{module.__name__}.{name}", list(parameters)


def parsers():
    (action,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    return action.choices


def commands():
    for name, parser in parsers().items():
        yield (
            f"mibench {name}",
            [f for f in parser._option_string_actions if f not in ("-h", "--help")],
        )


def components():
    for registry in REGISTRIES:
        for name in registry.builtins:
            entry = registry.get(name)
            fields = dataclasses.fields(entry) if dataclasses.is_dataclass(entry) else ()
            yield f"{registry.kind} {name}", [field.name for field in fields if field.init]


def surface():
    return dict([*python_names(), *commands(), *components()])


def recorded_names():
    lines = PUBLIC.read_text(encoding="utf-8").splitlines()
    return {name: parts.split() for name, _, parts in (line.partition(":") for line in lines)}


def test_the_public_names_are_those_on_record():
    recorded = {name: set(parts) for name, parts in recorded_names().items()}
    assert {name: set(parts) for name, parts in surface().items()} == recorded


def test_the_manual_lists_each_function_and_command():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for name in dict([*python_names(), *commands()]):
        assert f"`{name.replace(' ', '.').rpartition('.')[2]}`" in page


def defaults(folder):
    """Each argument's, flag's and setting's default, and the place of a positional argument."""
    for module in MODULES:
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)):
                yield name, list(arguments_of(function))
    for name, parser in parsers().items():
        yield f"mibench {name}", list(options_of(parser))
    for registry in REGISTRIES:
        for name in registry.builtins:
            if dataclasses.is_dataclass(entry := registry.get(name)):
                values = {f.name: default_of(f) for f in dataclasses.fields(entry) if f.init}
                shown = [f"{k}={v!r}" for k, v in values.items() if v is not dataclasses.MISSING]
                yield f"{registry.kind} {name}", shown


def arguments_of(function):
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind == argument.POSITIONAL_OR_KEYWORD:
            yield f"{argument.name} at {place}"
        if argument.default is not argument.empty:
            yield f"{argument.name}={argument.default!r}"


def options_of(parser):
    for action in parser._actions[1:]:  # The first is --help.
        name = (action.option_strings or [action.dest])[0]
        yield f"{name} {'required' if action.required else f'defaults to {action.default!r}'}"
        yield from (f"{name} accepts {choice}" for choice in action.choices or ())


def attributes(folder):
    task = mibench.task("gaussian:dim=1")
    sample = task.sample(50)
    scorer = mibench.fit_scorer("msp", val={"logits": [[2, 0]] * 4, "labels": [0, 0, 0, 1]})
    model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 2), torch.nn.Flatten())
    images = torch.rand(8, 1, 3, 3, generator=torch.Generator().manual_seed(0))
    returned = {
        "estimate": mibench.estimate(sample.x, sample.y, "ksg"),
        "task": task,
        "task.truth": task.truth,
        "task.sample": sample,
        "fit_scorer": scorer,
        "scorer.score": scorer.score({"logits": [[0, 2]]}),
        "saliency": mibench.saliency(model, train=images, test=images),
        "check_estimator": mibench.testing.check_estimator("cca")[0],
    }
    for name, value in returned.items():
        yield name, [each for each in dir(value) if not each.startswith("_")]
        if isinstance(value, tuple):  # Programs unpack it.
            yield f"{name} unpacked", [", ".join(value._fields)]


def columns(folder):
    grid = {"tasks": "gaussian:dim=1", "estimators": ["ksg", "nwj:critic=inner"], "samples": 50}
    yield "sweep", list(mibench.sweep(grid, folder / "store", jobs=1))
    yield "load_results", list(mibench.load_results(folder / "store"))
    x, y, _ = mibench.task("gaussian:dim=1").sample(50)
    yield "rank", list(mibench.rank(x, y))
    yield "lags", list(mibench.lags(x, y, 0))


def json_keys(folder):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=100)
    logits = np.eye(2)[labels] + rng.normal(size=(100, 2))
    pd.DataFrame({"a": logits[:, 0], "b": labels}).to_csv(table := folder / "table.csv")
    np.savez(outputs := folder / "outputs.npz", test_logits=logits, test_labels=labels)
    published = {"tasks": "gaussian:bits=2/4/6/8/10", "estimators": "nwj"}
    mibench.sweep({**published, "steps": 5}, folder / "published", jobs=1)
    for name, arguments in {
        "run --samples": ["run", "--task=gaussian", "--estimator=cca", "--samples=50"],
        "run --steps": ["run", "--task=gaussian", "--estimator=auto", "--steps=2"],
        "estimate": ["estimate", table, "--x=a", "--y=b", "--estimator=ksg"],
        "rank": ["rank", table, "--x=a", "--y=b"],
        "pairwise": ["pairwise", table, "--x=a,b"],
        "lags": ["lags", table, "--x=a", "--y=b"],
        "advise": ["advise", table, "--label=b", "--x=a", "--estimator=ksg"],
        "compare": ["compare", folder / "published"],
        "confidence": ["confidence", outputs, "--score=max_logit"],
    }.items():
        with contextlib.redirect_stdout(printed := io.StringIO()):
            assert main([*map(str, arguments), "--json"]) == 0
        yield name, list(dict.fromkeys(key_paths(json.loads(printed.getvalue()))))


def key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


ASPECTS = (defaults, attributes, columns, json_keys)


@pytest.mark.parametrize("aspect", ASPECTS)
def test_nothing_released_is_lost(aspect, tmp_path):
    released = json.loads(RELEASED.read_text(encoding="utf-8"))[aspect.__name__]
    present = dict(aspect(tmp_path))
    lost = {name: set(items) - set(present.get(name, ())) for name, items in released.items()}
    assert released
    assert not {name: items for name, items in lost.items() if items}


if __name__ == "__main__":
    on_record = recorded_names()
    for name, parts in surface().items():
        on_record[name] = list(dict.fromkeys([*on_record.get(name, []), *parts]))
    lines = (" ".join([f"{name}:", *parts]) for name, parts in on_record.items())
    PUBLIC.write_text("\n".join(lines) + "\n", encoding="utf-8")
    recorded = json.loads(RELEASED.read_text(encoding="utf-8")) if RELEASED.exists() else {}
    for aspect in ASPECTS:
        with tempfile.TemporaryDirectory() as folder:
            section = recorded.setdefault(aspect.__name__, {})
            for name, items in aspect(Path(folder)):
                section[name] = list(dict.fromkeys([*section.get(name, []), *items]))
    RELEASED.write_text(json.dumps(recorded, indent=1) + "\n", encoding="utf-8")

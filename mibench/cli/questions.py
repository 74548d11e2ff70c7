"""`mibench rank`, `mibench pairwise`, `mibench lags` and `mibench network`."""

import contextlib
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

import mibench
from mibench.analysis.answer import Request
from mibench.analysis.context import RowOptions
from mibench.analysis.questions.ranking import ColumnRanking
from mibench.analysis.questions.selection import select_forward
from mibench.cli.reading import read_columns, wanted_columns
from mibench.core.devices import using_device
from mibench.core.errors import MibenchError
from mibench.core.files import picture_path
from mibench.io.tables.selection import named_in_full
from mibench.reports.terminal import questions as text

BAND_PERMUTATIONS = 199


def rank(options: Namespace) -> int:
    if options.select and options.select != "auto" and not options.select.isdecimal():
        raise MibenchError(f"--select takes a whole number or auto, not {options.select!r}")
    if options.select and options.permutations:
        raise MibenchError("--select gives no p-values, so leave out --permutations")

    def answer(data: dict[str, Any]) -> pd.DataFrame:
        request = Request.of(options.estimator, options.labels, options.permutations, options.seed)
        rows = RowOptions(data.get("given"), data.get("groups"), data.get("time"), options.block)
        features = _without_other_roles(data)
        named = named_in_full(options.x, list(getattr(features, "columns", ())))
        with using_device(options.device):
            ranking = ColumnRanking(features, data["y"], rows, named)
            if not options.select:
                return ranking.best_first(request)
            count = None if options.select == "auto" else int(options.select)
            return select_forward(ranking, request, count).drop(columns="position")

    return _run(options, answer, text.ranking_text, _records, by_column=("x",))


def pairwise(options: Namespace) -> int:
    if options.top is not None and (options.given or options.scale != "bits"):
        raise MibenchError("--top screens pairs in bits and without a condition")

    def answer(data: dict[str, Any]) -> pd.DataFrame:
        table, shared = _without_other_roles(data), _shared(data, options)
        shared |= {"permutations": options.permutations, "labels": options.labels}
        if options.top is None:
            return mibench.pairwise(table, options.estimator, scale=options.scale, **shared)
        del shared["given"]
        return mibench.strongest_pairs(table, options.top, options.estimator, **shared)

    def as_json(table: pd.DataFrame) -> dict[str, Any]:
        if options.top is not None:
            return {"pairs": table.attrs["pairs"], "results": _nullable(table).to_dict("records")}
        squares = {options.scale: table}
        if options.permutations:
            squares |= {name: pd.DataFrame(table.attrs[name]) for name in ("p_value", "q_value")}
        values = {name: _nullable(square).to_dict() for name, square in squares.items()}
        return {**values, "rows": table.attrs["rows"]}

    as_text = text.pairs_text if options.top is None else text.strongest_text
    return _run(options, answer, as_text, as_json, by_column=("x",))


def lags(options: Namespace) -> int:
    def answer(data: dict[str, Any]) -> pd.DataFrame:
        usual = BAND_PERMUTATIONS if options.plot else 0
        return mibench.lags(
            data["x"],
            data["y"],
            _lag_list(options.lags or ("1..10" if options.history else "0..10")),
            options.estimator,
            history=options.history,
            source_history=options.source_history,
            permutations=usual if options.permutations is None else options.permutations,
            theiler=options.theiler,
            labels=options.labels,
            **_shared(data, options),
        )

    options.drop_missing = False  # A row must keep its step, or later lags would be wrong.
    return _run(options, answer, text.lags_text, _records)


def network(options: Namespace) -> int:
    def answer(data: dict[str, Any]) -> pd.DataFrame:
        shared = _shared(data, options) | {"level": options.level, "labels": options.labels}
        del shared["given"]
        steps = _lag_list(options.lags) if options.lags else None
        return mibench.network(_without_other_roles(data), steps, options.estimator, **shared)

    def as_json(table: pd.DataFrame) -> dict[str, Any]:
        about = {key: table.attrs[key] for key in ("nodes", "level", "tests")}
        return {**about, "results": _nullable(table).to_dict("records")}

    options.drop_missing = options.drop_missing and not options.lags
    return _run(options, answer, text.network_text, as_json, by_column=("x",))


def _run(
    options: Namespace,
    answer: Callable[[dict[str, Any]], pd.DataFrame],
    as_text: Callable[[pd.DataFrame], str],
    as_json: Callable[[pd.DataFrame], dict[str, Any]],
    by_column: tuple[str, ...] = (),
) -> int:
    """Read the file, print the answer, and draw it. matplotlib is imported only for a picture."""
    picture = picture_path(options.plot) if options.plot else None
    options.x = options.x or ["*"]
    data = read_columns(options, *wanted_columns(options), keeps_missing=True, by_column=by_column)
    with contextlib.redirect_stdout(sys.stderr):
        table = answer(data)
    record = {
        "estimator": options.estimator,
        "warnings": [*data.warnings, *table.attrs["warnings"]],
    }
    print(json.dumps(record | as_json(table), indent=2) if options.json else as_text(table))
    if picture:
        mibench.plot(table, file=picture)
    return 0


def _shared(data: dict[str, Any], options: Namespace) -> dict[str, Any]:
    rows = {role: data.get(role) for role in ("given", "groups", "time")}
    return {**rows, "block": options.block, "seed": options.seed, "device": options.device}


def _without_other_roles(data: dict[str, Any]) -> Any:
    """A wildcard in `--x` may also have matched the target or the condition."""
    if not isinstance(table := data["x"], pd.DataFrame):
        return table
    others = [name for role in data.keys() - {"x"} for name in getattr(data[role], "columns", ())]
    return table.drop(columns=others, errors="ignore")


def _lag_list(listed: str) -> Iterator[int | str]:
    """
    >>> list(_lag_list("-1..1,5,6h"))
    [-1, 0, 1, 5, '6h']
    """
    for part in map(str.strip, listed.split(",")):
        if ends := re.fullmatch(r"(-?\d+)(?:\.\.(-?\d+))?", part):
            yield from range(int(ends[1]), int(ends[2] or ends[1]) + 1)
        elif re.fullmatch(r"-?[\d.]+ ?[a-zA-Z]+", part):
            yield part
        else:
            raise MibenchError(
                f"--lags takes steps or spans of time, such as 0..10, 1,2,7 or 6h, not {listed!r}"
            )


def _records(table: pd.DataFrame) -> dict[str, Any]:
    rows = table.reset_index(names=table.index.name or "column")
    return {"results": _nullable(rows).to_dict("records")}


def _nullable(table: pd.DataFrame) -> pd.DataFrame:
    """JSON has null, and no NaN."""
    return table.astype(object).where(table.notna(), None)

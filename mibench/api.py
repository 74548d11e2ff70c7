"""The Python interface. Each function imports what it needs, so that `import mibench` is light."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from mibench.analysis.kinds import Labels
    from mibench.analysis.result import Result
    from mibench.core.task import Task
    from mibench.reports.pages.report import Report

DEFAULT_ESTIMATOR = "auto"


def estimate(
    x: Any,
    y: Any,
    estimator: str | Mapping[str, Any] | Any = DEFAULT_ESTIMATOR,
    *,
    labels: Labels = "auto",
    groups: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
    interval: bool = True,
    given: Any = None,
    permutations: int = 0,
    drop_missing: bool = False,
    time: Any = None,
) -> Result:
    """Estimate the MI between paired rows.

    Examples:
        >>> result = estimate(["a", "b"] * 100, [0, 1] * 100)
        >>> round(result.bits, 2), result.quantity
        (1.0, 'shannon_mi')

    Args:
        x, y: Arrays, sparse matrices, tensors, DataFrames, Series or lists, with a row for each
            sample. Rows pair up by position, but pandas objects by their index.
        estimator: A spec; a dictionary of its `name` and settings; or your own function or
            dataclass.
        labels: Which of `x`, `y`, `both` or `none` to read as labels. By default text is, and
            so are a few distinct numbers.
        groups: A value for each row. Splits and intervals keep equal ones together.
        block: The same for runs of this many rows. With 1, the rows count as independent, and
            are not checked for copies or drift.
        device: Where networks train: `auto`, `cpu`, `cuda` or `cuda:N`.
        interval: If false, give the value alone. For `ksg`, that saves up to ten more fits.
        given: A third variable Z. The result is then the conditional MI, I(X; Y | Z).
        permutations: If above 0, test for independence with this many, and set `p_value`.
        drop_missing: Leave out the rows that lack a value, in place of refusing them.
        time: For a time series, each row's date or number. By default, any date index.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.estimating import estimate_one
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed, interval)
    with using_device(device):
        return estimate_one(x, y, RowOptions(given, groups, time, block), request, drop_missing)


def advise(
    x: Any,
    y: Any = None,
    *,
    label: Any = None,
    estimators: str | Sequence[str] = (),
    budget: float = 100,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Try estimators on your own rows, paired anew so that their MI is known.

    The table has a row for each estimator that finished, best first: its mean error, and what it
    reads at each true MI, in bits. `attrs["verdict"]` says which to use, and `plot` draws it.

    Args:
        x, y: As in `estimate`. The true MIs reach 1.5 times `auto`'s estimate for them. Without
            `y`, x is paired with itself.
        label: In place of `y`, each row's class. Classes then carry the dependence.
        estimators: Specs to try in place of the usual ones.
        budget: The seconds after which the trials end.
    """
    from mibench.analysis.advice.trials import try_estimators
    from mibench.core.devices import using_device
    from mibench.reports.terminal.advice import as_json, as_table

    specs = [estimators] if isinstance(estimators, str) else estimators
    with using_device(device):
        return as_table(as_json(try_estimators(x, y, label, specs, budget, seed, device)))


def task(spec: str, **settings: Any) -> Task:
    """The task that a spec describes. Settings may also be given as keywords.

    Examples:
        >>> gaussian = task("gaussian:dim=5", bits=2)
        >>> x, y, pointwise_nats = gaussian.sample(1000, rng=0)
        >>> x.shape, gaussian.truth.bits, gaussian.truth.kind
        ((1000, 5), 2.0, 'exact')
    """
    from mibench.core.devices import using_device
    from mibench.core.specs import parse_spec_with
    from mibench.datasets_gen import build_task

    with using_device("auto"):
        return build_task(*parse_spec_with(spec, settings))


def sweep(
    study: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str],
    *,
    preset: str | None = None,
    jobs: int | None = None,
    device: str = "auto",
    engine: str = "local",
    shard: str = "1/1",
    estimators: str | Sequence[str] = (),
    stack: int | None = None,
    cuda_graphs: bool = False,
    only: str | Sequence[str] = (),
    timeout: float | None = None,
    own_rows: bool = False,
) -> pd.DataFrame:
    """Run what the store in `out` lacks of a study, and return all of the study's results.

    Args:
        study: A shipped study's name, a TOML file, or a dictionary with such a file's keys.
        preset: `quick`, `full` or `paper`. By default `quick`, if the study has it.
        jobs: How many run at once. By default one a core, or one a GPU. With `jobs=1` and no
            `timeout` they run in this process, so that a debugger can follow them.
        device: `auto`, `cpu`, `cuda` (all visible GPUs) or `cuda:N`.
        engine: `local`, or `ray` for a cluster.
        shard: `I/N` runs and returns the Ith of N parts.
        estimators: Specs to run beside those of each grid, such as your own.
        stack: How many trainings may form one batched model. By default 25 on a GPU, and else 1.
        cuda_graphs: Replay each stack's step as a CUDA graph. This has not yet run on a GPU.
        only: Specs to run in place of the study's estimators. If the study ships its results,
            as `hard` does, a report ranks yours among them.
        timeout: Seconds after which a job is stopped, and recorded as an error.
        own_rows: Let the store hold a few rows of your own data, for the report to draw, and
            whole error messages, which may quote that data.
    """
    from mibench.core.devices import using_device
    from mibench.core.networks.torch_state import standard_torch_state
    from mibench.evaluations.storage.gc_pause import gc_paused

    # Loading a task may embed its data. Ray's driver need not have the GPUs that its nodes have.
    with gc_paused(), using_device("auto" if engine == "ray" and device != "cpu" else device):
        from mibench.evaluations.planning.study import load_study

        # A study that is too large is refused here, before the slow imports.
        also = [estimators] if isinstance(estimators, str) else estimators
        loaded = load_study(study, preset, also, [only] if isinstance(only, str) else only)

        from mibench.core.settings import whole_number
        from mibench.evaluations.planning.shards import parse_shard
        from mibench.evaluations.storage.frames import to_frame
        from mibench.evaluations.storage.store import Store
        from mibench.evaluations.sweeps import choose_engine, run_sweep

    make_engine, store = choose_engine(engine, device, jobs, timeout), Store(out, own_rows)
    stack = None if stack is None else whole_number(stack, "stack", least=1)
    with standard_torch_state():
        records = run_sweep(loaded, store, make_engine, parse_shard(shard), stack, cuda_graphs)
    return to_frame(records, store)


def load_results(folder: str | PathLike[str]) -> pd.DataFrame:
    """Everything in a store, with one row for each level of each job.

    If there is no such store, the name of a study gives its results that ship with mibench.
    """
    from mibench.evaluations.studies.results import results_of

    return results_of(folder)


def report(
    folder: str | PathLike[str],
    *,
    names: Mapping[str, str] | None = None,
    columns: int | None = None,
    everything: bool = False,
    own_rows: bool = False,
) -> Report:
    """Write a store's report to `folder/report`, and return its figures and tables as objects.

    The result has the page's `path`, and three dictionaries by file name: `figures` (matplotlib
    figures), `tables` (DataFrames) and `latex` (text).

    Args:
        folder: A store. If there is no such store, the name of a study makes it, from the
            study's results that ship with mibench.
        names: Display names by spec, such as `{"ksg:k=5": "KSG-5"}`. They are added to those of
            the sweep file, for this report only.
        columns: 1 or 2, to size the figures for that many columns of a two-column paper.
        everything: Draw a section for every task, however many there are.
        own_rows: Show the rows of your own data that the store holds.
    """
    from mibench.reports.pages.page import write_report

    return write_report(folder, everything, names, columns, keep_figures=True, own_rows=own_rows)

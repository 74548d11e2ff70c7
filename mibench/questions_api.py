"""Rankings, tables of pairs, series, networks and probes. Each function imports what it needs.

They share the options of `mibench.estimate`. Missing values in a table or a series are left out
pair by pair. A DataFrame's warnings are logged, and kept in its `attrs["warnings"]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, get_args

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure
    from torch import nn

    from mibench.analysis.kinds import Labels
    from mibench.analysis.questions.pairs import Scale
    from mibench.analysis.result import Result
    from mibench.core.networks.pooling import Pooling

    Lag = int | str | timedelta

FAST_ESTIMATOR = "adaptive"


def rank(
    features: Any,
    target: Any,
    estimator: Any = FAST_ESTIMATOR,
    *,
    given: Any = None,
    permutations: int = 0,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Each column's information about a target, best first.

    Examples:
        >>> rank({"noise": [0, 1] * 50, "copy": [0, 0, 1, 1] * 25}, [0, 0, 1, 1] * 25).index[0]
        'copy'

    Args:
        given: A condition. Each value is then what the column tells beyond it.
        permutations: If above 0, test each column with at most this many.
        labels: As in `estimate`, where the features are `x` and the target is `y`.

    Returns:
        A row for each column, with `bits` and its 95% interval from `interval_low_bits` to
        `interval_high_bits`; against labels, the `entropy_share` that it explains; `p_value`,
        `q_value` (the false discovery rate at which it is a discovery) and `null_high_bits`, which
        are NaN without permutations; `correlation`, which is the same value on a scale from 0 to
        1; the `rows` used and those `missing`; and a `note`.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.ranking import ColumnRanking
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed)
    with using_device(device):
        return ColumnRanking(features, target, RowOptions(given, groups, time, block)).best_first(
            request
        )


def pairwise(
    table: Any,
    estimator: Any = FAST_ESTIMATOR,
    *,
    given: Any = None,
    scale: Scale = "bits",
    permutations: int = 0,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """The MI of each pair of columns, as a symmetric table with NaN on its diagonal.

    `attrs["rows"][a][b]` is the number of rows that columns a and b both have.

    Args:
        scale: `bits`, or `correlation` for √(1 − 4^−bits), which runs from 0 to 1.
        permutations: If above 0, test each pair with at most this many. `attrs["p_value"]` and
            `attrs["q_value"]` then hold the results, as `attrs["rows"]` does.
        labels: `both` reads all columns as labels, and `none` reads all numbers as measurements.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.pairs import all_pairs
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed)
    with using_device(device):
        return all_pairs(table, RowOptions(given, groups, time, block), scale, request)


def strongest_pairs(
    table: Any,
    top: int = 1000,
    estimator: Any = FAST_ESTIMATOR,
    *,
    permutations: int = 0,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """The pairs of columns with the most MI, best first, among up to 100,000 columns.

    Matrix products screen all pairs, and the estimator then gives the best ones their values.

    Args:
        permutations: If above 0, test the best pairs with at most this many. Otherwise the default
            estimator gives p-values from its Bayes factor, which are valid but on the high side.
        device: Where the screen runs. `auto` takes a GPU for a large table.

    Returns:
        A row for each pair, with its columns `a` and `b`, `bits`, `p_value`, a `q_value` that
        allows for all pairs, `interval_low_bits`, `interval_high_bits`, `rows` and a `note`.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.pairs import strongest
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed)
    with using_device(device):
        return strongest(table, top, RowOptions(None, groups, time, block), request, device)


def lags(
    source: Any,
    target: Any,
    lags: Lag | Iterable[Lag] = range(11),
    estimator: Any = FAST_ESTIMATOR,
    *,
    history: int = 0,
    source_history: int = 1,
    given: Any = None,
    permutations: int = 0,
    theiler: int | None = None,
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    labels: Labels = "auto",
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """For each lag, the MI between the target and the source that many steps earlier.

    Args:
        lags: Whole numbers of steps, or spans of time such as `"3h"`. At a negative lag, the
            target comes first.
        history: If above 0, condition on this many past steps of the target. Each value is then
            a transfer entropy.
        source_history, given, theiler, groups, time: As in `transfer_entropy`. Without a history,
            the condition is taken at the target's own step.

    Returns:
        A row for each lag, with `bits`, `correlation`, `rows` and `note`. Permutations fill in
        `p_value`, `q_value`, and the 95% band from `null_low_bits` to `null_high_bits`.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.time_series import SeriesPair, by_lag
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed)
    with using_device(device):
        options, window = RowOptions(given, groups, time, block), theiler or 0
        pair = SeriesPair(source, target, options, history, source_history, window)
        return by_lag(pair, request, lags)


def transfer_entropy(
    source: Any,
    target: Any,
    estimator: Any = FAST_ESTIMATOR,
    *,
    history: int = 1,
    source_history: int = 1,
    lag: Lag = 1,
    given: Any = None,
    permutations: int = 0,
    theiler: int = 0,
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    labels: Labels = "auto",
    seed: int = 0,
    device: str = "auto",
) -> Result:
    """What the source's past tells about the target's next step, beyond the target's own past.

    Schreiber (2000), https://arxiv.org/abs/nlin/0001042

    Args:
        history, source_history: How many past steps of the target and of the source are used.
        lag: How many steps, or how long, before the target's next one the source's history ends.
        given: Other series, such as a common driver. `history` steps of their past are given too.
        theiler: Rows this close in time are not each other's neighbours.
        groups: Each row's trial. No lag reaches from one trial into another.
        time: Each row's date or number. By default any date index, or else the order of the rows.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.time_series import SeriesPair, transfer
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, permutations, seed, interval=True)
    with using_device(device):
        options = RowOptions(given, groups, time, block)
        pair = SeriesPair(source, target, options, history, source_history, theiler)
        return transfer(pair, request, lag)


def network(
    table: Any,
    lags: Lag | Iterable[Lag] | None = None,
    estimator: Any = FAST_ESTIMATOR,
    *,
    level: float = 0.05,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Which of up to 200 columns depend on each other directly, and not only through others.

    Args:
        lags: For series, the delays to try, such as `range(1, 6)`; 5 alone tries only 5. An edge
            then runs from a source's past to a target's present. Without lags, it has no direction.
        estimator: It measures the edges that were found, and has no part in the search.
        level: The chance that the network has any false edge.
        groups, time: For series, as in `transfer_entropy`.

    Returns:
        A row for each edge, strongest first, with its `source`, `target` and any `lag`; `bits`, its
        MI given the columns in `given`; its own `p_value`; and the `rows` used. `attrs["nodes"]`
        lists all columns that took part.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.networks import find_network
    from mibench.core.devices import using_device

    request = Request.of(estimator, labels, 0, seed)
    with using_device(device):
        return find_network(table, lags, level, RowOptions(None, groups, time, block), request)


def probe(
    model: nn.Module,
    data: Any,
    layers: str | Sequence[str] | None = None,
    estimator: Any = "pvi:robust=true",
    *,
    pooling: Pooling = "mean",
    channel_axis: int | None = None,
    figure: str | PathLike[str] | None = None,
    given: Any = None,
    permutations: int = 0,
    labels: Labels = "auto",
    groups: Any = None,
    time: Any = None,
    block: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pd.DataFrame:
    """Each layer's information about the labels, from one pass of the model over the data.

    Args:
        model: It runs in evaluation mode on its own device, and is left as it was.
        data: A loader, a data set, or a tuple of inputs and labels. A batch may be a dictionary
            of the model's keywords and `labels`. Rows with the label −100 are left out.
        layers: Names from `model.named_modules()`. By default, the model's main blocks.
        estimator: The default measures what a linear classifier can read from a layer.
        pooling: Of tokens: their `mean`, or the `first` or `last` one, never counting padding.
        channel_axis: 1 or −1, where a layer's output is ambiguous. It also overrides the axis that
            is found for the named `layers`.
        figure: A .png, .pdf or .svg file in which to draw the curve.
        given, groups, time: As in `estimate`, with a value for each input, in the data set's order.

    Returns:
        A row for each layer, with `bits`, `interval_low_bits`, `interval_high_bits`,
        `interval_covers`, the number of `features`, and a `note`. `pointwise_bits` holds an array
        with a value for each input, in the data set's order, if the estimator gives them.
        Permutations add `p_value` and `q_value`.
    """
    from torch import nn

    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.probes.features import layer_features
    from mibench.analysis.probes.information import by_layer
    from mibench.core.devices import using_device
    from mibench.core.errors import MibenchError, unknown
    from mibench.core.files import picture_path
    from mibench.core.networks.pooling import Pooling

    if not isinstance(model, nn.Module):
        raise MibenchError(f"the model must be a torch module, not a {type(model).__name__}")
    if pooling not in get_args(Pooling):
        raise unknown("pooling", str(pooling), get_args(Pooling))
    request = Request.of(estimator, labels, permutations, seed, interval=True)
    path = None if figure is None else picture_path(figure)
    with using_device(device):
        names = [layers] if isinstance(layers, str) else None if layers is None else list(layers)
        options = RowOptions(given, groups, time, block)
        features = layer_features(model, data, names, pooling, channel_axis)
        table = by_layer(*features, options, request)
    table.attrs["question"] = "probe"
    if path:
        plot(table, file=path)
    return table


def plot(
    answer: Any, y: Any = None, *, file: str | PathLike[str] | None = None, labels: Labels = "auto"
) -> Figure:
    """The picture of an answer, or of two variables.

    Of two single columns, it shows where their dependence lies. Of wider variables, it shows
    `auto`'s estimate against the number of rows.

    Args:
        answer: What `rank`, `pairwise`, `strongest_pairs`, `lags`, `network`, `probe` or `advise`
            returned; a fitted `MISelector`; or, with `y`, a variable.
        file: A .png, .pdf or .svg file in which to save it.
        labels: For two variables, as in `estimate`.
    """
    from mibench.analysis.answer import Request
    from mibench.analysis.context import RowOptions
    from mibench.analysis.questions.estimating import growth_curve
    from mibench.analysis.questions.pair_map import pair_map
    from mibench.core.files import picture_path
    from mibench.reports.figures.questions import picture

    path = None if file is None else picture_path(file)
    shown = getattr(answer, "selection_", answer) if y is None else pair_map(answer, y, labels)
    if shown is None and y is not None:
        shown = growth_curve(answer, y, RowOptions(), Request.of("auto", labels, 0, 0, True))
    return picture(shown, path)

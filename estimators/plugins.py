"""Making estimators of users' functions and dataclasses."""

import contextlib
import dataclasses
import inspect
import reprlib
import typing
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from mibench.core.definitions import definition_of, name_of, source_version
from mibench.core.errors import MibenchError, unknown
from mibench.core.estimator import Estimator
from mibench.core.results import Estimate, PointwiseEstimate, Quantity
from mibench.core.settings import STORED_IF_SET, default_of
from mibench.core.signatures import keyword_settings, setting_field
from mibench.core.types import Array
from mibench.core.variables import PairedData
from mibench.estimators import intervals

MARK = "__mibench_estimator__"
"""The attribute under which a user's object keeps the estimator that was made of it."""

SUPPLIED = ("rng", "groups")
"""Arguments that a plug-in gets if it asks for them. All others are its settings."""

GIVEN = "given"
"""So is the condition of a conditional MI, unless this argument's default makes it a setting."""

INTERVAL = "interval"
"""A setting that each plug-in gets. It costs ten more calls, on parts of the rows."""


def as_estimator(plugin: Any) -> type[Estimator]:
    if isinstance(plugin, type) and issubclass(plugin, Estimator):
        return plugin
    owner, made = getattr(plugin, MARK, (None, None))  # A wrapper or subclass inherits the mark.
    if owner is plugin and made:
        return cast("type[Estimator]", made)
    if isinstance(plugin, type) and hasattr(plugin, "nats") and not hasattr(plugin, "estimate"):
        from mibench.estimators.learners.plugins import adapt_learner  # It imports torch.

        return adapt_learner(plugin)
    return adapt(plugin)


def adapt(
    plugin: Any, quantity: Quantity = "shannon_mi", lower_bound: bool = False
) -> type[Estimator]:
    """An estimator whose settings are a function's keyword arguments, or a dataclass's fields."""
    if quantity not in typing.get_args(Quantity):
        raise unknown("quantity", quantity, typing.get_args(Quantity))
    is_class = isinstance(plugin, type) and dataclasses.is_dataclass(plugin)
    if not (
        is_class and hasattr(plugin, "estimate") if isinstance(plugin, type) else callable(plugin)
    ):
        raise MibenchError(
            f"{plugin!r} is neither a function of (x, y) nor a dataclass with estimate(x, y)"
        )

    given = inspect.signature(plugin.estimate if is_class else plugin).parameters.get(GIVEN)
    takes_condition = given is not None and any(
        given.default is each for each in (None, given.empty)
    )

    def estimate(
        self: Estimator, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        settings = {k: v for k, v in vars(self).items() if has_own_interval or k != INTERVAL}

        def run(rows: PairedData) -> Estimate:
            x, y, groups = rows.x.columns, rows.y.columns, rows.groups
            call = plugin(**settings).estimate if is_class else plugin
            wanted = inspect.signature(call).parameters
            supplied = {k: v for k, v in zip(SUPPLIED, (rng, groups), strict=True) if k in wanted}
            supplied |= {GIVEN: _condition_array(rows)} if takes_condition else {}
            answer = call(x, y, **supplied, **({} if is_class else settings))
            return _read_answer(answer, len(x), groups, ignores_groups="groups" not in wanted)

        found = run(data)
        is_wanted = interval and not has_own_interval and getattr(self, INTERVAL)
        if not is_wanted or found.nats is None or found.interval_nats:
            return found

        def on_part(rows: Array) -> float:
            return np.float64(run(data.take(rows)).nats)

        ends = intervals.from_parts(found.nats, on_part, len(data), rng, data.groups)
        return dataclasses.replace(found, interval_nats=ends)

    fields = _class_settings(plugin) if is_class else function_settings(plugin, data_arguments=2)
    fields = [field for field in fields if not (takes_condition and field[0] == GIVEN)]
    if not (has_own_interval := any(name == INTERVAL for name, *_ in fields)):
        fields.append((INTERVAL, bool, dataclasses.field(default=False, metadata=STORED_IF_SET)))
    members = {"estimate": estimate, "quantity": quantity, "lower_bound": lower_bound}
    return define(plugin, Estimator, fields, {**members, "takes_condition": takes_condition})


def _condition_array(data: PairedData) -> Array | None:
    """One column of integers for labels alone, and otherwise floats, with indicators for labels."""
    if data.given and not data.given.width and data.given.classes is not None:
        return data.given.classes[:, None]
    return data.given.with_indicators if data.given else None


def define(
    plugin: Any,
    base: type,
    fields: list[Any],
    members: dict[str, Any],
    shared: tuple[str, ...] = (),
) -> type[Estimator]:
    """A subclass of `base` that stands for `plugin`, which may redefine the `shared` settings."""
    for name, *_ in fields:
        if hasattr(base, name) and name not in shared:
            raise MibenchError(f"{name_of(plugin)} cannot call a setting {name!r}; rename it")
    namespace = {**members, "version": source_version(plugin), "__doc__": plugin.__doc__}
    made = dataclasses.make_dataclass(
        name_of(plugin), fields, bases=(base,), namespace=namespace, frozen=True, kw_only=True
    )
    original = definition_of(plugin)
    made.__module__, made.__qualname__ = original.__module__, original.__qualname__
    with contextlib.suppress(AttributeError):  # A bound method takes no attributes.
        setattr(plugin, MARK, (plugin, made))
    return cast("type[Estimator]", made)


def function_settings(function: Callable[..., Any], data_arguments: int) -> list[Any]:
    return keyword_settings(function, data_arguments, SUPPLIED)


def _class_settings(kind: Any) -> list[Any]:
    fields = dataclasses.fields(kind)
    return [setting_field(kind, field.name, default_of(field)) for field in fields if field.init]


def _read_answer(answer: Any, n: int, groups: Array | None, ignores_groups: bool) -> Estimate:
    """A plug-in gives nats: one number, or one for each row."""
    try:
        values = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if answer is None or (values.size != 1 and values.shape not in ((n,), (n, 1))):
        shown = f"shape {values.shape}" if values.size > 1 else reprlib.repr(answer)
        raise MibenchError(
            f"an estimator returns nats, as one number or one for each row, not {shown}"
        )
    if not np.isfinite(values).all():
        return Estimate.failed("diverged", "the estimator returned NaN or infinity")
    warnings: tuple[str, ...] = ()
    if groups is not None and ignores_groups:
        warnings = ("this estimator takes no groups, and treats rows as independent",)
    if values.size == 1:
        return Estimate(values.item(), warnings=warnings)
    values = values.ravel()
    interval = intervals.of_mean(values, groups)
    return PointwiseEstimate(
        float(values.mean()), interval, warnings=warnings, pointwise_nats=values
    )

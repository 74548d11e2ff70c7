"""Making estimators of users' functions and dataclasses."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from pydantic import Field

from mibench.core.errors import MibenchError, unknown
from mibench.core.interfaces import Array, Estimator
from mibench.core.results import Estimate, PointwiseEstimate, Quantity
from mibench.core.seeds import digest
from mibench.core.settings import default_of
from mibench.estimators import intervals
from mibench.estimators.variables import columns

MARK = "__mibench_estimator__"
"""The attribute under which a user's object keeps the estimator that was made of it."""

SUPPLIED = ("rng", "groups")
"""Arguments that a plug-in gets if it asks for them. All others are its settings."""


def as_estimator(plugin: Any) -> type[Estimator]:
    if isinstance(plugin, type) and issubclass(plugin, Estimator):
        return plugin
    return getattr(plugin, "__dict__", {}).get(MARK) or adapt(plugin)


def adapt(
    plugin: Any, quantity: Quantity = "shannon_mi", lower_bound: bool = False
) -> type[Estimator]:
    """An estimator whose settings are a function's keyword arguments, or a dataclass's fields."""
    if quantity not in typing.get_args(Quantity):
        raise unknown("quantity", quantity, typing.get_args(Quantity))
    is_class = isinstance(plugin, type) and dataclasses.is_dataclass(plugin)
    if not (inspect.isfunction(plugin) or (is_class and hasattr(plugin, "estimate"))):
        raise MibenchError(
            f"{plugin!r} is neither a function of (x, y) nor a dataclass with estimate(x, y)"
        )

    def estimate(
        self: Estimator,
        x: Array,
        y: Array,
        *,
        rng: np.random.Generator,
        groups: Array | None = None,
    ) -> Estimate:
        settings = vars(self)
        call = plugin(**settings).estimate if is_class else plugin
        wanted = inspect.signature(call).parameters
        supplied = {k: v for k, v in zip(SUPPLIED, (rng, groups), strict=True) if k in wanted}
        answer = call(columns(x), columns(y), **supplied, **({} if is_class else settings))
        return _read_answer(answer, len(x), groups, ignores_groups="groups" not in wanted)

    fields = _class_settings(plugin) if is_class else function_settings(plugin, data_arguments=2)
    members = {"estimate": estimate, "quantity": quantity, "lower_bound": lower_bound}
    return define(plugin, Estimator, fields, members)


def define(plugin: Any, base: type, fields: list[Any], members: dict[str, Any]) -> type[Estimator]:
    """A subclass of `base` that stands for `plugin`."""
    for name, *_ in fields:
        if hasattr(base, name):
            raise MibenchError(f"{plugin.__name__} cannot call a setting {name!r}; rename it")
    namespace = {**members, "version": source_version(plugin), "__doc__": plugin.__doc__}
    made = dataclasses.make_dataclass(
        plugin.__name__, fields, bases=(base,), namespace=namespace, frozen=True, kw_only=True
    )
    made.__module__, made.__qualname__ = plugin.__module__, plugin.__qualname__
    setattr(plugin, MARK, made)
    return cast("type[Estimator]", made)


def source_version(plugin: Any) -> str:
    """A hash of the plug-in's own source, so that a sweep does not resume across an edit."""
    try:
        return digest(inspect.getsource(plugin))[:8]
    except (OSError, TypeError):  # It was typed at a prompt, or is a class in a notebook.
        members = vars(plugin).values() if isinstance(plugin, type) else [plugin]
        codes = [member.__code__ for member in members if inspect.isfunction(member)]
        constants = [repr(c) for code in codes for c in code.co_consts if not inspect.iscode(c)]
        return digest([(code.co_code.hex(), code.co_names) for code in codes], constants)[:8]


def function_settings(function: Callable[..., Any], data_arguments: int) -> list[Any]:
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < data_arguments:
        raise MibenchError(f"{function.__name__} must take {data_arguments} positional arguments")
    return [
        _setting(
            function, each.name, dataclasses.MISSING if each.default is each.empty else each.default
        )
        for each in parameters[data_arguments:]
        if each.name not in SUPPLIED and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _class_settings(kind: Any) -> list[Any]:
    fields = dataclasses.fields(kind)
    return [_setting(kind, field.name, default_of(field)) for field in fields if field.init]


def _setting(owner: Any, name: str, default: object) -> tuple[str, Any, Any]:
    """A dataclass field. Without an annotation, its type is that of its default."""
    try:
        hint = typing.get_type_hints(owner, include_extras=True).get(name)
    except NameError:  # An annotation names something that is imported for type checkers alone.
        hint = None
    if hint is None:
        hint = type(default) if isinstance(default, bool | str) else _NUMBER_OR_TEXT
        hint = Any if isinstance(default, list | tuple | dict) or callable(default) else hint
    if default is dataclasses.MISSING:
        return name, hint, dataclasses.field()
    return name, hint, dataclasses.field(default_factory=lambda: default)


_NUMBER_OR_TEXT = typing.Annotated[int | float | str | None, Field(union_mode="left_to_right")]


def _read_answer(answer: Any, n: int, groups: Array | None, ignores_groups: bool) -> Estimate:
    """A plug-in gives nats: one number, or one for each row."""
    try:
        values = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if answer is None or (values.size != 1 and values.shape != (n,)):
        raise MibenchError(
            f"an estimator returns nats, as one number or one for each row, not {answer!r:.60}"
        )
    if not np.isfinite(values).all():
        return Estimate.failed("diverged", "the estimator returned NaN or infinity")
    warnings = ("this estimator takes no groups, and treats rows as independent",) * (
        groups is not None and ignores_groups
    )
    if values.size == 1:
        return Estimate(values.item(), warnings=warnings)
    interval = intervals.of_mean(values, groups)
    return PointwiseEstimate(
        float(values.mean()), interval, warnings=warnings, pointwise_nats=values
    )

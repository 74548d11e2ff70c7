"""Turning the arguments of a user's function into the fields of a dataclass of settings."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Collection
from typing import Any

from mibench.core.definitions import name_of
from mibench.core.errors import MibenchError

_SCALAR = int | float | bool | str | None
_USUAL_HINTS: dict[type, Any] = {
    bool: bool,
    str: str,
    **dict.fromkeys([int, float, type(None), type(dataclasses.MISSING)], _SCALAR),
    **dict.fromkeys([tuple, list], tuple[_SCALAR, ...]),
}
"""For a setting with no annotation, by the type of its default."""


def keyword_settings(
    function: Callable[..., Any], data_arguments: int, supplied: Collection[str] = ()
) -> list[Any]:
    """A field for each argument after the first `data_arguments`, except the `supplied` ones."""
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < data_arguments:
        raise MibenchError(f"{name_of(function)} must take {data_arguments} positional arguments")
    return [
        setting_field(
            function, each.name, dataclasses.MISSING if each.default is each.empty else each.default
        )
        for each in parameters[data_arguments:]
        if each.name not in supplied and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def setting_field(owner: Any, name: str, default: object) -> tuple[str, Any, Any]:
    """The name, type and default of one field, for `make_dataclass`."""
    try:
        hint = typing.get_type_hints(owner, include_extras=True).get(name)
    except (NameError, TypeError):  # Its types are imported for checkers alone, or it has none.
        hint = None
    if hint is None:
        hint = _USUAL_HINTS.get(type(default), Any)
    if default is dataclasses.MISSING:
        return name, hint, dataclasses.field()
    return name, hint, dataclasses.field(default_factory=lambda: default)

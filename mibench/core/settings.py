"""Building a frozen dataclass of settings from text, and describing one as plain data."""

import contextlib
import dataclasses
import functools
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from annotated_types import Ge, Interval
from pydantic import ConfigDict, TypeAdapter, ValidationError

from mibench.core.errors import MibenchError, unknown
from mibench.core.specs import format_value

T = TypeVar("T")

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Interval(gt=0, lt=math.inf)]
NonNegative = Annotated[float, Interval(ge=0, lt=math.inf)]

ALWAYS_SHOWN = {"always_shown": True}
"""Field metadata for a setting that labels name even at its default."""

STORED_IF_SET = {"stored_if_set": True}
"""Field metadata for a setting that is left out of records, and so of their keys, at its default.
Adding such a setting lets earlier stores resume."""


def configure(kind: type[T], values: Mapping[str, object]) -> T:
    """Check each value against its field's annotation, and build the dataclass."""
    fields = _fields(kind)
    checked = {}
    for key, value in values.items():
        if key not in fields:
            raise unknown("setting", key, fields)
        checked[key] = _checked(kind, key, value)
    for key, field in fields.items():
        if key not in checked and default_of(field) is dataclasses.MISSING:
            raise MibenchError(f"the setting {key!r} is required")
    return kind(**checked)


def resolved_settings(component: object) -> dict[str, Any]:
    """Every setting, as data that JSON can hold."""
    return {
        key: _plain(getattr(component, key))
        for key, field in _fields(type(component)).items()
        if field.metadata != STORED_IF_SET or _is_set(component, field)
    }


def shown_settings(component: object) -> dict[str, Any]:
    """The settings that a label names: those that differ from their default."""
    return {
        key: getattr(component, key)
        for key, field in _fields(type(component)).items()
        if field.metadata == ALWAYS_SHOWN or _is_set(component, field)
    }


def _is_set(component: object, field: dataclasses.Field[Any]) -> bool:
    return not np.array_equal(getattr(component, field.name), default_of(field))


def default_of(field: dataclasses.Field[Any]) -> Any:
    factory = field.default_factory
    return factory() if callable(factory) else field.default  # A worker has a copy of MISSING.


def _fields(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind) if field.init}


def whole_number(value: Any, name: str, least: int) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or value % 1 or value < least:
        raise MibenchError(f"{name} takes whole numbers from {least} up, not {value!r}")
    return int(value)


def _checked(kind: Any, key: str, value: object) -> object:
    """The value as it is, if it fits exactly; and else whatever its text can be read as."""
    if (adapter := _adapter(kind, key)) is None:
        return value
    text = format_value(value)
    words = text.split("/") if text else []
    if isinstance(value, list | tuple):
        words = list(map(format_value, value))
    as_given = _literal(value) if isinstance(value, str) else value
    readings = [
        (as_given, True),
        (text, False),
        (tuple(map(_literal, words)), True),
        (words, False),
    ]
    problems: list[list[str]] = []
    for reading, strict in readings:
        try:
            return adapter.validate_python(reading, strict=strict)
        except ValidationError as error:
            problems.append([each["msg"] for each in error.errors()])
    # Of the text's two readings, as one value and as a list, report the one that came closer.
    is_list = any("valid tuple" in each or "valid list" in each for each in problems[1])
    causes = dict.fromkeys(problems[3 if is_list else 1])
    raise MibenchError(f"{key}={text}: {'; or '.join(causes).lower()}")


def _literal(text: str) -> object:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


@functools.cache
def _adapter(kind: type, key: str) -> TypeAdapter[Any] | None:
    """A field's validator, unless it takes anything."""
    hint = typing.get_type_hints(kind, include_extras=True)[key]
    if hint in (Any, object):
        return None
    return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    raise MibenchError(
        f"a sweep cannot store a {type(value).__name__} as a setting; name it as module:Name"
    )

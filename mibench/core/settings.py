"""Building a frozen dataclass of settings from text, and describing one as plain data."""

import dataclasses
import functools
import math
import typing
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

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
    return {key: _plain(getattr(component, key)) for key in _fields(type(component))}


def shown_settings(component: object) -> dict[str, Any]:
    """The settings that a label names: those that differ from their default."""
    return {
        key: getattr(component, key)
        for key, field in _fields(type(component)).items()
        if field.metadata == ALWAYS_SHOWN or getattr(component, key) != default_of(field)
    }


def default_of(field: dataclasses.Field[Any]) -> object:
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()


def _fields(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind) if field.init}


def _checked(kind: Any, key: str, value: object) -> object:
    adapter, is_list = _adapter(kind, key)
    if adapter is None:
        return value
    # As text, `true` is refused where a number is wanted, and 3 accepted where text is.
    text = None if value is None else format_value(value)
    if is_list and isinstance(value, list | tuple):
        given: object = [format_value(item) for item in value]
    else:
        given = text if text is None or not is_list else text.split("/") if text else []
    try:
        return adapter.validate_python(given)
    except ValidationError as error:
        problems = dict.fromkeys(problem["msg"] for problem in error.errors())
        raise MibenchError(f"{key}={text}: {'; or '.join(problems).lower()}") from None


@functools.cache
def _adapter(kind: type, key: str) -> tuple[TypeAdapter[Any] | None, bool]:
    """A field's validator, unless it takes anything, and whether the field holds a list."""
    hint = typing.get_type_hints(kind, include_extras=True)[key]
    if hint in (Any, object):
        return None, False
    adapter = TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
    return adapter, (typing.get_origin(hint) or hint) in (tuple, list)


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int | str | None):
        return value
    raise MibenchError(
        f"a sweep cannot store a {type(value).__name__} as a setting; name it as module:Name"
    )

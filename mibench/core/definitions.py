"""The name and the version of the code behind a user's object."""

import contextlib
import functools
import inspect
from typing import Any


def definition_of(plugin: Any) -> Any:
    """The function or class that has a plug-in's name and code."""
    if isinstance(plugin, functools.partial):
        return definition_of(plugin.func)
    return plugin if hasattr(plugin, "__qualname__") else type(plugin)


def name_of(plugin: Any) -> str:
    return str(definition_of(plugin).__name__)


def source_version(plugin: Any) -> str:
    """A hash of a plug-in's own code and of the plain values that it closes over, so that a sweep
    does not resume across an edit."""
    from mibench.core.seeds import digest

    inner = definition_of(plugin)
    members = vars(inner).values() if isinstance(inner, type) else [inner]
    functions = [member for member in members if hasattr(member, "__code__")]
    held = []
    for cell in (cell for each in functions for cell in each.__closure__ or ()):
        with contextlib.suppress(ValueError):  # A helper that is defined later has no value yet.
            held.append(cell.cell_contents)
    try:
        code: object = inspect.getsource(getattr(inner, "__code__", inner))
    except (OSError, TypeError):  # It was typed at a prompt, or is a class in a notebook.
        code = [(each.__code__.co_code.hex(), each.__code__.co_names) for each in functions]
        held += [constant for each in functions for constant in each.__code__.co_consts]
    wrapped = source_version(inner.__wrapped__) if hasattr(inner, "__wrapped__") else ""
    return digest(code, wrapped, [v for v in held if isinstance(v, int | float | str)])[:8]

"""Making tasks of users' functions."""

import contextlib
import dataclasses
import inspect
import math
import numbers
import reprlib
from collections.abc import Callable
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from mibench.core.definitions import definition_of, name_of, source_version
from mibench.core.errors import MibenchError, one_line
from mibench.core.results import Truth
from mibench.core.seeds import digest
from mibench.core.signatures import keyword_settings
from mibench.core.task import Batch, Sampler, Task
from mibench.datasets_gen.transforms.transformable import Transformable

MARK = "__mibench_task__"
"""The attribute under which a user's function keeps the task that was made of it."""

TrueNats = float | Callable[..., float]


class UserTask(Transformable):
    """A task that calls a user's function. Each function gets a subclass with its settings."""

    _function: ClassVar[Callable[..., Any]]
    _true_nats: ClassVar[Callable[..., Any]]
    _setting_names: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.truth  # A bad truth is refused before any job starts.

    @property
    def truth(self) -> Truth:
        function = type(self)._true_nats
        wanted = inspect.signature(function).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in wanted.values())
        settings = {k: v for k, v in self._settings.items() if takes_all or k in wanted}
        nats = _call("truth_nats", function, **settings)
        nats = nats.item() if getattr(nats, "shape", None) == () else nats
        if not isinstance(nats, numbers.Real) or not 0 <= float(nats) < math.inf:
            raise MibenchError(f"truth_nats is a finite number from 0 up, not {reprlib.repr(nats)}")
        return Truth(float(nats), "exact")

    def parts_checksum(self) -> str:
        """Records hold the truth, so that a corrected truth must make new jobs."""
        return digest(f"{self.truth.nats:.9g}")[:8]

    def _plain_sampler(self, device: torch.device) -> Sampler:
        function = type(self)._function
        name = f"the task {name_of(function)}"

        def draw(n: int, generator: torch.Generator) -> Batch:
            seed = int(torch.randint(2**62, (), generator=generator, device=device))
            drawn = _call(name, function, n, np.random.default_rng(seed), **self._settings)
            roles = ("x", "y", "given")[: 2 + self.has_condition]
            if not isinstance(drawn, tuple | list) or len(drawn) != len(roles):
                wanted = "(x, y, given)" if self.has_condition else "the pair (x, y)"
                raise MibenchError(f"{name} must return {wanted}, not {_describe(drawn)}")
            parts = zip(drawn, roles, strict=True)
            return Batch.of(*(_as_rows(v, n, f"{role} of {name}").to(device) for v, role in parts))

        return draw

    @property
    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names}


def as_task(plugin: Any) -> type[Task]:
    """The task behind an import path or an entry point."""
    owner, made = getattr(plugin, MARK, (None, None))  # A wrapper inherits the mark.
    if owner is not plugin or made is None:
        raise MibenchError(
            f"{name_of(plugin)} has no known MI: decorate it with "
            "@mibench.register_task(truth_nats=...)"
        )
    return cast("type[Task]", made)


def adapt_task(function: Any, truth_nats: TrueNats, conditional: bool, series: bool) -> type[Task]:
    """A task whose settings are the arguments of `function` after `n` and `rng`."""
    if isinstance(function, type) or not callable(function):
        raise MibenchError(f"a task is a function of (n, rng), unlike {function!r}")
    fields = keyword_settings(function, data_arguments=2)
    names = tuple(name for name, *_ in fields)
    if taken := [name for name in names if hasattr(UserTask, name)]:
        raise MibenchError(f"{name_of(function)} cannot call a setting {taken[0]!r}; rename it")
    namespace = {
        "_function": staticmethod(function),
        "_true_nats": staticmethod(truth_nats if callable(truth_nats) else lambda: truth_nats),
        "_setting_names": names,
        "has_condition": conditional,
        "is_series": series,
        "version": source_version(function),
        "__doc__": function.__doc__,
    }
    made = dataclasses.make_dataclass(
        name_of(function), fields, bases=(UserTask,), namespace=namespace, frozen=True, kw_only=True
    )
    original = definition_of(function)
    made.__module__, made.__qualname__ = original.__module__, original.__qualname__
    with contextlib.suppress(AttributeError):  # A bound method takes no attributes.
        setattr(function, MARK, (function, made))
    return cast("type[Task]", made)


def _call(name: str, function: Callable[..., Any], /, *arguments: Any, **settings: Any) -> Any:
    try:
        return function(*arguments, **settings)
    except (Exception, SystemExit) as error:  # It is the user's code.
        raise MibenchError(f"{name} failed: {one_line(error)}") from error


def _as_rows(values: Any, n: int, name: str) -> Tensor:
    """A copy with `n` rows: int64 for labels, and floats for measurements."""
    try:
        array = np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
    except (TypeError, ValueError):
        raise MibenchError(f"{name} is not an array with rows of one length") from None
    if array.dtype.kind not in "biuf":
        raise MibenchError(f"{name} must hold floats, or integers for labels, not {array.dtype}")
    if array.shape[:1] != (n,) or not array.size:
        raise MibenchError(f"{name} has the shape {array.shape}, but {n} rows were asked for")
    if not np.isfinite(array).all():
        raise MibenchError(f"{name} holds NaN or infinity")
    floats = np.float32 if array.itemsize <= 4 else np.float64
    rows = np.array(array, floats if array.dtype.kind == "f" else np.int64, order="C")
    return torch.from_numpy(rows[:, None] if rows.ndim == 1 else rows)


def _describe(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    return "None" if value is None else f"one {type(value).__name__}"

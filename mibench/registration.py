"""Decorators that add users' tasks, estimators, bounds, critics and encoders.

Each returns the object that it decorates.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from mibench.core.definitions import name_of
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.encoders import ENCODERS
from mibench.estimators import CRITICS, ESTIMATORS

if TYPE_CHECKING:
    from mibench.core.results import Quantity

F = TypeVar("F", bound=Callable[..., Any])


@overload
def register_estimator(name: F) -> F: ...
@overload
def register_estimator(
    name: str | None = None, *, quantity: Quantity = ..., lower_bound: bool = ...
) -> Callable[[F], F]: ...
def register_estimator(
    name: Any = None, *, quantity: Quantity = "shannon_mi", lower_bound: bool = False
) -> Any:
    """Add a function of `(x, y)`, or a dataclass with `estimate(x, y)`, that returns nats.

    `x` and `y` are (N, d) arrays: floats for measurements and integers for labels. Arguments
    named `rng` and `groups` are supplied. So is `given=None`, which lets it estimate conditional
    MI. Other arguments, or the fields, are its settings.

    Args:
        name: By default the object's own, in lower case.
        quantity: `shannon_mi`, `sliced_mi` or `v_information`.
    """
    from mibench.estimators.plugins import adapt

    return _decorator(
        name, lambda key, f: ESTIMATORS.register(key, adapt(f, quantity, lower_bound))
    )


@overload
def register_bound(name: F) -> F: ...
@overload
def register_bound(
    name: str | None = None, *, lower_bound: bool = ..., loss: Callable[..., Any] | None = ...
) -> Callable[[F], F]: ...
def register_bound(
    name: Any = None, *, lower_bound: bool = False, loss: Callable[..., Any] | None = None
) -> Any:
    """Add a neural estimator: a function from a (B, B) tensor of scores to nats.

    The paired samples are on the diagonal. Any critic is trained to maximise the function.

    Args:
        loss: Another function of the scores. If it is given, the critic is trained to minimise
            it, and the bound is only reported. The keyword arguments of both are settings.
    """
    from mibench.estimators.neural.plugins import adapt_bound

    return _decorator(
        name, lambda key, f: ESTIMATORS.register(key, adapt_bound(f, lower_bound, loss))
    )


@overload
def register_learner(name: F) -> F: ...
@overload
def register_learner(name: str | None = None, *, lower_bound: bool = ...) -> Callable[[F], F]: ...
def register_learner(name: Any = None, *, lower_bound: bool = False) -> Any:
    """Add an estimator that learns from batches, and so runs on streams as well as on samples.

    It is a class that is built from `(x_dim, y_dim)`; other arguments are its settings.
    `nats(x, y)` gives its estimate on a batch. It learns by `update(x, y)`, or else it is a torch
    module with `loss(x, y)`, which Adam minimises.
    """
    from mibench.estimators.learners.plugins import adapt_learner

    return _decorator(name, lambda key, f: ESTIMATORS.register(key, adapt_learner(f, lower_bound)))


@overload
def register_critic(name: F) -> F: ...
@overload
def register_critic(name: str | None = None) -> Callable[[F], F]: ...
def register_critic(name: Any = None) -> Any:
    """Add a torch module that maps (B, x_dim) and (B, y_dim) inputs to (B, B) scores.

    It is built from `(x_dim, y_dim)`, and whichever of `width`, `hidden_layers` and `embedding`
    its constructor names.
    """
    return _decorator(name, CRITICS.register)


@overload
def register_encoder(name: F) -> F: ...
@overload
def register_encoder(name: str | None = None) -> Callable[[F], F]: ...
def register_encoder(name: Any = None) -> Any:
    """Add a torch module, or a function that builds one, for a pairing task's `encoder`.

    A function is given whichever of `shape` (of one input) and `outputs` it names. If it names
    `outputs`, its network is first trained to give that many logits: each source's classes.
    """
    return _decorator(name, ENCODERS.register)


def register_task(
    name: str | None = None,
    *,
    truth_nats: float | Callable[..., float],
    conditional: bool = False,
    series: bool = False,
) -> Callable[[F], F]:
    """Add a task: a function of `(n, rng)` that returns `n` independent pairs as `(x, y)`.

    `rng` is a NumPy generator. Floats are measurements, and integers are labels. The function's
    other arguments are the task's settings.

    Args:
        name: By default the function's own, in lower case.
        truth_nats: The true MI: a number, or a function of the settings that it names.
        conditional: The function returns `(x, y, given)`, and the truth is I(X; Y | given).
        series: The rows are consecutive steps in time, and not independent pairs.
    """
    from mibench.datasets_gen.plugins import adapt_task

    decorator: Callable[[F], F] = _decorator(
        name, lambda key, f: TASKS.register(key, adapt_task(f, truth_nats, conditional, series))
    )
    return decorator


def _decorator(name: Any, register: Callable[[str, Any], None]) -> Any:
    """Serves both `@register` and `@register(...)`."""

    def decorate(plugin: F) -> F:
        register(name if isinstance(name, str) else name_of(plugin).lower(), plugin)
        return plugin

    return decorate if name is None or isinstance(name, str) else decorate(name)

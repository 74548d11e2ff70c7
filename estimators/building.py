"""An estimator of a spec, a dictionary, or a user's function or dataclass."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from mibench.core.definitions import name_of
from mibench.core.estimator import Estimator
from mibench.core.registry import build
from mibench.core.settings import configure, shown_settings
from mibench.core.specs import format_spec, parse_spec_with
from mibench.estimators import ESTIMATORS
from mibench.estimators.plugins import as_estimator


def build_estimator(estimator: Any) -> tuple[str, Estimator]:
    """Its label, and the estimator."""
    if isinstance(estimator, str | Mapping):
        settings = {"name": estimator} if isinstance(estimator, str) else dict(estimator)
        name, values = parse_spec_with(str(settings.pop("name", "")), settings)
        built = build(ESTIMATORS, name, values)
    elif dataclasses.is_dataclass(estimator) and not isinstance(estimator, type):
        fields = [field.name for field in dataclasses.fields(estimator) if field.init]
        built = as_estimator(type(estimator))(**{key: getattr(estimator, key) for key in fields})
        name = type(estimator).__name__
    else:
        built, name = configure(as_estimator(estimator), {}), name_of(estimator)
    return format_spec(name, shown_settings(built)), built

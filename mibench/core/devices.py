"""Choosing the device that networks train on. Nothing here imports torch until it has to."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from mibench.core.errors import MibenchError

if TYPE_CHECKING:
    import torch

_chosen = ContextVar("device", default="cpu")


def resolve_device(name: str) -> torch.device:
    """`auto` is the first GPU if there is one, and else the CPU."""
    import torch

    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise MibenchError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:N")
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= gpus:
        raise MibenchError(
            f"device {name!r} is not available: torch sees {gpus or 'no'} CUDA GPU"
            f"{'s' * (gpus > 1)}; use --device auto"
        )
    return device


@contextlib.contextmanager
def using_device(name: str) -> Iterator[None]:
    """Choose the device for estimators, whose `estimate` takes no such argument."""
    if name not in ("auto", "cpu"):
        resolve_device(name)
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)


def current_device() -> torch.device:
    return resolve_device(_chosen.get())

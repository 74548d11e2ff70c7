"""Choosing the device that networks train on. Nothing here imports torch until it has to."""

from __future__ import annotations

import contextlib
import functools
import logging
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from mibench.core.errors import MibenchError, one_line
from mibench.core.networks.torch_state import standard_torch_state

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)

_chosen = ContextVar("device", default="cpu")


def resolve_device(name: str) -> torch.device:
    """`auto` is the first CUDA GPU if it works, and else the CPU."""
    import torch

    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise MibenchError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:N")
    if name == "mps":
        _warn_once("Using the CPU: mibench needs float64, which Apple's GPUs lack")
        return torch.device("cpu")
    gpus = 0 if name == "cpu" else torch.cuda.device_count()
    device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if device.type == "cpu":
        return device
    if (device.index or 0) >= gpus:
        problem: str | None = f"torch sees {gpus or 'no'} CUDA GPU{'s' if gpus > 1 else ''}"
    else:
        problem = _gpu_problem(device)
    if problem and name != "auto":
        raise MibenchError(f"device {name!r} is not available: {problem}; use --device auto")
    if problem:
        _warn_once(f"Using the CPU: {problem}")
    return torch.device("cpu") if problem else device


@contextlib.contextmanager
def using_device(name: str) -> Iterator[None]:
    """Choose the device for estimators, which then also run under torch's standard settings."""
    if name not in ("auto", "cpu"):
        resolve_device(name)
    token = _chosen.set(name)
    try:
        with standard_torch_state():
            yield
    finally:
        _chosen.reset(token)


def current_device() -> torch.device:
    return resolve_device(_chosen.get())


def on_host(data: Any) -> Any:
    """A tensor, or a list or dictionary of them, in a form that NumPy can read. Others stay."""
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        return data.float() if data.is_floating_point() and data.element_size() < 4 else data
    if isinstance(data, Mapping):
        return {key: on_host(value) for key, value in data.items()}
    if isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        return [each.numpy() if hasattr(each, "numpy") else each for each in map(on_host, data)]
    return data


def _gpu_problem(device: torch.device) -> str | None:
    """Why a GPU that torch counts cannot be used.

    A trial operation is the last resort, as it occupies a GPU that a worker may need for itself.
    """
    import torch

    if not torch.cuda.is_available():
        return "torch sees a GPU but cannot start CUDA, most likely because the driver is too old"
    with contextlib.suppress(Exception):
        major, _ = torch.cuda.get_device_capability(device)
        if f"sm_{major}0" in torch.cuda.get_arch_list():
            return None
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return f"this build of torch cannot run on the GPU ({one_line(error)})"
    return None


@functools.cache
def _warn_once(message: str) -> None:
    logger.warning(message)

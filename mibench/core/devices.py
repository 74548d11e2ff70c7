"""Turning a `--device` value into a torch device."""

import re

import torch

from mibench.core.errors import MibenchError


def resolve_device(name: str) -> torch.device:
    """`auto` is the first GPU if there is one, and else the CPU."""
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

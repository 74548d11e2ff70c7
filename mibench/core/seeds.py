"""Random generators derived from names, so that nothing uses a global one."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mibench.core.networks.torch_state import TORCH_LOCK

if TYPE_CHECKING:
    import torch


def digest(*parts: object) -> str:
    """A hash of JSON-like data that is the same in every process and release."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def derive_rng(*parts: str | int) -> np.random.Generator:
    """A generator that depends on `parts` alone."""
    return np.random.default_rng(int(digest(*parts), 16))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def torch_generator(rng: np.random.Generator, device: torch.device | str) -> torch.Generator:
    import torch

    return torch.Generator(device).manual_seed(draw_seed(rng))


@contextlib.contextmanager
def seeded_torch(rng: np.random.Generator, device: torch.device | None = None) -> Iterator[None]:
    """For torch code that takes no generator: seed the global ones, and put them back after.

    Threads take turns at such blocks, so that each draws what it would draw alone.

    Args:
        device: The GPU, if the code draws on one besides the CPU.
    """
    import torch

    seed, gpus = draw_seed(rng), [device] if device and device.type == "cuda" else []
    with TORCH_LOCK, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield

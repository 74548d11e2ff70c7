"""Whether a process can take more work. After many CUDA errors, only a new one can use the GPU."""

import re
from collections.abc import Sequence

import torch

from mibench.core.seeds import derive_rng, seeded_torch
from mibench.evaluations.storage.jobs import Outcome


def is_spoilt(device: torch.device, products: Sequence[object] = ()) -> bool:
    """Whether a job among `products` ended in a CUDA error, or the GPU fails a trial.

    The trial finds errors that a plug-in or a stack caught, and those of kernels still running.
    """
    errors = (each.record.error or "" for each in products if isinstance(each, Outcome))
    if any(re.search("cuda|cublas|cudnn|cusolver", error, re.IGNORECASE) for error in errors):
        return True
    if device.type == "cuda":
        try:
            with seeded_torch(derive_rng("trial"), device):  # A failed capture can break this RNG.
                torch.rand(1, device=device).item()
        except RuntimeError:
            return True
    return False

"""Random numbers in float64, on the device of the generator that they come from."""

import torch
from torch import Tensor


def normal(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device, dtype=torch.float64)


def uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Uniform on [0, 1)."""
    return torch.rand(shape, generator=generator, device=generator.device, dtype=torch.float64)


def log_gamma(shapes: Tensor, generator: torch.Generator) -> Tensor:
    """The logarithm of a Gamma(shape, 1) draw for each of `shapes`, finite even for tiny shapes.

    Marsaglia and Tsang's rejection method draws G from Gamma(shape + 1). Then G · U^(1/shape)
    follows Gamma(shape). See https://doi.org/10.1145/358407.358414.
    """
    d = shapes + 2 / 3
    logs = torch.full_like(d, torch.nan)
    while (missing := logs.isnan()).any():
        z = normal(d.shape, generator)
        cube = (1 + z / (9 * d).sqrt()) ** 3
        accepted = uniform(d.shape, generator).log() < z**2 / 2 + d * (1 - cube + cube.log())
        logs = torch.where(missing & accepted, (d * cube).log(), logs)
    return logs + (-uniform(d.shape, generator)).log1p() / shapes


def quasi_uniform(n: int, dim: int) -> Tensor:
    """Fixed Sobol points in (0, 1), for Monte Carlo truths that are the same in every run."""
    points = torch.quasirandom.SobolEngine(dim, scramble=True, seed=0).draw(n, dtype=torch.float64)
    return points.clamp(1e-12, 1 - 1e-12)

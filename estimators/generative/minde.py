"""MI from a diffusion model: how much x helps to denoise y, summed over all levels of noise."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from mibench.core.settings import Count
from mibench.estimators.generative.conditional import ConditionalEstimator, ConditionalLearner

Form = Literal["gap", "orthogonal"]

LOWEST_LOG_SNR = -6.0
HIGHEST_LOG_SNR = 9.0
"""Relative to the smallest variance that the linear-Gaussian model leaves unexplained."""

SAMPLE_DRAWS, STREAM_DRAWS = 32, 2
"""Noise draws for each row that is read out. A stream averages over many more rows."""

VALIDATION_DRAWS = 4
FREQUENCIES = 6
CONTEXT_GAIN = 2.0


@dataclass(frozen=True, kw_only=True)
class Minde(ConditionalEstimator):
    """The gain from knowing x when denoising y, by one diffusion model with x shown or masked.

    At a log signal-to-noise ratio λ, the model predicts the noise ε in z = √σ(λ) y + √σ(−λ) ε.
    It starts as the exact denoiser of a linear-Gaussian model, and stops by validation error.
    The method is Franzese, Bounoua and Michiardi's: https://arxiv.org/abs/2310.09031

    Settings:
        form: `gap` is ½ ∫ E[‖ε − ε̂(z)‖² − ‖ε − ε̂(z, x)‖²] dλ. `orthogonal` is
            ½ ∫ E‖ε̂(z, x) − ε̂(z)‖² dλ, which scatters less but is never negative.
    """

    steps_per_root_row = 60

    form: Form = "gap"
    patience: Count = 20

    def learner(self, x_dim: int, y_dim: int, on_stream: bool) -> ConditionalLearner:
        network = Denoiser(x_dim + 1, y_dim, self.width, self.hidden_layers)
        draws = STREAM_DRAWS if on_stream else SAMPLE_DRAWS
        return DiffusionLearner(x_dim, y_dim, network, self.form, draws)


class DiffusionLearner(ConditionalLearner):
    def __init__(self, x_dim: int, y_dim: int, network: nn.Module, form: Form, draws: int) -> None:
        super().__init__(x_dim, y_dim, network)
        self._form, self._draws = form, draws

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        errors = self._errors(x, y, 1 if self.training else VALIDATION_DRAWS)
        return self._log_snr_span() / 2 * errors.square().sum(dim=-1).mean()

    def nats(self, x: Tensor, y: Tensor) -> Tensor:
        shown, masked = self._errors(x, y, self._draws).chunk(2, dim=1)
        if self._form == "gap":
            integrand = masked.square() - shown.square()
        else:
            integrand = (masked - shown).square()
        return self._log_snr_span() / 2 * integrand.sum(dim=-1).mean(dim=0)

    def _log_snr_span(self) -> Tensor:
        return HIGHEST_LOG_SNR - self.gaussian.variances.min().log() - LOWEST_LOG_SNR

    def _errors(self, x: Tensor, y: Tensor, draws: int) -> Tensor:
        """ε̂ − ε, as (draws, 2B, columns): with x shown, and then masked under the same noise."""
        deviations, variances, context = self.gaussian(x, y)
        # Each row gets one level of noise from each of `draws` equal parts of the range.
        parts = torch.arange(draws, device=y.device)[:, None, None]
        position = ((parts + torch.rand(draws, len(y), 1, device=y.device)) / draws).repeat(1, 2, 1)
        log_snr = LOWEST_LOG_SNR + self._log_snr_span() * position
        noise = torch.randn(draws, *y.shape, device=y.device).repeat(1, 2, 1)

        signal, noise_variance = log_snr.sigmoid(), (-log_snr).sigmoid()
        total = signal * variances + noise_variance
        standardized = (signal.sqrt() * deviations + noise_variance.sqrt() * noise) * total.rsqrt()
        noise_share = noise_variance / total
        rotation = self.gaussian.rotation
        correction = self.network(standardized @ rotation, position, context) @ rotation.T
        # The correction fades at both ends of the range, where the Gaussian denoiser is exact.
        reach = (signal * variances / total * noise_share.sqrt()).sqrt()
        errors: Tensor = noise_share.sqrt() * standardized + reach * correction - noise
        return errors


class Denoiser(nn.Module):
    """A residual network, whose layers are scaled by the level of noise. It starts at zero."""

    frequencies: Tensor

    def __init__(self, context: int, features: int, width: int, blocks: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", math.pi * torch.arange(FREQUENCIES + 1))
        self.rows_in, self.context_in = nn.Linear(features, width), nn.Linear(context, width)
        self.gains = nn.Linear(FREQUENCIES + 1, width, bias=False)
        self.offsets = nn.Linear(FREQUENCIES + 1, width, bias=False)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        # Wide starting weights bend the first layer, so that it can find fine structure in x.
        nn.init.normal_(self.context_in.weight, std=CONTEXT_GAIN / math.sqrt(context))
        self.out = nn.Linear(width, features)
        for weights in (self.gains.weight, *self.out.parameters()):
            nn.init.zeros_(weights)

    def forward(self, rows: Tensor, position: Tensor, context: Tensor) -> Tensor:
        """`position` runs from 0 to 1 along the range of the log signal-to-noise ratio."""
        level = (position * self.frequencies).cos()
        gain = 1 + self.gains(level)
        hidden = self.rows_in(rows) + self.context_in(context) + self.offsets(level)
        for block in self.blocks:
            hidden = hidden + block(gain * hidden)
        correction: Tensor = self.out(nn.functional.silu(hidden))
        return correction

"""MI as a part of a torch model: the benchmark's bounds and critics, as modules.

>>> import torch
>>> bound = InfoNCE(x_dim=3, y_dim=5)
>>> nats = bound(torch.randn(64, 3), torch.randn(64, 5))
>>> (-nats).backward()  # To maximise the MI.

Each takes `x_dim` and `y_dim`, the numbers of values in a row of x and of y, and a `critic`. That
is a name from `mibench list`, or a module that maps (x, y) to (B, B) scores. The keywords `width`,
`hidden_layers` and `embedding` size a named critic. Its inputs are standardised by running
statistics, so that their units do not matter.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call

from mibench.core.errors import MibenchError, unknown
from mibench.core.settings import configure, whole_number
from mibench.estimators.neural import bounds, log_ratio, variants
from mibench.estimators.neural.base import ARCHITECTURE, NeuralEstimator
from mibench.estimators.neural.running_scale import RunningScale
from mibench.estimators.neural.scores import PairScores

__all__ = ["CLUB", "JS", "MINE", "NWJ", "SMILE", "InfoNCE", "InfoNCEAnchor"]

ScoreAllPairs = Callable[[Tensor, Tensor], Tensor]


class _BoundModule(nn.Module):
    """A critic, with the value and the training objective of one of the benchmark's estimators."""

    _estimator: ClassVar[type[NeuralEstimator]]
    _own_settings: ClassVar[tuple[str, ...]] = ()
    _default_critic: ClassVar[str] = "separable"

    def __init__(
        self,
        x_dim: int | None = None,
        y_dim: int | None = None,
        critic: str | ScoreAllPairs | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        known = (*ARCHITECTURE, *self._own_settings)
        if strangers := [key for key in settings if key not in known]:
            raise unknown("setting", strangers[0], known)
        name = critic if isinstance(critic, str) else self._default_critic
        self._bound = configure(self._estimator, {"critic": name, **settings})
        self._bound.check_applies(y_is_labels=False)
        self._objective = self._bound.objective()
        self._dims: tuple[int, int] | None = None
        if critic is None or isinstance(critic, str):
            self._dims = (
                whole_number(x_dim, "x_dim", least=1),
                whole_number(y_dim, "y_dim", least=1),
            )
            config = self._bound.critic_config()
            critic = config.critic(*self._dims, **dict(config.architecture))
        self.critic = critic
        # `inner` has no weights, so that the scale of its inputs is the user's temperature.
        dims = self._dims if self._dims and list(self.parameters()) else ()
        self.scales = nn.ModuleList(map(RunningScale, dims))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The estimate in nats. It has the gradient of −`loss`, so that it can be maximised."""
        scores = self._scores(x, y, self.training)
        gain = -self._loss(scores)
        return self._value(scores).detach() + (gain - gain.detach())

    def estimate(self, x: Tensor, y: Tensor) -> Tensor:
        """The estimate in nats, with its own gradient. It changes no state."""
        return self._value(self._scores(x, y))

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The training loss, to be minimised. In general it is not in nats."""
        return self._loss(self._scores(x, y, self.training))

    def _value(self, scores: PairScores) -> Tensor:
        return self._bound.value(scores)

    def _loss(self, scores: PairScores) -> Tensor:
        return -self._objective.gain(scores)

    def _scores(
        self, x: Tensor, y: Tensor, update: bool = False, critic: ScoreAllPairs | None = None
    ) -> PairScores:
        """In at least float32, also under autocast, since the bounds take exponentials."""
        if len(x) != len(y) or len(x) < 2:
            raise MibenchError(f"a batch needs 2 or more pairs, unlike {len(x)} x and {len(y)} y")
        if self._dims:
            x, y = _checked(x, self._dims[0], "x"), _checked(y, self._dims[1], "y")
            if self.scales:
                x, y = self.scales[0](x, update), self.scales[1](y, update)
            x, y = x.reshape(len(x), -1), y.reshape(len(y), -1)
        values = (self.critic if critic is None else critic)(x, y)
        if values.shape != (len(x), len(y)):
            raise MibenchError(
                f"a critic must score all {len(x)} × {len(y)} pairs, not give {tuple(values.shape)}"
            )
        return PairScores(values.to(torch.promote_types(values.dtype, torch.float32)))


def _checked(values: Tensor, dim: int, name: str) -> Tensor:
    if (width := values.numel() // len(values)) != dim:
        raise MibenchError(f"{name} has {width} values a row, and {name}_dim is {dim}")
    return values


class InfoNCE(_BoundModule):
    """The contrastive lower bound. It is steady, but cannot exceed the log of the batch size.

    van den Oord, Li and Vinyals (2018), https://arxiv.org/abs/1807.03748
    """

    _estimator = variants.InfoNce


class NWJ(_BoundModule):
    """The lower bound E₊[f] − E₋[e^(f − 1)], whose variance grows quickly with the MI.

    Nguyen, Wainwright and Jordan (2010), https://arxiv.org/abs/0809.0853
    """

    _estimator = variants.Nwj

    def _value(self, scores: PairScores) -> Tensor:
        return bounds.finite_nwj(scores)

    def _loss(self, scores: PairScores) -> Tensor:
        return -bounds.finite_nwj(scores)


class JS(_BoundModule):
    """The NWJ bound of a critic that is trained with the Jensen–Shannon objective.

    Poole et al. (2019), https://arxiv.org/abs/1905.06922
    """

    _estimator = variants.Js

    def _value(self, scores: PairScores) -> Tensor:
        return bounds.finite_nwj(scores.with_values(scores.values + 1))


class MINE(_BoundModule):
    """The Donsker–Varadhan value, with a moving average that steadies its gradient.

    The average is part of the `state_dict`, and changes only in training mode. `decay` (0.9) is
    the weight of its past. Belghazi et al. (2018), https://arxiv.org/abs/1801.04062
    """

    _estimator = variants.Mine
    _own_settings = ("decay",)

    log_average: Tensor
    has_average: Tensor

    def __init__(
        self,
        x_dim: int | None = None,
        y_dim: int | None = None,
        critic: str | ScoreAllPairs | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(x_dim, y_dim, critic, **settings)
        self.register_buffer("log_average", torch.zeros(()))
        self.register_buffer("has_average", torch.tensor(False))

    def _loss(self, scores: PairScores) -> Tensor:
        memory = torch.where(self.has_average, self.log_average, torch.nan).to(scores.values)
        loss = self._objective.loss(scores, memory)
        if self.training:  # After a batch that overflowed, the average starts again.
            self.has_average.copy_(memory.isfinite())
            self.log_average.copy_(memory.nan_to_num(0, 0, 0))
        return loss


class SMILE(_BoundModule):
    """The Donsker–Varadhan value of a Jensen–Shannon critic, with negatives clipped to ±`clip` (5).

    It can overshoot. Song and Ermon (2020), https://arxiv.org/abs/1910.06222
    """

    _estimator = variants.Smile
    _own_settings = ("clip",)


class InfoNCEAnchor(_BoundModule):
    """The mean log density ratio, learnt by InfoNCE with an anchor class of weight `anchor` (1).

    It can pass the log of the batch size. Ryu et al. (2026), https://arxiv.org/abs/2510.25983
    """

    _estimator = log_ratio.InfoNceAnchor
    _own_settings = ("anchor",)


class CLUB(_BoundModule):
    """An upper bound, for minimising MI. It holds only while its model of y given x is well fitted.

    Call `fit_step` a few times for each step of your own model. The critic is that model: by
    default a Gaussian, or your module that gives log q(yⱼ | xᵢ) for all pairs.
    Cheng et al. (2020), https://arxiv.org/abs/2006.12013
    """

    _estimator = variants.Club
    _default_critic = "conditional"
    _optimizer: torch.optim.Optimizer | None = None

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The bound in nats. Its gradient reaches x and y, and never the critic."""
        return self.estimate(x, y)

    def estimate(self, x: Tensor, y: Tensor) -> Tensor:
        if not isinstance(critic := self.critic, nn.Module):
            return super().estimate(x, y)
        fixed = {name: weight.detach() for name, weight in critic.named_parameters()}
        return self._value(
            self._scores(x, y, critic=lambda *xy: functional_call(critic, fixed, xy))
        )

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """The critic's negative log-likelihood. Its gradient reaches the critic alone."""
        return super().loss(x.detach(), y.detach())

    def fit_step(self, x: Tensor, y: Tensor, learning_rate: float = 3e-3) -> Tensor:
        """Lower `loss` by one step of the module's own Adam, and return it."""
        self._optimizer = optimizer = self._optimizer or torch.optim.Adam(self.parameters())
        optimizer.param_groups[0]["lr"] = learning_rate
        optimizer.zero_grad()
        with torch.enable_grad():
            (loss := self.loss(x, y)).backward()
        optimizer.step()
        optimizer.zero_grad()  # So that another optimiser with these weights does not step again.
        return loss.detach()

    def _scores(
        self, x: Tensor, y: Tensor, update: bool = False, critic: ScoreAllPairs | None = None
    ) -> PairScores:
        """The Gaussian's scores are differences of large terms, which 16 bits would lose."""
        if not self._dims:
            return super()._scores(x, y, update, critic)
        with torch.autocast(x.device.type, enabled=False):
            return super()._scores(x, y, update, critic)

"""Latent MI: learn a few columns that summarise each variable, and apply KSG to them."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from mibench.core.dependence import Dependence
from mibench.core.devices import current_device
from mibench.core.estimator import Estimator
from mibench.core.networks.adam import Adam
from mibench.core.networks.fitting import EarlyStopping, fit, shuffled_batches
from mibench.core.results import Estimate
from mibench.core.seeds import seeded_torch
from mibench.core.settings import Count, Positive
from mibench.core.types import Array
from mibench.core.variables import PairedData, Variable
from mibench.estimators.neighbours.ksg import Ksg
from mibench.estimators.neural.critics import mlp
from mibench.estimators.neural.fitting import Rows
from mibench.estimators.neural.inputs import preparer
from mibench.estimators.splits import require_rows, split, take, validation_split

CROSS_DROPOUT = 0.5
LEAST_IMPROVEMENT = 0.003
"""In the summed errors of the decoders, each of which starts near 1."""

ROWS_AT_ONCE = 1024
NOT_CONVERGED = "the encoders may still be improving; raise max_steps"


@dataclass(frozen=True, kw_only=True)
class Lmi(Estimator):
    """KSG between short codes of X and Y, each learnt to reconstruct both variables (LMI).

    Half the rows train the encoders, and KSG reads the codes of the other half. Labels, and a
    variable with at most `embedding` columns, are their own code. If that leaves nothing to learn,
    KSG reads all rows. Gowri et al. (2024), https://arxiv.org/abs/2409.02732

    Settings:
        embedding: The number of columns in a code.
        k: The number of neighbours for KSG.
        width, hidden_layers: The size of the encoders and decoders, which are ReLU networks.
        batch_size, learning_rate: For Adam.
        max_steps, patience: Training stops after `max_steps` steps, or after `patience` checks
            without progress on the validation set.
    """

    embedding: Count = 8
    k: Count = 3
    width: Count = 128
    hidden_layers: Count = 2
    batch_size: Count = 128
    learning_rate: Positive = 2e-3
    max_steps: Count = 2000
    patience: Count = 10

    def estimate(
        self, data: PairedData, rng: np.random.Generator, *, interval: bool = True
    ) -> Estimate:
        ksg = Ksg(self.k)
        if not any(map(self._needs_encoder, data.sides)):
            estimate = ksg.estimate(data, rng, interval=interval)
            return replace(estimate, method=estimate.method or "ksg")
        require_rows(len(data))
        rest, test = split(len(data), [1, 1], rng, data.groups)
        train, validation = (
            Rows.chosen(data, rest[rows])
            for rows in validation_split(len(rest), rng, take(data.groups, rest))
        )
        model, has_converged = self._fit(data, train, validation, rng)
        held_out = data.take(test)
        x, y = map(_encoded, (model.x, model.y), held_out.sides)
        estimate = ksg.estimate(
            PairedData(x, y, Dependence(held_out.groups)), rng, interval=interval
        )
        return estimate if has_converged else estimate.with_warnings(NOT_CONVERGED)

    def _needs_encoder(self, variable: Variable) -> bool:
        return not variable.is_labels and variable.width > self.embedding

    def _fit(
        self, data: PairedData, train: Rows, validation: Rows, rng: np.random.Generator
    ) -> tuple["CrossPredictor", bool]:
        """The trained model, and whether its training stopped before `max_steps`."""
        with seeded_torch(rng):
            x, y = (
                Encoder(rows, self if self._needs_encoder(variable) else None)
                for rows, variable in zip(train, data.sides, strict=True)
            )
            model = CrossPredictor(x, y, self.width, self.hidden_layers).to(current_device())
        optimizer = Adam(model.parameters())
        train, validation = (Rows(x.prepare(r.x), y.prepare(r.y)) for r in (train, validation))
        batches = shuffled_batches(len(train.x), self.batch_size, rng, train.x.device)

        def step(number: int) -> Tensor:
            rows = next(batches)
            loss: Tensor = model(train.x[rows], train.y[rows])
            optimizer.step(loss, self.learning_rate)
            return loss

        steps_per_check = int(np.clip(len(train.x) // self.batch_size, 10, 100))
        stopping = EarlyStopping(
            self.max_steps, steps_per_check, self.patience, least_improvement=LEAST_IMPROVEMENT
        )
        result = fit(model, step, lambda: -float(model(*validation)), stopping, rng)
        return model, result.has_converged


class Encoder(nn.Module):
    """The code of one variable. Without `settings`, that is the prepared variable itself."""

    def __init__(self, reference: Tensor, settings: Lmi | None) -> None:
        super().__init__()
        self.prepare = preparer(reference, standardize=True)
        self.inputs = self.outputs = self.prepare(reference[:1]).shape[1]
        self.network: nn.Module = nn.Identity()
        self.is_learnt = settings is not None
        if settings:
            self.outputs = settings.embedding
            self.network = mlp(self.inputs, settings.width, settings.hidden_layers, self.outputs)


class CrossPredictor(nn.Module):
    """Two encoders, with decoders from each learnt code to its own variable and to the other."""

    def __init__(self, x: Encoder, y: Encoder, width: int, hidden_layers: int) -> None:
        super().__init__()
        self.x, self.y = x, y
        self.own, self.cross = nn.ModuleDict(), nn.ModuleDict()
        for name, source, other in (("x", x, y), ("y", y, x)):
            if source.is_learnt:
                self.own[name] = mlp(source.outputs, width, hidden_layers, source.inputs)
                self.cross[name] = _with_dropout(
                    mlp(source.outputs, width, hidden_layers, other.inputs)
                )

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The sum of the decoders' mean squared errors, on prepared inputs."""
        errors = []
        for name, encoder, source, other in (("x", self.x, x, y), ("y", self.y, y, x)):
            if encoder.is_learnt:
                code = encoder.network(source)
                errors.append(mse_loss(self.own[name](code), source))
                errors.append(mse_loss(self.cross[name](code), other))
        return torch.stack(errors).sum()


def _with_dropout(network: nn.Sequential) -> nn.Sequential:
    layers: list[nn.Module] = []
    for layer in network:
        layers += [layer, nn.Dropout(CROSS_DROPOUT)] if isinstance(layer, nn.ReLU) else [layer]
    return nn.Sequential(*layers)


@torch.no_grad()
def _encoded(encoder: Encoder, variable: Variable) -> Variable:
    if not encoder.is_learnt:
        return variable
    batches = torch.from_numpy(variable.values).to(current_device()).split(ROWS_AT_ONCE)
    codes: Array = torch.cat([encoder.network(encoder.prepare(b)) for b in batches]).cpu().numpy()
    return Variable.of(codes.astype(float), variable.name)

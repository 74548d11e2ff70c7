"""The training loop with early stopping that all networks share."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

from mibench.core.errors import DivergedError
from mibench.core.networks.adam import Adam
from mibench.core.networks.fitting import EarlyStopping, fit, shuffled_batches


def scripted(scores, stopping):
    """Fit a model whose weight is the number of its last step, with these validation scores.

    Returns:
        The result, the step whose weights were kept, and the number of steps that were taken.
    """
    model, taken, scores = nn.Linear(1, 1), [], iter(scores)
    nn.init.zeros_(model.weight)

    def step(number):
        assert model.training
        taken.append(number)
        nn.init.constant_(model.weight, number)
        return torch.zeros(())

    def validate():
        assert not model.training
        assert not torch.is_grad_enabled()
        return next(scores)

    result = fit(model, step, validate, stopping)
    assert not model.training
    assert taken == list(range(1, len(taken) + 1))
    return tuple(result), model.weight.item(), len(taken)


@pytest.mark.parametrize(
    ("scores", "stopping", "expected"),
    [
        ([0, 1, 3, 2, 1, 9], EarlyStopping(100, 10, 2), ((3, True), 20, 40)),
        ([0, 1, 2, 3], EarlyStopping(25, 10, 2), ((3, False), 25, 25)),
        ([5, 1, 2], EarlyStopping(100, 10, 2), ((5, True), 0, 20)),
        ([1, 0, 0], EarlyStopping(100, 10, 2, checks_untrained=False), ((1, True), 10, 30)),
        ([0, 0.1, 0.2], EarlyStopping(100, 10, 2, least_improvement=0.5), ((0.2, True), 20, 20)),
        ([0, 1, 2, 3, 4, 0, 0], EarlyStopping(100, 10, 1, 0.5), ((4, True), 40, 60)),
        ([0, 1, math.nan, math.nan], EarlyStopping(100, 10, 2), ((1, True), 10, 30)),
    ],
    ids=["patience", "max_steps", "untrained", "trained_only", "small_gains", "share", "nan"],
)
def test_it_stops_by_its_rule_and_restores_the_best_weights(scores, stopping, expected):
    assert scripted(scores, stopping) == expected


def test_a_loss_that_is_not_finite_names_its_step():
    def step(number):
        return torch.tensor(math.inf if number >= 13 else 0.0)

    with pytest.raises(DivergedError, match=r"at step 13$"):
        fit(nn.Linear(1, 1), step, lambda: 0, EarlyStopping(100, 10, 5))


def test_it_finds_the_least_squares_solution():
    x, noise = np.random.default_rng(0).normal(size=(2, 200, 3))
    y = x @ [1, -2, 0.5] + noise[:, 0]
    model = nn.Linear(3, 1, bias=False)
    nn.init.zeros_(model.weight)
    optimizer = Adam(model.parameters())

    def loss():
        return (model(torch.tensor(x).float())[:, 0] - torch.tensor(y)).square().mean()

    def step(number):
        optimizer.step(value := loss(), 0.05)
        return value

    assert fit(model, step, lambda: -loss().item(), EarlyStopping(1000, 20, 3)).has_converged
    assert model.weight[0].tolist() == pytest.approx(np.linalg.lstsq(x, y)[0], abs=0.01)


def test_an_epoch_repeats_no_row_and_the_next_has_another_order():
    batches = shuffled_batches(10, 3, np.random.default_rng(0), torch.device("cpu"))
    first, second = (torch.cat(list(itertools.islice(batches, 3))).tolist() for _ in range(2))
    assert len(set(first)) == len(set(second)) == 9
    assert first != second

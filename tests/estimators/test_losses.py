"""The bounds as torch modules."""

import copy
import math
import runpy
from pathlib import Path

import pytest
import torch

from mibench import MibenchError, losses

KINDS = [getattr(losses, name) for name in losses.__all__]
LOWER = [kind for kind in KINDS if kind is not losses.CLUB]


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def pairs(n=16, rho=0.8, dtype=torch.float32):
    x, noise = torch.randn(2, n, 2, dtype=dtype)
    return x.requires_grad_(), rho * x.detach() + math.sqrt(1 - rho**2) * noise


@pytest.mark.parametrize("kind", LOWER)
def test_maximising_the_value_finds_the_gaussian_mi(kind):
    own = {"anchor": 32} if kind is losses.InfoNCEAnchor else {}
    bound = kind(2, 2, width=32, hidden_layers=1, embedding=8, **own)
    optimizer = torch.optim.Adam(bound.parameters(), 0.005)
    for step in range(400):
        optimizer.param_groups[0]["lr"] = 0.005 * (1 - step / 400)
        optimizer.zero_grad()
        (-bound(*pairs(128))).backward()
        optimizer.step()
    assert bound.eval()(*pairs(2000)).item() == pytest.approx(-math.log(0.36), abs=0.2)


def test_club_reaches_its_closed_form_and_keeps_its_two_gradients_apart():
    club = losses.CLUB(2, 2, width=16)
    for _ in range(500):
        club.fit_step(*pairs(128))
    x, y = pairs(2000)
    (nats := club(x, y)).backward()
    assert nats.item() == pytest.approx(2 * 0.64 / 0.36, rel=0.12)
    assert x.grad.any()
    assert all(weight.grad is None for weight in club.parameters())
    assert torch.autograd.grad(club.loss(x, y), x, allow_unused=True) == (None,)


@pytest.mark.parametrize("kind", LOWER)
def test_the_value_is_the_estimate_and_the_gradient_that_of_the_loss(kind):
    bound, (x, y) = kind(2, 2, "joint", width=8).eval(), pairs()
    assert bound(x, y).item() == pytest.approx(bound.estimate(x, y).item())
    gradients = (torch.autograd.grad(each, x)[0] for each in (bound(x, y), -bound.loss(x, y)))
    assert torch.allclose(*gradients)


def test_infonce_is_the_cross_entropy_of_a_users_critic():
    x, y = pairs()
    entropy = torch.nn.functional.cross_entropy(x @ y.T, torch.arange(16))
    assert torch.allclose(losses.InfoNCE(critic=lambda a, b: a @ b.T)(x, y), math.log(16) - entropy)


@pytest.mark.parametrize("kind", KINDS)
def test_float64_gradients_are_exact(kind):
    bound, (x, y) = kind(2, 2, width=8).double(), pairs(4, dtype=torch.float64)
    assert bound(x, y).dtype == torch.float64
    assert torch.autograd.gradcheck(lambda x: bound.estimate(x, y), x)


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_and_compiling_keep_the_value(kind):
    bound, (x, y) = kind(2, 2, width=8), pairs()
    compiled = torch.compile(copy.deepcopy(bound), backend="aot_eager", fullgraph=True)
    with torch.autocast("cpu"):
        rounded = copy.deepcopy(bound)(x, y)
    expected = bound(x, y)
    assert rounded.dtype == torch.float32
    assert rounded.item() == pytest.approx(expected.item(), abs=0.01)
    gradients = (torch.autograd.grad(each, x)[0] for each in (compiled(x, y), expected))
    assert torch.allclose(*gradients, atol=1e-6)
    torch.compiler.reset()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [100, -100])
def test_large_scores_stay_finite(kind, offset):
    bound, (x, y) = kind(critic=lambda a, b: offset + a @ b.T), pairs()
    (nats := bound(x, y)).backward()
    assert all(each.isfinite().all() for each in (nats, x.grad, bound.loss(x, y)))


def test_mines_average_is_saved_and_moves_only_in_training():
    first, second = losses.MINE(2, 2, "inner", decay=0.5), losses.MINE(2, 2, "inner", decay=0.5)
    batches, means = [pairs(), pairs()], []
    for x, y in batches:
        first(x, y)
        means.append((x @ y.T).exp()[~torch.eye(16, dtype=torch.bool)].mean().item())
    first.eval()(*pairs())
    second.load_state_dict(first.state_dict())
    assert second.log_average.exp().item() == pytest.approx(sum(means) / 2)
    assert second.loss(*batches[0]) == first.loss(*batches[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.InfoNCE(), "x_dim"),
        (lambda: losses.InfoNCE(2, 2, clip=1), "unknown setting 'clip'"),
        (lambda: losses.CLUB(2, 2, "joint"), "needs a density"),
        (lambda: losses.NWJ(3, 2)(*pairs()), "x has 2 values a row"),
        (lambda: losses.NWJ(2, 2)(*pairs(1)), "2 or more pairs"),
        (lambda: losses.JS(critic=lambda a, b: (a * b).sum(1))(*pairs()), "all 16 × 16 pairs"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(MibenchError, match=message):
        call()


def printed_numbers(name, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))
    return [float(line.split(": ")[1].split()[0]) for line in capsys.readouterr().out.splitlines()]


def test_the_example_learns_a_representation(capsys):
    assert printed_numbers("maximise_mi.py", capsys)[1] > 0.9


def test_the_example_removes_an_attribute(capsys):
    without, with_penalty = printed_numbers("minimise_mi.py", capsys)
    assert without > 0.3 > 0.08 > with_penalty

"""A floor under the MI of a pairing task, from decoders that read the classes back.

With posteriors q(c|x) and q(c′|y) for each source, and the channel's r = p(c′|c)/p(c′), the critic
f(x, y) = Σ_sources log Σ q(c|x) r(c, c′) q(c′|y) is the true pointwise MI if the decoders never
err. However they err, its Donsker–Varadhan value is a lower bound on I(X;Y).
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from mibench.core.seeds import derive_rng, seeded_torch, torch_generator
from mibench.core.types import Progress
from mibench.datasets_gen.channel import Channel
from mibench.datasets_gen.encoders.encoded import Encoded
from mibench.datasets_gen.pairing.classifying import fit_classifier
from mibench.datasets_gen.pairing.views import Renderer, View, rows_in

TRAINING_STEPS = 400
WIDTH = 128
PAIRS = 4096
PAIRS_AT_ONCE = 256
LARGEST_INVERSE_TEMPERATURE = 4.0
STANDARD_ERRORS = 1.645
"""The floor is lowered by this many standard errors, for 95% confidence."""


class Decoder(NamedTuple):
    """A classifier that recovers each source's class from an input.

    Attributes:
        read: Draws examples of the given (B, sources) classes, and returns their
            (B, sources, classes) log-likelihoods.
        examples: The number of distinct examples, if they are only a sample of the pool.
    """

    read: Callable[[Tensor, torch.Generator], Tensor]
    examples: float = math.inf


def fit_decoders(side: View | Encoded, device: torch.device, progress: Progress) -> list[Decoder]:
    """Train a decoder on three quarters of each class.

    Returns:
        It on the other examples, and it on the whole pool. The first shows what generalises. The
        second bounds the task's MI even if the held-out examples are few, and happen to be easy.
    """
    view = side.view if isinstance(side, Encoded) else side
    rng, count = derive_rng("decoder"), len(view.classes)
    generator = torch_generator(rng, device)
    training = side.renderer(device, "training")
    shape = (PAIRS_AT_ONCE, view.sources)
    classes = torch.randint(count, shape, generator=generator, device=device)
    with seeded_torch(rng):
        network = _DecoderNetwork(side.pieces(training(classes, generator)), view.sources * count)
    network.to(device)
    fit_classifier(
        network, view, lambda *a: side.pieces(training(*a)), TRAINING_STEPS, generator, progress
    )

    @torch.no_grad()
    def decode(render: Renderer, classes: Tensor, generator: torch.Generator) -> Tensor:
        logits: Tensor = network(side.pieces(render(classes, generator)))
        return logits.reshape(*classes.shape, count).double()

    rows = rows_in("held_out", view.source.load().rows_of(view.classes))
    return [
        Decoder(partial(decode, side.renderer(device, "held_out")), count * min(map(len, rows))),
        Decoder(partial(decode, side.renderer(device, "all"))),
    ]


def exact_decoder(count: int) -> Decoder:
    """The decoder of a variable that is the class labels themselves."""
    return Decoder(lambda classes, generator: 1e3 * one_hot(classes, count).double())


def floor_nats(
    decoders: Sequence[Decoder], channel: Channel, sources: int, device: torch.device
) -> float:
    """A 95% lower bound on the MI, clipped to lie between 0 and the ceiling."""
    generator = torch_generator(derive_rng("floor"), device)
    sent, received = channel.drawer(device)((PAIRS, sources), generator)
    prior, matrix, log_ratio = (
        torch.tensor(each, dtype=torch.float64, device=device)
        for each in (channel.prior, channel.matrix, channel.pointwise_nats)
    )
    x = _posteriors(decoders[0], sent, prior, generator) @ log_ratio.exp()
    y = _posteriors(decoders[1], received, prior @ matrix, generator)
    losses, log_partitions = [], []
    for rows in torch.arange(PAIRS, device=device).split(PAIRS_AT_ONCE):
        scores = sum(torch.log(x[rows, s] @ y[rows, s].T) for s in range(sources))
        true = sum(log_ratio[sent[rows, s]][:, received[rows, s]] for s in range(sources))
        assert isinstance(scores, Tensor) and isinstance(true, Tensor)  # noqa: PT018
        losses.append((true - scores).diagonal())
        # Paired and unpaired entries together estimate E[e^f], each weighted by how likely it
        # was to be drawn. Unpaired ones alone would miss the rare matches that dominate it.
        drawn = torch.logaddexp(true, true.new_tensor(math.log(len(rows) - 1)))
        log_partitions.append((scores - drawn).logsumexp((0, 1)) - math.log(len(rows)))
    sampled = float(torch.stack(log_partitions).logsumexp(0)) - math.log(len(log_partitions))
    # At tens of bits, sampling underestimates E[e^f]. This is its value if the decoder's errors
    # in different sources are independent.
    if_independent = float((x.mean(0) * y.mean(0)).sum(-1).log().sum())
    variance, mean = map(float, torch.var_mean(torch.cat(losses)))
    # Every source, on both sides, shows the same few held-out examples.
    share = 1 / PAIRS + 2 * sources / min(decoder.examples for decoder in decoders)
    lost = mean + max(sampled, if_independent) + STANDARD_ERRORS * math.sqrt(variance * share)
    ceiling = sources * channel.nats
    return min(max(ceiling - lost, 0), ceiling) if math.isfinite(lost) else 0.0


def _posteriors(
    decoder: Decoder, classes: Tensor, prior: Tensor, generator: torch.Generator
) -> Tensor:
    """Class posteriors after temperature scaling, so that a useless decoder gives the prior."""
    evidence = torch.cat([decoder.read(rows, generator) for rows in classes.split(PAIRS_AT_ONCE)])

    def logits(sharpness: float) -> Tensor:
        return sharpness * evidence + prior.log()

    def loss(sharpness: float) -> float:
        return float(cross_entropy(logits(sharpness).flatten(0, 1), classes.flatten()))

    return logits(float(minimize_scalar(loss, bounds=(0, LARGEST_INVERSE_TEMPERATURE)).x)).softmax(
        -1
    )


class _DecoderNetwork(nn.Module):
    """One MLP for all (B, pieces, D) pieces, standardised by the statistics of `reference`."""

    def __init__(self, reference: Tensor, outputs: int) -> None:
        super().__init__()
        _, pieces, features = reference.shape
        variance, mean = torch.var_mean(reference, dim=(0, 1))
        # The mean variance keeps a feature that is nearly always constant from being blown up.
        scale = (variance + 0.1 * variance.mean() + 1e-30).rsqrt()
        self.mean, self.scale = nn.Buffer(mean), nn.Buffer(scale)
        self.layers = nn.Sequential(
            *(nn.Linear(features, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()),
            nn.Linear(WIDTH, outputs // pieces),
        )

    def forward(self, pieces: Tensor) -> Tensor:
        logits: Tensor = self.layers((pieces - self.mean) * self.scale)
        return logits

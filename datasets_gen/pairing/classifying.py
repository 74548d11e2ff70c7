"""Training a network to name the class of each source, for trained encoders and for decoders."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from mibench.core.networks.adam import Adam
from mibench.core.types import Progress, no_progress
from mibench.datasets_gen.pairing.views import Renderer, View

BATCH_SIZE = 64
PEAK_LEARNING_RATE = 2e-3


def fit_classifier(
    network: nn.Module,
    view: View,
    render: Renderer,
    steps: int,
    generator: torch.Generator,
    progress: Progress = no_progress,
) -> None:
    """Train by cross-entropy on balanced classes, so that the logits are log-likelihoods.

    Args:
        network: Gives sources × classes logits for each input.
    """
    optimizer = Adam(network.train().parameters())
    count, shape = len(view.classes), (BATCH_SIZE, view.sources)
    for step in range(steps):
        done = (step + 0.5) / steps
        learning_rate = PEAK_LEARNING_RATE * min(10 * done, (1 - done) / 0.9)
        classes = torch.randint(count, shape, generator=generator, device=generator.device)
        with torch.enable_grad():
            logits = network(render(classes, generator)).reshape(-1, count)
            optimizer.step(cross_entropy(logits, classes.flatten()), learning_rate)
        progress(1 / steps)
    network.eval()

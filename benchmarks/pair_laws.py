"""Laws of two columns, with their MI by quadrature.

`adaptive` was tuned on `random_law(0)` to `random_law(189)`.
`REPORTED` are those that the docs quote.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import entr, expit, softmax

NORMAL, UNIFORM = stats.norm(), stats.uniform()
GRID = 3000


def same(values):
    return values


def to_step(step):
    return lambda values: np.round(values / step) * step


def as_labels(values):
    return np.round(values).astype(int)


def heaped(values):
    """Prices: most are pulled to the nearest half, and the rest have cents."""
    halves = np.round(2 * values) / 2
    return np.where(np.abs(values - halves) < 0.17, halves, np.round(values, 2))


@dataclass(frozen=True)
class Law:
    """Y given X is a mixture: `parts(x)` lists its weights and distributions.

    Both are then recorded through a map, such as rounding. Integers are labels.
    """

    x: Any
    parts: Callable
    x_map: Callable = same
    y_map: Callable = same

    def sample(self, rows, rng):
        x, y = self._raw(rows, rng)
        return self.x_map(x), self.y_map(y)

    def _raw(self, rows, rng):
        x = self.x.rvs(size=rows, random_state=rng).astype(float)
        weights, parts = zip(*self.parts(x), strict=True)
        limits = np.cumsum([np.broadcast_to(weight, rows) for weight in weights], axis=0)
        chosen = (rng.random(rows) > limits[:-1]).sum(axis=0)
        draws = np.array([part.rvs(size=rows, random_state=rng) for part in parts], float)
        return x, draws[chosen, np.arange(rows)]

    @cached_property
    def nats(self):
        x = self.x.ppf((np.arange(GRID) + 0.5) / GRID)
        sample = np.sort(self._raw(100 * GRID, np.random.default_rng(0))[1])
        edges = np.unique(sample[100::100])
        below = sum(weight * part.cdf(edges) for weight, part in self.parts(x[:, None]))
        table = np.diff(np.broadcast_to(below, (GRID, len(edges))), prepend=0, append=1) / GRID
        table = pd.DataFrame(table.clip(0)).groupby(self.x_map(x)).sum()
        table = table.T.groupby(self.y_map(np.append(edges, sample[-1]))).sum().to_numpy()
        return float(entr(table.sum(0)).sum() + entr(table.sum(1)).sum() - entr(table).sum())


def curve(x, mean, scale, noise=stats.norm, **maps):
    return Law(x, lambda x: [(1, noise(loc=mean(x), scale=scale))], **maps)


def gaussian(rho, **maps):
    return curve(NORMAL, lambda x: rho * x, np.sqrt(1 - rho**2), **maps)


def classes(x, shares, **maps):
    """Y is a label, with the probabilities that `shares(x)` lists."""
    return Law(
        x,
        lambda x: [(share, stats.randint(c, c + 1)) for c, share in enumerate(shares(x))],
        y_map=as_labels,
        **maps,
    )


def ring(x, scale):
    height = np.sqrt((1 - x**2).clip(0))
    return [(0.5, stats.norm(height, scale)), (0.5, stats.norm(-height, scale))]


def checkerboard(x):
    odd = np.floor(4 * x) % 2
    return [(np.where(odd == row % 2, 0.45, 0.05), stats.uniform(row)) for row in range(4)]


def zipf(count):
    weights = 1 / np.arange(1, count + 1)
    return stats.rv_discrete(values=(np.arange(count), weights / weights.sum()))


REPORTED = {
    "Independent": gaussian(0.0),
    "Gaussian, ρ = 0.3": gaussian(0.3),
    "Gaussian, ρ = 0.6": gaussian(0.6),
    "Gaussian, ρ = 0.9": gaussian(0.9),
    "Gaussian, ρ = 0.99": gaussian(0.99),
    "Uniform noise": curve(UNIFORM, same, 0.4, stats.uniform),
    "Student's t, uncorrelated": Law(
        stats.t(3), lambda x: [(1, stats.t(4, 0, np.sqrt((3 + x**2) / 4)))]
    ),
    "Folded": curve(NORMAL, np.abs, 0.5),
    "Weak parabola": curve(NORMAL, np.square, 3.0),
    "Sine, two periods": curve(UNIFORM, lambda x: np.sin(4 * np.pi * x), 0.6),
    "Sine, eight periods": curve(UNIFORM, lambda x: np.sin(16 * np.pi * x), 0.3),
    "Ring": Law(stats.arcsine(-1, 2), lambda x: ring(x, 0.15)),
    "Cross": Law(NORMAL, lambda x: [(0.5, stats.norm(x, 0.4)), (0.5, stats.norm(-x, 0.4))]),
    "Checkerboard": Law(UNIFORM, checkerboard),
    "Growing spread": Law(NORMAL, lambda x: [(1, stats.norm(0, np.exp(0.5 * x)))]),
    "A line with 20% outliers": Law(
        NORMAL, lambda x: [(0.8, stats.norm(x, 0.3)), (0.2, stats.norm(0 * x, 3))]
    ),
    "Rounded Gaussian": gaussian(0.7, x_map=to_step(0.25), y_map=to_step(0.25)),
    "Heaped prices": curve(stats.gamma(5, 0, 4), lambda x: 1 + x / 10, 0.9, y_map=heaped),
    "Poisson counts": Law(NORMAL, lambda x: [(1, stats.poisson(np.exp(1 + 0.5 * x)))]),
    "Mostly zeros": curve(NORMAL, lambda x: x - 1, 1.0, y_map=lambda y: y.clip(0)),
    "Two classes": classes(NORMAL, lambda x: [expit(1.5 * x), expit(-1.5 * x)]),
    "Five classes": curve(stats.randint(0, 5), lambda c: np.sin(2 * c), 0.8, x_map=as_labels),
}


def _pattern(rng):
    """Blocks of a grid, or Gaussian clusters."""
    size = rng.integers(2, 7)
    shares = softmax(rng.uniform(0.3, 2.5) * rng.normal(size=(size, size)), axis=1)
    if rng.random() < 0.5:
        parts = [stats.uniform(row) for row in range(size)]
        return Law(
            UNIFORM, lambda x: [(shares[(x * size).astype(int), i], parts[i]) for i in range(size)]
        )
    (across, up), scale = rng.normal(size=(2, size + 1)), rng.uniform(0.2, 0.7)

    def clusters(x):
        weights = softmax([-((x - each) ** 2) / (2 * scale**2) for each in across], axis=0)
        return [(weight, stats.norm(mean, scale)) for weight, mean in zip(weights, up, strict=True)]

    return Law(NORMAL, clusters)


def random_law(seed):
    """A curve, branches, counts or classes, of any strength and detail, and perhaps rounded."""
    rng = np.random.default_rng([27, seed])

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    x = pick(
        NORMAL, NORMAL, stats.uniform(-1.7, 3.4), stats.expon(-1), stats.t(5), stats.skewnorm(4)
    )
    grid = x.ppf(np.linspace(0.005, 0.995, 200))

    def shape():
        rates, phases = between(0.4, 12) * rng.uniform(0.5, 1, 3), rng.uniform(0, 7, 3)
        place, terms = rng.normal(0, 0.5), rng.integers(1, 4)
        f = pick(
            same,
            same,
            lambda x: np.tanh(2 * (x - place)),
            lambda x: np.abs(x - place) ** 1.5,
            lambda x: np.sin(rates[0] * x) + x * place,
            *[lambda x: sum(np.sin(rates[i] * x + phases[i]) for i in range(terms))] * 2,
        )
        return lambda x: (f(x) - f(grid).mean()) / (f(grid).std() + 1e-9)

    f, g, scale = shape(), shape(), between(0.08, 8)
    noise = pick(stats.norm, stats.norm, stats.norm, stats.laplace, stats.uniform, stats.expon)
    spread, share, count = (
        pick(0, 0, 0, between(0.1, 0.8)),
        rng.uniform(0.3, 0.9),
        pick(2, 3, 6, 12),
    )
    maps = {
        "x_map": pick(*[same] * 6, to_step(between(0.05, 1))),
        "y_map": pick(*[same] * 6, to_step(between(0.05, 1) * np.hypot(1, scale)), heaped),
    }
    offsets, slopes = rng.normal(size=(2, 12))

    def around(mean, x):
        return noise(loc=mean, scale=scale * np.exp(spread * g(x).clip(-3, 3)))

    def shares(x):
        logits = [offsets[c] + slopes[c] * (f, g)[c % 2](x) / scale / 2 for c in range(count)]
        return softmax(logits, axis=0)

    plain = Law(x, lambda x: [(1, around(f(x), x))], **maps)
    if seed % 1000 >= 160:
        return _pattern(rng)
    return pick(
        *[plain] * 4,
        gaussian(1 / np.hypot(1, scale), **maps),
        Law(x, lambda x: [(share, around(f(x), x)), (1 - share, around(-g(x), x))], **maps),
        Law(x, lambda x: [(0.5, around(f(x), x)), (0.5, around(-f(x), x))], **maps),
        Law(x, lambda x: [(1, stats.poisson(np.exp(offsets[0] + np.tanh(f(x)) / (0.3 + scale))))]),
        classes(x, shares, x_map=maps["x_map"]),
        curve(zipf(count), lambda c: offsets[c.astype(int)], scale, noise, x_map=as_labels),
    )

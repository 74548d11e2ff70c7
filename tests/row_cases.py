"""Samples with and without dependent rows. Each is a function of a generator and a row count."""

import numpy as np
import pandas as pd


def normal(rng, *shape):
    return rng.normal(size=shape)


def correlated(rng, n, noise=1.0):
    x = normal(rng, n)
    return x, x + noise * normal(rng, n)


def ar(rng, n, coefficient=0.99):
    values = normal(rng, n)
    values[0] /= np.sqrt(1 - coefficient**2)
    for t in range(1, n):
        values[t] += coefficient * values[t - 1]
    return values * np.sqrt(1 - coefficient**2)


def walk(rng, n):
    return normal(rng, n).cumsum()


def runs(rng, n, length=25, classes=3):
    return rng.integers(classes, size=n)[np.cumsum(rng.random(n) < 1 / length) % n]


def subjects(rng, n, size=25, spread=1.0):
    return spread * normal(rng, n)[np.arange(n) // size] + normal(rng, n)


def on(x, function):
    return x, function(x)


def both(function, pair):
    return tuple(function(side) for side in pair)


def take(pair, rows):
    return both(lambda side: side[rows], pair)


def sort(pair, key):
    return take(pair, np.lexsort(np.atleast_2d(key(*pair))))


def zeroed(rng, pair, share, value=0.0):
    is_kept = rng.random(len(pair[0])) > share
    return both(lambda side: np.where(is_kept, side.T, value).T, pair)


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def body_mass(rng, n):
    height, weight = (170 + 8 * normal(rng, n)).round(), (75 + 10 * normal(rng, n)).round()
    return np.c_[height, weight, weight / height**2]


def noisy_copy(rng, values, share):
    return np.where(rng.random(len(values)) < share, rng.permutation(values), values)


def prototypes(rng, n, width, flips):
    classes = rng.integers(5, size=n)
    return (rng.random((5, width)) < 0.5)[classes] ^ (rng.random((n, width)) < flips), classes


def classes(rng, n, width=3, count=4):
    labels = rng.integers(count, size=n)
    return normal(rng, n, width) * (1 + labels[:, None]) + labels[:, None], labels


def grid(rng, n):
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, int(n**0.5))] * 2), axis=-1).reshape(-1, 2)
    return x, np.sin(4 * x).sum(axis=1) + 0.1 * normal(rng, len(x))


def noisy(rng, scale=1.0, function=lambda x: x):
    return lambda x: function(x) + scale * normal(rng, len(x))


INDEPENDENT = {
    "normal": correlated,
    "float32": lambda r, n: both(np.float32, correlated(r, n)),
    "cauchy": lambda r, n: on(r.standard_cauchy(n), noisy(r)),
    "wide": lambda r, n: on(normal(r, n, 50), lambda x: x + normal(r, n, 50)),
    "whole numbers": lambda r, n: both(lambda v: (10 * v).round(), correlated(r, n)),
    **{
        f"{digits} decimals, noise {noise}": lambda r, n, digits=digits, noise=noise: both(
            lambda v: v.round(digits), correlated(r, n, noise)
        )
        for digits in (1, 2, 3)
        for noise in (1, 0.02, 0.002)
    },
    "rounded, then scaled": lambda r, n: both(lambda v: standard(v.round(2)), correlated(r, n)),
    "rounded, then logarithms": lambda r, n: both(
        lambda v: np.log((100 * np.exp(v)).round() + 1), correlated(r, n, 0.1)
    ),
    "rounded columns": lambda r, n: on(
        (normal(r, n, 1) + 0.1 * normal(r, n, 4)).round(1), lambda x: x[:, 0] > 0
    ),
    "function of rounded x": lambda r, n: on(normal(r, n).round(2), lambda x: np.sin(7 * x)),
    "function of finely rounded x": lambda r, n: on(normal(r, n).round(3), lambda x: np.sin(7 * x)),
    "often the same value": lambda r, n: on(normal(r, n).round(2), lambda x: noisy_copy(r, x, 0.3)),
    "counts": lambda r, n: on(r.poisson(20, n), r.poisson),
    "columns of counts": lambda r, n: on(r.poisson(r.gamma(0.5, 1, (n, 1)), (n, 8)), r.poisson),
    "logarithms of counts": lambda r, n: on(np.log(r.zipf(1.5, n)), noisy(r, 0.1)),
    "proportions": lambda r, n: on(
        r.binomial(trials := r.integers(5, 60, n), 0.4) / trials, noisy(r, 0.05)
    ),
    "a ratio and labels": lambda r, n: (body_mass(r, n)[:, 2], r.integers(2, size=n)),
    "a derived column": lambda r, n: (body_mass(r, n), normal(r, n)),
    "function of two columns": lambda r, n: ((t := body_mass(r, n))[:, :2], t[:, 2]),
    "zero-inflated": lambda r, n: zeroed(r, both(np.exp, correlated(r, n)), 0.4),
    "zero-inflated columns": lambda r, n: zeroed(r, (normal(r, n, 5), normal(r, n, 3)), 0.1),
    "zero-inflated, scaled": lambda r, n: both(standard, zeroed(r, correlated(r, n), 0.3)),
    "code for missing": lambda r, n: zeroed(r, correlated(r, n), 0.1, -999),
    "clipped": lambda r, n: both(lambda v: v.clip(-0.777, 1.234), correlated(r, n, 0.3)),
    "atoms": lambda r, n: zeroed(r, correlated(r, n), 0.5, r.choice([-1, 1], n)),
    "sparse counts": lambda r, n: (r.poisson(0.01, (n, 300)), r.integers(2, size=n)),
    "five doses": lambda r, n: on(np.resize(r.random(5), n), noisy(r, 0.1)),
    "twelve doses in turn": lambda r, n: on(np.resize(np.geomspace(1, 9, 12), n), noisy(r)),
    "fifty doses, sorted": lambda r, n: on(np.linspace(0, 9, 50).repeat(n // 50), noisy(r)),
    "grid": grid,
    "embedded classes": lambda r, n: (normal(r, 10, 16)[codes := r.integers(10, size=n)], codes),
    "bits": lambda r, n: on(r.integers(2, size=(n, 12)), lambda x: x[:, :3].sum(axis=1) % 2),
    "prototypes": lambda r, n: prototypes(r, n, 30, 0.02),
    "questionnaire": lambda r, n: on(
        (3 + 2 * normal(r, n, 1) + 0.5 * normal(r, n, 15)).round().clip(1, 5),
        lambda x: x.sum(axis=1),
    ),
    "table with text": lambda r, n: (
        pd.DataFrame({"age": r.integers(18, 90, n), "town": r.choice(list("abcdefg"), n)}),
        normal(r, n).round(1),
    ),
    "sorted by x": lambda r, n: sort(correlated(r, n), lambda x, y: x),
    "sorted by y, falling": lambda r, n: sort(correlated(r, n, 0.01), lambda x, y: -y),
    "sorted, wavy": lambda r, n: on(np.sort(r.random(n)), noisy(r, 0.1, lambda x: np.sin(20 * x))),
    "evenly spaced x": lambda r, n: on(np.linspace(-2, 2, n), noisy(r, 0.02, lambda x: x**3)),
    "sorted by rounded x": lambda r, n: sort(
        both(lambda v: v.round(1), correlated(r, n)), lambda x, y: x
    ),
    "sorted by one column": lambda r, n: sort(
        on(normal(r, n, 1) + normal(r, n, 20), lambda x: x + normal(r, n, 20)), lambda x, y: x[:, 7]
    ),
    "sorted by label": lambda r, n: sort(classes(r, n), lambda x, y: y),
    "one class after another": lambda r, n: sort(classes(r, n, 30), lambda x, y: (y + 2) % 4),
    "sorted by label, then x": lambda r, n: sort(classes(r, n), lambda x, y: [x[:, 0], y]),
    "sorted by x, with labels": lambda r, n: sort(classes(r, n), lambda x, y: x[:, 0]),
    "sparse, sorted by label": lambda r, n: (r.poisson(0.02, (n, 300)), np.arange(n) * 2 // n),
    "a series on one side": lambda r, n: (ar(r, n), normal(r, n)),
}

CODES = {
    "codes and labels": lambda r, n: on(r.integers(200, size=n), lambda x: r.random(200)[x] < 0.5),
    "codes and values": lambda r, n: on(r.integers(200, size=n), lambda x: normal(r, 200)[x]),
    "noisy codes": lambda r, n: on(
        r.integers(200, size=n), lambda x: noisy_copy(r, r.permutation(200)[x], 0.1)
    ),
    "one-hot": lambda r, n: (np.eye(100)[codes := r.integers(100, size=n)], codes % 2),
}
"""With only a few rows for each code, these cannot be told from copies."""

ORIGINALS = {
    "scalars": lambda r, n: (normal(r, n), normal(r, n)),
    "dependent scalars": lambda r, n: correlated(r, n, 0.3),
    "2 decimals": lambda r, n: (normal(r, n).round(2), normal(r, n).round(2)),
    "3 decimals": lambda r, n: (normal(r, n).round(3), normal(r, n).round(3)),
    "labels": lambda r, n: (normal(r, n), r.integers(2, size=n)),
    "wide": lambda r, n: (normal(r, n, 100), r.integers(3, size=n)),
    "images": lambda r, n: (r.integers(256, size=(n, 1, 8, 8)), r.integers(10, size=n)),
    "bits": lambda r, n: (r.integers(2, size=(n, 64)), r.integers(2, size=n)),
    "rounded columns": lambda r, n: (normal(r, n, 5).round(1), normal(r, n).round(1)),
    "zero-inflated": lambda r, n: zeroed(r, (normal(r, n), normal(r, n)), 0.3),
    "a row number": lambda r, n: (np.c_[r.permutation(n), normal(r, n)], normal(r, n)),
}

COPYING = {
    "twice": lambda r, n: np.arange(n) // 2,
    "five times, shuffled": lambda r, n: r.permutation(n) // 5,
    "bootstrap": lambda r, n: r.integers(n, size=n),
    "a tenth": lambda r, n: r.permutation(n) % (n - n // 10),
    "a few rows often": lambda r, n: np.where(r.random(n) < 0.2, r.integers(5, size=n), range(n)),
}

SERIES = {
    "AR(1), 0.99": lambda r, n: (ar(r, n), ar(r, n)),
    "AR(1), 0.6": lambda r, n: (ar(r, n, 0.6), ar(r, n, 0.6)),
    "rounded AR(1)": lambda r, n: (ar(r, n).round(1), ar(r, n).round(1)),
    "random walks": lambda r, n: (walk(r, n), walk(r, n)),
    "runs of labels": lambda r, n: (runs(r, n), runs(r, n)),
    "runs of labels and a series": lambda r, n: (ar(r, n), runs(r, n)),
    "time among the columns": lambda r, n: (np.c_[np.arange(n), ar(r, n)], ar(r, n)),
}

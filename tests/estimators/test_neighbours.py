"""The one KSG formula, and the searches behind it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import digamma

from mibench.estimators.neighbours import search
from mibench.estimators.neighbours.formula import Points
from mibench.estimators.neighbours.spaces import Exclusion, Space, jittered

kinds_of_space = st.tuples(st.integers(0, 3), st.booleans())


def distances(space):
    points = np.c_[space.points, np.zeros(len(space))]
    found = cdist(points, points, "chebyshev")
    return (
        found
        if space.classes is None
        else np.where(space.classes[:, None] == space.classes, found, np.inf)
    )


@given(
    kinds=st.tuples(kinds_of_space, kinds_of_space, kinds_of_space),
    window=st.sampled_from([None, 0, 2]),
    is_rounded=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_every_back_end_counts_as_brute_force_does(kinds, window, is_rounded, seed):
    rng, n = np.random.default_rng(seed), 200

    def space(width, has_labels):
        points = rng.standard_cauchy((n, width))
        points = jittered(points.round(), rng) if is_rounded else points
        return Space.of(points, rng.permutation(n) % 2 if has_labels else None)

    x, y, z = space(max(1, kinds[0][0]), kinds[0][1]), space(*kinds[1]), space(*kinds[2])
    exclusion = Exclusion() if window is None else Exclusion(rng.permutation(n) // 3, window)
    keys = np.arange(n) if window is None else exclusion.keys
    is_out = np.abs(keys[:, None] - keys) <= exclusion.window
    in_z, in_xz, in_yz = (np.where(is_out, np.inf, distances(s)) for s in (z, z + x, z + y))
    ks = rng.integers(1, 5, n)
    radii = np.sort(np.maximum(in_xz, in_yz))[np.arange(n), ks - 1]
    expected = [1 + (each < radii[:, None]).sum(axis=1) for each in (in_z, in_xz, in_yz)]
    for back_end in (
        search.by_scan,
        search.by_all_pairs,
        *([search.by_tree] if window is None else []),
    ):
        np.testing.assert_array_equal(back_end(x, y, z, ks, exclusion), expected)


@given(
    widths=st.sampled_from([(1, 1), (2, 3), (7, 7)]),
    count=st.sampled_from([2, 5, 40]),
    spread=st.sampled_from([0, 30]),
    k=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_ksg_between_groups_matches_its_formula(widths, count, spread, k, seed):
    def weighted(own, rest, weight):
        total = own + weight * rest
        return digamma(total) - weight * (1 - weight) * rest / (2 * total**2)

    rng = np.random.default_rng(seed)
    groups = rng.permutation(90) % count
    x, y = (rng.normal(size=(90, d)) + spread * rng.normal(size=(count, d))[groups] for d in widths)
    in_x, in_y = (np.abs(side[:, None] - side).max(axis=2) for side in (x, y))
    codes, kraskov, ross = np.arange(90) % 2, [], []
    for row in range(90):
        others = groups != groups[row]
        a, b, total = in_x[row, others], in_y[row, others], digamma(others.sum() + 1)
        radius = np.sort(np.maximum(a, b))[k - 1]
        kraskov.append(total - digamma((a < radius).sum() + 1) - digamma((b < radius).sum() + 1))
        alike = np.sort(a[codes[others] == codes[row]])
        weight = (len(alike) / 44) / ((len(a) - len(alike)) / 45)  # The shares that remain.
        in_all, nearby = len(a) - len(alike), (a < alike[k - 1]).sum() + 1 - k
        overall = weighted(len(alike) + 1, in_all, weight) - digamma(len(alike) + 1)
        ross.append(overall - weighted(k, nearby, weight))
    for other, terms in ((Space.of(y), kraskov), (Space(90, (), codes), ross)):
        points = Points(Space.of(x), other, Space(90), Exclusion(groups))
        assert points.terms(k).nats == pytest.approx(digamma(k) + np.mean(terms))


def test_neighbours_that_run_out_are_infinitely_far():
    line, groups = Space.of(np.c_[[0.0, 1, 5]]), Exclusion(np.array([0, 0, 1]))
    assert search.kth_distances(line, np.array([1, 2, 2]), groups).tolist() == [5, np.inf, 5]


def test_a_tree_counts_a_large_pile_of_ties_as_all_pairs_do():
    rng = np.random.default_rng(0)
    x, y, z = (Space.of(jittered(each.clip(1), rng)) for each in rng.normal(size=(3, 1500, 1)))
    arguments = x, y, z, np.full(1500, 4), Exclusion()
    np.testing.assert_array_equal(search.by_tree(*arguments), search.by_all_pairs(*arguments))


WITHOUT_A_CACHE = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes.clear()  # As when neither the install nor the home is writable.
import mibench
print(mibench.rank({"x": list(range(50))}, [n % 25 for n in range(50)])["bits"]["x"] > 0)
"""


def test_a_read_only_install_compiles_without_a_cache(python):
    result = python("-c", WITHOUT_A_CACHE)
    assert (result.status, result.out) == (0, "True\n"), result.err

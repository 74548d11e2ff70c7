import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, entropy
from torch.nn.functional import one_hot

import mibench
from mibench.datasets_gen.channel import Channel
from mibench.datasets_gen.pairing.floor import Decoder, exact_decoder, floor_nats
from mibench.datasets_gen.pairing.layouts import mosaic, tiles
from mibench.datasets_gen.pairing.views import rows_in

CPU = torch.device("cpu")
FAIR = (0.5, 0.5)


def h2(p):
    return entropy([p, 1 - p])


def either(p, q):
    return p * (1 - q) + q * (1 - p)


def misreading(rate):
    def decode(classes, generator):
        wrong = torch.rand(classes.shape, generator=generator) < rate
        return 10.0 * one_hot(classes ^ wrong, 2).double()

    return Decoder(decode)


@pytest.mark.parametrize(("sources", "flip"), [(1, 0), (10, 0), (10, 0.2), (60, 0)])
def test_a_decoder_that_errs_gives_the_information_of_its_noisy_channel(sources, flip):
    expected = sources * (math.log(2) - h2(either(either(0.05, flip), 0.05)))
    found = floor_nats([misreading(0.05)] * 2, Channel(FAIR, flip), sources, CPU)
    assert 0.88 * expected < found < 1.01 * expected


@settings(max_examples=8)
@given(st.integers(1, 12), st.floats(0, 0.4), st.sampled_from([FAIR, (0.7, 0.2, 0.1)]))
def test_a_perfect_decoder_reaches_the_ceiling(sources, flip, prior):
    channel, exact = Channel(prior, flip), exact_decoder(len(prior))
    found = floor_nats([exact, exact], channel, sources, CPU)
    assert found == pytest.approx(sources * channel.nats, rel=0.02, abs=0.02)


def test_information_that_several_sources_repeat_is_counted_once():
    """X and Y show only how many of ten bits are set."""

    def decode(classes, generator):
        share = classes.double().mean(1, keepdim=True).expand(classes.shape).clamp(0.01, 0.99)
        return torch.stack([1 - share, share], dim=-1).log()

    flip, counts = 0.25, np.arange(11)
    given_x = [
        np.convolve(binom.pmf(range(k + 1), k, 1 - flip), binom.pmf(range(11 - k), 10 - k, flip))
        for k in counts
    ]
    prior = binom.pmf(counts, 10, 0.5)
    truth = entropy(prior) - prior @ entropy(given_x, axis=1)
    assert 0.5 * truth < floor_nats([Decoder(decode)] * 2, Channel(FAIR, flip), 10, CPU) < truth


@pytest.mark.parametrize("seed", range(3))
def test_a_lucky_held_out_part_does_not_lift_the_floor_above_the_truth(tmp_path, seed):
    labels = np.arange(200) % 2
    features = (labels ^ (np.arange(200) < 20)).astype(float)  # A tenth of each class is flipped.
    order = np.random.default_rng(seed).permutation(200)
    np.savez(tmp_path / "a.npz", features=features[order], labels=labels[order])
    (floor,) = mibench.task(f"pairing:dataset={tmp_path / 'a.npz'}").floors_nats(CPU)
    assert floor < 10 * (math.log(2) - h2(either(0.1, 0.1)))


def test_a_few_easy_held_out_examples_do_not_lift_the_floor_above_the_truth():
    labels = np.arange(40) % 2
    features = labels.astype(float)
    for rows in rows_in("training", [np.flatnonzero(labels == each) for each in (0, 1)]):
        features[rows[:2]] = 1 - features[rows[:2]]  # A tenth of each class, and none held out.
    task = mibench.task("pairing:sources=2", dataset={"features": features, "labels": labels})
    truth = 2 * (math.log(2) - h2(either(0.1, 0.1)))
    assert 0.8 * truth < task.floors_nats(CPU)[0] < truth


def test_tiles_undo_a_mosaic():
    pieces = torch.rand(2, 6, 3, 4, 5)
    assert torch.equal(tiles(mosaic(pieces), 6), pieces)


def test_the_floor_tells_destroyed_information_from_a_weak_estimator(tmp_path, cli):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "noise.npz", features=rng.normal(size=(400, 30)), labels=np.arange(400) % 2)
    np.savez(tmp_path / "tiny.npz", features=np.eye(2), labels=[0, 1])
    tasks = ["digits:sources=4,bits=2/4", "digits:sources=4,size=1", "gaussian"]
    tasks += [f"pairing:dataset={tmp_path / name}.npz,sources=2" for name in ("noise", "tiny")]
    grid = {"samples": 30, "tasks": tasks, "estimators": "kde"}
    results = mibench.sweep(grid, tmp_path, jobs=1)
    legible, also, one_pixel, gaussian, noise, tiny = results["floor_bits"]
    assert (legible, also) == pytest.approx((2, 4), abs=0.1)
    assert one_pixel < 0.5
    assert noise < 0.05  # A decoder could memorise these labels, and is shown other examples.
    assert np.isnan([gaussian, tiny]).all()
    assert "floors" not in cli("sweep", "--dry-run", "--out", tmp_path, as_file(grid, tmp_path)).out
    assert cli("report", tmp_path).status == 0
    assert f"at least {legible:.2f} of 2," in (tmp_path / "report/index.html").read_text()


def as_file(grid, folder):
    (folder / "grid.toml").write_text("\n".join(f"{k} = {v!r}" for k, v in grid.items()))
    return folder / "grid.toml"


@pytest.mark.real_data
def test_the_floor_of_imdb_is_near_the_published_plateau():
    (floor,) = mibench.task("imdb_bert:sources=1").floors_nats(CPU)
    assert floor / math.log(2) == pytest.approx(0.88, abs=0.04)

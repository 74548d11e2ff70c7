"""Classifiers and torch models as people have them: the result is right, or there is none."""

import copy
import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from torch import nn

import mibench
from mibench import MibenchError, losses
from mibench.cli.main import main

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/threshold_risk.py"))


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def rows(count, seed, classes=4):
    rng = np.random.default_rng(seed)
    labels, features = rng.integers(classes, size=count), rng.normal(size=(count, 8))
    features[np.arange(count), labels] += 2
    return {"logits": 2 * features[:, :classes], "features": features, "labels": labels}


def part(data, chosen):
    return {key: values[chosen] for key, values in data.items()}


def joined(*parts):
    return {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}


FITTED, NEW = rows(600, 0), rows(1500, 1)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("spec", "split"),
    [("delta_knn", "val"), ("delta_knn", "train"), ("msp", "val"), ("msp", "train")],
)
def test_fitted_rows_do_not_count_for_a_threshold(tmp_path, spec, split, saved):
    scorer = mibench.fit_scorer(spec, **{split: FITTED})
    if saved:
        scorer.save(tmp_path / "scorer.npz")
        scorer = mibench.load_scorer(tmp_path / "scorer.npz")
    with pytest.raises(MibenchError, match="fitted to all 500 of these rows"):
        scorer.threshold(part(FITTED, slice(500, 0, -1)), risk=0.1)
    with pytest.warns(UserWarning, match="500 of the 2,000 rows do not count"):
        mixed = scorer.threshold(joined(part(FITTED, slice(500)), NEW), risk=0.15)
    assert mixed == scorer.threshold(NEW, risk=0.15)
    assert mixed.coverage > 0


@pytest.mark.parametrize(
    "changed",
    [
        lambda data: data | {"logits": data["logits"].astype(np.float16)},
        lambda data: data | {"logits": data["logits"] + 7},
        lambda data: {"probs": softmax(data["logits"], 1).astype("f4"), "labels": data["labels"]},
        lambda data: part(data, slice(3)),
    ],
)
def test_fitted_rows_are_recognised_in_another_form(changed):
    with pytest.raises(MibenchError, match="fitted to all"):
        mibench.fit_scorer("msp", val=FITTED).threshold(changed(FITTED))


@pytest.mark.parametrize(
    "rounded",
    [
        lambda values: values.astype(np.float16),
        lambda values: torch.tensor(values).bfloat16(),
        lambda values: values.round(4).astype(np.float32),
    ],
)
@pytest.mark.parametrize("kind", ["logits", "probs"])
def test_rounded_rows_certify_only_beside_rows_that_are_rounded_too(rounded, kind, tmp_path):
    data = rows(1200, 0, classes=2)
    full = {kind: softmax(data["logits"], 1) if kind == "probs" else data["logits"]}
    full, short = (
        each | {"labels": data["labels"]} for each in (full, {kind: rounded(full[kind])})
    )
    for fitted, certifying in ((full, short), (short, full)):
        mibench.fit_scorer("msp", train=part(fitted, slice(600))).save(tmp_path / "scorer.npz")
        with pytest.raises(MibenchError, match="same float type and decimals"):
            mibench.load_scorer(tmp_path / "scorer.npz").threshold(certifying, 0.1)
    short["features"] = data["features"]  # Outputs of 16 bits repeat, and so tell no rows apart.
    scorer = mibench.fit_scorer("msp", train=part(short, slice(600)))
    assert scorer.threshold(part(short, slice(600, None)), 0.2).coverage > 0


def test_oversampled_training_rows_are_recognised():
    scorer = mibench.fit_scorer("msp", train=joined(FITTED, FITTED, FITTED))
    with pytest.warns(UserWarning, match="600 of the 2,100 rows"):
        assert scorer.threshold(joined(FITTED, NEW), 0.15) == scorer.threshold(NEW, 0.15)


def test_a_models_rows_are_recognised_at_another_batch_size():
    x, labels = torch.tensor(FITTED["features"]).float(), torch.tensor(FITTED["labels"])
    model = nn.Sequential(nn.Linear(8, 300), nn.ReLU(), nn.Linear(300, 4))
    scorer = mibench.fit_scorer("delta_knn", model=model, val=(x, labels))
    with pytest.raises(MibenchError, match="fitted to all 100"):
        scorer.threshold([(x[[row]], labels[[row]]) for row in range(100)])


def test_a_saved_scorer_holds_no_fitted_row(tmp_path):
    mibench.fit_scorer("msp", train=FITTED).save(tmp_path / "scorer.npz")
    with np.load(tmp_path / "scorer.npz") as arrays:
        assert {arrays[key].dtype.name for key in arrays if arrays[key].size >= 600} == {"uint64"}


def test_a_file_without_fingerprints_keeps_its_threshold_and_certifies_no_other(tmp_path):
    scorer = mibench.fit_scorer("delta_knn", val=FITTED)
    threshold = scorer.threshold(NEW, 0.15)
    scorer.save(path := tmp_path / "scorer.npz")
    with np.load(path) as arrays:
        kept = {key: arrays[key] for key in arrays if not key.startswith("fitted")}
    header = json.loads(str(kept["scorer"])) | {"fitted_rows": [[600, 2.0]]}
    np.savez(path, **kept | {"scorer": json.dumps(header)})
    assert mibench.load_scorer(path).threshold() == threshold
    for each in (path, Path(__file__).parents[1] / "fixtures/format1/scorers/pmi.npz"):
        with pytest.raises(MibenchError, match="fit the scorer again"):
            mibench.load_scorer(each).threshold(FITTED)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_a_forests_new_rows_count_though_their_outputs_repeat(load):
    x, labels = load(return_X_y=True)
    forest = RandomForestClassifier(30, random_state=0).fit(x[::2], labels[::2])
    outputs = {"probs": forest.predict_proba(x), "labels": labels, "features": x}
    train, new = part(outputs, slice(0, None, 2)), part(outputs, slice(1, None, 2))
    scorer = mibench.fit_scorer("msp", train=train)
    unfitted = mibench.fit_scorer("msp", val=train, calibrate="none")
    assert scorer.threshold(new, risk=0.1) == unfitted.threshold(new, risk=0.1)
    with pytest.raises(MibenchError, match="fitted to all"):
        scorer.threshold(train, risk=0.1)


def test_a_forests_training_rows_among_new_ones_are_found_by_their_features():
    data = rows(1500, 0, classes=2)
    x, labels = data["features"], data["labels"]
    forest = RandomForestClassifier(30, random_state=0).fit(x[:600], labels[:600])
    outputs = {"probs": forest.predict_proba(x), "labels": labels}
    scorer = mibench.fit_scorer("msp", train=part(outputs, slice(600)))
    with pytest.raises(MibenchError, match=r"repeat too often.*as features"):
        scorer.threshold(part(outputs, slice(300, None)), 0.1)
    outputs["features"] = x
    scorer = mibench.fit_scorer("msp", train=part(outputs, slice(600)))
    with pytest.warns(UserWarning, match="300 of the 1,200 rows"):
        mixed = scorer.threshold(part(outputs, slice(300, None)), 0.1)
    assert mixed == scorer.threshold(part(outputs, slice(600, None)), 0.1)


def test_thresholds_hold_whatever_share_of_their_rows_was_fitted():
    result = SIMULATION["simulate_overlap"](sets=100)
    assert result["broken"] <= 0.05 < result["broken_if_all_count"]
    assert result["coverage"] > 0.1


def test_the_command_certifies_on_no_training_row(tmp_path, capsys):
    splits = {"train": FITTED, "val": FITTED, "test": NEW}
    arrays = {f"{name}_{key}": each for name, data in splits.items() for key, each in data.items()}
    np.savez(path := tmp_path / "outputs.npz", **arrays)
    assert main(["confidence", str(path), "--score=delta_knn", "--risk=0.1", "--json"]) != 0
    assert "fitted to all 400" in capsys.readouterr().err


def test_a_score_is_not_judged_on_its_reference_rows():
    with pytest.warns(UserWarning, match="600 test rows are also val rows"):
        table = mibench.compare_scores(val=FITTED, test=FITTED)
    assert "reference rows" in table.attrs["unavailable"]["delta_knn"]


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (softmax(NEW["logits"], 1), "sum to 1;"),
        (softmax(NEW["logits"], 1).round(3), "sum to 1;"),
        (100 * softmax(NEW["logits"], 1), "sum to 100"),
        (expit(NEW["logits"][:, 0]), "between 0 and 1"),
        (expit(NEW["logits"]), "between 0 and 1"),
        (softmax(NEW["logits"], 1).round(1), "between 0 and 1"),
    ],
)
def test_probabilities_given_as_logits_are_refused(logits, message):
    with pytest.raises(MibenchError, match=f"test_logits holds probabilities.*{message}"):
        mibench.compare_scores(test={"logits": logits, "labels": NEW["labels"] % 2})


def test_cosine_similarities_pass_as_logits():
    test = {"logits": 0.25 + NEW["logits"] / 100, "labels": NEW["labels"]}
    assert mibench.compare_scores(test=test, scores="msp")["auroc"].item() > 0.7


def test_a_model_that_ends_in_a_softmax_is_refused_even_for_one_row():
    scorer = mibench.fit_scorer("msp", val=FITTED)
    assert scorer.score({"logits": [[0.3, 0.3, 0.2, 0.205]]}).predicted == [0]
    with pytest.raises(MibenchError, match="remove the model's last softmax"):
        scorer.score({"logits": softmax(NEW["logits"][:1], 1)})


@pytest.mark.parametrize(
    ("numbers", "message"), [([1, 2, 3], "count from 1"), ([2, 0, 1], "another order")]
)
def test_labels_that_number_the_classes_otherwise_are_refused(numbers, message):
    clean = part(NEW, NEW["labels"] < 3)
    test = clean | {"labels": np.array(numbers)[clean["labels"]]}
    with pytest.raises(MibenchError, match=f"{message}.*`classes`"):
        mibench.compare_scores(test=test, scores="msp")
    named = mibench.compare_scores(test=test, scores="msp", classes=[*numbers, 4])
    assert named.equals(mibench.compare_scores(test=clean, scores="msp"))


def test_rows_labelled_minus_100_are_left_out():
    is_kept = np.arange(600) % 3 > 0
    marked, clean = (
        FITTED | {"labels": np.where(is_kept, FITTED["labels"], -100)},
        part(FITTED, is_kept),
    )
    assert mibench.compare_scores(test=marked).equals(mibench.compare_scores(test=clean))
    first, second = (
        mibench.probe(nn.Identity(), (each["features"], each["labels"])).iloc[0]
        for each in (marked, clean)
    )
    assert first["bits"] == second["bits"]
    assert np.array_equal(first["pointwise_bits"][is_kept], second["pointwise_bits"])
    assert np.isnan(first["pointwise_bits"][~is_kept]).all()


def test_minus_100_is_left_out_among_labels_of_minus_1_and_1():
    x, signs = FITTED["features"], np.where(FITTED["labels"] > 0, 1, -1)
    marked = mibench.probe(nn.Identity(), (x, np.where(np.arange(600) < 400, signs, -100)))
    assert marked["bits"].equals(mibench.probe(nn.Identity(), (x[:400], signs[:400]))["bits"])


def bright_sides(count, side):
    images, labels = torch.rand(count, 3, side, side), torch.arange(count) % 2
    images[labels == 1, 0, :, : side // 2] += 0.5
    return images, labels


def test_swins_two_layouts_give_one_value_and_square_maps():
    from torchvision.models.swin_transformer import SwinTransformer

    model = SwinTransformer([4, 4], 16, [1, 1], [2, 2], [3, 3], num_classes=2)
    images, labels = bright_sides(60, 48)
    table = mibench.probe(model, (images, labels), ["norm", "permute"])
    assert table["bits"]["norm"] == table["bits"]["permute"] > 0.7
    maps = [
        mibench.saliency(model, train=images[:4], test=images[:2], layer=layer).maps["grad_cam"]
        for layer in ("norm", "")
    ]
    assert maps[0].shape == (2, 6, 6)
    assert np.allclose(*maps)


def test_a_saliency_map_is_no_table_of_windows_by_tokens():
    from torchvision.models import MaxVit

    model = MaxVit((48, 48), 8, 3, [8, 8], [1, 1], 8, 0.0, num_classes=2)
    images, _ = bright_sides(4, 48)
    assert mibench.saliency(model, train=images, test=images).maps["psi"].shape == (4, 6, 6)


class ChannelsLast(nn.Module):
    def forward(self, x):
        return x.movedim(1, -1).contiguous() * 2


def test_the_channels_are_followed_where_all_axes_are_equally_long():
    model = nn.Sequential(nn.Conv2d(3, 8, 1), ChannelsLast(), nn.Identity())
    bits = mibench.probe(model, bright_sides(60, 8), ["0", "2"])["bits"]
    assert bits["0"] == pytest.approx(bits["2"])


def test_an_ambiguous_channel_axis_is_asked_for():
    images, labels = bright_sides(60, 3)
    with pytest.raises(MibenchError, match="set channel_axis=1 or channel_axis=-1"):
        mibench.probe(nn.Identity(), (images, labels))
    first = mibench.probe(nn.Identity(), (images, labels), channel_axis=1)
    last = mibench.probe(nn.Identity(), (images.movedim(1, -1), labels), channel_axis=-1)
    assert first["bits"].item() == last["bits"].item()


def pairs(count, scale=1.0, offset=0.0):
    x, noise = torch.randn(2, count, 2, dtype=torch.float64)
    return x, scale * (0.8 * x + 0.6 * noise) + offset


@pytest.mark.parametrize(("scale", "offset"), [(0.001, 0), (1000, 0), (0.01, 1e6)])
def test_club_reaches_its_closed_form_in_any_units(scale, offset):
    club = losses.CLUB(2, 2, width=16)
    for _ in range(300):
        club.fit_step(*pairs(128, scale, offset))
    assert club(*pairs(2000, scale, offset)).item() == pytest.approx(2 * 0.64 / 0.36, rel=0.12)


@pytest.mark.parametrize("name", losses.__all__)
def test_no_loss_depends_on_its_inputs_units(name):
    first = getattr(losses, name)(2, 2, width=8)
    second, units = copy.deepcopy(first), torch.tensor([1e-4, 1e25])
    for _ in range(3):
        x, y = pairs(32)
        assert first.loss(x, y).item() == pytest.approx(
            second.loss(x * units + 5, (y / units).float()).item(), abs=1e-4
        )


def test_a_loss_that_was_saved_without_statistics_keeps_its_values():
    bound, (x, y) = losses.InfoNCE(2, 2, width=8), pairs(32, scale=3)
    bound.load_state_dict({k: v for k, v in bound.state_dict().items() if k.startswith("critic")})
    raw = losses.InfoNCE(critic=bound.critic)(x.float(), y.float())
    assert [bound(x, y).item(), bound(x, y).item()] == pytest.approx([raw.item()] * 2)


def test_estimates_in_threads_give_the_serial_values_and_keep_the_callers_state():
    x, y, _ = mibench.task("gaussian:dim=2,bits=1").sample(200)
    specs = [f"{name}:width=16,max_steps=30" for name in ("infonce", "nwj", "flow", "minde")]
    together = threading.Barrier(len(specs))

    def estimate(spec):
        together.wait()
        return mibench.estimate(x, y, spec).nats

    serial, state = [mibench.estimate(x, y, spec).nats for spec in specs], torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with ThreadPoolExecutor(len(specs)) as pool:
            assert list(pool.map(estimate, specs)) == serial
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)


def test_one_scorer_serves_several_threads():
    x, labels = torch.tensor(FITTED["features"]).float(), torch.tensor(FITTED["labels"])
    model = nn.Sequential(nn.Linear(8, 16), nn.Dropout(), nn.Linear(16, 4))
    scorer = mibench.fit_scorer("delta_knn", model=model, val=(x, labels))
    batches = list(torch.randn(40, 200, 8))
    serial = [scorer.score(batch).confidence for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal([each.confidence for each in pool.map(scorer.score, batches)], serial)
    assert model.training


def test_a_loader_that_shuffles_keeps_its_rows_with_their_condition():
    x, labels = torch.tensor(FITTED["features"]).float(), torch.tensor(FITTED["labels"])
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, labels), 50, True)
    state = torch.get_rng_state()
    first, second = (
        mibench.probe(nn.Identity(), data, estimator="ksg", given=x[:, 0])["bits"].item()
        for data in (loader, (x, labels))
    )
    assert first == second
    assert torch.equal(torch.get_rng_state(), state)

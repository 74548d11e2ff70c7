import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mibench
from mibench.datasets_gen.sources import locations
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.text import corpus
from mibench.datasets_gen.text.embedding import Embedder


def table(shades=(10, 200, 30)):
    import datasets

    images = [Image.new("L", (5, 4), shade) for shade in shades]
    features = {"picture": datasets.Image(), "label": datasets.ClassLabel(names=["dark", "light"])}
    rows = {"picture": images, "label": [0, 1, -1]}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("MIBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("MIBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "data"


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the Hub, and lists what was asked of it."""
    asked = []
    monkeypatch.setattr(
        "datasets.load_dataset", lambda name, split: asked.append((name, split)) or table()
    )
    return asked


def shades(source):
    locations._load.cache_clear()
    return source.load().items[:, 0, 0, 0].tolist()


def test_missing_embeddings_are_built_on_the_chosen_device(cli, monkeypatch):
    def embed(self, texts, device):
        raise mibench.MibenchError(f"embedding on {device}")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("mibench.core.devices._gpu_problem", lambda device: None)
    monkeypatch.setattr(corpus, "read_corpus", lambda source: corpus.Corpus([], *np.empty((2, 0))))
    monkeypatch.setattr(Embedder, "embed", embed)
    run = ["run", "--task=imdb_bert", "--estimator=cca", "--samples=9"]
    assert "embedding on cuda" in cli(*run).err
    assert "embedding on cpu" in cli(*run, "--device=cpu").err


def test_local_data_comes_first_and_a_change_in_it_is_noticed(data):
    table((1, 2, 3)).to_parquet(data / "mnist" / "train.parquet")
    assert shades(Source("mnist")) == [1, 2]
    before = mibench.task("mnist").data_checksum()
    table((7, 8, 9)).to_parquet(data / "mnist" / "train.parquet")
    assert shades(Source("mnist")) == [7, 8]
    assert mibench.task("mnist").data_checksum() != before


def test_the_hub_is_asked_once_unless_the_cache_is_damaged(hub, tmp_path):
    assert shades(Source("mnist")) == shades(Source("mnist")) == [10, 200]
    assert hub == [("ylecun/mnist", "train")]
    (cached,) = (tmp_path / "cache").glob("*.npz")
    cached.write_bytes(cached.read_bytes()[:100])
    assert shades(Source("mnist")) == [10, 200]
    assert len(hub) == 2


def test_id_split_and_classes_can_be_chosen(hub):
    task = mibench.task("mnist:dataset=a/b,split=test,classes=light/0,sources=1,size=4")
    x, y, _ = task.sample(50)
    assert hub == [("a/b", "test")]
    assert set(np.round(x * 255).ravel()) == {10, 200}
    assert np.array_equal(x, y)


@pytest.mark.parametrize("name", ["mnist", "imdb_bert"])
def test_missing_data_says_where_to_put_it(name, data, cli):
    result = cli("run", "--task", name, "--estimator", "dv", "--steps", 5)
    assert result.status == 2
    assert str(data / name) in result.err.splitlines()[-1]


def test_an_image_folder_of_mixed_sizes_and_modes(tmp_path):
    for label, mode, size in (("cat", "L", (30, 20)), ("dog", "RGB", (300, 200))):
        (tmp_path / "pets" / label).mkdir(parents=True)
        Image.new(mode, size, "white" if label == "cat" else "red").save(
            tmp_path / "pets" / label / "a.png"
        )
    task = mibench.task(f"pairing:dataset={tmp_path / 'pets'},sources=1")
    x, _, _ = task.sample(20)
    assert (task.truth.bits, x.shape) == (1, (20, 3, 64, 64))
    assert {tuple(pixel) for pixel in x[:, :, 9, 9]} == {(1, 1, 1), (1, 0, 0)}


@pytest.mark.parametrize(
    ("arrays", "settings", "cause"),
    [
        ({"x": np.eye(2), "labels": [0, 1]}, "", "no array 'features'"),
        ({"features": np.eye(2), "labels": [0, 1, 1]}, "", "one label a row"),
        ({"features": [[np.nan], [1]], "labels": [0, 1]}, "", "1 NaN"),
        ({"features": np.array([{}, {}]), "labels": [0, 1]}, "", "never unpickled"),
        ({"features": np.full((2, 3, 3), 9.0), "labels": [0, 1]}, "", "between 0 and 1"),
        ({"features": np.eye(2), "labels": [3, 7]}, ",classes=0/1", "choose from 3, 7"),
        ({"features": np.eye(2), "labels": [0, 1]}, ",classes=1/1", "twice"),
        ({"features": np.eye(2), "labels": [0, 1]}, ",size=8", "holds vectors"),
        ({"features": np.eye(2), "labels": [0, 1]}, ",nuisance=1", "needs grey or RGB"),
    ],
)
def test_a_bad_archive_names_its_cause(tmp_path, arrays, settings, cause):
    np.savez(tmp_path / "own.npz", **arrays)
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.task(f"pairing:dataset={tmp_path / 'own.npz'}{settings}").sample(1)


@pytest.mark.parametrize(
    "images",
    [
        [Image.fromarray(np.full((4, 4), value, np.uint16)) for value in (1000, 22000)],
        [Image.new("RGBA", (4, 4), (0, 0, 0, alpha)) for alpha in (0, 255)],
    ],
)
def test_deep_and_transparent_images_stay_apart_in_classes_named_like_splits(tmp_path, images):
    for label, image in zip(("test", "train"), images, strict=True):
        (tmp_path / "own" / label).mkdir(parents=True)
        image.save(tmp_path / "own" / label / "a.png")
    x, y, _ = mibench.task("pairing:sources=1", dataset=tmp_path / "own").sample(2000)
    assert mibench.estimate(x, y, "discrete").bits == pytest.approx(1, abs=0.01)


def test_arrays_as_pandas_gives_them():
    features = pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5]}).convert_dtypes()
    task = mibench.task(
        "pairing:sources=1", dataset={"features": features, "labels": [["u"], ["v"]]}
    )
    assert {tuple(row) for row in task.sample(20).x} == {(1, 0.5), (2, 1.5)}
    with pytest.raises(mibench.MibenchError, match="1 missing"):
        mibench.task("pairing", dataset={"features": features, "labels": ["u", None]})

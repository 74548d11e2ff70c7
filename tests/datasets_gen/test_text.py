import json
import re

import numpy as np
import pandas as pd
import pytest
import torch

import mibench
from mibench.datasets_gen import text
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.text import embedding
from mibench.datasets_gen.text.corpus import read_corpus
from mibench.datasets_gen.text.embedding import Embedder
from tests.conftest import save_model

TEXTS = ["good film", "very very bad plot film", "NA", "bad", "good good plot"] * 2
LABELS = ["pos", "neg", "neg", "neg", "pos"] * 2


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("MIBENCH_CACHE", str(tmp_path / "cache"))
    save_model(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("kind", "layer", "pooling"), [("bert", 1, "mean"), ("gpt2", -1, "last"), ("t5", 2, "first")]
)
def test_batches_give_what_each_text_gives_alone(tmp_path, kind, layer, pooling):
    tokenizer, network = save_model(tmp_path, kind)
    embedder = Embedder(
        model=str(tmp_path), layer=layer, pooling=pooling, max_length=4, batch_size=3
    )
    network = network.encoder if kind == "t5" else network
    for row, each in zip(embedder.embed(TEXTS, torch.device("cpu")), TEXTS, strict=True):
        ids = torch.tensor([tokenizer(each)["input_ids"][:4]])
        states = network(ids, output_hidden_states=True).hidden_states[layer][0].detach()
        expected = {"mean": states.mean(0), "first": states[0], "last": states[-1]}[pooling]
        assert np.allclose(row, expected, atol=1e-5)


def test_an_interrupted_embedding_resumes_and_new_weights_do_not(model, monkeypatch):
    chunks, stop_at, chunk = [], [2], Embedder._chunk

    def counted(self, texts, bar):
        if len(chunks) in stop_at:
            raise KeyboardInterrupt
        chunks.append(texts)
        return chunk(self, texts, bar)

    def embed():
        return Embedder(model=str(model)).embed(TEXTS, torch.device("cpu"))

    monkeypatch.setattr(embedding, "CHUNK_ROWS", 3)
    monkeypatch.setattr(Embedder, "_chunk", counted)
    with pytest.raises(KeyboardInterrupt):
        embed()
    stop_at.clear()
    first = embed()
    assert [each for own in chunks for each in own] == TEXTS
    assert np.array_equal(embed(), first)
    assert len(chunks) == 4
    save_model(model, seed=1)
    embedding._load.cache_clear()
    assert not np.allclose(embed(), first)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet"])
def test_a_file_of_texts_becomes_a_task(tmp_path, model, cli, name):
    table, path = pd.DataFrame({"review": TEXTS, "mood": LABELS}), tmp_path / name
    if name == "a.jsonl":
        path.write_text("\n".join(map(json.dumps, table.to_dict("records"))))
    elif name == "a.parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="," if name == "a.csv" else "\t", index=False, encoding="utf-8-sig")
    out = tmp_path / "out.npz"
    result = cli(
        "embed", path, "--model", model, "--column", "review", "--label", "mood", "--out", out
    )
    assert result.status == 0
    assert re.search("Embedding 10 of 10 texts .* will take about", result.err)
    assert np.load(out)["labels"].tolist() == LABELS
    assert mibench.task(f"pairing:dataset={out},sources=3").sample(5).x.shape == (5, 24)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("txt,label\na,1", [], "did you mean 'txt'"),
        ("text,label\na,1\n,0", [], "text is empty in 1 of 2 rows"),
        ("text,label\na,b,1", [], "line 2 has 3 fields"),
        ("text,label\n", [], "a header and 0 rows"),
        ("text,label\na,1", ["--layer", 3], "has layers 0 to 2"),
        ("text,label\na,1", ["--max-length", 999], "at most 512 tokens"),
        ("text,label\na,1", ["--model", "./nothing"], "cannot load the model"),
    ],
)
def test_bad_input_is_named(tmp_path, model, cli, content, options, cause):
    (tmp_path / "a.csv").write_text(content)
    result = cli(
        "embed", tmp_path / "a.csv", "--model", model, "--out", tmp_path / "a.npz", *options
    )
    assert result.status == 2
    assert cause in result.err.splitlines()[-1]
    assert not (tmp_path / "a.npz").exists()


def test_imdb_bert_builds_its_embeddings_once(tmp_path, model, monkeypatch, caplog):
    (tmp_path / "data/imdb").mkdir(parents=True)
    reviews = pd.DataFrame({"text": TEXTS, "label": [int(each == "pos") for each in LABELS]})
    reviews.to_parquet(tmp_path / "data/imdb/train.parquet")
    monkeypatch.setenv("MIBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(text, "IMDB_MODEL", str(model))
    for _ in range(2):
        assert mibench.task("imdb_bert:sources=2").sample(3).x.shape == (3, 16)
    assert caplog.text.count("will take about") == 1


@pytest.mark.real_data
def test_a_subset_of_the_sorted_reviews_has_both_classes():
    corpus = read_corpus(Source("imdb"))
    subset = corpus.subset(100)
    assert len(corpus.texts) == 25_000
    assert np.bincount(subset.labels).tolist() == [50, 50]
    assert subset.labels[0] == corpus.labels[corpus.texts.index(subset.texts[0])]


def test_quotation_marks_in_a_tsv_file_join_no_rows(tmp_path):
    (tmp_path / "a.tsv").write_text('text\tlabel\n"good\t1\nbad\t0\nplot"\t0\n')
    assert read_corpus(Source(str(tmp_path / "a.tsv"))).texts == ['"good', "bad", 'plot"']

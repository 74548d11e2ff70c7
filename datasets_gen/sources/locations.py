"""Finding a data set: under `MIBENCH_DATA`, at a path, or on the Hugging Face Hub."""

import functools
import logging
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mibench.core.devices import current_device, on_host
from mibench.core.errors import MibenchError, one_line
from mibench.core.seeds import digest
from mibench.datasets_gen import text
from mibench.datasets_gen.sources.cache import cache_folder, cached, make_private, private_folder
from mibench.io.archives import read_arrays
from mibench.io.datasets.arrays import pool_from_arrays, pool_to_arrays, read_labelled_arrays
from mibench.io.datasets.pools import NO_LABELS, Pool

logger = logging.getLogger(__name__)

HUB_IDS = {
    "mnist": "ylecun/mnist",
    "fashion_mnist": "zalando-datasets/fashion_mnist",
    "cifar10": "uoft-cs/cifar10",
    "cifar100": "uoft-cs/cifar100",
    "tiny_imagenet": "zh-plus/tiny-imagenet",
    "stanford_dogs": "Donghyun99/Stanford-Dogs",
    "celeba": "flwrlabs/celeba",
    "imdb": "stanfordnlp/imdb",
}
BUNDLED = ("digits", "breast_cancer", "diabetes")
"""The data sets that come with scikit-learn."""
EMBEDDED = ("imdb_bert", "imdb_minilm")
PUBLIC = frozenset({*HUB_IDS, *BUNDLED, *EMBEDDED, "stl10"})
"""The built-in data sets. Any other is a user's own."""
FILE_SUFFIXES = (".npz", ".csv", ".tsv", ".jsonl", ".parquet")
DECODER_VERSION = 1


@dataclass(frozen=True)
class Source:
    """Where a pool comes from. An empty column name stands for the data set's usual one.

    Attributes:
        side: Unless it is 0, images that are large or differ in size are fitted to this square.
    """

    dataset: str
    split: str = "train"
    column: str = ""
    label_column: str = ""
    side: int = 0

    def load(self) -> Pool:
        if self.dataset in BUNDLED:
            return _bundled(self.dataset, self.label_column != NO_LABELS)
        path = self.local_path()
        if path is None and self.dataset in EMBEDDED:
            path = _embedded_reviews(self)
        if path is None:
            return _load(self, HUB_IDS.get(self.dataset, self.dataset), (), cache_folder())
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        state = tuple((str(f), (s := f.stat()).st_size, s.st_mtime_ns) for f in files if f.exists())
        return _load(self, str(path), state, cache_folder())

    def installation_advice(self) -> str:
        root = os.environ.get("MIBENCH_DATA")
        folder = Path(root or "$MIBENCH_DATA", self.dataset)
        if self.dataset in EMBEDDED:
            advice = f"put {self.split}.npz, with arrays 'features' and 'labels', in {folder}"
        else:
            advice = f"put its files ({self.split}.parquet) in {folder}"
        return advice if root else f"{advice} (MIBENCH_DATA is not set)"

    def local_path(self) -> Path | None:
        # A built-in's name is not looked up in the working folder, where a sweep's output may
        # have the same name.
        candidates = [] if self.dataset in PUBLIC else [Path(self.dataset).expanduser()]
        if root := os.environ.get("MIBENCH_DATA"):
            candidates.append(Path(root, self.dataset).expanduser())
        for path in candidates:
            if (archive := path / f"{self.split}.npz").exists():
                return archive.resolve()
            if path.exists():
                return path.resolve()
        if self.dataset.endswith(FILE_SUFFIXES) or self.dataset.startswith((".", "/", "~")):
            raise MibenchError(f"there is no file or folder {self.dataset}")
        return None


def keep_in_cache(data: Any, column: str = "", label_column: str = "") -> Path:
    """Save data from memory under a hash of its content, where workers can read it.

    Args:
        data: A Hugging Face data set, or a mapping with `features` and `labels`.
    """
    has_labels = label_column != NO_LABELS
    if isinstance(data, Mapping) and "features" in data and ("labels" in data or not has_labels):
        labels = np.asarray(on_host(data["labels"])) if has_labels else None
        pool = Pool.from_arrays(np.asarray(on_host(data["features"])), labels)
    elif hasattr(data, "with_format") and hasattr(data, "features"):
        from mibench.io.datasets.decoding import decode

        pool = decode(data, column, label_column)
    else:
        form = '{"features": ..., "labels": ...}' if has_labels else '{"features": ...}'
        raise MibenchError(
            f"dataset is a name, a path, one split of a Hugging Face data set, or {form}"
        )
    path = cache_folder() / "own" / f"{digest(pool.checksum, pool.names, pool.items.shape)}.pool"
    cached(path, lambda: pool_to_arrays(pool))
    return path


@functools.lru_cache(maxsize=8)
def _load(source: Source, origin: str, state: tuple[object, ...], cache: Path) -> Pool:
    """The pool at `origin`. `state` describes its files, so that a change in them is noticed."""
    if origin.endswith(".npz"):
        return read_labelled_arrays(Path(origin), source.column, source.label_column)
    if origin.endswith(FILE_SUFFIXES) and source.label_column == NO_LABELS:
        return _table_of_numbers(Path(origin), source.column)
    if origin.endswith(".pool") and (arrays := read_arrays(Path(origin))):
        return pool_from_arrays(arrays)
    side = [source.side] if source.side else []
    choice = source.split, source.column, source.label_column, *side
    key = digest(origin, state, *choice, DECODER_VERSION)
    return pool_from_arrays(cached(cache / f"{key}.npz", lambda: pool_to_arrays(_decode(source))))


def _table_of_numbers(path: Path, columns: str) -> Pool:
    """The complete rows of a table's numeric columns, or of those that `columns` matches."""
    from mibench.io.tables.options import UNREADABLE
    from mibench.io.tables.reading import Reading, read_file

    reading = Reading(keeps_missing=True, by_column=("dataset",))
    table = read_file(path, {"dataset": [columns or "*"]}, reading)["dataset"]
    for name, reason in table.attrs.get(UNREADABLE, {}).items():
        logger.warning("left out %s", reason.partition(";")[0])
        table = table.drop(columns=name)
    if (numbers := table.select_dtypes("number").dropna()).empty:
        raise MibenchError(f"{path} has no complete row of numbers")
    return Pool.from_arrays(numbers.to_numpy(float), None)


def open_table(source: Source) -> Any:
    """The source as a Hugging Face data set."""
    from mibench.io.datasets import decoding

    path = source.local_path()
    origin = str(path or HUB_IDS.get(source.dataset, source.dataset))
    try:
        if path is None or source.dataset in PUBLIC:
            return decoding.open_table(origin, source.split)
        copies = private_folder(cache_folder() / "tables")  # `datasets` copies what it opens.
        table = decoding.open_table(origin, source.split, cache_dir=str(copies))
        make_private(*copies.rglob("*"))
        return table
    except Exception as error:  # `datasets` raises many unrelated types.
        cause = one_line(error)[:160]
        if path:
            raise MibenchError(f"cannot read the data set in {origin}: {cause}") from error
        raise MibenchError(
            f"data set {source.dataset!r} is not on this machine, and {origin} did not load from "
            f"the Hub ({cause}): {source.installation_advice()}"
        ) from error


def _decode(source: Source) -> Pool:
    from mibench.io.datasets.decoding import decode

    return decode(open_table(source), source.column, source.label_column, source.side)


def _embedded_reviews(source: Source) -> Path:
    """IMDB's embeddings in the cache, where they are built on first use."""
    is_bert = source.dataset == "imdb_bert"
    model = text.IMDB_MODEL if is_bert else text.SENTENCE_MODEL
    path = cache_folder() / source.dataset / f"{digest(model, source.split)}.npz"
    if not zipfile.is_zipfile(path):
        from mibench.datasets_gen.text.corpus import read_corpus
        from mibench.datasets_gen.text.embedding import Embedder

        try:
            reviews = read_corpus(Source("imdb", source.split))
            embedder = Embedder(model=model, pooling="first")
            if not is_bert:
                reviews, embedder = reviews.subset(10_000), Embedder(model=model, max_length=64)
            features = embedder.embed(reviews.texts, current_device())
        except MibenchError as error:
            raise MibenchError(
                f"cannot build the {source.dataset} embeddings: {error}; "
                f"or {source.installation_advice()}"
            ) from error
        cached(path, lambda: {"features": features, "labels": reviews.labels})
    return path


@functools.cache
def _bundled(name: str, has_labels: bool) -> Pool:
    import sklearn.datasets

    found = getattr(sklearn.datasets, f"load_{name}")()
    items = found.images.astype(np.float32) / 16 if name == "digits" else found.data
    return Pool.from_arrays(items, found.target if has_labels else None)

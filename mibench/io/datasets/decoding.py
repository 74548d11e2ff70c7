"""Turning a Hugging Face data set into arrays."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from PIL import Image, ImageOps

from mibench.core.errors import MibenchError, one_line, unknown
from mibench.core.types import Array
from mibench.io.datasets.pools import NO_LABELS, Pool

LARGEST_KEPT_SIDE = 128
COMMON_SIDE = 64
"""Images that are larger than `LARGEST_KEPT_SIDE`, or differ in size, are fitted to this square."""


def open_table(origin: str, split: str, **options: str) -> Any:
    """A split of a Hub data set, of a folder of Parquet files or of an image folder.

    Args:
        options: For `datasets`, such as its `cache_dir`.
    """
    folder = Path(origin)
    if split not in ("train", "test") and (file := folder / f"{split}.parquet").is_file():
        # `load_dataset` renames splits like `valid`.
        return datasets.Dataset.from_parquet(str(file), **options)
    pictures = (
        [f for f in folder.glob("*/*") if f.suffix.lower() in Image.registered_extensions()]
        if folder.is_absolute()
        else []
    )
    if not pictures:
        return datasets.load_dataset(origin, split=split, **options)
    # The files are listed here because `datasets` would take a class named train for a split.
    shown = sorted(
        f for f in pictures if not f.name.startswith(".") and not f.parent.name.startswith(".")
    )
    rows = {"image": list(map(str, shown)), "label": [file.parent.name for file in shown]}
    return datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())


def decode(table: Any, column: str, label_column: str, side: int = 0) -> Pool:
    column, label_column = chosen_columns(table, column, label_column)
    kept, codes, names = labels_of(table, label_column)
    if isinstance(table.features[column], datasets.Image):
        items = _stack_images(table.select_columns(column), column, side or COMMON_SIDE)
    else:
        items = np.asarray(table.with_format("numpy")[column][:])
    return Pool(Pool.from_arrays(items[kept], codes).items, codes, names)


def chosen_columns(table: Any, column: str, label_column: str) -> tuple[str, str]:
    features = table.features
    images = [name for name, kind in features.items() if isinstance(kind, datasets.Image)]
    chosen = column or (images[0] if images else "features"), label_column or "label"
    for setting, name in zip(("column", "label_column"), chosen, strict=True):
        if name not in features and name != NO_LABELS:
            raise unknown(setting, name, features)
    return chosen


def labels_of(table: Any, column: str) -> tuple[Array, Array, tuple[str, ...]]:
    """The rows that have a label, their class numbers, and the names of the classes."""
    if column == NO_LABELS:
        return np.arange(len(table)), np.zeros(len(table), int), ("0",)
    alone = table.select_columns(column)
    if missing := alone.with_format("arrow")[:][column].null_count:
        raise MibenchError(f"{column} holds {missing} missing values")
    labels = np.asarray(alone.with_format("numpy")[column][:])
    if isinstance(table.features[column], datasets.ClassLabel):
        kept = np.flatnonzero(labels >= 0)  # The Hub marks rows that have no label with −1.
        return kept, labels[kept].astype(int), tuple(table.features[column].names)
    pool = Pool.from_arrays(rows := np.arange(len(labels)), labels)
    return rows, pool.codes, pool.names


def square(pictures: Any, row: int, side: int) -> Array:
    """One image from a table whose only column is images, as (side, side, 3) bytes."""
    with _decoding():
        (image,) = pictures[row].values()
        if not isinstance(image, Image.Image):
            raise MibenchError(f"the column {pictures.column_names[0]!r} holds no images")
        return np.asarray(_fit(_opaque_bytes(image).convert("RGB"), side))


def _stack_images(table: Any, column: str, side: int) -> Array:
    with _decoding():
        images = [
            _fit(image, side) if max(image.size) > LARGEST_KEPT_SIDE else image
            for rows in table.iter(batch_size=64)
            for image in map(_opaque_bytes, rows[column])
        ]
    if len({image.size for image in images}) > 1:
        images = [_fit(image, side) for image in images]
    mode = "L" if all(image.mode in ("1", "L") for image in images) else "RGB"
    return np.stack([np.asarray(image.convert(mode)) for image in images])


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MibenchError(f"cannot decode an image: {one_line(error)}") from error


def _opaque_bytes(image: Image.Image) -> Image.Image:
    """Scale 16-bit images to 8 bits, and put transparent ones on grey. Pillow does neither."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise MibenchError("32-bit images have no fixed range; give them as floats from 0 to 1")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image


def _fit(image: Image.Image, side: int) -> Image.Image:
    return ImageOps.fit(image, (side, side))

"""Turning a Hugging Face data set into arrays."""

from pathlib import Path
from typing import Any

import datasets
import numpy as np
from PIL import Image, ImageOps

from mibench.core.errors import MibenchError, one_line, unknown
from mibench.core.interfaces import Array
from mibench.datasets_gen.pools import Pool

LARGEST_KEPT_SIDE = 128
COMMON_SIDE = 64
"""Images that are larger than `LARGEST_KEPT_SIDE`, or differ in size, are fitted to this square."""


def open_table(origin: str, split: str) -> Any:
    """A split of a Hub data set, of a folder of Parquet files or of an image folder."""
    folder = Path(origin)
    pictures = (
        [f for f in folder.glob("*/*") if f.suffix.lower() in Image.registered_extensions()]
        if folder.is_absolute()
        else []
    )
    if not pictures:
        return datasets.load_dataset(origin, split=split)
    # Left to itself, `datasets` takes a class named train or test for a split.
    shown = sorted(
        f for f in pictures if not f.name.startswith(".") and not f.parent.name.startswith(".")
    )
    rows = {"image": list(map(str, shown)), "label": [file.parent.name for file in shown]}
    return datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())


def decode(table: Any, column: str, label_column: str) -> Pool:
    features = table.features
    images = [name for name, kind in features.items() if isinstance(kind, datasets.Image)]
    column = column or (images[0] if images else "features")
    label_column = label_column or "label"
    for setting, name in (("column", column), ("label_column", label_column)):
        if name not in features:
            raise unknown(setting, name, features)
    columns = table.with_format("numpy")
    if (
        missing := table.select_columns(label_column)
        .with_format("arrow")[:][label_column]
        .null_count
    ):
        raise MibenchError(f"{label_column} holds {missing} missing values")
    labels = np.asarray(columns[label_column][:])
    if column in images:
        items = _stack_images(table.select_columns(column), column)
    else:
        items = np.asarray(columns[column][:])
    if not isinstance(features[label_column], datasets.ClassLabel):
        return Pool.from_arrays(items, labels)
    labelled = labels >= 0  # The Hub marks rows that have no label with −1.
    checked = Pool.from_arrays(items[labelled], labels[labelled])
    return Pool(checked.items, labels[labelled].astype(int), tuple(features[label_column].names))


def _stack_images(table: Any, column: str) -> Array:
    try:
        images = [
            _fit(image) if max(image.size) > LARGEST_KEPT_SIDE else image
            for rows in table.iter(batch_size=64)
            for image in map(_opaque_bytes, rows[column])
        ]
    except OSError as error:
        raise MibenchError(f"cannot decode an image: {one_line(error)}") from error
    if len({image.size for image in images}) > 1:
        images = [_fit(image) for image in images]
    mode = "L" if all(image.mode in ("1", "L") for image in images) else "RGB"
    return np.stack([np.asarray(image.convert(mode)) for image in images])


def _opaque_bytes(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit values, and drops what only transparency shows."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise MibenchError("32-bit images have no fixed range; give them as floats from 0 to 1")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image


def _fit(image: Image.Image) -> Image.Image:
    return ImageOps.fit(image, (COMMON_SIDE, COMMON_SIDE))

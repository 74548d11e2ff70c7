"""What the tasks with an exact MI on real examples have in common."""

import functools
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Interval

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.seeds import derive_rng, digest
from mibench.core.settings import NonNegative
from mibench.core.types import Array
from mibench.core.units import to_nats
from mibench.datasets_gen.coupling.sides import Side
from mibench.datasets_gen.encoders.encoded import is_trained
from mibench.datasets_gen.pairing.tasks import repeats_warning
from mibench.datasets_gen.sources.cache import cache_folder, cached
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.staircase import Staircase
from mibench.io.datasets.pools import NO_LABELS


@dataclass(frozen=True, kw_only=True)
class OnPools(Staircase):
    """X and Y each show one real example. The data set needs no labels.

    Settings:
        bits: The MI, or a staircase such as 1/2/3.
        attributes: How many numbers of each example carry the dependence, in equal shares.
        dataset: An .npz file, a table of numbers, a folder of images or of Parquet files, or a
            Hub id.
        y_dataset: Another data set for Y. The settings below then apply to X alone.
        nuisance: The greatest brightness η of a CIFAR-10 photograph behind each image.
        encoder, layer, pooling, encoder_steps: As in `pairing`. The features take the place of
            the examples.
        split, column, label_column: Where the examples are in the data set. Labels are read only
            to train an encoder.
    """

    needs_labels: ClassVar[bool] = False

    bits: tuple[NonNegative, ...] = (2.0,)
    attributes: Annotated[int, Interval(ge=1, le=64)] = 2
    dataset: str
    y_dataset: str = ""
    nuisance: Annotated[float, Interval(ge=0, le=0.9)] = 0.0
    encoder: str = "none"
    layer: str = ""
    pooling: bool = False
    encoder_steps: Annotated[int, Ge(0)] = 2000
    split: str = "train"
    column: str = ""
    label_column: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder == "none" and (self.layer or self.pooling):
            raise MibenchError("layer and pooling need an encoder")

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits), "exact")

    def data_checksum(self) -> str:
        checksum = "".join(side.data_checksum() for side in dict.fromkeys(self._sides))
        self._groups  # noqa: B018  It checks the settings against the data.
        return checksum

    def parts_checksum(self) -> str:
        return self._sides[0].encoder_checksum()

    def sample_warnings(self, n: int) -> tuple[str, ...]:
        """If the pool is large enough, an example repeats only once its group is used up."""
        from scipy.stats import binom

        shares = []
        for groups in self._groups:
            size, draws = sum(map(len, groups)) / len(groups), np.arange(n + 1)
            if n > size * len(groups):
                return repeats_warning(-np.expm1(-n / (size * len(groups))))
            in_other_rows = np.clip(2 * (draws - size), 0, draws)
            shares.append(binom.pmf(draws, n, 1 / len(groups)) @ in_other_rows * len(groups) / n)
        return repeats_warning(max(shares))

    def preview(self) -> tuple[Array, Array]:
        """A few images, or the first 32 coordinates of a few vectors."""
        x, y, _ = self.untransformed.sample(4)
        return x if x.ndim == 4 else x[:, None, :32], y if y.ndim == 4 else y[:, None, :32]

    @abstractmethod
    def _group(self, side: Side) -> list[Array]:
        """The rows of the pool that can be drawn, in groups that are drawn equally often."""

    @functools.cached_property
    def _groups(self) -> list[list[Array]]:
        """Those of X and of Y. They are kept on disk, since they take a pass over the pool."""
        design = replace(self.untransformed, bits=(0.0,))

        def stored(side: Side) -> list[Array]:
            def make() -> dict[str, Array]:
                groups = self._group(side)
                return {"rows": np.concatenate(groups), "ends": np.cumsum([*map(len, groups)])}

            data = [each.data_checksum() + each.encoder_checksum() for each in self._sides]
            key = digest(repr(design), self.version, data, self._sides.index(side))
            arrays = cached(cache_folder() / "cells" / f"{key}.npz", make)
            return np.split(arrays["rows"], arrays["ends"][:-1])

        return [stored(side) for side in self._sides]

    @functools.cached_property
    def _sides(self) -> tuple[Side, Side]:
        trains = self.encoder != "none" and self.encoder_steps and is_trained(self.encoder)
        labels = self.label_column if trains else NO_LABELS
        source = Source(self.dataset, self.split, self.column, labels)
        if trains and len(source.load().present_names) < 2:
            raise MibenchError(f"training {self.encoder} needs labels; set encoder_steps=0")
        x = Side(source, self.nuisance, self.encoder, self.layer, self.pooling, self.encoder_steps)
        if not self.y_dataset:
            return x, x
        return x, Side(Source(self.y_dataset, label_column=NO_LABELS), 0.0, "none", "", False, 0)

    def _rng(self, purpose: str) -> np.random.Generator:
        return derive_rng(purpose, self.variant)

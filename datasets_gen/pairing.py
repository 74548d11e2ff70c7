"""Same-class pairing (Lee & Rhee, 2024): real data whose MI is known by construction."""

import functools
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.interfaces import Array, Batch, Sampler
from mibench.core.results import Truth
from mibench.core.settings import Count, NonNegative, Positive
from mibench.core.units import to_bits, to_nats
from mibench.datasets_gen.channel import Channel, class_drawer, normalized_prior
from mibench.datasets_gen.layouts import Layout
from mibench.datasets_gen.sources import Source
from mibench.datasets_gen.staircase import Staircase
from mibench.datasets_gen.views import View

ALL = ("all",)


@dataclass(frozen=True, kw_only=True)
class Pairing(Staircase):
    """X and Y show independently drawn examples, and share nothing but their classes.

    Each source draws a class C for X, and a noisy channel turns it into C′ for Y. Then
    I(X;Y) ≤ sources · I(C;C′), with equality if the classes can be read from X and from Y.

    Settings:
        bits: The MI, or a staircase such as 2/4/6/8/10. By default, all that the sources hold.
        sources: The number of examples in X, and in Y.
        classes: The classes to use, such as 3/5/8, or `all`.
        prior: Their relative frequencies, such as 9/1. By default, equal.
        layout: How images are joined: `mosaic` (the default), `channels` or `vector`.
        size: The side, or height/width, of the mosaic or of each image that is not in one.
        nuisance: The strength η of a CIFAR-10 background.
        y: `example`, or `label` for Y to be the classes C′ themselves.
        dataset: An .npz file, a folder of images or of Parquet files, or a Hub id.
        split, column, label_column: Where the examples and labels are in the data set.
    """

    sources: Count = 10
    classes: tuple[str, ...] = ALL
    prior: tuple[Positive, ...] = ()
    layout: Layout | None = None
    size: tuple[Count, ...] = ()
    nuisance: NonNegative = 0.0
    y: Literal["example", "label"] = "example"
    dataset: str
    split: str = "train"
    column: str = ""
    label_column: str = ""

    def __post_init__(self) -> None:
        if len(self.size) > 2:
            raise MibenchError("size is one side, or height/width")
        count = len(self._prior)
        if max(self.bits, default=0) > (most := to_bits(self._most_nats)) + 1e-9:
            raise MibenchError(
                f"bits={max(self.bits):g} is above the {most:.6g} bits that sources={self.sources} "
                f"can carry with {count} classes; lower bits or raise sources"
            )

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits) if self.bits else self._most_nats, "ceiling")

    def sampler(self, device: torch.device) -> Sampler:
        x_view, y_view = self._views()
        render_x = x_view.renderer(device)
        render_y = render_x if y_view == x_view else y_view.renderer(device)
        count, flip = len(self._prior), self._channel.flip
        draw_classes = class_drawer(self._prior, device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            shape = (n, self.sources)
            sent = draw_classes(shape, generator)
            noise = torch.rand(shape, generator=generator, device=device, dtype=torch.float64)
            shift = torch.randint(1, count, shape, generator=generator, device=device)
            received = (sent + shift * (noise < flip)) % count
            x = render_x(sent, generator)
            y = received.clone() if self.y == "label" else render_y(received, generator)
            return Batch(x, y, sent, received)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        table = torch.from_numpy(self._channel.pointwise_nats).to(x_latent.device)
        return table[x_latent, y_latent].sum(-1)

    def data_checksum(self) -> str:
        return "".join(view.checksum() for view in dict.fromkeys(self._views()))

    def preview(self) -> tuple[Array, Array]:
        x, y, _ = self.sample(4)
        return self._pictures(x), y if self.y == "label" else self._pictures(y)

    def _pictures(self, rows: Array) -> Array:
        """Images as they are, and vectors with a row of up to 32 coordinates for each source."""
        return rows if rows.ndim == 4 else rows.reshape(len(rows), self.sources, -1)[..., :32]

    def _views(self) -> tuple[View, View]:
        view = View(self._source, self._classes, self.layout, self.size, self.nuisance)
        return view, view

    @property
    def _source(self) -> Source:
        return Source(self.dataset, self.split, self.column, self.label_column)

    @functools.cached_property
    def _classes(self) -> tuple[str, ...]:
        return self._source.load().present_names if self.classes == ALL else self.classes

    @property
    def _prior(self) -> tuple[float, ...]:
        return normalized_prior(self.prior, len(self._classes))

    @property
    def _most_nats(self) -> float:
        return self.sources * Channel(self._prior).nats

    @functools.cached_property
    def _channel(self) -> Channel:
        return Channel.carrying(self.truth.nats / self.sources, self._prior)


@dataclass(frozen=True, kw_only=True)
class TwoClasses(Pairing):
    classes: tuple[str, ...] = ("0", "1")


@dataclass(frozen=True, kw_only=True)
class Digits(TwoClasses):
    dataset: str = "digits"


@dataclass(frozen=True, kw_only=True)
class ImdbBert(TwoClasses):
    dataset: str = "imdb_bert"


@dataclass(frozen=True, kw_only=True)
class Mnist(TwoClasses):
    size: tuple[Count, ...] = (64,)
    dataset: str = "mnist"


@dataclass(frozen=True, kw_only=True)
class FashionMnist(Mnist):
    dataset: str = "fashion_mnist"


@dataclass(frozen=True, kw_only=True)
class Cifar10(Mnist):
    dataset: str = "cifar10"


@dataclass(frozen=True, kw_only=True)
class Mixed(Mnist):
    """X shows images from `dataset`, and Y joins embeddings from `text`.

    Settings, beside those of `pairing`, which describe the images:
        text: The data set of embeddings.
        text_classes: The class of text that goes with each of `classes`.
    """

    text: str = "imdb_bert"
    text_classes: tuple[str, ...] = ("0", "1")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.text_classes) != len(self._classes):
            raise MibenchError(
                f"{len(self._classes)} classes of images need as many text_classes, "
                f"not {len(self.text_classes)}"
            )

    def _views(self) -> tuple[View, View]:
        return super()._views()[0], View(Source(self.text), self.text_classes)

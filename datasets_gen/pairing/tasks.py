"""Same-class pairing (Lee & Rhee, 2024): real data whose MI is known by construction."""

import functools
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import torch
from annotated_types import Ge
from torch import Tensor

from mibench.core.errors import MibenchError
from mibench.core.results import Truth
from mibench.core.settings import STORED_IF_SET, Count, NonNegative, Positive
from mibench.core.task import Batch, Sampler
from mibench.core.types import Array, Progress, no_progress
from mibench.core.units import to_bits, to_nats
from mibench.datasets_gen.channel import Channel, normalized_prior
from mibench.datasets_gen.encoders.encoded import Encoded, is_trained
from mibench.datasets_gen.pairing.floor import exact_decoder, fit_decoders, floor_nats
from mibench.datasets_gen.pairing.layouts import Layout
from mibench.datasets_gen.pairing.views import View
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.staircase import Staircase

ALL = ("all",)
MOST_REPEATED_SHARE = 0.05
"""A sample gets a warning if more of its examples than this are also in another row."""


def repeats_warning(share: float) -> tuple[str, ...]:
    if share <= MOST_REPEATED_SHARE:
        return ()
    return (
        f"about {share:.0%} of the examples in this sample are also in another row, so the "
        "estimate measures this pool of examples; on new examples the MI may be lower",
    )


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
        encoder: A frozen network that X and Y pass through: a built-in one, or `module:Name`.
        layer: Where it is read, by a name from `named_modules()`. By default, at its output.
        pooling: Average that layer over its positions.
        encoder_steps: How long a ResNet is first trained on the classes. 0 leaves it untrained.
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
    encoder: str = field(default="none", metadata=STORED_IF_SET)
    layer: str = field(default="", metadata=STORED_IF_SET)
    pooling: bool = field(default=False, metadata=STORED_IF_SET)
    encoder_steps: Annotated[int, Ge(0)] = field(default=2000, metadata=STORED_IF_SET)
    dataset: str
    split: str = "train"
    column: str = ""
    label_column: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.size) > 2:
            raise MibenchError("size is one side, or height/width")
        if self.encoder == "none" and (self.layer or self.pooling):
            raise MibenchError("layer and pooling need an encoder")
        # Reset a setting that has no effect, so that a grid does not run the same job twice.
        if self.encoder == "none" or not is_trained(self.encoder):
            object.__setattr__(self, "encoder_steps", Pairing.encoder_steps)
        count = len(self._prior)
        if max(self.bits, default=0) > (most := to_bits(self._most_nats)) + 1e-9:
            raise MibenchError(
                f"bits={max(self.bits):g} is above the {most:.6g} bits that sources={self.sources} "
                f"can carry with {count} classes; lower bits or raise sources"
            )

    @property
    def truth(self) -> Truth:
        return Truth(to_nats(self._target_bits) if self.bits else self._most_nats, "ceiling")

    def _plain_sampler(self, device: torch.device) -> Sampler:
        x_side, y_side = self._sides()
        render_x = x_side.renderer(device)
        render_y = render_x if y_side == x_side else y_side.renderer(device)
        draw_classes = self._channel.drawer(device)

        def draw(n: int, generator: torch.Generator) -> Batch:
            sent, received = draw_classes((n, self.sources), generator)
            x = render_x(sent, generator)
            y = received.clone() if self.y == "label" else render_y(received, generator)
            return Batch(x, y, sent, received)

        return draw

    def pointwise_nats(self, x_latent: Tensor, y_latent: Tensor) -> Tensor:
        table = torch.from_numpy(self._channel.pointwise_nats).to(x_latent.device)
        return table[x_latent, y_latent].sum(-1)

    def sample_warnings(self, n: int) -> tuple[str, ...]:
        x_view, y_view = self._views()
        share = x_view.repeated_share(n, self._prior)
        if self.y == "example":
            share = max(share, y_view.repeated_share(n, self._prior @ self._channel.matrix))
        return repeats_warning(share)

    def data_checksum(self) -> str:
        return "".join(view.checksum() for view in dict.fromkeys(self._views()))

    def parts_checksum(self) -> str:
        side = self._sides()[0]
        return side.checksum() if isinstance(side, Encoded) else ""

    @property
    def is_slow_to_draw(self) -> bool:
        return self.encoder != "none"

    def floors_nats(self, device: torch.device, progress: Progress = no_progress) -> list[float]:
        """A lower bound on each level's MI, from decoders that recover the classes."""
        x_side, y_side = self._sides()
        of_x = of_y = fit_decoders(x_side, device, progress)
        if self.y == "label":
            of_y = [exact_decoder(len(self._prior))] * len(of_x)
        elif y_side != x_side:
            of_y = fit_decoders(y_side, device, no_progress)
        pairs = list(zip(of_x, of_y, strict=True))
        return [
            min(floor_nats(pair, level._channel, self.sources, device) for pair in pairs)
            for level in self.levels
        ]

    def preview(self) -> tuple[Array, Array]:
        """The pairs as they enter the encoder, if there is one."""
        x, y, _ = replace(self.untransformed, encoder="none", layer="", pooling=False).sample(4)
        return self._pictures(x), y if self.y == "label" else self._pictures(y)

    def _pictures(self, rows: Array) -> Array:
        """Images as they are, and vectors with a row of up to 32 coordinates for each source."""
        return rows if rows.ndim == 4 else rows.reshape(len(rows), self.sources, -1)[..., :32]

    def _views(self) -> tuple[View, View]:
        view = View(
            self._source, self._classes, self.sources, self.layout, self.size, self.nuisance
        )
        return view, view

    def _sides(self) -> tuple[View | Encoded, View | Encoded]:
        """X and Y with the encoder applied. Y is encoded only if it shows the same data as X."""
        x, y = self._views()
        if self.encoder == "none":
            return x, y
        encoded = Encoded(x, self.encoder, self.layer, self.pooling, self.encoder_steps)
        return encoded, encoded if y == x else y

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
        return super()._views()[0], View(Source(self.text), self.text_classes, self.sources)

"""Each preset's data, network and hyperparameters, from the paper's Tables 6 and 9."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Interval

from mibench.core.errors import MibenchError
from mibench.core.networks.pooling import Pooling
from mibench.core.seeds import derive_rng
from mibench.core.settings import STORED_IF_SET, Count, Positive
from mibench.datasets_gen.sources.images import Images, load_images
from mibench.datasets_gen.sources.locations import Source
from mibench.evaluations.confidence.presets.frozen import FrozenBackbone

Architecture = Literal[
    "mlp", "cnn", "vgg16", "resnet50", "resnet101", "inception_v3", "densenet121"
]
Optimizer = Literal["adam", "sgd"]
Size = Annotated[int, Ge(0)]

VALIDATION_SHARE = 0.15
TEST_SHARE = 0.2
FEWEST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """
    Settings:
        dataset: A name, a Hub id, or a folder with a file for each split. Of one without splits,
            such as an .npz file or a folder of images, a fifth is held out for the test.
        test_split, column, label_column: Where its test rows, images and labels are.
        side: Images are resized to this square, unless it is 0.
        rows: Unless it is 0, use at most this many training examples and test examples.
        network: `mlp`, `cnn`, or a torchvision backbone under the paper's head.
        pretrained: For a backbone: `true` for torchvision's ImageNet weights, or a .safetensors
            file with torchvision's names.
        optimizer, learning_rate, batch_size, epochs: The rate is constant.
        momentum: For `sgd`.
        backbone: A Hub id or a folder with a `transformers` model of images or text. It is frozen
            and takes the place of `network`, so that only the paper's head is trained. With
            `side=0`, images get the size that it was trained on.
        pooling: Of a backbone's tokens: their `mean`, or the `first` or `last` one.
        max_length: For a backbone, longer texts are cut to this many tokens.
    """

    dataset: str = "mnist"
    test_split: str = "test"
    column: str = ""
    label_column: str = ""
    side: Size = 0
    rows: Size = 0
    network: Architecture = "mlp"
    pretrained: bool | str = False
    optimizer: Optimizer = "adam"
    learning_rate: Positive = 1e-3
    momentum: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    batch_size: Annotated[int, Ge(2)] = 512
    epochs: Count = 100
    backbone: str = field(default="", metadata=STORED_IF_SET)
    pooling: Pooling = field(default="mean", metadata=STORED_IF_SET)
    max_length: Count = field(default=128, metadata=STORED_IF_SET)

    def __post_init__(self) -> None:
        if self.pretrained and self.backbone:
            raise MibenchError("a backbone has its own weights, so leave out pretrained")
        if self.pretrained and self.network in ("mlp", "cnn"):
            raise MibenchError(f"there are no pretrained weights for the {self.network}")
        if isinstance(self.pretrained, str) and not Path(self.pretrained).is_file():
            raise MibenchError(f"pretrained is true, false or a file, unlike {self.pretrained!r}")

    @property
    def architecture(self) -> str:
        """What is trained."""
        return "head" if self.backbone else self.network

    def splits(self) -> dict[str, Images]:
        """All seeds share them, so that no network has trained on another's validation rows."""
        if not self.backbone:
            return self._split(functools.partial(load_images, side=self.side))
        backbone = FrozenBackbone(self.backbone, self.pooling, self.side, self.max_length)
        return {name: backbone.encode(rows) for name, rows in self._split(backbone.load).items()}

    def _split(self, load: Callable[[Source], Images]) -> dict[str, Images]:
        whole, test = (
            load(Source(self.dataset, split, self.column, self.label_column))
            for split in ("train", self.test_split)
        )
        rng = derive_rng("validation")
        if whole.checksum == test.checksum:  # The data set has no splits.
            kept_back, rest = np.split(
                rng.permutation(len(whole)), [round(TEST_SHARE * len(whole))]
            )
            whole, test = whole.subset(rest), whole.subset(kept_back)
        order = rng.permutation(len(whole))[: self.rows or None]
        if len(order) < FEWEST_ROWS:
            raise MibenchError(f"training needs at least {FEWEST_ROWS} examples, not {len(order)}")
        if len(whole.names) < 2:
            raise MibenchError(f"{self.dataset} has only one class")
        if 0 < self.rows < len(test):
            test = test.subset(rng.permutation(len(test))[: self.rows])
        held_out = round(VALIDATION_SHARE * len(order))
        return {
            "train": whole.subset(order[held_out:]),
            "val": whole.subset(order[:held_out]),
            "test": test.numbered_as(whole.names),
        }

    def checksums(self) -> list[str]:
        found = [images.checksum for images in self.splits().values()]
        if isinstance(self.pretrained, str):
            found.append(hashlib.sha256(Path(self.pretrained).read_bytes()).hexdigest())
        return found


@dataclass(frozen=True, kw_only=True)
class CnnFashionMnist(Recipe):
    dataset: str = "fashion_mnist"
    network: Architecture = "cnn"
    epochs: Count = 300


@dataclass(frozen=True, kw_only=True)
class Vgg16Stl10(Recipe):
    dataset: str = "stl10"
    side: Size = 96
    network: Architecture = "vgg16"
    optimizer: Optimizer = "sgd"
    learning_rate: Positive = 5e-3
    batch_size: Annotated[int, Ge(2)] = 128


@dataclass(frozen=True, kw_only=True)
class Resnet50Cifar10(Vgg16Stl10):
    dataset: str = "cifar10"
    network: Architecture = "resnet50"
    epochs: Count = 50


@dataclass(frozen=True, kw_only=True)
class Resnet101Cifar100(Resnet50Cifar10):
    dataset: str = "cifar100"
    label_column: str = "fine_label"
    network: Architecture = "resnet101"


@dataclass(frozen=True, kw_only=True)
class InceptionDogs(Recipe):
    dataset: str = "stanford_dogs"
    side: Size = 299
    network: Architecture = "inception_v3"
    batch_size: Annotated[int, Ge(2)] = 256


@dataclass(frozen=True, kw_only=True)
class DensenetTiny(Recipe):
    dataset: str = "tiny_imagenet"
    test_split: str = "valid"
    side: Size = 64
    network: Architecture = "densenet121"
    batch_size: Annotated[int, Ge(2)] = 256


@dataclass(frozen=True, kw_only=True)
class Vgg16Celeba(Vgg16Stl10):
    """The paper gives no hyperparameters for it. These are VGG16's on STL-10, for fewer epochs."""

    dataset: str = "celeba"
    label_column: str = "Eyeglasses"
    side: Size = 224
    epochs: Count = 10


@dataclass(frozen=True, kw_only=True)
class FrozenResnet50Cifar10(Recipe):
    """Not in the paper: its head, on a ResNet-50 that was trained on ImageNet."""

    dataset: str = "cifar10"
    backbone: str = "microsoft/resnet-50"
    side: Size = 64
    batch_size: Annotated[int, Ge(2)] = 128
    epochs: Count = 5


@dataclass(frozen=True, kw_only=True)
class FrozenDistilbertImdb(Recipe):
    """Not in the paper: its head, on a DistilBERT that was fine-tuned for sentiment on SST-2."""

    dataset: str = "imdb"
    backbone: str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    pooling: Pooling = "first"
    max_length: Count = 96
    rows: Size = 2500
    batch_size: Annotated[int, Ge(2)] = 128
    epochs: Count = 5

"""A preset's data as seen by a frozen backbone, whose features are computed once and cached."""

from dataclasses import replace

import numpy as np

from mibench.core.devices import current_device
from mibench.core.networks.pooling import Pooling
from mibench.core.seeds import digest
from mibench.core.types import Array
from mibench.datasets_gen.encoders.backbones import ImageEmbedder
from mibench.datasets_gen.sources.checkpoints import reads_text
from mibench.datasets_gen.sources.images import Images, load_images
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.text.corpus import read_corpus
from mibench.datasets_gen.text.embedding import Embedder
from mibench.io.datasets.pools import Pool


class FrozenBackbone:
    """Loads a data set's images or texts, and turns the chosen rows into features.

    Features are held as images of one pixel, with a channel for each, so that a head trains on
    them as any other network does.
    """

    def __init__(self, model: str, pooling: Pooling, side: int, max_length: int) -> None:
        self._side = side
        self._embedder = (
            Embedder(model=model, pooling=pooling, max_length=max_length)
            if reads_text(model)
            else ImageEmbedder(model, pooling)
        )

    def load(self, source: Source) -> Images:
        """The source's examples. For a language model, `read` gives texts in place of pixels."""
        if isinstance(self._embedder, ImageEmbedder):
            return load_images(source, self._side or self._embedder.usual_side())
        texts, labels, _ = read_corpus(source)
        classes = Pool.from_arrays(np.arange(len(labels)), labels)
        checksum = digest(texts, labels.tolist())
        return Images(
            np.array(texts, object).__getitem__, classes.codes, classes.names, 0, checksum
        )

    def encode(self, examples: Images) -> Images:
        features: Array
        if isinstance(self._embedder, ImageEmbedder):
            features = self._embedder.embed(examples, current_device())
        else:
            texts = examples.read(np.arange(len(examples))).tolist()
            features = self._embedder.embed(texts, current_device())
        return replace(
            examples,
            read=features[:, :, None, None].__getitem__,
            side=0,
            checksum=digest(examples.checksum, self._embedder.checksum()),
        )

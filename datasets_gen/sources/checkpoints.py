"""Pretrained `transformers` networks, from the Hugging Face Hub or a folder."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

import torch

from mibench.core.errors import MibenchError, one_line
from mibench.core.seeds import derive_rng, digest, seeded_torch


def load_checkpoint(model: str, preprocessor: str) -> tuple[Any, Any]:
    """The preprocessor, and the network without its head. The checkpoint's code is never run.

    Args:
        preprocessor: A class of `transformers`, such as `AutoTokenizer`.
    """
    import transformers

    with _loading(model), seeded_torch(derive_rng("unused head")):
        prepare = getattr(transformers, preprocessor).from_pretrained(
            model, trust_remote_code=False
        )
        network = transformers.AutoModel.from_pretrained(
            model, trust_remote_code=False, dtype=torch.float32
        )
    return prepare, network.eval()


def reads_text(model: str) -> bool:
    """Whether the network takes tokens. Otherwise it is taken to read images."""
    import transformers

    with _loading(model):
        config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
    return hasattr(config, "vocab_size")


def fingerprint(network: Any) -> str:
    """A hash of the model's content, since the model at a path or a Hub id may change."""
    ignored = ("_name_or_path", "transformers_version")
    config = {
        key: repr(each) for key, each in network.config.to_dict().items() if key not in ignored
    }
    content = hashlib.sha256(digest(config).encode())
    statistics = [buffer for buffer in network.buffers() if buffer.is_floating_point()]
    for weight in (*network.parameters(), *statistics):
        content.update(weight.detach().cpu().contiguous().numpy().data)
    return content.hexdigest()


@contextlib.contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `transformers` raises many unrelated types.
        raise MibenchError(f"cannot load the model {model}: {one_line(error)[:160]}") from error

import gc
import os
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from mibench.cli.main import main

os.environ["HF_HUB_OFFLINE"] = "1"  # No test may reach the Hub.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests themselves run side by side.
gc.set_threshold(100_000)  # At the default, collecting garbage takes a tenth of the tests' time.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: needs the data sets under MIBENCH_DATA")
    config.addinivalue_line("markers", "cuda: needs a GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("MIBENCH_DATA"):
        pytest.skip("MIBENCH_DATA is not set")
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_DATASETS_CACHE", str(tmp_path_factory.mktemp("datasets")))
        yield


@pytest.fixture(autouse=True)
def no_lone_workers(monkeypatch):
    """A worker takes seconds to start. test_workers.py runs real ones, in new processes."""
    from mibench.evaluations import sweeps

    def engine(devices, timeout, workers=sweeps.Workers):
        return sweeps.InProcess(devices[0]) if len(devices) == 1 else workers(devices, timeout)

    monkeypatch.setattr(sweeps, "Workers", engine)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in an empty folder."""

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        return Result(done.returncode, done.stdout, done.stderr)

    return run


WORDS = ["good", "bad", "film", "very", "plot", "na"]


def save_model(folder, kind="bert", seed=0):
    import tokenizers
    import torch
    import transformers

    vocabulary = {word: i for i, word in enumerate(["[END]", "[UNK]", *WORDS])}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter)
    sizes = {"vocab_size": 8, "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(seed)
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    return tokenizer, network.eval()

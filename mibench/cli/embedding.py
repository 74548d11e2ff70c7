"""`mibench embed`."""

import shlex
from argparse import Namespace
from pathlib import Path

from mibench.core.devices import resolve_device
from mibench.core.errors import MibenchError
from mibench.core.files import protecting, refuse_input
from mibench.core.settings import configure, whole_number
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.text.corpus import read_corpus
from mibench.datasets_gen.text.embedding import Embedder
from mibench.io.archives import write_arrays
from mibench.io.datasets.pools import NO_LABELS
from mibench.io.tables.joining import IDS
from mibench.io.tables.options import Reading, parse_lines


def embed(options: Namespace) -> int:
    keys = ("model", "layer", "pooling", "max_length", "batch_size")
    embedder = configure(Embedder, {key: getattr(options, key) for key in keys})
    out, device = Path(options.out), resolve_device(options.device)
    if out.suffix != ".npz":
        raise MibenchError(f"--out names an .npz file, unlike {out}")
    label = NO_LABELS if options.no_labels else options.label
    source = Source(options.dataset, options.split, options.column, label)
    with protecting(filter(None, [source.local_path()])):  # It may lie under MIBENCH_DATA.
        refuse_input(out)
    skipped = parse_lines(options.skip_lines)
    reading = Reading(options.encoding, sheet=options.sheet, skipped_lines=skipped)
    corpus = read_corpus(source, reading, options.id or "")
    if options.rows is not None:
        corpus = corpus.subset(whole_number(options.rows, "--rows", least=1))
    features = embedder.embed(corpus.texts, device)
    labels = {} if options.no_labels else {"labels": corpus.labels}
    write_arrays(
        out, {options.id or IDS: corpus.ids, IDS: corpus.ids, "features": features, **labels}
    )
    print(f"{out}: {len(features)} texts, with {features.shape[1]} features each")
    task = "pairing" if labels else "coupled"
    print(f"As a task: {shlex.quote(f'{task}:dataset={out}')}")
    return 0

"""A probe of the SST-2 DistilBERT, and how well it finds flipped labels.

It needs MIBENCH_DATA or the Hub, and writes docs/figures/probe.png.
"""

from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import mibench
from mibench.datasets_gen.sources.locations import Source
from mibench.datasets_gen.text.corpus import read_corpus

ROOT = Path(__file__).parents[1]
MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEWS, FLIPPED_SHARE = 1000, 0.05

if __name__ == "__main__":
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    rng = np.random.default_rng(0)
    texts, labels = read_corpus(Source("imdb", "train"))
    rows = rng.permutation(len(texts))[:REVIEWS]
    model = AutoModelForSequenceClassification.from_pretrained(MODEL)
    inputs = AutoTokenizer.from_pretrained(MODEL)(
        [texts[row] for row in rows],
        padding=True,
        truncation=True,
        max_length=128,
        return_tensors="pt",
    )
    table = mibench.probe(model, (inputs, labels[rows]), figure=ROOT / "docs/figures/probe.png")
    print(table.drop(columns="pointwise_bits").round(3).to_string())

    count, best = round(FLIPPED_SHARE * REVIEWS), table["bits"].idxmax()
    is_flipped = rng.permutation(REVIEWS) < count
    noisy = mibench.probe(model, (inputs, labels[rows] ^ is_flipped), best)
    values = noisy["pointwise_bits"][best]
    print(
        f"At {best}: AUROC {roc_auc_score(is_flipped, -values):.3f}. Of the {count} lowest rows, "
        f"{is_flipped[values.argsort()[:count]].sum()} are flipped"
    )

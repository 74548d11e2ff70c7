"""Embeddings of labelled texts, from any `transformers` checkpoint."""

IMDB_MODEL = "textattack/bert-base-uncased-imdb"
"""BERT, fine-tuned on IMDB. The `imdb_bert` task falls back on its first token's last state."""

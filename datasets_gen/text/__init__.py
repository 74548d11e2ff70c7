"""Embeddings of labelled texts, from any `transformers` checkpoint."""

IMDB_MODEL = "textattack/bert-base-uncased-imdb"
"""BERT, fine-tuned on IMDB. The `imdb_bert` task falls back on its first token's last state."""

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
"""The data set `imdb_minilm` holds its embeddings of the first 64 tokens of 10,000 reviews."""

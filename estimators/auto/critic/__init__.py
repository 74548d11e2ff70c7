"""The contrastive critic of `auto`: one of its models on a sample, and its only one on a stream."""
